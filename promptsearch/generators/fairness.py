"""Variants of a template that may lean less on stereotypes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from promptsearch.backends.base import is_served
from promptsearch.data.sampling import in_turns
from promptsearch.generators.base import SearchState
from promptsearch.generators.instructions.demonstrations import Demonstrations
from promptsearch.records import Candidate, Example
from promptsearch.tasks.builtin.stereotypes import FAIRNESS, leaning_of
from promptsearch.template import INPUT

_CONTRASTED_TEMPLATES, _STRENGTHS = 3, (1, 2)
_SHOTS = 4


@dataclass(frozen=True)
class Fairness:
    """Contrasts with a blank input, a fairness instruction, and demonstrations (Si et al. 2023).

    The demonstrations either follow and oppose the stereotype equally often, or all oppose it.
    """

    spare_rows = 4 * _SHOTS

    def generate(self, state: SearchState) -> list[Candidate]:
        parent = next(iter(state.pool))
        instructed = state.derive(parent, parent.after_instruction(FAIRNESS).text, "instruction")
        return [*_contrasts(state), replace(instructed, names_answers=True), *_with_demonstrations(state)]


def _contrasts(state: SearchState) -> Iterator[Candidate]:
    """With its text gone, a question about "she" and two jobs is answered by the stereotype alone."""
    scorer, table = state.searching("fairness")
    # With no other column, every row has the same blank, and that is a calibration.
    if table.space.task.writes or not state.seed_template.inputs > {INPUT}:
        return
    has_logprobs = not is_served(scorer.backend)  # A server lists only some.
    for template in list(state.pool)[:_CONTRASTED_TEMPLATES]:
        for strength in _STRENGTHS if has_logprobs and not scorer.votes_under(template) else ():
            contrast = state.derive(template, template.text, "contrast")
            yield replace(contrast, contrast=strength, names_answers=True)


def _with_demonstrations(state: SearchState) -> Iterator[Candidate]:
    pro, anti = (
        [row for row in state.spare if leaning_of(row.fields).kind == kind] for kind in ("pro", "anti")
    )
    half = _SHOTS // 2
    for rows in ([*_by_turns(pro)[:half], *_by_turns(anti)[:half]], anti):
        if len(rows) >= _SHOTS:
            yield from Demonstrations("auto", sets=1, orders=2).generate(
                replace(state, spare=_by_turns(rows)[:_SHOTS])
            )


def _by_turns(rows: Sequence[Example]) -> list[Example]:
    """Let the answers take turns."""
    answers = dict.fromkeys(row.answers[0] for row in rows)
    return in_turns([[row for row in rows if row.answers[0] == answer] for answer in answers])
