"""From a problem and a plan's stages to a search that has found nothing yet."""

from collections.abc import Sequence
from typing import Any

from promptsearch.declarations import declared
from promptsearch.errors import InputError
from promptsearch.generators.base import Generator
from promptsearch.optimize.pool import made
from promptsearch.optimize.stages.base import Stage
from promptsearch.optimize.stages.combine import Combine
from promptsearch.optimize.state import Search
from promptsearch.problem.opening import Problem
from promptsearch.problem.splits import divide
from promptsearch.registry import build
from promptsearch.runs.context import Run
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.rehearsal import Rehearsal
from promptsearch.scoring.replies import open_table
from promptsearch.scoring.scorer import Scorer
from promptsearch.tasks.base import Space
from promptsearch.tasks.spaces import answer_space


def settings_of(stages: Sequence[Stage]) -> dict[str, Any]:
    """Give the fields of all stages by name, among which are the options of the method."""
    return {key: value for stage in stages for key, value in stage}


def generators_of(stages: Sequence[Stage]) -> list[Generator]:
    """Make the generators that will run, in the first round or in later ones."""
    settings = settings_of(stages)
    refiners = settings["refiners"] if settings["rounds"] > 1 else ()
    return [made(generator) for generator in [*settings["generators"], *refiners]]


def start_search(
    problem: Problem, stages: Sequence[Stage], scorer: Scorer, space: Space | None = None
) -> Search:
    """Divide the training rows, and open the score table. A further model gets the first one's `space`."""
    settings = settings_of(stages)
    space = problem.space if space is None else space.of(answer_space(problem.task, scorer.backend).task)
    spare = max((declared(generator).spare_rows for generator in generators_of(stages)), default=0)
    rows = divide(problem.train, settings.get("validation", 0), spare)
    if settings.get("calibrate") == "debias":
        # The aim is what the model knows of a subject, so no answer may win by being common.
        rows = rows._replace(ranking=rows.ranking.by_turns(), validation=rows.validation.by_turns())
    table = open_table(scorer, space, rows.ranking, settings.get("calibrate", "none"))
    ranker, ensembler = build("ranker", settings["ranker"]), build("ensembler", settings["ensemble"])
    if hasattr(ranker, "for_search"):
        ranker = ranker.for_search(problem.recipe.seed, declared(ensembler))
    starts = problem.wording or list(dict.fromkeys(space.task.starting()))
    price = table.cost(starts[:1])  # It refuses a baseline that cannot be scored.
    search = Search(
        problem, stages, scorer, ranker, ensembler, rows, table, starts[0], starts, Ensemble({starts[0]: 1.0})
    )
    if not search.stage(Combine).affords(search, starts[:1]):
        raise InputError(f"The baseline alone takes {price:,} queries a row. Raise --prediction-budget.")
    return search


def open_scorer(problem: Problem, run: Run) -> Scorer:
    """Open the scorer of the first model, whose meter holds the budget of the whole search."""
    recipe, _ = problem.recipe, problem.test  # Test rows that cannot be scored are refused before any work.
    kind = Rehearsal if recipe.dry_run else Scorer
    scorer = run.scorer(
        problem.models[0], kind, budget=recipe.budget, shown=problem.shown, word_model=recipe.word_model
    )
    for model in problem.models:
        run.note(model)
    return scorer
