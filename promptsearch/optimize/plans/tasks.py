"""The default search for a task with instructions of its own: take the best as the baseline, and edit it."""

from promptsearch.optimize import stages
from promptsearch.optimize.plans.context import Context
from promptsearch.optimize.plans.labels import plan_for_labels
from promptsearch.optimize.pool import optional
from promptsearch.optimize.stages.base import Stage

# An instruction names its label words, and is too long to vary word by word.
_EDITS = {"name": "edits", "parents": 1, "most": 9}


def plan_for_a_task(context: Context) -> list[Stage]:
    effort, task = context.effort, context.problem.task
    if context.label_free:
        plan = [stage for stage in plan_for_labels(context) if not isinstance(stage, stages.Refit)]
        return [
            stage.replace(may_name_answers=True) if isinstance(stage, stages.Generate) else stage
            for stage in plan
        ]
    ensemble = (
        {"name": "weighted"} if task.writes else {"name": "learned", "top_k": effort.top_k, "caution": 0}
    )
    return [
        stages.ChooseBaseline(),
        stages.FindLabelWords(words=1),
        stages.Generate(generators=optional(_EDITS), may_name_answers=True),
        stages.Race(
            cells=effort.cells,
            cells_per_template=effort.cells_per_template,
            for_one_winner=1 if task.writes else effort.for_one_winner,
            rounds=effort.rounds,
            refiners=optional("edits", "crossing"),
        ),
        stages.Combine(ensemble=ensemble),
        # A null class is rightly the commonest, so its lead is no bias.
        stages.Calibrate(calibrate="none" if task.writes or task.null else "balanced"),
        stages.Validate(validation=0.25, rows=2 * effort.validation_rows),
        stages.TuneSoftPrompt(soft_prompt=False, templates=effort.soft_prompts),
        stages.FitPrior(prior=False),
    ]
