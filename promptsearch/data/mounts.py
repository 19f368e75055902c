"""Whether a folder is on a network file system. Only Linux is asked."""

import os
import re
from pathlib import Path

_MOUNTS = Path("/proc/mounts")
_NETWORKED = {
    *("nfs", "nfs4", "cifs", "smb3", "afs", "lustre", "gpfs", "beegfs", "ceph", "panfs", "wekafs"),
    *("fuse.sshfs", "fuse.glusterfs", "fuse.ceph-fuse"),
}


def network_file_system(folder: Path) -> str | None:
    """Its kind, or None for a local one. The folder need not exist."""
    try:
        lines = [os.fsdecode(line).split(" ") for line in _MOUNTS.read_bytes().splitlines()]
    except OSError:
        return None
    kinds = {_unescaped(place): kind for _, place, kind, *_ in lines}
    real = Path(os.path.realpath(folder))
    kind = next((kinds[str(path)] for path in (real, *real.parents) if str(path) in kinds), None)
    return kind if kind in _NETWORKED else None


def _unescaped(place: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), place)
