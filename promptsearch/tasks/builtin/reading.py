"""Reading comprehension: a passage, a question, and perhaps no answer."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from promptsearch.metrics.answers import normalised
from promptsearch.records import Example
from promptsearch.tasks.layout import Fields, Layout, field_named, unpacked
from promptsearch.tasks.task import Task
from promptsearch.text.words import has_unspaced, spaced_out

UNANSWERABLE = "unanswerable"
_REFUSAL = re.compile(
    r"unanswerable|no answer|unknown|none|n/?a|not (?:answerable|mentioned|stated|given)"
    r"|(?:i )?(?:cannot|can't|don't|do not) (?:know|answer|be answered|tell)",
    re.IGNORECASE,
)
_ANSWER_NAMES = ("answers", "answer")


def _converted(fields: Fields, chosen: str | None, where: str) -> Fields:
    """Hugging Face keeps the answers as lists of `text` and `answer_start`. An empty list is no answer."""
    given = unpacked(field_named(fields, *([chosen] if chosen else _ANSWER_NAMES)))
    more: Fields = {}
    if isinstance(given, Mapping):
        more["answer_start"] = next(iter(unpacked(given.get("answer_start", ()))), None)
        given = unpacked(given.get("text"))
    elif isinstance(given, list) and given and isinstance(given[0], Mapping):
        more["answer_start"], given = given[0].get("answer_start"), [answer.get("text") for answer in given]
    impossible = str(field_named(fields, "is_impossible")).strip().lower()
    if impossible in ("true", "1") or (given == [] and impossible == "none"):
        given = [UNANSWERABLE]
    return more | ({} if given is None else {"answers": given})


def is_refusal(reply: str) -> bool:
    return bool(_REFUSAL.fullmatch(reply.strip(" .!\"'")))


@dataclass(frozen=True)
class Reading(Task):
    layout = Layout(
        ("context", "passage", "paragraph", "input", "text"),
        _ANSWER_NAMES,
        {"question": ()},
        convert=_converted,
    )

    def parse(self, reply: str) -> str | None:
        text = re.sub(r"(?i)^\s*(?:the )?answer(?: is)?\s*:\s*", "", reply).strip()
        return text or None

    def normalise(self, answer: str) -> str:
        return spaced_out(normalised(answer))

    def read(self, reply: str, example: Example) -> str | None:
        """A passage may answer "none" or "unknown" in earnest."""
        text = self.parse(reply)
        return UNANSWERABLE if text and is_refusal(text) and not _holds(example, text) else text

    def judge(self, output: Any, example: Example) -> tuple[float, float]:
        if UNANSWERABLE in (output, *example.answers):
            return float(output in example.answers), 1.0
        return super().judge(output, example)

    def is_outside(self, output: Any, example: Example) -> bool:
        return output != UNANSWERABLE and not _holds(example, output)


def _holds(example: Example, answer: str) -> bool:
    return normalised(answer).replace(" ", "") in normalised(example.input).replace(" ", "") and (
        len(answer) > 3
        or has_unspaced(answer)
        or f" {normalised(answer)} " in f" {normalised(example.input)} "
    )


READING = Reading(
    "reading",
    (
        "Answer the question from the passage, or say unanswerable.\nPassage: [X]\nQuestion: {question}\n"
        "Answer: [Y]",
        "[X]\nCopy the words above that answer the question, or write unanswerable.\n{question}\nAnswer: [Y]",
        "Question: {question}\nText: [X]\nGive the shortest answer in the text, or unanswerable: [Y]",
    ),
)
