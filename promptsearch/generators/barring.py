"""The words that a generator may put into a template."""

import math
from collections.abc import Sequence

import numpy as np

from promptsearch.generators.base import SearchState
from promptsearch.records import Floats
from promptsearch.text.matching import name_key
from promptsearch.text.words import FUNCTION_WORDS


def allowed_words(vocabulary: Sequence[str], state: SearchState) -> Floats:
    """Zero for a word that may be used, and else minus infinity.

    An uncased vocabulary does not show its names, so the capitalised words of the rows are barred too.
    """
    answers = state.labels.words if state.labels else [each for row in state.train for each in row.answers]
    names = [word for row in state.train for word in row.input.split() if word[0].isupper()]
    barred = set(name_key(" ".join([*answers, *names])).split()) - FUNCTION_WORDS
    usable = [word.isalpha() and word.islower() and name_key(word) not in barred for word in vocabulary]
    return np.where(usable, 0.0, -math.inf)
