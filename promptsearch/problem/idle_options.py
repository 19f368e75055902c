"""Which options of rows and prompts a problem has no use for. It is known before any work is done."""

from typing import Any

from promptsearch.config.shorthands import shots_of
from promptsearch.data.answer_lists import Objects
from promptsearch.data.groups import groups_of
from promptsearch.idle import refuse_idle_relation, warn_of_idle
from promptsearch.problem.opening import Problem
from promptsearch.problem.splits import Withheld
from promptsearch.scoring.calibration import ON_INPUTS
from promptsearch.tasks.facts import Facts
from promptsearch.tasks.lama import Lama


def account_for_options(problem: Problem) -> None:
    """Warn of the options that have no effect. It opens the models, once the relation has proved sound."""
    require_relation(problem)
    if problem.recipe.by and problem.rows.test:  # A bad column is refused before any work.
        groups_of([row.fields for row in problem.rows.test], problem.recipe.by)
    warn_of_idle(idle_options(problem))


def require_relation(problem: Problem) -> None:
    if not _reads_relation(problem):
        refuse_idle_relation(problem.recipe.relation)


def idle_options(problem: Problem) -> dict[str, Any]:
    """Give the options that were set to no effect, with their values."""
    recipe, task, rows = problem.recipe, problem.task, problem.rows
    is_search, has_shots = problem.purpose == "search", problem.shots.are_shown
    has_test, fits_calibration = rows.test is not None, recipe.calibrate in ON_INPUTS
    has_controls = problem.purpose in ("search", "test") and has_test and task.judged_by_rank
    shots = shots_of(recipe.given())
    shows_training_rows = has_shots and shots is not None and shots.rows is None
    lists_training_answers = str(recipe.answers) == "train" or problem.rows_tell_the_labels
    is_sampled = has_test and recipe.limit is not None
    if problem.purpose == "predict":
        reads_answers = has_shots or lists_training_answers or isinstance(recipe.answers, Objects)
    else:
        reads_answers = has_test or rows.labelled
    takes_effect = {
        "answer_column": reads_answers,
        "by": has_test and problem.purpose in ("search", "test"),
        "combine": is_search or (_count_prompts(problem) > 1 and not task.writes),
        "controls": has_controls,
        "limit": has_test,
        "match": reads_answers or recipe.match == "row",
        "max_tokens": task.writes or any(map(problem.answers_are_replies, problem.models)),
        "oracle": has_test,
        "relation": _reads_relation(problem),
        "scoring": not task.writes or recipe.scoring != "sentence",  # Every record holds one of the others.
        "seed": is_search or has_shots or fits_calibration or (is_sampled and recipe.test_seed is None),
        "shortlist": recipe.shortlist is None
        or (not task.writes and any(model.takes_a_shortlist for model in problem.models)),
        "task": problem.fitted is None,
        "test_seed": is_sampled or (is_search and has_test and recipe.test is None),
        "variables": problem.has_braces,
        "train": is_search
        or shows_training_rows
        or fits_calibration
        or lists_training_answers
        or task.model_judge is not None  # Its rows may have grades.
        or (has_controls and recipe.controls != "none"),
    }
    return {name: value for name, value in recipe.given().items() if not takes_effect.get(name, True)}


def _reads_relation(problem: Problem) -> bool:
    recipe, rows = problem.recipe, problem.rows
    # In a search for facts it is the relation's name. A sweep's trial does not see the test file.
    is_a_name = isinstance(problem.task, Facts if problem.purpose == "search" else Lama)
    if is_a_name or isinstance(recipe.test, Withheld) or problem.prompt_file.names_relations:
        return True
    files = (recipe.train, recipe.test, recipe.shots_from)
    return problem.reader.finds_relation(files, [*rows.train, *(rows.test or ()), *problem.shots.rows])


def _count_prompts(problem: Problem) -> int:
    return len(problem.prompts or problem.wording or problem.task.starting())
