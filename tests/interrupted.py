"""Runs one command in child processes that die at a given call, or may write only so many bytes to a file.

It forks, so that torch is imported once. It prints each child's exit status.
"""

import json
import os
import resource
import signal
import sys
from pathlib import Path

import promptsearch as ps
from promptsearch.cli import app
from promptsearch.optimize import meaning
from promptsearch.report import drawing
from promptsearch.template import Template
from promptsearch.text.word_classes import is_english
from tests.support import Lenient

_OURS = str(Path(ps.__file__).parent)


def child(arguments, kill_at=None, most_bytes=None, counting=False):
    """If `counting`, it leaves in calls.txt how many of our own calls came before it wrote its last files."""
    if pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    calls = 0

    def count(frame, event, argument):
        nonlocal calls
        calls += frame.f_code.co_filename.startswith(_OURS)
        if frame.f_code.co_name == "finish_folder":
            Path("calls.txt").write_text(str(calls))
        if calls == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.stdout = sys.stderr
    if most_bytes:
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
    if counting or kill_at:
        sys.settrace(count)
    try:
        app(arguments)
    except SystemExit as stop:
        sys.stderr.flush()
        os._exit(stop.code)


if __name__ == "__main__":
    folder, runs = json.loads(sys.argv[1])
    # What loading and planning import is then shared too. Nobody reads the pages.
    ps.load_model(folder), ps.search, is_english(Template("[X] in [Y]"))
    drawing.as_svg, meaning.load_judge = lambda chart: "<svg/>", Lenient
    json.dump([child(**each) for each in runs], sys.stdout)
