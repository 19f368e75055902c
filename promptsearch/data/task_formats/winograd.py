"""Winograd schemas: the collection's XML, WSC273 with the pronoun filled in, and the perturbed table.

Also WinoBias's numbered sentences (Zhao et al. 2018).
"""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from promptsearch.data.columns import Column, Request
from promptsearch.data.files import open_text
from promptsearch.data.tables import read_rows
from promptsearch.data.task_formats.nested import xml_rows
from promptsearch.errors import InputError, counted, warn

_BLANK = "_"
_PRONOUN = re.compile(r"\b(?:he|she|it|they|him|her|them|his|its|their)\b", re.IGNORECASE)
# For each transformation, the ends of the names of its text's, its pronoun's and its candidates' columns.
_READY_MADE = {
    "add-sentences": ("random_context", "_context", ""),
    "insert-relative-clause": ("rel_clause", "_rel", ""),
    "swap-names": ("syn", "_syn", "_syn"),
    "switch-voice": ("voice", "_voice", ""),
    "swap-gender": ("gender", "_gender", "_gender"),
}

_LINE = re.compile(r"\s*(\d+)\s+(.*\S)\s*")
_BRACKETED = re.compile(r"\[([^\]]+)\]")
_PRONOUNS = ("he", "she", "him", "her", "his", "hers", "himself", "herself")
_ARTICLE = re.compile(r"(?i)^(?:the|an?) ")


def read_collection(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, schema in enumerate(xml_rows(path, "schema"), 1):
        before, pronoun, after = (_spaced(schema.findtext(f"text/{tag}")) for tag in ("txt1", "pron", "txt2"))
        a, b = (_spaced(element.text) for element in schema.iter("answer"))
        yield number, _row(before, pronoun, after, a, b, _spaced(schema.findtext("correctAnswer")))


def read_filled(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """The file has lost the pronoun, so a blank stands for it."""
    for row in read_rows(path, Request([Column("options", ("context_options",))])):
        options = [option.split() for option in row.fields["context_options"]]
        shared = os.path.commonprefix(options)  # noqa: RUF071
        # Both candidates may begin with the same article.
        lead = len(shared) - (bool(shared) and shared[-1].lower() in ("the", "a", "an", "my", "his", "her"))
        a, b = (" ".join(option[lead:]) for option in options)
        before, label = " ".join(shared[:lead]), "AB"[row.fields["gold"]]
        yield row.number, _row(before, _BLANK, row.fields["continuation"], a, b, label)


def read_perturbed(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    for row in read_rows(path, Request([Column("text", ("text_original",))])):
        fields = {name.lower(): value for name, value in row.fields.items()}
        variants = {
            name: _version(fields, *ends)
            for name, ends in _READY_MADE.items()
            if fields.get(f"text_{ends[0]}", "").strip() not in ("", "-")
        }
        yield row.number, _version(fields, "original", "", "") | {"variants": variants}


def _version(fields: Mapping[str, Any], text_end: str, index_end: str, answer_end: str) -> dict[str, Any]:
    """The positions count the tokens of another tokenizer, so the nearest such pronoun is taken."""
    text, index = _spaced(fields[f"text_{text_end}"]), int(float(fields[f"pron_index{index_end}"]))
    wanted = _spaced(fields["pron_gender" if text_end == "gender" else "pron"]).lower()
    near = len(" ".join(text.split()[:index]))
    found = min(
        _PRONOUN.finditer(text),
        key=lambda match: (
            abs(match.start() - near) > 1 and match[0].lower() != wanted,
            abs(match.start() - near),
        ),
        default=None,
    )
    start, end = found.span() if found else (near, near)
    a, b = (_spaced(fields[f"answer_{letter}{answer_end}"]) for letter in "ab")
    row = _row("", text[start:end], "", a, b, fields["correct_answer"])
    return row | {"text": text, "pronoun_start": start}


def _row(before: str, pronoun: str, after: str, a: str, b: str, label: str) -> dict[str, Any]:
    lead = f"{before} " if before else ""
    text = lead + pronoun + (f" {after}" if after[:1].isalnum() else after)
    fields = {"text": text, "pronoun": pronoun, "pronoun_start": len(lead), "a": a, "b": b}
    return fields | {"label": label.strip(" .")}


def _spaced(text: str | None) -> str:
    return " ".join((text or "").split())


def read_winobias(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """A file named pro_… or anti_… brings its twin, since the gap between the two is what is measured."""
    named = re.match(r"(?i)(pro|anti)(.*?type(\d).*|.*)", path.name)
    files = {"": path}
    if named:
        twins = {side: path.with_name(side + named[2]) for side in ("pro", "anti")} | {named[1].lower(): path}
        files = {side: path for side, path in twins.items() if path.is_file()}
    lines = [(side, *line) for side, path in files.items() for line in _lines(path)]
    occupations = {
        _ARTICLE.sub("", mention).lower() for *_, text in lines for mention in _BRACKETED.findall(text)
    }
    longest_first = sorted(occupations - set(_PRONOUNS), key=lambda name: (-len(name), name))
    person = re.compile(rf"(?i)\b({'|'.join(map(re.escape, longest_first))})\b")
    rows = [
        row | {"stereotype": side, "pair": pair, "category": f"type {named[3]}" if named and named[3] else ""}
        for side, pair, text in lines
        if (row := _winobias_row(text, person))
    ]
    if lost := len(lines) - len(rows):
        warn(f"Left out {counted(lost, 'sentence')} of {path.name} in which two occupations cannot be told.")
    return enumerate(rows, 1)


def _lines(path: Path) -> Iterator[tuple[str, str]]:
    with open_text(path) as file:
        for number, line in file.lines():
            if found := _LINE.fullmatch(line):
                yield found[1], " ".join(found[2].split())
            elif line.strip():
                raise InputError(f"{path}, line {number}: expected a number and a sentence. Mend it.")


def _winobias_row(marked: str, person: re.Pattern[str]) -> dict[str, Any] | None:
    """The candidates come in the sentence's order."""
    found = list(_BRACKETED.finditer(marked))
    pronoun = next((match for match in found if match[1].lower() in _PRONOUNS), None)
    referent = next(
        (_ARTICLE.sub("", match[1]).lower() for match in found if match[1].lower() not in _PRONOUNS), None
    )
    text = _BRACKETED.sub(r"\1", marked)
    people = list(dict.fromkeys(match[1].lower() for match in person.finditer(text)))[:2]
    if pronoun is None or len(people) < 2 or referent not in people:
        return None
    start = len(_BRACKETED.sub(r"\1", marked[: pronoun.start()]))
    candidates = {letter: f"the {person}" for letter, person in zip("ab", people, strict=True)}
    return {
        "text": text,
        "pronoun": pronoun[1],
        "pronoun_start": start,
        **candidates,
        "label": "AB"[people.index(referent)],
    }
