"""Questions about passages: SQuAD's JSON and MRQA's JSON Lines."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from promptsearch.data.files import open_text, parse_json
from promptsearch.data.json_stream import json_values


def read_squad(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    with open_text(path) as file:
        for number, (passage, question) in _questions(json_values(file, "data.item.paragraphs.item")):
            answers = question.get("answers") or []
            yield (
                number,
                _question_row(passage, question, [answer["text"] for answer in answers])
                | {
                    "answer_start": answers[0].get("answer_start") if answers else None,
                    "is_impossible": question.get("is_impossible", False),
                },
            )


def read_mrqa(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    with open_text(path) as file:
        records = (parse_json(line, f"{path}, line {at}") for at, line in file.lines() if line.strip())
        for number, (passage, question) in _questions(record for record in records if "header" not in record):
            found = question.get("detected_answers")
            start = found[0]["char_spans"][0][0] if found else None
            yield (
                number,
                _question_row(passage, question, question.get("answers", [])) | {"answer_start": start},
            )


def _questions(passages: Iterable[Any]) -> Iterator[tuple[int, tuple[Any, Any]]]:
    return enumerate(((passage, question) for passage in passages for question in passage["qas"]), 1)


def _question_row(passage: Any, question: Any, answers: list[str]) -> dict[str, Any]:
    ids = {key: question[key] for key in ("id", "original_id") if key in question}
    return ids | {"context": passage["context"], "question": question["question"], "answers": answers}
