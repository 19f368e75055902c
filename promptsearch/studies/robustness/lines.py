"""The lines that open a stress test's report, or a certificate's."""

from collections.abc import Iterator, Mapping

from promptsearch.config.recorded import RecordedRecipe
from promptsearch.errors import counted
from promptsearch.studies.record import Rows


def subject_lines(recipe: RecordedRecipe, prompts: Mapping[str, float], rows: Rows) -> Iterator[str]:
    if prompts:
        asked = (
            next(iter(prompts)) if len(prompts) == 1 else f"an ensemble of {counted(len(prompts), 'prompt')}"
        )
        yield f"Model: {recipe.model}, with {asked}"
    yield f"Test rows: {rows}"
