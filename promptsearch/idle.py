"""No setting is ignored in silence: whatever is handed an option that it has no use for says so."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from promptsearch.errors import InputError, warn

# What each option is for, if some runs have no use for it.
PURPOSES = {
    **dict.fromkeys(("concurrency", "timeout", "request_fields"), "a model on a server"),
    **dict.fromkeys(("max_requests", "max_cost", "prices"), "a model on a server"),
    **dict.fromkeys(("shot_choice", "shot_order", "shots_from"), "one shot or more"),
    **dict.fromkeys(("answer_column", "match"), "rows whose answers are read"),
    **dict.fromkeys(("by", "limit", "oracle"), "a run with test rows"),
    "cache_dir": "a cache whose size is above 0",
    "combine": "merging the scores of several prompts",
    "controls": "test rows that are judged by accuracy among listed answers",
    "embedder": "texts that are compared or retrieved by their embeddings",
    "max_tokens": "replies that the model writes",
    "names": "transformations and changes of entities that draw on names",
    "out": "a run that is saved, which a dry run is not",
    "relation": "rows or prompts that name their relation, a corpus, or a relation that brings its own data",
    "scoring": "answers that are chosen from a list, and not written",
    "seed": "a run that samples, shuffles or perturbs something",
    "seeds": "recipes that search, or that draw on training rows",
    "severity": "perturbations, and not a task's transformations",
    "shortlist": "listed answers, on a local model that takes a text for each answer",
    "style": "a model that takes instructions, or a server",
    "task": "a model, since a predictor has its own",
    "test_seed": "a sample of the test rows, or rows that are held out",
    "top_p": "sampling, at a temperature above 0",
    "train": "shots, a fitted calibration, controls, triggers or transformations",
    "variables": "a prompt that has braces",
    "word_model": "a run in which a masked model proposes words",
    "writer": "sentences that a model rewrites",
}
_excused: ContextVar[frozenset[str]] = ContextVar("excused_options", default=frozenset())


def warn_of_idle(options: Mapping[str, object], purpose: str = "", *, model: str = "") -> None:
    """Warn of each of these options that was set, since the run, or one `model` of it, has no use for it.

    None, False and 0 count as not set. The `purpose` that they have is by default that in `PURPOSES`.
    """
    for name, value in options.items():
        is_unset = value is None or (isinstance(value, int) and not value)
        if not is_unset and name not in _excused.get():
            place, remedy = (f"on {model}", "") if model else ("here", " Drop it.")
            warn(f"{_flag(name)} has no effect {place}, since it is for {purpose or PURPOSES[name]}.{remedy}")


def refuse_idle_relation(relation: str | None) -> None:
    """Refuse one that nothing names. All rows would be scored, where the user asked for some."""
    if relation is not None and "relation" not in _excused.get():
        raise InputError(
            f"--relation has no effect here, since it is for {PURPOSES['relation']}. "
            "Name its column, as in --relation=prop=capital, or drop it."
        )


@contextmanager
def excusing(names: Iterable[str]) -> Iterator[None]:
    """Let no part warn of these options, which the caller has filled in or has a use for itself."""
    token = _excused.set(_excused.get().union(names))
    try:
        yield
    finally:
        _excused.reset(token)


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
