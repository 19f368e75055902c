"""The default search for messages and free replies: settle the instruction, and then add demonstrations."""

from promptsearch.optimize import stages
from promptsearch.optimize.plans.context import Context
from promptsearch.optimize.pool import optional
from promptsearch.optimize.stages.base import Stage
from promptsearch.tasks.labels import Classification

_DEMONSTRATIONS = {"name": "demonstrations", "k": "auto", "sets": 4, "orders": 2}


def plan_for_messages(context: Context) -> list[Stage]:
    problem, effort, task = context.problem, context.effort, context.problem.task
    generators = optional("format") if context.label_free else optional("rewriting", "format")
    rounds = effort.rounds if problem.prompts else max(2, effort.rounds)
    refiners = [*optional(_DEMONSTRATIONS), *(generators if rounds > 2 else ())]
    if problem.recipe.max_prompt_tokens:
        generators = [*optional("shortening"), *generators]
    # Messages are long, and each query takes seconds or money.
    divisor = 2 if problem.is_chat else 1
    plan = [
        stages.FindLabelWords(words=1),
        stages.Generate(generators=generators, may_name_answers=True),
        stages.Race(
            cells=effort.cells // divisor,
            cells_per_template=effort.cells_per_template // divisor,
            rounds=rounds,
            refiners=refiners,
        ),
        # CAPO's weight (Zehle et al. 2025).
        stages.WeighCost(length_penalty=0.05),
        # Each further member would cost a request for every row.
        stages.Combine(ensemble={"name": "top-k", "top_k": 1}),
        stages.Calibrate(calibrate="none" if task.labels is None or task.null else "balanced"),
        stages.Validate(validation=0.25, rows=effort.validation_rows * 3 // 2),
        stages.TuneSoftPrompt(soft_prompt=False, templates=effort.soft_prompts),
        stages.FitPrior(prior=False),
    ]
    return [*plan, stages.Refit(refit=False)] if isinstance(task, Classification) else plan
