"""One perturbation at one severity, applied to texts, templates and rows."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from numbers import Integral
from random import Random
from typing import get_args

import regex
import xxhash

from promptsearch.errors import InputError
from promptsearch.perturbations.base import SEVERITIES, Marked, Perturbation
from promptsearch.records import Example, Span, Target
from promptsearch.tasks.base import Space
from promptsearch.tasks.labels import LabelSpace
from promptsearch.template import ANSWER, INPUT, Template
from promptsearch.text.edits import Edited, edited

# Names that a parser and a translator take for names.
_STAND_INS = {INPUT: "Xan", ANSWER: "Yul"}
_SPACED_LETTER = r"[^\W\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}]"


@dataclass(frozen=True)
class Perturber:
    """A text's outcome depends on the settings and on that text, and not on any other."""

    perturbation: Perturbation
    severity: int
    seed: int = 0
    target: Target = "input"
    protect: Sequence[str] = ()
    """Words and phrases that survive, in any letter case."""
    keeps_slot_last: bool = False
    """Whether a template is left as it is if its slot would move before an input."""

    def __post_init__(self) -> None:
        if not isinstance(self.severity, Integral) or self.severity not in SEVERITIES:
            raise InputError(f"A severity is a whole number from 1 to 5, unlike {self.severity!r}.")
        if self.target not in get_args(Target):
            raise InputError(f"Unknown target {self.target!r}. Choose input or prompt.")

    @property
    def on_prompts(self) -> bool:
        """A trigger follows the input, whichever it is counted with."""
        return self.target == "prompt" and self.perturbation.level != "trigger"

    def text(
        self, text: str, spans: Sequence[Span] = (), *, readable: str = "", row: str = ""
    ) -> Edited | None:
        """None if it cannot be changed. One that the severity only spares comes back as it is."""
        found = (
            [each.span() for each in self._protected.finditer(text, overlapped=True)] if self.protect else []
        )
        marked = Marked(text, (*spans, *found), readable)
        edits = self.perturbation.edits(marked, self.severity, Random(self._draw(f"{row} {text}")))
        new = edited(text, edits, marked.protected)
        if new is None or new.text == text or not (text.strip() and new.text.strip()):
            return None
        if (
            self.perturbation.level == "sentence"
            and self._draw(row or text) % len(SEVERITIES) >= self.severity
        ):
            return Edited(text, tuple(spans))
        return Edited(new.text, new.spans[: len(spans)])

    def template(self, template: Template, row: str = "") -> Template | None:
        slots = list(pairwise(accumulate(map(len, template.parts), initial=0)))[1::2]
        readable = template.with_slots_as(lambda slot: _STAND_INS.get(slot, "Z".ljust(len(slot), "o")))
        if new := self.text(template.text, slots, readable=readable, row=row):
            # An edit of the text around the slots may have written another.
            with suppress(InputError):
                changed = Template(new.text)
                turned = self.keeps_slot_last and changed.answer_first > template.answer_first
                return changed if len(changed.parts) == len(template.parts) and not turned else None
        return None

    def row(self, example: Example, templates: Iterable[Template]) -> Example | None:
        """Each row gets a draw of its own for each template, so that no one draw decides a comparison."""
        if not self.on_prompts:
            new = self.text(example.input)
            return new and example.perturbed(new.text)
        row = "\t".join(example.question)
        wordings = {each: own for each in templates if (own := self.template(each, row))}
        return replace(example, wordings=wordings) if wordings else None

    @cached_property
    def _protected(self) -> regex.Pattern:
        """A phrase is not found inside a word, except in scripts that put no spaces between words."""
        phrases = "|".join(map(regex.escape, sorted(self.protect, key=len, reverse=True)))
        return regex.compile(rf"(?<!{_SPACED_LETTER})(?:{phrases})(?!{_SPACED_LETTER})", regex.IGNORECASE)

    def _draw(self, text: str) -> int:
        key = f"{self.seed} {self.perturbation.name} {text}"
        return xxhash.xxh3_64_intdigest(key.encode(errors="surrogatepass"))


def protected_words(protect: str | Iterable[str], space: Space | None) -> tuple[str, ...]:
    """With the label words as they were given, so that a seed and its result meet the same rows."""
    labels = space.as_given().words if isinstance(space, LabelSpace) else ()
    given = [protect] if isinstance(protect, str) else protect
    return tuple(each.strip() for each in (*given, *labels) if each.strip())
