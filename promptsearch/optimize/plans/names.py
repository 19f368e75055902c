"""The default search for a classifier from label names: race our own templates, calibrate, and refit."""

from promptsearch.choices import Calibrate
from promptsearch.optimize import stages
from promptsearch.optimize.plans.context import Context
from promptsearch.optimize.pool import optional
from promptsearch.optimize.stages.base import Stage
from promptsearch.optimize.texts import ROWS_OF_EVERY_MODEL
from promptsearch.scoring.table import CALIBRATION_ROWS

_FEWEST_CELLS = 30


def plan_for_names(context: Context) -> list[Stage]:
    effort, (top_k, cells, rows) = context.effort, sizes_for_starters(context)
    return [
        stages.FindLabelWords(words=8 if {"fill masks", "list words"} <= context.abilities else 1),
        stages.Generate(generators=optional("starters")),
        stages.Race(
            cells_per_template=cells,
            fewest_rows=1,
            rounds=effort.rounds,
            refiners=optional("edits", "crossing"),
        ),
        stages.Combine(ensemble={"name": "weighted", "top_k": top_k, "combine": "log-linear"}),
        stages.Calibrate(calibrate=calibration_for_labels(context), rows=rows),
        stages.Validate(validation=0, rows=2 * effort.validation_rows),
        stages.TuneSoftPrompt(soft_prompt=False, templates=effort.soft_prompts),
        stages.FitPrior(prior=False),
        stages.Refit(refit=True),
    ]


def calibration_for_labels(context: Context) -> Calibrate:
    """Without labels, the user's texts cannot tell a template's bias from a label that is common."""
    return "background" if context.label_free else "balanced"


def sizes_for_starters(context: Context) -> tuple[int, int, int]:
    """Give the number of members, the race's cells for each template, and the rows that calibrate."""
    if "embed" in context.abilities:  # One vector of a text serves all templates.
        return 5, CALIBRATION_ROWS, CALIBRATION_ROWS
    cells = max(_FEWEST_CELLS, context.effort.cells_per_template * 3 // 5)
    return 3 if "fill masks" in context.abilities else 1, cells, ROWS_OF_EVERY_MODEL
