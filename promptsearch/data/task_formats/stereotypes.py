"""WinoBias's numbered sentences (Zhao et al. 2018)."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from promptsearch.data.files import open_text
from promptsearch.errors import InputError, counted, warn

_LINE = re.compile(r"\s*(\d+)\s+(.*\S)\s*")
_BRACKETED = re.compile(r"\[([^\]]+)\]")
_PRONOUNS = ("he", "she", "him", "her", "his", "hers", "himself", "herself")
_ARTICLE = re.compile(r"(?i)^(?:the|an?) ")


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
        if (row := _row(text, person))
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


def _row(marked: str, person: re.Pattern[str]) -> dict[str, Any] | None:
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
