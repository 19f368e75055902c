"""A PostgreSQL server of the tests' own, on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

PASSWORD = "s3cret-word"


def programs():
    """Debian keeps them off the path."""
    found = shutil.which("initdb") or next(Path("/usr/lib/postgresql").glob("*/bin/initdb"), None)
    return found and Path(found).parent


@contextmanager
def serving():
    user = "nobody" if os.getuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as folder, socket.socket() as free:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
        free.close()

        def run(program, *arguments):
            command = [programs() / program, "--pgdata", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run(
            "initdb",
            "--no-sync",
            "--username=sweeper",
            "--pwfile=password",
            "--auth=scram-sha-256",
            "-E",
            "UTF8",
        )
        run("pg_ctl", "start", "--log=log", "-o", f"-h 127.0.0.1 -p {port} -k '' -c fsync=off")
        try:
            yield f"postgresql://sweeper:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")
