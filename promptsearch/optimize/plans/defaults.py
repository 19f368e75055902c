"""Which default plan a problem gets, and what its ranker and its model change in that."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from promptsearch.backends.base import Backend, is_served
from promptsearch.declarations import declared
from promptsearch.optimize.plans.context import Context, effort_of
from promptsearch.optimize.plans.facts import plan_for_facts
from promptsearch.optimize.plans.labels import plan_for_labels
from promptsearch.optimize.plans.messages import plan_for_messages
from promptsearch.optimize.plans.multi_label import plan_for_several_labels
from promptsearch.optimize.plans.names import plan_for_names
from promptsearch.optimize.plans.tasks import plan_for_a_task
from promptsearch.optimize.pool import optional
from promptsearch.optimize.stages.add_model import AddModel
from promptsearch.optimize.stages.base import Stage
from promptsearch.optimize.stages.find_label_words import FindLabelWords
from promptsearch.optimize.stages.fit_scope import FitScope
from promptsearch.optimize.stages.fit_temperature import FitTemperature
from promptsearch.optimize.stages.fit_thresholds import FitThresholds
from promptsearch.optimize.stages.refit import Refit
from promptsearch.optimize.starting import settings_of
from promptsearch.problem.opening import Problem
from promptsearch.rankers.probes import FEWEST_PROBES, found_probes
from promptsearch.registry import build
from promptsearch.tasks.chat import FreeReply
from promptsearch.tasks.facts import Facts
from promptsearch.tasks.labels import Classification, NamedClasses, label_space
from promptsearch.tasks.starters import takes_instructions

_OF_ALL_MODELS = Refit | FitThresholds


def default_plan(problem: Problem, models: Sequence[Backend | None]) -> list[Stage]:
    """Give the stages for the first model, then one for each further model, then those for all together."""
    ranker = problem.recipe.ranker or _usual_ranker(problem)
    first, *others = (_on_one_model(problem, model, ranker) for model in models)
    stages = [stage for stage in first if not isinstance(stage, _OF_ALL_MODELS)]
    for number, own in enumerate(others, 2):
        own = [stage for stage in own if not isinstance(stage, _OF_ALL_MODELS | FindLabelWords)]
        # One model's label words may be no words of the other's.
        stages = [*with_fields(stages, {"words": 1}), AddModel(stages=own, share=1 / number)]
    stages += [stage for stage in first if isinstance(stage, _OF_ALL_MODELS)]
    embeds = any(model and "embed" in model.abilities for model in models)
    if problem.task.none_label is not None and embeds and not problem.recipe.plain:
        stages.append(FitScope())
    return [*stages, FitTemperature()] if declared(build("ranker", ranker)).fits_temperature else stages


def with_fields(stages: Sequence[Stage], fields: Mapping[str, Any]) -> list[Stage]:
    """Set each of these fields in the stage that has it."""
    return [
        stage.replace(**{key: value for key, value in fields.items() if key in type(stage).model_fields})
        for stage in stages
    ]


def _plan_of_its_kind(problem: Problem) -> Callable[[Context], list[Stage]]:
    task = problem.task
    if task.multi_label:
        return plan_for_several_labels
    if isinstance(task, FreeReply) or problem.is_chat:
        return plan_for_messages
    if isinstance(task, Facts):
        return plan_for_facts
    if isinstance(task, NamedClasses):
        return plan_for_names
    return plan_for_labels if isinstance(task, Classification) else plan_for_a_task


def _on_one_model(problem: Problem, model: Backend | None, ranker: Any) -> list[Stage]:
    traits, abilities = declared(build("ranker", ranker)), model.abilities if model else frozenset()
    effort = effort_of(problem)
    stages = _plan_of_its_kind(problem)(
        Context(problem, effort, abilities, traits.label_free, bool(model and takes_instructions(model)))
    )
    usual = settings_of(stages)
    fields: dict[str, Any] = {"ranker": ranker}
    if traits.label_free:
        fields |= {"validation": 0, "rounds": 1, "fewest_rows": 1}
    if model and is_served(model):
        fields["for_one_winner"] = 1
    if model and problem.answers_are_replies(model):
        fields["words"] = 1
        if usual["ensemble"]["name"] != "top-k":
            fields["ensemble"] = {"name": "weighted"}
    fields |= traits.defaults
    levers = traits.levers if "generate" in abilities else ()
    fields["generators"] = optional(*fields.get("generators", usual["generators"]), *levers)
    return with_fields(stages, fields)


def _usual_ranker(problem: Problem) -> str:
    """Without labels, keyword flips go first where the user's words for the slot occur in the inputs."""
    if problem.rows.labelled:
        return "accuracy"
    can_flip = (
        problem.wording and len(found_probes(label_space(problem.task), problem.rows.train)) >= FEWEST_PROBES
    )
    return "sensitivity" if can_flip else "information"
