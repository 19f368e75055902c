"""The stage that finds a sentence to start from, where the user gave only pairs."""

import re
from collections.abc import Sequence
from typing import Any

from pydantic import PositiveInt

from promptsearch.choices import name_of
from promptsearch.errors import warn
from promptsearch.optimize.meaning import as_sentence, is_a_sentence
from promptsearch.optimize.pool import optional
from promptsearch.optimize.stages.base import Need, Stage
from promptsearch.optimize.stages.generate import Generate
from promptsearch.optimize.stages.race import Race
from promptsearch.optimize.state import Search
from promptsearch.runs.record import Record
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.template import Template
from promptsearch.text.word_classes import classes_of

_FEWEST_MINED = 4
_MOST_OF_THE_BUDGET = 0.4


class FindTemplate(Stage):
    """Race up to `most` sentences: from the relation's name, and mined or else written by a masked model.

    The winner takes the baseline's part in the search, and sets the meaning. The gain is over the bare pair.
    """

    most: PositiveInt = 24

    @property
    def needs(self) -> Sequence[Need]:
        return ("labels",)

    def run(self, search: Search) -> None:
        bare, meter = search.baseline, search.scorer.meter
        miners = [one for one in search.stage(Generate).generators if name_of(one) == "mining"]
        with meter.limited(_MOST_OF_THE_BUDGET * meter.left):
            sentences = _sentences(search, miners)
            if len(sentences) < _FEWEST_MINED:
                sentences += _sentences(search, optional({"name": "infilling", "most": self.most}))
            rivals = list(dict.fromkeys([*_from_its_name(search.problem.recipe.relation), *sentences]))
            found = search.stage(Race).best_of(search, rivals[: self.most])
        if found is None:
            warn("No sentence was found to start from, so no meaning can be checked. Give a --template.")
            return
        search.compared_with, search.baseline = bare, found
        search.candidates, search.ensemble = [found], Ensemble({found: 1.0})
        search.findings["starting_template"] = found.text

    def describe(self, record: Record) -> str:
        if not record.starting_template:
            return ""
        return "With no template given, the search began with the sentence that did best on training rows."


def _sentences(search: Search, generators: Sequence[Any]) -> list[Template]:
    entrants = Generate(generators=generators).filled_pool(search).entrants
    return list(filter(is_a_sentence, map(as_sentence, entrants)))


def _from_its_name(relation: str | None) -> list[Template]:
    """
    >>> [_from_its_name(name) for name in ("author", "written_by", "R7")]
    [[Template(text='The author of [X] is [Y] .')], [Template(text='[X] is written by [Y] .')], []]
    """
    words = re.split(r"[\s_-]+", (relation or "").rpartition("=")[2].strip().lower())
    if not all(word.isalpha() for word in words):
        return []
    if "preposition" in classes_of(words[-1]):
        return [Template(f"[X] is {' '.join(words)} [Y] .")]
    return [Template(f"The {' '.join(words)} of [X] is [Y] .")] if "noun" in classes_of(words[-1]) else []
