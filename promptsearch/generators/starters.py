"""Our own templates for the usual kinds of label."""

from dataclasses import dataclass

from promptsearch.errors import InputError
from promptsearch.generators.base import SearchState
from promptsearch.records import Candidate
from promptsearch.tasks.starters import starting_templates, takes_instructions
from promptsearch.template import INPUT


@dataclass(frozen=True)
class Starters:
    """Sentences on a text's sentiment, topic, intent, emotion or kind of question.

    A model that takes instructions gets questions instead, which list the labels.
    """

    def generate(self, state: SearchState) -> list[Candidate]:
        if state.labels is None or state.scorer is None:
            raise InputError("The generator starters needs a model and --labels.")
        if state.seed_template.inputs != {INPUT}:
            return []
        backend, words = state.scorer.backend, set(map(str.lower, state.labels.words))
        return [
            Candidate(template.text, "starters", shows_rows=takes_instructions(backend))
            for template in starting_templates(backend, state.labels.names)
            # A sentence that holds a label's word would favour that label.
            if takes_instructions(backend)
            or words.isdisjoint(template.wording.lower().replace(".", "").split())
        ]
