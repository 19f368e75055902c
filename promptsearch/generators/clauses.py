"""Generators that rearrange a template's two clauses (ZS-SC: Chakraborty, Kulkarni and Li 2023)."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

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


def split_clauses(template: Template) -> tuple[str, str] | None:
    """Give the input, and the prompt as the start of a sentence, with no stop at its end.

    None if the input is part of the answer's sentence.

    >>> split_clauses(Template("it was [Y] because [X] .")), split_clauses(Template("[X] lies in [Y] ."))
    (('[X]', 'It was [Y]'), None)
    """
    if not (found := _INPUT_FIRST.fullmatch(template.text) or _PROMPT_FIRST.fullmatch(template.text)):
        return None
    prompt = found["prompt"].rstrip(" .!")
    return found["input"], prompt[0].upper() + prompt[1:]


def rearranged(state: SearchState, step: str, *forms: str) -> Iterator[Candidate]:
    """The forms of every template so far. Each is credited to the first template with its clauses."""
    parents: dict[tuple[str, str], Template] = {}
    for template in state.pool:
        if clauses := split_clauses(template):
            parents.setdefault(clauses, template)
    if not parents:
        warn(
            f"No {step} of {some([state.seed_template])}: the input must be a sentence of its own, "
            "as in '[X] . It was [Y] .'."
        )
    for (shown, opening), parent in parents.items():
        # After a conjunction, "I" and acronyms keep their capitals.
        continuing = re.sub(r"^(?:[A-Z](?=[a-z])|A\b)", lambda letter: letter[0].lower(), opening)
        texts = (form.format(input=shown, opening=opening, continuing=continuing) for form in forms)
        yield from (state.derive(parent, text, step) for text in texts if text != parent.text)


@dataclass(frozen=True)
class Positioning:
    """For each template so far, `[X] . It was [Y] .` and `It was [Y] . [X] .`."""

    reads_rows = reads_seed = False

    def generate(self, state: SearchState) -> Iterator[Candidate]:
        return rearranged(state, "positioning", "{input} . {opening} .", "{opening} . {input} .")


@dataclass(frozen=True)
class Subordination:
    """For each template so far, `[X] so it was [Y] .` and `It was [Y] because [X] .`."""

    reads_rows = reads_seed = False

    def generate(self, state: SearchState) -> Iterator[Candidate]:
        return rearranged(state, "subordination", "{input} so {continuing} .", "{opening} because {input} .")
