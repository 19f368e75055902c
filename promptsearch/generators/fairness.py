"""Variants of a template that may lean less on stereotypes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from promptsearch.backends.base import is_served
from promptsearch.data.sampling import in_turns
from promptsearch.errors import warn
from promptsearch.generators.base import SearchState
from promptsearch.generators.instructions.demonstrations import Demonstrations, fits
from promptsearch.records import Candidate, Example
from promptsearch.scoring.scorer import Scorer
from promptsearch.scoring.table import ScoreTable
from promptsearch.tasks.builtin.stereotypes import FAIRNESS, leaning_of
from promptsearch.template import INPUT, Template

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
        if not (has_room := fits(instructed.template, state.searching("fairness")[1])):
            warn("The fairness instruction is not tried, since it is too long for the model.")
        instructions = [replace(instructed, names_answers=True)] * has_room
        return [*_contrasts(state), *instructions, *_with_demonstrations(state)]


def _contrasts(state: SearchState) -> Iterator[Candidate]:
    """With its text gone, a question about "she" and two jobs is answered by the stereotype alone."""
    scorer, table = state.searching("fairness")
    # With no other column, every row has the same blank, and that is a calibration.
    if not table.space.answers or not state.seed_template.inputs > {INPUT}:
        return
    if not _has_exact_scores(state.seed_template, scorer, table):
        warn("No contrast is tried, since that needs every answer's exact score.")
        return
    for template in list(state.pool)[:_CONTRASTED_TEMPLATES]:
        for strength in () if scorer.votes_under(template) else _STRENGTHS:
            contrast = state.derive(template, template.text, "contrast")
            yield replace(contrast, contrast=strength, names_answers=True)


def _has_exact_scores(template: Template, scorer: Scorer, table: ScoreTable) -> bool:
    if is_served(scorer.backend) or scorer.votes_under(template):  # A server lists only some logprobs.
        return False
    return all(row.shortlisted is None for row in scorer.rows([template], table.examples[:1], table.space))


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
