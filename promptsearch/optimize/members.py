"""What each member of an ensemble is worth alone, on training rows that have been scored already."""

from typing import Literal

import numpy as np

from promptsearch.backends.soft import SoftTemplate
from promptsearch.optimize.evidence import is_clear, telling_parts
from promptsearch.optimize.validation import Choice
from promptsearch.template import Template

Role = Literal["best", "corrector"]


def by_merit(choice: Choice, baseline: Template) -> list[Template]:
    """Give the members, the best first. Among equals the baseline leads, and then the heavier."""
    merits, weights = _merits(choice), choice.ensemble.weights
    return sorted(weights, key=lambda member: (-merits[member], member != baseline, -weights[member]))


def roles(choice: Choice, baseline: Template) -> dict[Template, Role]:
    """Name the best prompt in plain words, and as correctors the members with under half of its merit."""
    merits, members = _merits(choice), by_merit(choice, baseline)
    best = next((member for member in members if not isinstance(member, SoftTemplate)), members[0])
    if baseline in members and best != baseline and (table := choice.validated_on) is not None:
        # A user's own words give way only to some that are clearly better.
        found, own = 1 / table.outcomes([best, baseline], len(table)).ranks
        leads = all(is_clear((found - own)[part], 1) for part in telling_parts(table))
        best = best if leads or merits[baseline] < merits[best] / 2 else baseline
    weak: dict[Template, Role] = {
        member: "corrector" for member in members if merits[member] < merits[best] / 2
    }
    return weak | {best: "best"}


def _merits(choice: Choice) -> dict[Template, float]:
    """Give each member's score over the rows that ranked it and those that validated it."""
    members, table = choice.ensemble.templates, choice.validated_on
    raced = {entry.template: entry for entry in choice.ranking if entry.rows == choice.ranking[0].rows}
    if table is None or len(members) < 2:
        return {member: raced[member].score if member in raced else 0 for member in members}
    merits = dict(zip(members, table.outcomes(members, len(table)).scores.tolist(), strict=True))
    for member in raced.keys() & merits.keys():
        scores, rows = (merits[member], raced[member].score), (len(table), raced[member].rows)
        merits[member] = float(np.average(scores, weights=rows))
    return merits
