"""Clean answers against perturbed ones, on the rows that a perturbation can change."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from promptsearch.data.groups import own_columns
from promptsearch.perturbations.perturber import Perturber
from promptsearch.records import Example, Progress
from promptsearch.runs.estimates import Measured, measured
from promptsearch.scoring.answers import Answers
from promptsearch.studies.measures import ACCURACY, Measure
from promptsearch.studies.robustness.stress_record import Condition, Flip, OverPrompts
from promptsearch.studies.sides import Damage, Side, damage
from promptsearch.studies.systems import RESULT, SEED, System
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
    groups: Mapping[str, Sequence[int]] = field(default_factory=dict)
    by_group: list[Measured] = field(default_factory=list)

    @cached_property
    def clean(self) -> dict[str, Answers]:
        return self.system.answer(self.rows)

    def side(self, examples: Sequence[Example], *answers: Answers) -> Side:
        if not self.measure.own:
            return Side(answers, self.measure)
        like = next((output for output in self.clean[RESULT].outputs if output is not None), None)
        return Side(answers, self.measure, [self.system.true_answer(row, like) for row in examples])

    def references(self) -> list[Measured]:
        """Give chance and the commonest answer on all clean rows, unless the user's own metric scores."""
        return measured({}, {name: own.ratio.value for name, own in self._references.items()})

    @cached_property
    def _references(self) -> dict[str, Answers]:
        return {} if self.measure.own or self.measure.cuts else self.system.references(self.rows)

    def perturbed(
        self, perturber: Perturber, among: Sequence[int] | None = None, words: str | None = None
    ) -> Condition:
        """`among` are the rows that take part; by default, all. `words` are a trigger's."""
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
        damages = {part: self._damage([part], after, places[part]) for part in parts}
        changes = list(self._changes(perturber, new, after[RESULT]))
        self.predictions.extend(changes)
        flipped = [change for change in changes if change["flipped"]][:_FLIPS_KEPT]
        condition = self._condition(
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
            words=words,
        )
        for group, members in self.groups.items():
            axes, own = {**condition.axes, "group": group}, sorted(set(members).intersection(places[RESULT]))
            references = {name: one.part(own).ratio.value for name, one in self._references.items() if own}
            self.by_group.extend(
                [*self._damage([RESULT], after, own).lines(axes), *measured(axes, references)]
            )
        return condition

    def transferred(self, name: str, rows: GradedRows) -> Condition:
        other, here, there = self.system.answer(rows), self.rows.examples, rows.examples
        damages = {
            part: damage(self.side(here, clean), self.side(there, other[part]), self.seed, paired=False)
            for part, clean in self.clean.items()
        }
        return self._condition(damages, there, other[RESULT], name=name, level="transfer")

    def _condition(
        self, damages: dict[str, Damage], examples: Sequence[Example], answers: Answers, **fields: Any
    ) -> Condition:
        return Condition(
            **damages[RESULT].model_dump(),
            accuracy=damages[RESULT].score
            if self.measure == ACCURACY and self.system.task.scored_by == "accuracy"
            else None,
            parts={part: own for part, own in damages.items() if part != RESULT},
            truncated=answers.count_of("truncated"),
            unanswered=answers.unanswered,
            outside=answers.count_of("outside"),
            constant=is_constant(examples, answers),
            **fields,
        )

    def _damage(self, parts: Sequence[str], after: dict[str, Answers], places: list[int]) -> Damage:
        return damage(self._of(parts, self.clean, places), self._of(parts, after, places), self.seed)

    def _of(self, parts: Sequence[str], answers: dict[str, Answers], places: list[int]) -> Side:
        return self.side(self.rows.examples, *(answers[part] for part in parts)).part(places)

    def _over_prompts(self, after: dict[str, Answers], places: dict[str, list[int]]) -> OverPrompts | None:
        members = [part for part in after if part not in (RESULT, SEED) and places[part]]
        shared = sorted(set.intersection(*(set(places[part]) for part in members))) if members else []
        if len(members) < 2 or not shared:
            return None
        spread = self._of(members, after, shared).spread
        return OverPrompts(**dict(self._damage(members, after, shared)), spread=spread)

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
                    "fields": own_columns(self.rows.examples[place]),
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


def _shown(output: Any) -> str:
    return "" if output is None else str(output)[:_MOST_CHARACTERS_OF_AN_OUTPUT]
