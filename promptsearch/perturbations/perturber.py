"""One perturbation at one severity, applied to texts, templates and rows."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from numbers import Integral
from random import Random
from typing import get_args

import regex
import xxhash

from promptsearch.choices import Target
from promptsearch.errors import InputError, some, unknown
from promptsearch.perturbations.base import SEVERITIES, Perturbation, Transform
from promptsearch.perturbations.marked import Marked
from promptsearch.perturbations.sources import Sources
from promptsearch.records import Example, Span
from promptsearch.tasks.base import Space
from promptsearch.tasks.builtin.tagging import PartsOfSpeech
from promptsearch.tasks.labels import LabelSpace
from promptsearch.tasks.marks import replaced, with_spans
from promptsearch.tasks.task import BareTask
from promptsearch.template import ANSWER, INPUT, Template, columns_of, mask_column, mask_spans
from promptsearch.text.edits import Edit, Edited, edited
from promptsearch.text.spans import occurrences

# Names that a parser and a translator take for names.
_STAND_INS = {INPUT: "Xan", ANSWER: "Yul"}
_ROWS_PREPARED = 48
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
    sources: Sources = field(default_factory=Sources)

    def __post_init__(self) -> None:
        if not isinstance(self.severity, Integral) or self.severity not in SEVERITIES:
            raise InputError(f"A severity is a whole number from 1 to 5, unlike {self.severity!r}.")
        if self.target not in get_args(Target):
            raise unknown("target", self.target, get_args(Target))

    def checked(self) -> "Perturber":
        """Refuses a transformation that is another task's, or that is aimed at prompts."""
        perturbation, task = self.perturbation, self.sources.task
        if perturbation.tasks and task.name not in perturbation.tasks:
            raise InputError(
                f"{perturbation.name} transforms only the rows of --task={' or '.join(perturbation.tasks)}."
            )
        if perturbation.tasks and self.target == "prompt":
            raise InputError(f"{perturbation.name} transforms rows, not prompts. Drop --target.")
        return self

    @property
    def on_prompts(self) -> bool:
        """A trigger follows the input, whichever it is counted with."""
        return self.target == "prompt" and self.perturbation.level != "trigger"

    def text(
        self, text: str, spans: Sequence[Span] = (), *, readable: str = "", row: str = ""
    ) -> Edited | None:
        """None if it cannot be changed. One that the severity only spares comes back as it is."""
        marked, edits = self._edits(text, spans, readable, row)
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
        readable = template.with_slots_as(lambda slot: _STAND_INS.get(slot, "Z".ljust(len(slot), "o")))
        if new := self.text(template.text, template.fixed_spans, readable=readable, row=row):
            # An edit of the text around the slots may have written another.
            with suppress(InputError):
                changed = Template(new.text)
                turned = self.keeps_slot_last and changed.answer_first > template.answer_first
                return (
                    changed if len(changed.fixed_spans) == len(template.fixed_spans) and not turned else None
                )
        return None

    def rows(
        self, examples: Iterable[Example], templates: Sequence[Template] = ()
    ) -> Iterator[Example | None]:
        return (self.row(row, templates) for row in self.prepared(examples))

    def prepared(self, examples: Iterable[Example]) -> Iterator[Example]:
        """The same rows, of which a perturbation that needs a model is told ahead."""
        remaining, prepare = iter(examples), None if self.on_prompts else self.perturbation.prepare
        while prepare and (chunk := list(islice(remaining, _ROWS_PREPARED))):
            prepare(chunk, self.sources)
            yield from chunk
        yield from remaining

    def row(self, example: Example, templates: Sequence[Template]) -> Example | None:
        """Each row gets a draw of its own for each template, so that no one draw decides a comparison."""
        if self.perturbation.transform:
            return self._transformed(example, self.perturbation.transform)
        if not self.on_prompts:
            require_input_asked(example, templates)
            return self._input(example)
        row = "\t".join(example.question)
        wordings = {template: new for template in templates if (new := self.template(template, row))}
        return replace(example, wordings=wordings) if wordings else None

    def _transformed(self, example: Example, transform: Transform) -> Example | None:
        if (made := example.variants.get(self.perturbation.name)) is not None:
            return replace(made, original=example.clean_question)
        new = transform(example, self.sources, Random(self._draw("\t".join(example.question))))
        return new if new and new.question != example.question else None

    def _input(self, example: Example) -> Example | None:
        """Marked spans survive. Where every word is one, a slip may still fall inside it."""
        task = self.sources.task
        if isinstance(task, PartsOfSpeech) and self.perturbation.level == "character":
            _, edits = self._edits(example.input, (), "", "")
            return replaced(example, [(edit.start, edit.end, str(edit.parts[0])) for edit in edits])
        spans = [mark.span for mark in example.marks]
        if task.name == "winograd":
            spans += [span for letter in "ab" for span in occurrences(example.input, example.columns[letter])]
        if any(map(mask_column, example.columns)):  # The row's own mask is the slot.
            spans += mask_spans(example.input)
        new = self.text(example.input, spans)
        return new and with_spans(example, new.text, new.spans[: len(example.marks)])

    def _edits(self, text: str, spans: Sequence[Span], readable: str, row: str) -> tuple[Marked, list[Edit]]:
        found = (
            [match.span() for match in self._protected.finditer(text, overlapped=True)]
            if self.protect
            else []
        )
        marked = Marked(text, (*spans, *found), readable)
        if self.perturbation.level == "sentence":
            return marked, self.sources.rewriter.edits(self.perturbation.name, marked)
        return marked, self.perturbation.edits(marked, self.severity, Random(self._draw(f"{row} {text}")))

    @cached_property
    def _protected(self) -> regex.Pattern:
        """A phrase is not found inside a word, except in scripts that put no spaces between words."""
        phrases = "|".join(map(regex.escape, sorted(self.protect, key=len, reverse=True)))
        return regex.compile(rf"(?<!{_SPACED_LETTER})(?:{phrases})(?!{_SPACED_LETTER})", regex.IGNORECASE)

    def _draw(self, text: str) -> int:
        key = f"{self.seed} {self.perturbation.name} {text}"
        return xxhash.xxh3_64_intdigest(key.encode(errors="surrogatepass"))


def require_input_asked(example: Example, templates: Sequence[Template]) -> None:
    """Refuse to change an input that none of the templates shows to the model."""
    if not templates or any(INPUT in template.inputs for template in templates):
        return
    if all(example.columns[name] != example.input for name in columns_of(templates)):
        raise InputError(
            f"No template has [X] or the input's column, but only {some(columns_of(templates))}. So a "
            "change of the input would not reach the model. Name a column with --input-column."
        )


def protected_words(
    protect: str | Iterable[str], space: Space | None, target: Target = "input"
) -> tuple[str, ...]:
    """With the label words as they were given, so that a baseline and its result meet the same rows."""
    labels = space.as_given().words if isinstance(space, LabelSpace) else ()
    # In a row of a task, a word such as "no" or "A" is no label.
    labels = () if space and not isinstance(space.task, BareTask) and target == "input" else labels
    given = [protect] if isinstance(protect, str) else protect
    return tuple(phrase.strip() for phrase in (*given, *labels) if phrase.strip())
