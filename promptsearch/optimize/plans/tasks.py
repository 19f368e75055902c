"""The default search for a task with instructions of its own: take the best as the baseline, and edit it."""

from promptsearch.optimize.plans.context import Context
from promptsearch.optimize.plans.labels import plan_for_labels
from promptsearch.optimize.pool import optional
from promptsearch.optimize.stages.base import Stage
from promptsearch.optimize.stages.calibrate import Calibrate
from promptsearch.optimize.stages.choose_baseline import ChooseBaseline
from promptsearch.optimize.stages.combine import Combine
from promptsearch.optimize.stages.find_label_words import FindLabelWords
from promptsearch.optimize.stages.fit_prior import FitPrior
from promptsearch.optimize.stages.generate import Generate
from promptsearch.optimize.stages.race import Race
from promptsearch.optimize.stages.refit import Refit
from promptsearch.optimize.stages.tune_soft_prompt import TuneSoftPrompt
from promptsearch.optimize.stages.validate import Validate

# An instruction names its label words, and is too long to vary word by word.
_EDITS = {"name": "edits", "parents": 1, "most": 9}


def plan_for_a_task(context: Context) -> list[Stage]:
    effort, task = context.effort, context.problem.task
    if context.label_free:
        stages = [stage for stage in plan_for_labels(context) if not isinstance(stage, Refit)]
        return [
            stage.replace(may_name_answers=True) if isinstance(stage, Generate) else stage for stage in stages
        ]
    ensemble = (
        {"name": "weighted"} if task.writes else {"name": "learned", "top_k": effort.top_k, "caution": 0}
    )
    return [
        ChooseBaseline(),
        FindLabelWords(words=1),
        Generate(generators=optional(_EDITS), may_name_answers=True),
        Race(
            cells=effort.cells,
            cells_per_template=effort.cells_per_template,
            for_one_winner=1 if task.writes else effort.for_one_winner,
            rounds=effort.rounds,
            refiners=optional("edits", "crossing"),
        ),
        Combine(ensemble=ensemble),
        # A null class is rightly the commonest, so its lead is no bias.
        Calibrate(calibrate="none" if task.writes or task.null else "balanced"),
        Validate(validation=0.25, rows=2 * effort.validation_rows),
        TuneSoftPrompt(soft_prompt=False, templates=effort.soft_prompts),
        FitPrior(prior=False),
    ]
