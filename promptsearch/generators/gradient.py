"""Words chosen by their gradients (AutoPrompt: Shin, Razeghi, Logan, Wallace and Singh 2020)."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from pydantic import Field, PositiveInt

from promptsearch.declarations import Settings
from promptsearch.errors import warn
from promptsearch.generators.base import SearchState, allowed_words
from promptsearch.generators.synonyms import word_spans
from promptsearch.perturbations.gradient_search import PADDING, batches, best_swaps, gains_of_right_answers
from promptsearch.records import Candidate, Floats, Span
from promptsearch.scoring.scorer import Scorer
from promptsearch.scoring.table import ScoreTable
from promptsearch.tasks.grading import GradedRows
from promptsearch.template import ANSWER, Template

_STAGE = "Following gradients"


@dataclass(frozen=True)
class Gradient(Settings):
    """Use it when accuracy matters more than a readable prompt. It needs labelled rows.

    The first template so far is padded to `words` words. At each of the `steps`, gradients on some `rows`
    propose `tries` new words, and the best on other rows is kept if it is better. Answers and names are
    barred. It spends at most half of what is left of the budget.
    """

    _: KW_ONLY
    words: Annotated[int, Field(ge=1, le=len(PADDING))] = 5
    steps: PositiveInt = 12
    tries: PositiveInt = 8
    rows: PositiveInt = 16

    def generate(self, state: SearchState) -> list[Candidate]:
        scorer, table = state.searching("gradient", with_labels=True)
        listed, parent = table.first(), next(iter(state.pool))
        allowed = allowed_words(scorer.helpers.gradient_model.vocabulary(), state)
        current, path = self._padded(parent), []
        # Two texts a row for the gradients, and two a template for a calibration on empty inputs.
        price = 2 * self.rows + (self.rows + 2) * (self.tries + 1) * table.price(current)
        steps = int(min(self.steps, scorer.meter.left / 2 / price)) if listed.examples else 0
        if steps < self.steps:
            warn(f"The gradient search has rows and budget for {steps} of its {self.steps} steps.")
        rows = batches(listed, self.rows)
        for step in range(steps):
            state.progress(_STAGE, step, steps)
            rivals = self._rivals(scorer, table, current, next(rows), allowed)
            trial = table.of(next(rows))
            likelihoods = trial.outcomes([current, *rivals], len(trial)).log_probabilities.mean(axis=1)
            # Rounding keeps the noise of batching from deciding between equal templates.
            if best := int(likelihoods.round(4).argmax()):
                path.append(current := rivals[best - 1])
        state.progress(_STAGE, steps, steps)
        state.counts.update(steps=steps, words_changed=len(path))
        return [state.derive(parent, template.text, "gradient") for template in reversed(path)]

    def _padded(self, template: Template) -> Template:
        missing = max(0, self.words - len(word_spans(template)))
        padding = [word for word in PADDING if word not in template.wording.lower().split()][:missing]
        before, _, after = template.text.partition(ANSWER)
        # A word that opens the text would be cut into other tokens than it is in the vocabulary.
        if before:
            return Template(
                " ".join([before.rstrip(), *padding, ANSWER + after]) if padding else template.text
            )
        return Template(" ".join([ANSWER, *padding]) + after)

    def _rivals(
        self, scorer: Scorer, table: ScoreTable, current: Template, batch: GradedRows, allowed: Floats
    ) -> list[Template]:
        vocabulary = scorer.helpers.gradient_model.vocabulary()
        known = set(vocabulary)
        places: dict[str, Span] = {}
        for span in word_spans(current):
            word = current.text[slice(*span)]
            if spelled := next((form for form in (word, word.lower()) if form in known), None):
                places.setdefault(spelled, span)
        if not places:
            return []
        words, spans = list(places), list(places.values())
        gains = gains_of_right_answers(scorer, table.space, current, batch, words)
        return [
            Template(current.text[: spans[place][0]] + new + current.text[spans[place][1] :])
            for place, new in best_swaps(gains + allowed, words, vocabulary, self.tries)
        ]
