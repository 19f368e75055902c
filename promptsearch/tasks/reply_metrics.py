"""Free replies against true answers. Each metric gives a score from 0 to 1, and says what is amiss."""

import json
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from promptsearch.errors import InputError, some
from promptsearch.metrics.answers import normalised_with_signs
from promptsearch.records import Example
from promptsearch.text.replies.values import json_in, number_in
from promptsearch.text.words import spaced_out


class Marked(NamedTuple):
    score: float
    feedback: str = ""


ReplyMetric = Callable[[str, Sequence[str]], Marked]


class RowMetric(ABC):
    """A metric that gets the whole row, and needs no true answer."""

    @abstractmethod
    def __call__(self, reply: str, row: Example) -> Marked: ...

    def record(self) -> Any:
        """Give it as it is stored."""
        return str(self)


def contains(reply: str, true: Sequence[str]) -> Marked:
    """A true answer stands in the reply, as whole words.

    >>> contains("It is Rome, I think.", ["rome"]).score, contains("Romeo", ["rome"]).score
    (1.0, 0.0)
    """
    words = f" {_words(reply)} "
    return Marked(float(any(f" {_words(answer)} " in words for answer in true)))


def number(reply: str, true: Sequence[str]) -> Marked:
    """The reply's number is a true answer's.

    >>> number("3 + 997 = $1,000.00.", ["1000"]).score, number("It is -1/2", ["0.5"]).score
    (1.0, 0.0)
    """
    wanted = [number_in(answer) for answer in true]
    if None in wanted:
        raise InputError(f"The metric number needs true answers that hold one, unlike {some(true)}.")
    if (given := number_in(reply)) is None:
        return Marked(0.0, "The reply holds no number.")
    return Marked(float(any(math.isclose(given, value or 0, rel_tol=1e-9) for value in wanted)))


def json_fields(reply: str, true: Sequence[str], field: str | None = None) -> Marked:
    """The share of the true object's fields that the reply's JSON has right; or just one `field`.

    >>> json_fields('Here: {"city": "rome", "zip": 1}', ['{"city": "Rome", "zip": 2}'])
    Marked(score=0.5, feedback="The field 'zip' should be 2.")
    """
    wanted = parsed_json(true[0])
    if field is not None:
        is_inside = isinstance(wanted, dict) and field in wanted
        if isinstance(wanted, dict) and not is_inside:
            raise InputError(f"The true answer {some(true)} has no field {field!r}. Check --metric.")
        wanted = {field: wanted[field] if is_inside else true[0] if wanted is None else wanted}
    if not (isinstance(wanted, dict) and wanted):
        raise InputError(
            f"The metric json needs true answers that are JSON objects, unlike {some(true)}. "
            "To compare one field with a plain answer, give --metric json.FIELD."
        )
    if (given := json_in(reply)) is None:
        return Marked(0.0, "The reply holds no valid JSON object.")
    wrong = [name for name, value in wanted.items() if name not in given or not same_json(given[name], value)]
    told = (f"The field {name!r} should be {json.dumps(wanted[name], ensure_ascii=False)}." for name in wrong)
    return Marked(1 - len(wrong) / len(wanted), " ".join(told))


REPLY_METRICS: dict[str, ReplyMetric] = {"contains": contains, "number": number, "json": json_fields}


def compares_json(metric: object) -> bool:
    """Tell whether it is the metric `json`, or `json.FIELD`."""
    return str(metric).partition(".")[0] == "json"


def reply_metric(name: str) -> ReplyMetric | None:
    kind, _, field = name.partition(".")
    return partial(json_fields, field=field) if kind == "json" and field else REPLY_METRICS.get(name)


def parsed_json(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return None


def same_json(one: Any, other: Any) -> bool:
    """Keys may be in any order, and plain values are compared as exact match compares them."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same_json(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same_json, one, other))
    if isinstance(one, dict | list | None) or isinstance(other, dict | list | None):
        return one is other
    return normalised_with_signs(str(one)) == normalised_with_signs(str(other))


def _words(text: str) -> str:
    return spaced_out(normalised_with_signs(re.sub(r"(?<=[^\W\d])[-/—](?=[^\W\d])|['’]s\b", " ", text)))
