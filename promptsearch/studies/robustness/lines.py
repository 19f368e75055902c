"""The lines that open a stress test's report, or a certificate's."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from promptsearch.errors import counted
from promptsearch.pages.summary import STARTER_CAUTION
from promptsearch.runs.recipe import Recipe

if TYPE_CHECKING:
    from promptsearch.studies.robustness.stress_record import Rows


def subject_lines(recipe: Recipe, prompts: Mapping[str, float], rows: "Rows") -> Iterator[str]:
    if prompts:
        asked = (
            next(iter(prompts)) if len(prompts) == 1 else f"an ensemble of {counted(len(prompts), 'prompt')}"
        )
        yield f"Model: {recipe.model}, with {asked}"
    blank = f", {rows.undecided:,} with no prediction" * bool(rows.undecided)
    yield f"Test rows: {rows.scored:,} scored, {rows.skipped:,} skipped, {rows.truncated:,} truncated{blank}"
    if recipe.starter_data:
        yield STARTER_CAUTION
