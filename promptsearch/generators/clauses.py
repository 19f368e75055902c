"""Generators that rearrange a template's two clauses (ZS-SC: Chakraborty, Kulkarni and Li 2023)."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from promptsearch.errors import some, warn
from promptsearch.generators.base import SearchState
from promptsearch.records import Candidate
from promptsearch.template import Template

_INPUT = r"(?P<input>(?:\w+ ?: ?)?[\"']?\[X\][\"']?)"
_STOP = r"[.!?;:\n]"
_INPUT_FIRST = re.compile(
    rf"{_INPUT}(?:\s*{_STOP}+\s*|\s*,?\s+so\s+|\s+(?=[A-Z]|\[Y\]))(?P<prompt>.*\[Y\].*)", re.DOTALL
)
_PROMPT_FIRST = re.compile(
    rf"(?P<prompt>.*\[Y\].*?)(?:\s*{_STOP}+\s*|\s*,?\s+because\s+){_INPUT}\s*{_STOP}*", re.DOTALL
)


class Clauses(NamedTuple):
    input: str
    prompt: str
    """With no stop at its end."""

    @property
    def opening(self) -> str:
        """The prompt as the start of a sentence."""
        return self.prompt[0].upper() + self.prompt[1:]

    @property
    def continuing(self) -> str:
        """The prompt after a conjunction. "I" and acronyms keep their capitals."""
        return re.sub(r"^(?:[A-Z](?=[a-z])|A\b)", lambda letter: letter[0].lower(), self.prompt)


def split_clauses(template: Template) -> Clauses | None:
    """None if the input is part of the answer's sentence.

    >>> split_clauses(Template("It was [Y] because [X] .")), split_clauses(Template("[X] lies in [Y] ."))
    (Clauses(input='[X]', prompt='It was [Y]'), None)
    """
    found = _INPUT_FIRST.fullmatch(template.text) or _PROMPT_FIRST.fullmatch(template.text)
    return Clauses(found["input"], found["prompt"].rstrip(" .!")) if found else None


def rearranged(state: SearchState, step: str, forms: Callable[[Clauses], list[str]]) -> Iterator[Candidate]:
    """The forms of every template so far. Each is credited to the first template with its clauses."""
    parents: dict[Clauses, Template] = {}
    for template in state.pool:
        if clauses := split_clauses(template):
            parents.setdefault(clauses._replace(prompt=clauses.opening), template)
    if not parents:
        warn(
            f"No {step} of {some([state.seed_template])}: the input must be a sentence of its own, "
            "as in '[X] . It was [Y] .'."
        )
    for clauses, parent in parents.items():
        yield from (state.derive(parent, text, step) for text in forms(clauses) if text != parent.text)


@dataclass(frozen=True)
class Positioning:
    """For each template so far, `[X] . It was [Y] .` and `It was [Y] . [X] .`."""

    reads_rows = False

    def generate(self, state: SearchState) -> Iterator[Candidate]:
        return rearranged(
            state,
            "positioning",
            lambda clauses: [
                f"{clauses.input} . {clauses.opening} .",
                f"{clauses.opening} . {clauses.input} .",
            ],
        )


@dataclass(frozen=True)
class Subordination:
    """For each template so far, `[X] so it was [Y] .` and `It was [Y] because [X] .`."""

    reads_rows = False

    def generate(self, state: SearchState) -> Iterator[Candidate]:
        return rearranged(
            state,
            "subordination",
            lambda clauses: [
                f"{clauses.input} so {clauses.continuing} .",
                f"{clauses.opening} because {clauses.input} .",
            ],
        )
