"""Words chosen by their gradients (AutoPrompt: Shin, Razeghi, Logan, Wallace and Singh 2020)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np

from promptsearch.errors import InputError, warn
from promptsearch.generators.barring import allowed_words
from promptsearch.generators.base import SearchState
from promptsearch.records import Candidate, Floats, Span
from promptsearch.rewriting.masked_synonyms import word_spans
from promptsearch.scoring.scorer import Scorer
from promptsearch.scoring.table import ScoreTable
from promptsearch.tasks.grading import GradedRows
from promptsearch.template import ANSWER, Template

# Each is different, since a word's gradient is summed over its places.
_PADDING = ("also", "then", "now", "just", "still", "even", "here", "again", "so", "too")
_STAGE = "Following gradients"


@dataclass(frozen=True)
class Gradient:
    """Use it when accuracy matters more than a readable prompt. It needs labelled rows.

    The first template so far is padded to `words` words. At each of the `steps`, gradients on some `rows`
    propose `tries` new words, and the best on other rows is kept if it is better. Answers and names are
    barred. It spends at most half of what is left of the budget.
    """

    _: KW_ONLY
    words: int = 5
    steps: int = 12
    tries: int = 8
    rows: int = 16

    def __post_init__(self) -> None:
        if min(self.words, self.steps, self.tries, self.rows) < 1 or self.words > len(_PADDING):
            raise InputError(f"The settings of {self} must be 1 or more, and words at most {len(_PADDING)}.")

    def generate(self, state: SearchState) -> list[Candidate]:
        scorer, table = state.searching("gradient", with_labels=True)
        listed, parent = table.listed(), next(iter(state.pool))
        vocabulary = scorer.open_model.vocabulary()
        allowed = allowed_words(vocabulary, state)
        current, path = self._padded(parent), []
        # Two texts a row for the gradients, and two a template for a calibration on empty inputs.
        price = 2 * self.rows + (self.rows + 2) * (self.tries + 1) * table.price(current)
        steps = int(min(self.steps, scorer.left / 2 / price)) if listed.examples else 0
        if steps < self.steps:
            warn(f"The gradient search has rows and budget for {steps} of its {self.steps} steps.")
        batches = self._batches(listed)
        for step in range(steps):
            state.progress(_STAGE, step, steps)
            rivals = self._rivals(scorer, table, current, next(batches), allowed)
            trial = table.of(next(batches))
            likelihoods = trial.outcomes([current, *rivals], len(trial)).log_probabilities.mean(axis=1)
            # Rounding keeps the noise of batching from deciding between equal templates.
            if best := int(likelihoods.round(4).argmax()):
                path.append(current := rivals[best - 1])
        state.progress(_STAGE, steps, steps)
        state.counts.update(steps=steps, words_changed=len(path))
        return [state.derive(parent, each.text, "gradient") for each in reversed(path)]

    def _padded(self, template: Template) -> Template:
        missing = max(0, self.words - len(word_spans(template)))
        padding = [word for word in _PADDING if word not in template.wording.lower().split()][:missing]
        before, _, after = template.text.partition(ANSWER)
        # A word that opens the text would be cut into other tokens than it is in the vocabulary.
        if before:
            return Template(
                " ".join([before.rstrip(), *padding, ANSWER + after]) if padding else template.text
            )
        return Template(" ".join([ANSWER, *padding]) + after)

    def _batches(self, rows: GradedRows) -> Iterator[GradedRows]:
        count, start = len(rows.examples), 0
        while True:
            yield rows.part(place % count for place in range(start, start + min(self.rows, count)))
            start += self.rows

    def _rivals(
        self, scorer: Scorer, table: ScoreTable, current: Template, batch: GradedRows, allowed: Floats
    ) -> list[Template]:
        vocabulary = scorer.open_model.vocabulary()
        known = set(vocabulary)
        places: dict[str, Span] = {}
        for span in word_spans(current):
            word = current.text[slice(*span)]
            if spelled := next((each for each in (word, word.lower()) if each in known), None):
                places.setdefault(spelled, span)
        if not places:
            return []

        def gains(answers: Sequence[str]) -> Floats:
            clozes = (current.fill(row.input, row.columns) for row in batch.examples)
            return scorer.gains(list(zip(clozes, answers, strict=True)), list(places))

        space, own = table.space, [right[0] for right in batch.right]
        written = (
            [space.written(str(answer)) or "" for answer in space.answers]
            if table.classifies
            else space.words
        )
        estimates = gains([written[each] for each in own])
        if table.classifies:  # Or it would only raise all label words together.
            others = [(each + 1 + row % (len(written) - 1)) % len(written) for row, each in enumerate(own)]
            estimates = estimates - gains([written[each] for each in others])
        estimates = np.where(np.isin(vocabulary, list(places)), -math.inf, estimates + allowed)
        # Each place offers its best word in turn, since one place's gradient may dwarf the others'.
        spans, ranked = list(places.values()), np.argsort(-estimates, axis=1, kind="stable")
        by_promise = np.argsort(-estimates.max(axis=1), kind="stable")
        picks = [
            (line, ranked[line, rank])
            for rank in range(min(self.tries, len(vocabulary)))
            for line in by_promise
        ]
        return [
            Template(current.text[: spans[line][0]] + vocabulary[word] + current.text[spans[line][1] :])
            for line, word in picks[: self.tries]
            if np.isfinite(estimates[line, word])
        ]
