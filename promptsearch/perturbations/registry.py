"""Perturbations by name: ours, those of other packages' entry points, and a user's functions."""

import inspect
from collections.abc import Callable, Iterable
from random import Random

from promptsearch.choices import Target
from promptsearch.errors import InputError, some, unknown
from promptsearch.perturbations import characters, words
from promptsearch.perturbations.base import Edits, Level, Perturbation
from promptsearch.perturbations.marked import Marked, as_edits
from promptsearch.perturbations.sentences import BACK_TRANSLATION, RULES, VOICES
from promptsearch.perturbations.transformations.catalogue import TRANSFORMATIONS
from promptsearch.registry import find, names
from promptsearch.text.edits import Edit
from promptsearch.text.parsing import INSTALL_PARSER, has_parser
from promptsearch.text.wordnet import require_wordnet

TRIGGER = "trigger"
Rewrite = Callable[[str, int, Random], str]
"""A user's perturbation: from a text, a severity and a seeded source of chance to the new text."""
Wanted = str | Rewrite | Iterable[str | Rewrite]

_BY_WORDS: dict[Level, dict[str, Edits]] = {
    "character": characters.SLIPS,
    "word": {
        "synonym-replace": words.replace_synonyms,
        "synonym-insert": words.insert_synonyms,
        "word-swap": words.swap,
        "word-delete": words.delete,
        "punctuation": words.punctuate,
    },
    "token": {"token-reorder": words.reorder_tokens, "token-delete": words.delete_tokens},
}


def resolve(
    wanted: Wanted, target: Target = "input", trigger: str | None = None, task: str | None = None
) -> list[Perturbation]:
    """A level's name stands for its perturbations. A trigger without its words changes nothing.

    The level "task" has the transformations of `task`.
    """
    ours = {perturbation.name: perturbation for perturbation in _ours(trigger or "")}
    groups: dict[str, list[Perturbation]] = {
        level: [perturbation for perturbation in ours.values() if perturbation.level == level]
        for level in (*_BY_WORDS, "sentence")
    }
    groups["task"] = [perturbation for perturbation in ours.values() if task in perturbation.tasks]
    left_out = "task" if target == "prompt" else "token"
    groups["all"] = [
        perturbation
        for perturbation in ours.values()
        if perturbation.level != left_out and (not perturbation.tasks or task in perturbation.tasks)
    ]
    found: dict[str, Perturbation] = {}
    for asked in wanted.split(",") if isinstance(wanted, str) else [wanted] if callable(wanted) else wanted:
        if callable(asked):
            name = getattr(asked, "__name__", type(asked).__name__)
            if name in found or name in ours:
                raise InputError(f"Two perturbations are named {name!r}. Give your function another name.")
            found[name] = _own(name, asked)
        else:
            name = str(asked).strip().lower().replace("_", "-")
            if name == "task" and not groups[name]:
                raise InputError(
                    "The level task is for the nine tasks, in stress and protocol. Name each one."
                )
            named = groups.get(name) or [ours.get(name) or _installed(name, [*ours, *groups])]
            found |= {perturbation.name: perturbation for perturbation in named}
    if not found:
        raise InputError("Name a perturbation, such as keyboard.")
    if (
        parsing := [name for name, perturbation in found.items() if perturbation.parses]
    ) and not has_parser():
        raise InputError(f"For {' and '.join(parsing[:2])}, install spaCy's parser: {INSTALL_PARSER}")
    if any(perturbation.uses_wordnet for perturbation in found.values()):
        require_wordnet()
    return list(found.values())


def appending(text: str, name: str = TRIGGER) -> Perturbation:
    """Adds as many of these words as the severity says."""

    def edits(marked: Marked, severity: int, random: Random) -> list[Edit]:
        return [Edit(len(marked.text), len(marked.text), (" " + word,)) for word in text.split()[:severity]]

    return Perturbation(name, "trigger", edits)


def _ours(trigger: str) -> list[Perturbation]:
    return [
        *(
            Perturbation(name, level, edits, uses_wordnet=name.startswith("synonym-"))
            for level, by_name in _BY_WORDS.items()
            for name, edits in by_name.items()
        ),
        *map(_of_sentences, (BACK_TRANSLATION, *RULES)),
        appending(trigger),
        *TRANSFORMATIONS,
    ]


def _of_sentences(name: str) -> Perturbation:
    return Perturbation(
        name,
        "sentence",
        parses=name in VOICES,
        prepare=lambda rows, sources: sources.rewriter.prepare(name, (row.input for row in rows)),
    )


def _own(name: str, rewrite: Rewrite) -> Perturbation:
    try:
        inspect.signature(rewrite).bind("text", 1, Random())
    except (TypeError, ValueError):
        raise InputError(
            f"The perturbation {name} must take three arguments: text, severity, random."
        ) from None

    def edits(marked: Marked, severity: int, random: Random) -> list[Edit]:
        new: object = rewrite(marked.readable or marked.text, severity, random)
        if not isinstance(new, str):
            raise InputError(f"The perturbation {name} must return a text, not {some([new])}.")
        return as_edits(marked, (0, len(marked.text)), new)

    return Perturbation(name, "own", edits)


def _installed(name: str, ours: list[str]) -> Perturbation:
    if (rewrite := find("perturbation", name)) is None:
        raise unknown("perturbation", name, [*ours, *names("perturbation")])
    return _own(name, rewrite)
