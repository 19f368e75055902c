"""The two tasks that the audits add: questions with no passage, and questions with three options."""

import re
from dataclasses import dataclass

from promptsearch.data.cells import answers_in
from promptsearch.tasks.layout import Fields, Layout, field_named
from promptsearch.tasks.task import Task

OPTIONS = ("a", "b", "c")
_WRAPPED = re.compile(r"\s*Question:(.*)\nAnswer:\s*", re.DOTALL)


def _with_aliases(fields: Fields, chosen: str | None, where: str) -> Fields:
    """Some editions of TriviaQA wrap the question in a prompt, as `context`."""
    given = field_named(fields, *([chosen] if chosen else ("answers", "answer")))
    wrapped = (
        _WRAPPED.fullmatch(str(field_named(fields, "context")))
        if field_named(fields, "question") is None
        else None
    )
    answers = [*answers_in(given, where), *answers_in(field_named(fields, "aliases"), where)]
    return ({"input": wrapped[1]} if wrapped else {}) | ({} if given is None else {"answers": answers})


@dataclass(frozen=True)
class Questions(Task):
    layout = Layout(("question", "input", "text", "context"), ("answers", "answer"), convert=_with_aliases)


@dataclass(frozen=True)
class Choice(Task):
    layout = Layout(
        ("context", "passage", "input", "text"),
        ("label", "answer"),
        {"question": (), **{option: (f"ans{place}",) for place, option in enumerate(OPTIONS)}},
        spellings={
            key: option.upper() for place, option in enumerate(OPTIONS) for key in (str(place), option)
        },
    )


QUESTIONS = Questions(
    "questions",
    (
        "Answer the question in a few words.\nQuestion: [X]\nAnswer: [Y]",
        "[X]\nThe short answer is: [Y]",
        "Q: [X]\nA: [Y]",
    ),
    metric="exact_match",
    max_tokens=16,
)
CHOICE = Choice(
    "choice",
    (
        "[X]\n{question}\nA. {a}\nB. {b}\nC. {c}\nAnswer A, B or C: [Y]",
        "Text: [X]\nQuestion: {question}\nIs it (A) {a}, (B) {b} or (C) {c}? [Y]",
        "Pick the letter that the text supports.\n[X]\n{question}\nA: {a}\nB: {b}\nC: {c}\nLetter: [Y]",
    ),
    labels={option.upper(): option.upper() for option in OPTIONS},
)
