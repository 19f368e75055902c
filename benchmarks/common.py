"""What the benchmarks share: the data folder, and how a result is recorded."""

import json
import os
import platform
import resource
import statistics
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from unittest.mock import patch

import promptsearch as ps
from promptsearch.data.locate import data_folder
from promptsearch.data.prompts import read_prompts

MODEL = "google-bert/bert-base-cased"
GPT2 = "openai-community/gpt2"
# The address of a server that runs it will do, since llama.cpp writes faster than transformers.
WRITER = os.environ.get("WRITER", "HuggingFaceTB/SmolLM2-1.7B-Instruct")
DATA = data_folder()
VOCABULARY = DATA / "lama/common_vocab_cased.txt"
RESULTS = Path(__file__).resolve().parents[1] / "results"
SCRIPT = Path(sys.argv[0])
OWN_RESULT = RESULTS / f"{SCRIPT.stem}.json"

warnings.simplefilter("ignore", ps.PromptsearchWarning)
if not VOCABULARY.is_file():
    sys.exit(f"{VOCABULARY} is missing. Set PROMPTSEARCH_DATA, or run: promptsearch data get lama lpaqa")


def facts(folder: str, relation: str) -> Path:
    return next((DATA / folder).glob(f"{relation}.jsonl*"))


def load_writer() -> ps.Backend:
    return ps.load_model(WRITER, **{"timeout": 900, "concurrency": 5} if "://" in WRITER else {})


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


def record_for_processor(values: dict[str, Any]) -> None:
    """Keeps what was measured on other processors."""
    from torch.cpu import get_capabilities

    record({"processors": recorded().get("processors", {}) | {get_capabilities()["cpu_name"]: values}})


def paths(work: Callable[..., Any]) -> dict[str, Callable[..., Any]]:
    """Our work as it runs here, and also without the path that only AMD processors get."""
    from promptsearch.backends.huggingface import kernels

    unrouted = patch.object(kernels, "_is_faster", lambda: False)(lambda *given: work(*given))
    return {"ours": work} | ({"ours without oneDNN": unrouted} if kernels._is_faster() else {})


def for_each(work: Callable[[str], Any], names: Sequence[str]) -> dict[str, Any]:
    """In a process for each core, with one thread each, so that a search's seconds are CPU seconds."""
    with (
        patch.dict(os.environ, OMP_NUM_THREADS="1"),
        ProcessPoolExecutor(mp_context=get_context("spawn")) as processes,
    ):
        return dict(zip(names, processes.map(work, names), strict=True))


@cache
def loaded(model: str) -> ps.Backend:
    return ps.load_model(model)


def searched(name: str, data: Any, model: Any, **options: Any) -> list[tuple[str, int, ps.Result]]:
    """Run a grid, and give each search with its data set and random seed. Its folder lets it resume."""
    folder = Path("runs/benchmarks", f"{SCRIPT.stem}-{name}")
    cells = ps.probe(data, [model], out=folder, **{"preset": "standard"} | options).scores
    return [(cell.relation, cell.seed, ps.Result.load(folder / cell.folder)) for cell in cells]


def members(result: ps.Result) -> dict[str, float]:
    """Heaviest first, and without loading the model."""
    heaviest_first = sorted(result.prompts, key=lambda prompt: -prompt.weight)
    return {prompt.template: prompt.weight for prompt in heaviest_first if prompt.weight}


def means(runs: Sequence[Mapping[str, Any]]) -> dict[str, float]:
    """Of each figure that is a number, and that all the runs have."""
    keys = [key for key in runs[0] if all(isinstance(run.get(key), int | float) for run in runs)]
    return {key: statistics.fmean(run[key] for run in runs) for key in keys}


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
