"""The words that a generator may put into a template."""

from collections.abc import Sequence

from promptsearch.generators.base import SearchState
from promptsearch.perturbations.gradient_search import usable_words
from promptsearch.records import Floats


def allowed_words(vocabulary: Sequence[str], state: SearchState) -> Floats:
    """Zero for a word that may be used, and else minus infinity."""
    answers = state.labels.words if state.labels else [each for row in state.train for each in row.answers]
    return usable_words(vocabulary, answers, state.train)
