"""The one look at the test rows. Metrics, controls and the verdict all read what it gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from promptsearch.prediction.predictor import Predictor
from promptsearch.scoring.answers import Answers
from promptsearch.scoring.ensemble import System
from promptsearch.scoring.replies import open_table
from promptsearch.scoring.scorer import Scorer
from promptsearch.scoring.table import ScoreTable
from promptsearch.tasks.grading import GradedRows
from promptsearch.template import Template


@dataclass(frozen=True)
class Outcomes:
    """Each system's answer to each row."""

    table: ScoreTable
    result: Answers
    alone: Mapping[Template, Answers]
    """Of each template by itself, under the predictor's label words and calibration."""
    baseline: Answers | None
    """Of the baseline template as the user gave it: without found words, calibration or prior."""
    variants: Mapping[object, Answers]
    baseline_table: ScoreTable


def outcomes_of(
    predictor: Predictor,
    scorer: Scorer,
    rows: GradedRows,
    templates: Sequence[Template] = (),
    variants: Mapping[object, System] | None = None,
    *,
    with_baseline: bool = True,
    stage: str = "Testing",
) -> Outcomes:
    """Score the predictor, and in the same pass some `templates` alone and some `variants` of it."""
    table, variants = predictor.table(scorer, rows), variants or {}
    alone = list(dict.fromkeys(templates))
    systems = [predictor.system, *map(System.of, alone), *variants.values()]
    with table.reading(stage, {template for system in systems for template in system.ensemble.templates}):
        result, *others = table.answers_of(systems)
    by_template, baseline = dict(zip(alone, others, strict=False)), None
    baseline_table = table
    if (template := predictor.seed_template) and with_baseline:
        if predictor.rescores or template not in by_template:
            baseline_table = open_table(scorer, predictor.space.as_given(), rows)
            [baseline] = baseline_table.answers_of([System.of(template)])
        else:
            baseline = by_template[template]
    return Outcomes(
        table,
        result,
        by_template,
        baseline,
        dict(zip(variants, others[len(alone) :], strict=True)),
        baseline_table,
    )
