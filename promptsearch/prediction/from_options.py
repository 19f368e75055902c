"""From a template, a file of prompts, a task or a run to the predictor that is applied to some rows."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from promptsearch.config.options import checked
from promptsearch.config.recipe import Loading, Recipe
from promptsearch.config.shorthands import shots_of
from promptsearch.data.tables import Data
from promptsearch.errors import InputError
from promptsearch.idle import excusing, warn_of_idle
from promptsearch.prediction.predictor import Predictor
from promptsearch.problem.idle_options import idle_options
from promptsearch.problem.models import loading_options
from promptsearch.problem.opening import ONE_WORDING, open_problem
from promptsearch.records import Progress
from promptsearch.spending import CAPS

OWN_SHOTS = "A run has its own shots. For others, give its prompts.jsonl as --prompts."


class Opened(NamedTuple):
    predictor: Predictor
    idle: dict[str, Any]
    """The options that it has no use for. The caller warns of those that it has none for either."""


def load_run(options: Mapping[str, Any]) -> Predictor:
    """Load the predictor of the `run` among these options, on any `model` that they give."""
    if "task" in options:
        raise InputError("A run has its own task. Drop --task.")
    if "template" in options or "prompts" in options:
        raise InputError(ONE_WORDING)
    predictor = Predictor.load(options["run"], options.get("model"), **loading_options(options))
    is_for_its_scoring = "shortlist" in options and "scoring" not in options
    if is_for_its_scoring and (predictor.space.task.writes or not predictor.backend.takes_a_shortlist):
        warn_of_idle({"shortlist": options["shortlist"]})
    return predictor


def open_predictor(
    options: Mapping[str, Any], applied_to: Sequence[Data], progress: Progress, given: Predictor | None = None
) -> Opened:
    """Open the predictor of options that are named like the flags. `given` takes the place of a run."""
    fixed = ["template", "prompts", "run", "task", "model", *Loading.model_fields]
    if given and (named := [key for key in fixed if key in options]):
        raise InputError(
            f"A predictor has its own prompts, task and model. Give a model instead, or no {named[0]}."
        )
    if (given or "run" in options) and shots_of(options) is not None:
        raise InputError(OWN_SHOTS)
    stored = load_run(options) if "run" in options else given
    own = {key: value for key, value in options.items() if key in Recipe.model_fields}
    recipe = checked(Recipe, own | {"test": applied_to[0]})
    problem = open_problem(recipe, "predict", progress, fitted=stored, further_sets=applied_to[1:])
    predictor = stored.applied_to(problem) if stored else Predictor.of(problem)
    if recipe.calibrate is not None:
        wanted = {
            key: options[key]
            for key in ("seed", "input_column", "relation", "cache_dir", "cache_gb")
            if key in options
        }
        with excusing(["seed", "relation", "train", *CAPS]):
            predictor = predictor.calibrated(recipe.calibrate, recipe.train, progress=progress, **wanted)
    return Opened(predictor, idle_options(problem))
