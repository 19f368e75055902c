"""A user's function that scores a reply, given its row."""

import os
import pkgutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from promptsearch.errors import InputError, PromptsearchError, some
from promptsearch.records import Example
from promptsearch.tasks.reply_metrics import Marked, RowMetric

MetricFunction = Callable[[str, dict[str, Any]], Any]
"""From a reply and its row to a number from 0 to 1, or to that and a line of feedback."""


def names_code(metric: object) -> bool:
    return isinstance(metric, str) and ":" in metric


def listed_metrics(metric: Any) -> list[Any]:
    return list(metric) if isinstance(metric, list | tuple) else [] if metric is None else [metric]


def only_a_name(metric: str) -> InputError:
    return InputError(
        f"The metric {metric} is code, which is never run on a stored file's say-so. "
        f"Give it yourself, as in --metric {metric}."
    )


@dataclass(frozen=True)
class OwnMetric(RowMetric):
    """It is asked once about each reply to each row, since it may be a judge that costs money."""

    name: str
    function: MetricFunction = field(compare=False)
    concurrency: int = field(default=1, compare=False, repr=False)
    """How many calls may run at once. Only the user can know that the function bears several threads."""
    _known: dict[tuple[str, str], Marked] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def of(cls, metric: str | MetricFunction) -> "OwnMetric":
        if not isinstance(metric, str):
            name = getattr(metric, "__qualname__", type(metric).__qualname__)
            return cls(f"{getattr(metric, '__module__', '')}:{name}", metric)
        module, _, name = metric.rpartition(":")
        # As under `python -m`, a module in the working folder is found.
        sys.path.append(folder := os.getcwd())  # noqa: PTH109
        try:
            function = pkgutil.resolve_name(f"{module.removesuffix('.py').replace('/', '.')}:{name}")
        except Exception as error:  # A module may raise anything as it is imported.
            raise InputError(
                f"Cannot import the metric {metric} ({type(error).__name__}: {error}). "
                "Write it as module:function, for a module that is installed or in this folder."
            ) from error
        finally:
            sys.path.remove(folder)
        if not callable(function):
            raise InputError(f"The metric {metric} is a {type(function).__name__}, and no function.")
        return cls(metric, function)

    def __str__(self) -> str:
        return self.name

    def __call__(self, reply: str, row: Example) -> Marked:
        if (key := (reply, repr((row.question, row.fields)))) not in self._known:
            self._known[key] = self._marked(reply, row)
        return self._known[key]

    def _marked(self, reply: str, row: Example) -> Marked:
        where = f"the reply {some([reply])} to row {row.row}"
        try:
            given = self.function(reply, dict(row.fields))
        except PromptsearchError:
            raise
        except Exception as error:
            raise InputError(
                f"The metric {self.name} failed on {where} ({type(error).__name__}: {error}). "
                "Let it return 0 for a reply that it cannot read."
            ) from error
        score, feedback = given, ""
        if isinstance(given, Mapping):
            score, feedback = given.get("score"), given.get("feedback", "")
        elif isinstance(given, tuple | list) and len(given) == 2:
            score, feedback = given
        if not (isinstance(score, Real | np.bool_) and 0 <= float(score) <= 1):
            raise InputError(
                f"The metric {self.name} gave {some([given])} for {where}. "
                "Return a number from 0 to 1, or that and a line of feedback."
            )
        return Marked(float(score), str(feedback or ""))
