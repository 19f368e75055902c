"""What the benchmarks share: the data folder, and how a result is recorded."""

import json
import multiprocessing
import os
import platform
import resource
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import promptsearch as ps
from promptsearch.data.locate import data_folder
from promptsearch.data.prompts import read_prompts

MODEL = "google-bert/bert-base-cased"
GPT2 = "openai-community/gpt2"
DATA = data_folder()
VOCABULARY = DATA / "lama/common_vocab_cased.txt"
RESULTS = Path(__file__).resolve().parents[1] / "results"
SCRIPT = Path(sys.argv[0])
OWN_RESULT = RESULTS / f"{SCRIPT.stem}.json"
Job, Outcome = TypeVar("Job"), TypeVar("Outcome")

warnings.simplefilter("ignore", ps.PromptsearchWarning)
if not VOCABULARY.is_file():
    sys.exit(f"{VOCABULARY} is missing. Set PROMPTSEARCH_DATA, or run: promptsearch data get lama lpaqa")


def facts(folder: str, relation: str) -> Path:
    return next((DATA / folder).glob(f"{relation}.jsonl*"))


def manual_template(relation: str) -> str:
    [template] = read_prompts(DATA / "lama/relations.jsonl", relation)
    return template.text


def peak_megabytes(usage: resource.struct_rusage | None = None) -> int:
    """By default, of this process."""
    # macOS counts bytes, and Linux kilobytes.
    unit = 1 if sys.platform == "darwin" else 1024
    return round((usage or resource.getrusage(resource.RUSAGE_SELF)).ru_maxrss * unit / 1e6)


def recorded() -> dict[str, Any]:
    """What this script wrote last time."""
    return json.loads(OWN_RESULT.read_text()) if OWN_RESULT.is_file() else {}


def record(values: dict[str, Any]) -> None:
    """Print the values, and write them to results/ under the script's name."""
    about = {
        "command": f"python benchmarks/{SCRIPT.name}",
        "machine": f"{os.cpu_count()} cores, {platform.machine()}",
        "versions": {name: version(name) for name in ("torch", "transformers", "spacy")},
    }
    rounded = json.loads(json.dumps(about | values), parse_float=lambda text: float(f"{float(text):.4g}"))
    text = json.dumps(rounded, indent=1)
    OWN_RESULT.write_text(text + "\n")
    print(text)


def on_gpu() -> bool:
    import torch

    return torch.cuda.is_available()


def in_processes(work: Callable[[Job], Outcome], jobs: Sequence[Job]) -> Iterator[Outcome]:
    """Beside a GPU, every core gets a process. A CPU is busy with one."""
    if not on_gpu():
        yield from map(work, jobs)
        return
    with multiprocessing.get_context("spawn").Pool() as pool:
        yield from pool.imap_unordered(work, jobs)


def record_searches(searches: Mapping[str, Callable[[], ps.Result]]) -> None:
    """Run those that the command line names, or else all, and record each as it ends."""
    done = recorded().get("searches", {})
    for name in sys.argv[1:] or searches:
        result = searches[name]()
        seed, adjusted = result.baselines.seed, result.baselines.seed_adjusted
        done[name] = {
            "rows": result.rows.scored,
            **({} if result.recipe.metric == "accuracy" else {"f1": result.metrics.f1, "seed_f1": seed.f1}),
            "accuracy": result.metrics.accuracy,
            "macro": result.metrics.macro_accuracy,
            "template": result.recipe.template,
            "seed": seed.accuracy,
            "seed_macro": seed.macro_accuracy,
            "seed_adjusted": adjusted and adjusted.accuracy,
            "gain": result.gain.model_dump(),
            "verdict": result.verdict,
            "candidates": len(result.prompts),
            "prompts": result.predictor.prompts,
            "cost": result.cost.model_dump(exclude_none=True),
        }
        record({"searches": done})
