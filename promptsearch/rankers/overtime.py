"""A race for one winner goes on only where it is undecided."""

from collections.abc import Sequence

import numpy as np

from promptsearch.records import Floats, Ranked
from promptsearch.scoring.table import ScoreTable
from promptsearch.template import Template

# A template is beaten unless it may be so far ahead of the leader, within so many standard errors.
_LEAD_THAT_MATTERS, _STANDARD_ERRORS = 0.02, 1.5
_CONTENDERS_AT_ONCE, _ROWS_AT_ONCE = 4, 30


def contenders(values: dict[Template, Floats], leader: Template) -> list[Template]:
    """Give those that may yet be better than the leader, the most hopeful first.

    Each is compared on the rows that both have. A near copy seldom differs there, and so is soon ruled out.
    """

    def hope(template: Template) -> float:
        rows = min(len(values[template]), len(values[leader]))
        leads = values[template][:rows] - values[leader][:rows]
        # As if they had differed in one more row.
        return float(leads.mean() + _STANDARD_ERRORS * np.sqrt((leads.var() + 1 / rows) / rows))

    hopes = {template: hope(template) for template in values if template != leader}
    return sorted((one for one in hopes if hopes[one] >= _LEAD_THAT_MATTERS), key=lambda one: -hopes[one])


def row_values(table: ScoreTable, templates: Sequence[Template], rows: int) -> dict[Template, Floats]:
    """Give each row's part in each template's score, which is their mean. That holds for F1 too."""
    outcomes = table.outcomes(templates, rows)
    scores, sizes = outcomes.scores[:, None], outcomes.possible.mean(axis=1, keepdims=True).clip(1e-9)
    return dict(zip(templates, scores + (outcomes.gained - scores * outcomes.possible) / sizes, strict=True))


def settled(table: ScoreTable, ranking: Sequence[Ranked], texts: float) -> list[Ranked]:
    """Spend up to so many more texts on the leader and its contenders, even those that had dropped out."""
    entries, leader = {entry.template: entry for entry in ranking}, ranking[0].template
    values = {one: row_values(table, [one], entry.rows)[one] for one, entry in entries.items()}
    with table.stage("Deciding", int(texts)):
        while due := _next_rows(
            {one: len(own) for one, own in values.items()}, contenders(values, leader), leader, len(table)
        ):
            texts -= sum(table.price(one) * (rows - len(values[one])) for one, rows in due.items())
            if texts < 0:
                break
            for rows in sorted(set(due.values())):
                values |= row_values(table, [one for one in due if due[one] == rows], rows)
            level = [one for one in values if len(values[one]) == len(values[leader])]
            leader = max([leader, *level], key=lambda one: round(values[one].mean(), 9))
    now = (Ranked(one, round(float(own.mean()), 9), len(own)) for one, own in values.items())
    latest = [
        entries[entry.template].then(entry)
        if entry.rows > entries[entry.template].rows
        else entries[entry.template]
        for entry in now
    ]
    return sorted(latest, key=lambda entry: (entry.template != leader, -entry.rows, -entry.score))


def _next_rows(
    seen: dict[Template, int], hopeful: Sequence[Template], leader: Template, most: int
) -> dict[Template, int]:
    """Contenders catch up with the leader, which moves on once one of them has."""
    chosen = [one for one in hopeful if seen[one] < most][:_CONTENDERS_AT_ONCE]
    is_level = any(seen[one] >= seen[leader] for one in chosen)
    front = min(most, seen[leader] + _ROWS_AT_ONCE * is_level)
    due = {one: min(front, seen[one] + max(_ROWS_AT_ONCE, seen[one] // 2)) for one in chosen}
    return {one: rows for one, rows in (due | {leader: front}).items() if rows > seen[one]}
