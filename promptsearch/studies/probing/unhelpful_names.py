"""LAMA-UHN (Poerner, Waltinger and Schütze 2019): T-REx without the facts that a name gives away."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from promptsearch.records import Example
from promptsearch.scoring.scorer import Scorer
from promptsearch.studies.probing.data_sets import DataSet
from promptsearch.tasks.facts import AnswerSpace
from promptsearch.template import Template

_NOUNS = {"P19": "city", "P20": "city", "P27": "country", "P103": "language", "P1412": "language"}
_TELLING_RANKS = 3


def without_helpful_names(
    relations: Sequence[DataSet], judge: Callable[[], Scorer]
) -> tuple[list[DataSet], dict[str, int]]:
    """Give the relations that are left, and the number of facts before and after each filter."""
    unnamed = [
        replace(
            relation,
            rows={
                at: fact
                for at, fact in relation.rows.items()
                if fact.answers[0].lower() not in fact.input.lower()
            },
        )
        for relation in relations
    ]
    scorer = judge() if any(relation.name in _NOUNS for relation in relations) else None
    kept = [
        _not_guessed(relation, scorer) if scorer and relation.name in _NOUNS else relation
        for relation in unnamed
    ]
    stages = {"all": relations, "after_string_filter": unnamed, "after_name_filter": kept}
    return kept, {name: sum(len(relation.rows) for relation in stage) for name, stage in stages.items()}


def _not_guessed(relation: DataSet, scorer: Scorer) -> DataSet:
    """Without the facts whose object the judge guesses from any one word of the subject."""
    template = Template(f"[X] is a common name in the following {_NOUNS[relation.name]} : [Y] .")
    space = AnswerSpace(scorer.backend.vocabulary(), scorer.backend.spell)
    words = sorted({word for fact in relation.rows.values() for word in fact.input.split()})
    with scorer.meter.stage(f"Filtering {relation.name}", len(words)):
        guesses = {
            word: {space.answers[place] for place in np.argsort(-row.scores[0])[:_TELLING_RANKS]}
            for word, row in zip(
                words, scorer.rows([template], list(map(Example, words)), space), strict=True
            )
        }
    rows = {
        place: fact
        for place, fact in relation.rows.items()
        if not any(fact.answers[0] in guesses[word] for word in fact.input.split())
    }
    return replace(relation, rows=rows)
