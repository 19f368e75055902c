"""Rows that lie nested in JSON or XML.

Questions about passages in SQuAD and MRQA, opinions on aspects in SemEval's XML and ARTS's two kinds of JSON,
and AdvGLUE's sets in one file.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from promptsearch.data.files import MOST_CHARACTERS_PER_ROW, TextFile, open_text, parse_json, too_large
from promptsearch.data.json_stream import json_members, json_values, with_floats
from promptsearch.data.tables import MOST_NESTING
from promptsearch.errors import InputError

_READY_MADE = {"_adv1": "reverse-target", "_adv2": "reverse-non-target", "_adv3": "add-diff"}

_ADVGLUE_TASKS = {"sst2": "sentiment", "qqp": "matching"}

_DECLARATION = re.compile(r"\A\s*(?:<\?xml[^>]*\?>\s*)?")
_MOST_ELEMENTS_PER_ROW = 100_000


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


def read_semeval(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """A row for each aspect term, or from 2015 on for each opinion's target."""

    def terms(sentence: Any) -> list[dict[str, Any]]:
        targets = [opinion.attrib | {"term": opinion.get("target")} for opinion in sentence.iter("Opinion")]
        named = [target for target in targets if target["term"] not in (None, "NULL")]
        return [*(term.attrib for term in sentence.iter("aspectTerm")), *named]

    sentences = xml_rows(path, "sentence")
    return enumerate(
        (row for element in sentences for row in _aspect_rows(element.findtext("text", ""), terms(element))),
        1,
    )


def read_arts(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """A ready-made rewrite becomes a variant of its original."""
    with open_text(path) as file:
        entries, rows = with_floats(dict(json_members(file))), []
    for key, entry in entries.items():
        if "term_list" in entry:
            rows += _aspect_rows(entry["sentence"], list(entry["term_list"].values()))
        elif not key.endswith(tuple(_READY_MADE)):
            made = {name: entries[key + end] for end, name in _READY_MADE.items() if key + end in entries}
            variants = {
                name: _aspect_rows(variant["sentence"], [variant])[0] for name, variant in made.items()
            }
            rows.append(_aspect_rows(entry["sentence"], [entry])[0] | {"id": key, "variants": variants})
    return enumerate(rows, 1)


def _aspect_rows(text: str, terms: Sequence[Any]) -> list[dict[str, Any]]:
    def marks(term: Any, role: str, opinion_role: str) -> list[dict[str, Any]]:
        spans = [(role, (term["from"], term["to"]))]
        spans += [(opinion_role, span) for span in term.get("opinion_position", ())]
        return [
            {"start": int(start), "end": int(end), "role": name, "kind": term["polarity"]}
            for name, (start, end) in spans
        ]

    return [
        {
            "text": text,
            "aspect": term["term"],
            "aspect_start": int(term["from"]),
            "label": term["polarity"],
            "marks": [
                *marks(term, "aspect", "opinion")[1:],
                *(
                    mark
                    for other in terms
                    if other is not term
                    for mark in marks(other, "other", "other opinion")
                ),
            ],
        }
        for term in terms
    ]


def read_advglue(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each row names its `set`, so that one can be picked."""

    def row(name: str, fields: dict[str, Any]) -> dict[str, Any]:
        if name == "qnli":
            fields = {
                "premise": fields["sentence"],
                "hypothesis": fields["question"],
                "label": fields["label"],
            }
        if name in ("qnli", "rte"):
            fields["label"] = ("entailment", "not_entailment")[fields["label"]]
        return fields | {"task": _ADVGLUE_TASKS.get(name, "inference"), "set": name}

    with open_text(path) as file:
        sets = json_members(file)
        yield from enumerate((row(name, value) for name, rows in sets for value in with_floats(rows)), 1)


class _Source:
    """The bytes tell the encoding: an editor that changes it leaves the declaration as it was."""

    def __init__(self, file: TextFile) -> None:
        self._path, self._chunks = file.path, filter(None, file.chunks())
        self._first = _DECLARATION.sub("", next(self._chunks, ""))
        self.characters_in_row = 0

    def read(self, size: int) -> str:
        chunk, self._first = self._first or next(self._chunks, ""), ""
        self.characters_in_row += len(chunk)
        if self.characters_in_row > MOST_CHARACTERS_PER_ROW:
            raise too_large(self._path)
        return chunk


def xml_rows(path: Path, tag: str) -> Iterator[Element]:
    """Read one row's element at a time."""
    depth = elements = 0
    with open_text(path) as file:
        try:
            for event, element in ElementTree.iterparse(source := _Source(file), ("start", "end")):
                depth, elements = (depth + 1, elements + 1) if event == "start" else (depth - 1, elements)
                if depth > MOST_NESTING or elements > _MOST_ELEMENTS_PER_ROW:
                    raise InputError(
                        f"{path}: a row is past the limit of {MOST_NESTING} levels or "
                        f"{_MOST_ELEMENTS_PER_ROW:,} elements. Flatten or split it."
                    )
                if event == "end" and element.tag == tag:
                    yield element
                    element.clear()
                    source.characters_in_row = elements = 0
        except ParseError as error:
            raise InputError(f"{path}: not valid XML ({error}). Mend it.") from error
        except DefusedXmlException as error:
            raise InputError(f"{path} defines XML entities, which are not read. Write them out.") from error
