"""What a cell holds: a text, a share, or a list of answers."""

import ast
import json
import math
import re
import unicodedata
import warnings
from collections.abc import Collection
from contextlib import suppress

import numpy as np

from promptsearch.errors import InputError, some

NO_LABEL = "no label"
"""Where rows may have several labels, the answer of one that has none."""
PURPOSE_COLUMN = "chosen_for"
"""Only a file of rows to label has it."""

_STRING = r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'"""
_ITEM = re.compile(rf"{_STRING}|-?\d+(?:\.\d+)?")
# As Python prints a list, or NumPy an array.
_PRINTED_LIST = re.compile(rf"\[(?:\s*+(?:{_ITEM.pattern})(?:\s*+,|(?<=['\"])\s++|\s*+(?=\])))++\s*\]")
_FLAG = r"(?:[01](?:\.0*)?|true|false)"
_PRINTED_FLAGS = re.compile(rf"(?i)[\[(]\s*{_FLAG}(?:[,\s]+{_FLAG})+\s*[\])]")


def cell_text(value: object, where: str) -> str:
    if isinstance(value, str) and value.isascii():
        return str(value).strip()
    is_missing = value is None or type(value).__name__ in ("NAType", "NaTType")  # Those are pandas'.
    if is_missing or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, dict | list | tuple | np.ndarray | bytes):
        raise InputError(f"{where}: expected text, not {some([value])}. Check the columns.")
    text = unicodedata.normalize("NFC", str(value)).replace("\u00a0", " ").strip()
    if re.search("[\ud800-\udfff]", text):
        raise InputError(f"{where}: half of a Unicode surrogate pair. Mend or remove the row.")
    return text


def label_key(value: object) -> str:
    """One spelling for 1, "1" and "1.0", and for "Positive " and "positive"."""
    text = cell_text(value, "A label").casefold()
    if number := re.fullmatch(r"\+?(-?\d+)(?:[.,]0{1,2})?", text):
        return unicodedata.normalize("NFKC", number[1])
    is_exponent = re.fullmatch(r"-?\d(?:\.\d+)?e\+0\d", text)  # As NumPy saves every number.
    return cell_text(float(text), "A label") if is_exponent else text


def flags_in(value: object) -> list[bool] | None:
    """Read a list of two or more zeros and ones, or give None if the cell is anything else.

    >>> flags_in([0, 1.0]), flags_in("[0. 0. 1.]"), flags_in([0, 2])
    ([False, True], [False, False, True], None)
    """
    if isinstance(value, str):
        is_printed = _PRINTED_FLAGS.fullmatch(value.strip())
        return [flag[0] in "1t" for flag in re.findall(_FLAG, value.lower())] if is_printed else None
    if isinstance(value, list | tuple) and len(value) > 1 and all(item in (0, 1) for item in value):
        return list(map(bool, value))
    return None


def share_in(text: str) -> float | None:
    """None unless it is from 0 to 1.

    >>> share_in("0,8"), share_in("80%"), share_in("80")
    (0.8, 0.8, None)
    """
    with suppress(ValueError):
        value = float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
        return value if 0 <= value <= 1 else None
    return None


def answers_in(value: object, where: str, *, numbers: bool = True) -> tuple[str, ...]:
    """One answer, or a list of them. Without `numbers`, a text such as [1, 2] is one answer.

    >>> answers_in('["Rome", 7]', ""), answers_in("['a' 'b']", ""), answers_in("[sic]", "")
    (('Rome', '7'), ('a', 'b'), ('[sic]',))
    """
    if isinstance(value, str) and not value.lstrip().startswith("["):
        return (text,) if (text := cell_text(value, where)) else ()
    if isinstance(value, str):
        listed = _written_list(value.strip())
        if any(isinstance(item, str) or numbers for item in listed):
            value = listed
    values = value if isinstance(value, list | tuple | np.ndarray) else [value]
    return tuple(dict.fromkeys(text for item in values if (text := cell_text(item, where))))


def labels_in(value: object, where: str, known: Collection[str]) -> tuple[str, ...]:
    """Read a row's labels: a list, or names that semicolons, bars, line breaks or else commas part.

    >>> labels_in("a; b, c", "", ()), labels_in("a,b", "", ()), labels_in("a,b", "", {"a,b"})
    (('a', 'b, c'), ('a', 'b'), ('a,b',))
    """
    flags = flags_in(value)
    if flags and (len(flags) > 2 or flags[0] == flags[1]):
        raise InputError(f"{where}: {some([value])} marks labels by their places. List their names instead.")
    labels = answers_in(value, where)
    if isinstance(value, str) and labels == (cell_text(value, where),) and label_key(value) not in known:
        text = re.sub(r"(?s)^[\[({](.*)[\])}]$", r"\1", labels[0])
        parts = re.split("[;|\n]" if re.search("[;|\n]", text) else ",", text)
        labels = tuple(part.strip().strip("'\"") for part in parts)
    distinct = {label_key(label): label for label in labels}
    return tuple(label for key, label in distinct.items() if key not in ("", NO_LABEL))


def _written_list(text: str) -> list[object]:
    """Empty unless it is a flat list."""
    with suppress(ValueError, RecursionError):
        listed = json.loads(text)
        return [] if any(isinstance(item, dict | list) for item in listed) else listed
    if _PRINTED_LIST.fullmatch(text):
        with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
            return list(map(ast.literal_eval, _ITEM.findall(text)))
    return []
