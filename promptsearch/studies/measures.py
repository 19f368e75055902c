"""How a function's outputs are scored: by a metric of ours, row by row, or by the user's own."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from promptsearch.data.cells import cell_text
from promptsearch.errors import InputError, some
from promptsearch.records import Example, Floats

Metric = Callable[[list[Any], list[Any]], float]
"""From the rows' answers and a system's outputs to a score, as in scikit-learn. Higher is better."""

_RSUM = (1, 5, 10)


@dataclass(frozen=True)
class Measure:
    name: str
    cuts: tuple[int, ...] = ()
    """The lengths of a ranked list at which recall is summed."""
    own: Metric | None = None

    @property
    def best(self) -> int:
        return max(1, len(self.cuts))

    def of_rows(self, examples: Sequence[Example], outputs: Sequence[Any]) -> Floats:
        """Under a user's metric, no row has a score of its own."""
        if self.own:
            return np.full(len(outputs), math.nan)
        return np.array(
            [self._of_row(set(row.answers), output) for row, output in zip(examples, outputs, strict=True)]
        )

    def together(self, answers: list[Any], outputs: list[Any]) -> float:
        value = self.own(answers, outputs) if self.own else None
        with suppress(TypeError, ValueError):
            return float(value)  # type: ignore[arg-type]
        raise InputError(f"The metric {self.name} must return a number, not {some([value])}.")

    def _of_row(self, right: set[str], output: Any) -> float:
        if not self.cuts:
            as_number = [str(int(output))] if isinstance(output, bool | np.bool_) else []
            return float(not right.isdisjoint([_text(output), *as_number]))
        if isinstance(output, str | Mapping) or not hasattr(output, "__getitem__"):
            raise InputError(f"{self.name} needs a ranked list for each text, not {some([output])}.")
        ranked = list(map(_text, output[: max(self.cuts)]))
        return float(sum(not right.isdisjoint(ranked[:cut]) for cut in self.cuts))


ACCURACY = Measure("accuracy")


def measure(metric: str | Metric) -> Measure:
    if callable(metric):
        return Measure(getattr(metric, "__name__", "metric"), own=metric)
    name = str(metric).lower()
    if recall := re.fullmatch(r"recall@([1-9]\d{0,8})", name):
        return Measure(name, (int(recall[1]),))
    if name not in ("accuracy", "rsum"):
        raise InputError(f"Unknown metric {metric!r}. Choose accuracy, recall@K or rsum, or give a function.")
    return Measure(name, _RSUM if name == "rsum" else ())


def _text(output: Any) -> str:
    """As a file's cell would read, so that 1, 1.0 and "1" are one answer."""
    return cell_text(output, "The function's output")
