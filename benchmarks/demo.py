"""The demo in CPU seconds on one thread: from a cold cache beside release 0.1, and then fully cached.

The warm run is held against importing torch and one model class. It needs the repository's history.
"""

import compileall
import json
import os
import resource
import statistics
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from common import RESULTS, record

RELEASE, SEEDS = "be076d3", range(3)
IMPORTS = "import torch; from transformers import BertForMaskedLM"


def seconds(tree: Path, folder: Path, *arguments: object) -> float:
    settings = {"PYTHONPATH": str(tree), "PROMPTSEARCH_CACHE": str(folder / "cache"), "OMP_NUM_THREADS": "1"}
    settings["PROMPTSEARCH_DATA"] = str(folder)  # It has no facts, so the starter set is used.
    folder.mkdir(exist_ok=True)
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, cwd=folder, env=os.environ | settings, capture_output=True, check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def demo(tree: Path, folder: Path, seed: int) -> dict[str, float]:
    out = Path(tempfile.mkdtemp(dir=folder.parent), "run")
    took = seconds(
        tree, folder, "-m", "promptsearch", "mine", "--relation", "P131", "--seed", seed, "--out", out
    )
    result = json.loads((out / "result.json").read_text())
    return {"seconds": took, "accuracy": result["metrics"]["accuracy"], "queries": result["cost"]["queries"]}


with tempfile.TemporaryDirectory() as name:
    top, runs = Path(name), {"release": [], "now": []}
    trees = {"release": top / "release", "now": RESULTS.parent}
    subprocess.run(["git", "clone", "--quiet", RESULTS.parent, trees["release"]], check=True)
    subprocess.run(["git", "checkout", "--quiet", RELEASE], cwd=trees["release"], check=True)
    # The release needs one package more.
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--target", trees["release"], "ijson"], check=True
    )
    # Python compiles a module once. Paying for that in every run would hide our own share of the time.
    for package in (*(tree / "promptsearch" for tree in trees.values()), sysconfig.get_path("purelib")):
        compileall.compile_dir(package, quiet=2)
    for seed in SEEDS:
        for side, tree in trees.items():
            runs[side].append(demo(tree, top / f"{side}-{seed}", seed))
            print(side, runs[side][-1], flush=True)
    pairs = [(demo(trees["now"], top / "now-0", 0), seconds(top, top, "-c", IMPORTS)) for _ in range(3)]
assert not any(run["queries"] for run, _ in pairs)
warm, imports = (
    statistics.median(run["seconds"] for run, _ in pairs),
    statistics.median(own for _, own in pairs),
)
release, now = (sum(run["seconds"] for run in own) for own in runs.values())
record(
    {
        "cold": runs,
        "cold_ratio": now / release,
        "warm": warm,
        "imports": imports,
        "warm_ratio": warm / imports,
    }
)
