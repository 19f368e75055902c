"""What each member of an ensemble is worth alone, on training rows that have been scored already."""

from typing import Literal

import numpy as np

from promptsearch.optimize.evidence import leads
from promptsearch.optimize.state import Search
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.members import SoftTemplate
from promptsearch.template import Template

Role = Literal["best", "corrector"]


def by_merit(search: Search) -> list[Template]:
    """Give the members, the best first. Among equals the baseline leads, and then the heavier."""
    merits, weights = _merits(search), search.prompts_by_model[0].weights
    return sorted(weights, key=lambda member: (-merits[member], member != search.baseline, -weights[member]))


def roles(search: Search) -> dict[Template, Role]:
    """Name the best prompt in plain words, and as correctors the members with under half of its merit."""
    merits, members, baseline = _merits(search), by_merit(search), search.baseline
    best = next((member for member in members if not isinstance(member, SoftTemplate)), members[0])
    if (table := search.validated_on) is not None and search.best_prompt is None:
        # The further words stray from the user's, the likelier they state something else.
        nearer = [member for member in members if _new_words(member, baseline) < _new_words(best, baseline)]
        answers = {member: table.answers(Ensemble({member: 1.0})) for member in [best, *nearer] if nearer}
        level = (
            member
            for member in sorted(nearer, key=lambda member: _new_words(member, baseline))
            if not isinstance(member, SoftTemplate)
            and merits[member] >= merits[best] / 2
            and not leads(answers[best], answers[member], table.examples, 1)
        )
        best = next(level, best)
    weak: dict[Template, Role] = {
        member: "corrector" for member in members if merits[member] < merits[best] / 2
    }
    return weak | {search.best_prompt or best: "best"}


def _new_words(template: Template, baseline: Template) -> int:
    """Count the words that the baseline lacks. Any other template counts for at least one."""
    words, known = (set(one.wording.lower().split()) for one in (template, baseline))
    return len(words - known) + (template != baseline)


def _merits(search: Search) -> dict[Template, float]:
    """Give each member's score over the rows that ranked it and those that validated it."""
    members, table = search.prompts_by_model[0].templates, search.validated_on
    raced = {entry.template: entry for entry in search.ranking if entry.rows == search.ranking[0].rows}
    if table is None or len(members) < 2:
        return {member: raced[member].score if member in raced else 0 for member in members}
    merits = dict(zip(members, table.outcomes(members, len(table)).scores.tolist(), strict=True))
    for member in raced.keys() & merits.keys():
        scores, rows = (merits[member], raced[member].score), (len(table), raced[member].rows)
        merits[member] = float(np.average(scores, weights=rows))
    return merits
