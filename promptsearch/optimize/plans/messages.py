"""The default search for messages and free replies: settle the instruction, and then add demonstrations."""

from promptsearch.optimize.plans.context import Context
from promptsearch.optimize.pool import optional
from promptsearch.optimize.stages.base import Stage
from promptsearch.optimize.stages.calibrate import Calibrate
from promptsearch.optimize.stages.combine import Combine
from promptsearch.optimize.stages.find_label_words import FindLabelWords
from promptsearch.optimize.stages.fit_prior import FitPrior
from promptsearch.optimize.stages.generate import Generate
from promptsearch.optimize.stages.race import Race
from promptsearch.optimize.stages.refit import Refit
from promptsearch.optimize.stages.tune_soft_prompt import TuneSoftPrompt
from promptsearch.optimize.stages.validate import Validate
from promptsearch.tasks.labels import Classification

_DEMONSTRATIONS = {"name": "demonstrations", "k": "auto", "sets": 4, "orders": 2}


def plan_for_messages(context: Context) -> list[Stage]:
    problem, effort, task = context.problem, context.effort, context.problem.task
    generators = optional("format") if context.label_free else optional("rewriting", "format")
    rounds = effort.rounds if problem.prompts else max(2, effort.rounds)
    refiners = [*optional(_DEMONSTRATIONS), *(generators if rounds > 2 else ())]
    # Messages are long, and each query takes seconds or money.
    divisor = 2 if any(template.is_chat for template in problem.wording) else 1
    stages = [
        FindLabelWords(words=1),
        Generate(generators=generators, may_name_answers=True),
        Race(
            cells=effort.cells // divisor,
            cells_per_template=effort.cells_per_template // divisor,
            rounds=rounds,
            refiners=refiners,
        ),
        # Each further member would cost a request for every row.
        Combine(ensemble={"name": "top-k", "top_k": 1}),
        Calibrate(calibrate="none" if task.labels is None or task.null else "balanced"),
        Validate(validation=0.25, rows=effort.validation_rows * 3 // 2),
        TuneSoftPrompt(soft_prompt=False, templates=effort.soft_prompts),
        FitPrior(prior=False),
    ]
    return [*stages, Refit(refit=False)] if isinstance(task, Classification) else stages
