"""The default search where a row has several labels: race templates, and give each label a threshold."""

from promptsearch.optimize import stages
from promptsearch.optimize.plans.context import Context
from promptsearch.optimize.plans.names import sizes_for_starters
from promptsearch.optimize.pool import optional
from promptsearch.optimize.stages.base import Stage


def plan_for_several_labels(context: Context) -> list[Stage]:
    top_k, cells, rows = sizes_for_starters(context)
    return [
        stages.FindLabelWords(words=1),
        stages.Generate(generators=optional("starters")),
        stages.Race(
            cells_per_template=cells,
            fewest_rows=1,
            rounds=context.effort.rounds,
            refiners=optional("edits", "crossing"),
        ),
        stages.Combine(ensemble={"name": "weighted", "top_k": top_k, "combine": "log-linear"}),
        stages.Calibrate(calibrate="none", rows=rows),  # A threshold takes up its label's bias.
        stages.Validate(validation=0, rows=2 * context.effort.validation_rows),
        stages.FitThresholds(refit=True),
    ]
