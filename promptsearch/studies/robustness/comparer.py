"""Clean answers against perturbed ones, on the rows that a perturbation can change."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from statistics import fmean, stdev
from typing import Any

import numpy as np

from promptsearch.errors import InputError
from promptsearch.metrics.degradation import as_rate, rate_of, resampled_rate
from promptsearch.metrics.intervals import Estimate
from promptsearch.metrics.ratios import Ratio
from promptsearch.perturbations.perturber import Perturber
from promptsearch.records import Example, Ints, Progress
from promptsearch.scoring.answers import Answers
from promptsearch.studies.robustness.measures import Measure
from promptsearch.studies.robustness.stress_record import Condition, Damage, Flip, OverPrompts
from promptsearch.studies.robustness.systems import RESULT, SEED, System
from promptsearch.tasks.grading import GradedRows

_FLIPS_KEPT = 5
_CONSTANT_SHARE = 0.95
_MOST_CHARACTERS_OF_AN_OUTPUT = 200


@dataclass(frozen=True)
class Comparer:
    system: System
    rows: GradedRows
    measure: Measure
    seed: int
    progress: Progress
    predictions: list[dict[str, Any]] = field(default_factory=list)
    """Each changed row of each condition so far."""

    @cached_property
    def clean(self) -> dict[str, Answers]:
        return self.system.answer(self.rows)

    def score(self, examples: Sequence[Example], answers: Answers) -> float:
        value = self._scorer(examples, answers)(np.arange(len(examples)))
        if not math.isfinite(value):
            raise InputError(f"The metric {self.measure.name} gave {value}, which is no score.")
        return value

    def perturbed(self, perturber: Perturber, among: Sequence[int] | None = None) -> Condition:
        """`among` are the rows that take part; by default, all."""
        examples, parts, name = self.rows.examples, self.system.parts, perturber.perturbation.name
        among = range(len(examples)) if among is None else among
        templates = list(dict.fromkeys(template for members in parts.values() for template in members))
        new: dict[int, Example] = {}
        made = perturber.rows((examples[place] for place in among), templates)
        for done, (place, row) in enumerate(zip(among, made, strict=True), 1):
            if row is not None:
                new[place] = row
            self.progress(f"Perturbing: {name}, severity {perturber.severity}", done, len(among))
        asked = [place for place, row in new.items() if self._versions(examples[place], row, templates)]
        fresh = self.system.answer(
            self.system.changed(self.rows.part(asked), [new[place] for place in asked])
        )
        # A row that was spared keeps its clean answer.
        source = np.arange(len(examples))
        source[asked] = len(examples) + np.arange(len(asked))
        after = {part: Answers(self.clean[part] + fresh[part]).part(source) for part in parts}
        places = {
            part: [
                place
                for place, row in new.items()
                if not perturber.on_prompts or not row.wordings.keys().isdisjoint(members)
            ]
            for part, members in parts.items()
        }
        damages = {part: self._damage(part, after[part], places[part]) for part in parts}
        changes = list(self._changes(perturber, new, after[RESULT]))
        self.predictions.extend(changes)
        flipped = [change for change in changes if change["flipped"]][:_FLIPS_KEPT]
        return self._condition(
            damages,
            [examples[place] for place in places[RESULT]],
            after[RESULT].part(places[RESULT]),
            name=name,
            level=perturber.perturbation.level,
            severity=None if perturber.perturbation.tasks else perturber.severity,
            unchangeable=len(among) - len(places[RESULT]),
            changed=len(changes),
            over_prompts=self._over_prompts(after, places),
            flips=[Flip.model_validate(change) for change in flipped],
        )

    def transferred(self, name: str, rows: GradedRows) -> Condition:
        other, here, there = self.system.answer(rows), self.rows.examples, rows.examples
        damages = {}
        for part, clean in self.clean.items():
            if self.measure.own:
                sides = self._scorer(here, clean), self._scorer(there, other[part])
                rate = resampled_rate(*sides, (clean.units, other[part].units), self.seed)
            else:
                rate = rate_of(clean.ratio, other[part].ratio, paired=False, best=self.measure.best)
            damages[part] = _damage(len(there), self.score(here, clean), self.score(there, other[part]), rate)
        return self._condition(damages, there, other[RESULT], name=name, level="transfer")

    def _condition(
        self, damages: dict[str, Damage], examples: Sequence[Example], answers: Answers, **fields: Any
    ) -> Condition:
        return Condition(
            **damages[RESULT].model_dump(),
            accuracy=damages[RESULT].score
            if self.measure == Measure("accuracy") and self.system.task.scored_by == "accuracy"
            else None,
            parts={part: damage for part, damage in damages.items() if part != RESULT},
            truncated=answers.count_of("truncated"),
            unanswered=answers.unanswered,
            outside=answers.count_of("outside"),
            constant=is_constant(examples, answers),
            **fields,
        )

    def _damage(self, part: str, after: Answers, places: list[int]) -> Damage:
        if not places:
            return Damage(rows=0)
        examples = [self.rows.examples[place] for place in places]
        sides = self.clean[part].part(places), after.part(places)
        clean, score = (self.score(examples, answers) for answers in sides)
        if self.measure.own:
            before, now = (self._scorer(examples, answers) for answers in sides)
            return _damage(
                len(places), clean, score, resampled_rate(before, now, [sides[0].units], self.seed)
            )
        return _damage(
            len(places), clean, score, rate_of(sides[0].ratio, sides[1].ratio, best=self.measure.best)
        )

    def _over_prompts(self, after: dict[str, Answers], places: dict[str, list[int]]) -> OverPrompts | None:
        members = [part for part in after if part not in (RESULT, SEED) and places[part]]
        shared = sorted(set.intersection(*(set(places[part]) for part in members))) if members else []
        if len(members) < 2 or not shared:
            return None
        examples, everyone = [self.rows.examples[place] for place in shared], np.arange(len(shared))
        sides = [[side[part].part(shared) for part in members] for side in (self.clean, after)]
        scorers = [[self._scorer(examples, answers) for answers in side] for side in sides]
        clean, now = ([score(everyone) for score in side] for side in scorers)
        if self.measure.own:
            rate = resampled_rate(
                partial(_mean, scorers[0]), partial(_mean, scorers[1]), [sides[0][0].units], self.seed
            )
        else:
            rate = rate_of(
                *(Ratio.mean([answers.ratio for answers in side]) for side in sides), best=self.measure.best
            )
        means = _damage(len(shared), fmean(clean), fmean(now), rate)
        return OverPrompts(**means.model_dump(), spread=stdev(now))

    def _scorer(self, examples: Sequence[Example], answers: Answers) -> Callable[[Ints], float]:
        if not self.measure.own:
            return lambda rows: answers.part(rows).ratio.value
        given = [output for output in self.clean[RESULT].outputs if output is not None]
        true = [self.system.true_answer(row, given[0] if given else None) for row in examples]
        return lambda rows: self.measure.together(
            [true[row] for row in rows], [answers[row].output for row in rows]
        )

    def _changes(
        self, perturber: Perturber, new: dict[int, Example], after: Answers
    ) -> Iterator[dict[str, Any]]:
        clean = self.clean[RESULT]
        for place, row in new.items():
            if versions := self._versions(self.rows.examples[place], row, self.system.parts[RESULT]):
                was, now = _shown(clean[place].output), _shown(after[place].output)
                yield {
                    "perturbation": perturber.perturbation.name,
                    "severity": perturber.severity,
                    "row": row.row,
                    "before": versions[0],
                    "after": versions[1],
                    "answers": list(row.answers),
                    "clean": was,
                    "perturbed": now,
                    "flipped": was != now if self.measure.own else after[place].share < clean[place].share,
                }

    @staticmethod
    def _versions(old: Example, new: Example, templates: Sequence[Any]) -> tuple[str, str] | None:
        """What differs, before and after."""
        if old.question != new.question:
            return " | ".join(old.question), " | ".join(new.question)
        changed = [template for template in templates if new.wordings.get(template, template) != template]
        texts = [
            " | ".join(side.get(template, template).text for template in changed)
            for side in ({}, new.wordings)
        ]
        return (f"{old.input}: {texts[0]}", texts[1]) if changed else None


def is_constant(examples: Sequence[Example], answers: Answers) -> bool:
    """Whether one output has nearly all rows, and more of them than the commonest right answer has."""
    if not examples:
        return False
    given = max(Counter(repr(output) for output in answers.outputs if output is not None).values(), default=0)
    return given >= _CONSTANT_SHARE * len(examples) and given > max(
        Counter(row.answers for row in examples).values()
    )


def _mean(scorers: Sequence[Callable[[Ints], float]], rows: Ints) -> float:
    return fmean(score(rows) for score in scorers)


def _damage(rows: int, clean: float, score: float, rate: Estimate | None) -> Damage:
    return Damage(rows=rows, clean=clean, score=score, **as_rate(rate))


def _shown(output: Any) -> str:
    return "" if output is None else str(output)[:_MOST_CHARACTERS_OF_AN_OUTPUT]
