"""The score table as data: logprobs by template, row and answer."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from promptsearch.calls import entry_point
from promptsearch.config.options import checked
from promptsearch.config.recipe import Loading, Recipe
from promptsearch.data.prompts import read_prompt_file
from promptsearch.data.tables import Data
from promptsearch.errors import InputError, counted, warn
from promptsearch.idle import excusing
from promptsearch.messages import looks_like_messages
from promptsearch.metrics.ranks import best_rank, top_places
from promptsearch.prediction.losses import warn_of_losses
from promptsearch.problem.idle_options import account_for_options
from promptsearch.problem.models import Model, Prompts
from promptsearch.problem.opening import open_problem
from promptsearch.records import Answer, Example, Floats
from promptsearch.runs.context import open_run, take_run_options
from promptsearch.runs.provenance import Columns, noted_columns
from promptsearch.scoring.scorer import RowScores
from promptsearch.tasks.base import Space
from promptsearch.tasks.facts import Facts
from promptsearch.tasks.grading import grade
from promptsearch.template import Prompt, Template, as_template, has_slot

if TYPE_CHECKING:
    import pandas as pd

_MOST_CELLS = 250_000_000  # A gigabyte.
_USUAL_TOP = 10
_TAKEN = {"answers", "labels", "task", "scoring", "shots", "seed", "match", "relation"}
_TAKEN |= {"shots_from", "input_column", "answer_column"}


@dataclass(frozen=True, eq=False, repr=False)
class Scores:
    """Logprobs with their axes. `np.asarray` of it has the shape (templates, inputs, answers).

    A score that is not known exactly is NaN, and so is the rank of a row whose true answer is not listed.
    """

    templates: list[str]
    inputs: list[str]
    answers: list[Answer]
    logprobs: Floats | None
    """None if only the top answers were kept."""
    top_answers: NDArray[np.object_]
    top_logprobs: Floats
    """Like the last, by template and row, and then best first."""
    gold_logprobs: Floats
    ranks: Floats
    """Like the last, by template and row, of the best true answer. The first rank is 1."""
    columns: Sequence[Columns] = ()
    """Of each table, those that were read and those that were left."""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        if self.logprobs is None:
            raise InputError("Only the top answers were kept. Read top_logprobs, or score without --top-k.")
        return np.array(self.logprobs, dtype, copy=copy)

    def __repr__(self) -> str:
        sizes = (len(self.templates), "template"), (len(self.inputs), "row"), (len(self.answers), "answer")
        kept = f", of which the top {self.top_logprobs.shape[2]} are kept" * (self.logprobs is None)
        return f"<Scores of {' × '.join(counted(*size) for size in sizes)}{kept}>"

    def to_frame(self) -> "pd.DataFrame":
        """A line for each template, row and answer that was kept."""
        import pandas as pd

        values = self.top_logprobs if self.logprobs is None else self.logprobs
        template, row, place = np.indices(values.shape).reshape(3, -1)
        answers = self.top_answers.ravel() if self.logprobs is None else np.array(self.answers, object)[place]
        return pd.DataFrame(
            {
                "template": np.array(self.templates, object)[template],
                "row": row,
                "input": np.array(self.inputs, object)[row],
                "answer": answers,
                "logprob": values.ravel(),
            }
        )


@entry_point
def score(
    model: Model, templates: Prompt | Prompts | None, rows: Data, *, top_k: int | None = None, **options: Any
) -> Scores:
    """Give the logprob of each answer in each row under each template, with no calibration.

    Args:
        templates: One, a list, or a file. With `task="lama"`, None stands for LAMA's own.
        rows: Inputs, or a table. Where it has true answers, their logprobs and ranks are given too.
        top_k: Keep only so many answers of each row, for a list that is too large to hold.
        options: `answers` or `labels`, `task`, `scoring`, `shots`, `seed`, `match`, `relation` and the
            columns, as for `evaluate`, and those of `load_model`. By default the model's one-token words
            compete.
    """
    run_options = take_run_options(options)
    if others := [key for key in options if key not in {*_TAKEN, *Loading.model_fields}]:
        raise InputError(f"score takes no {others[0]!r}. It takes top_k, {', '.join(sorted(_TAKEN))}.")
    if top_k is not None and not (isinstance(top_k, int) and top_k >= 1):
        raise InputError(f"--top-k must be a whole number of 1 or more, not {top_k!r}.")
    listed, names_relations = (
        (None, False) if templates is None else _listed(templates, options.get("relation"))
    )
    recipe = checked(Recipe, options | {"model": model, "test": rows, "prompts": listed})
    with open_run(**run_options) as run:
        problem = open_problem(recipe, "score", run.progress)
        task, examples, listed = problem.task, problem.rows.test or [], listed or problem.wording
        if task.writes:
            raise InputError(f"The answers of the task {task.name} are written, so they have no logprobs.")
        if not listed:
            raise InputError("Give at least one template.")
        # A file of templates was read with the relation, which the problem cannot see.
        with excusing(["relation"] if names_relations else []):
            account_for_options(problem)
        space = problem.space
        scores = _empty(listed, examples, task.answers if isinstance(task, Facts) else None, space, top_k)
        scorer = run.scorer(problem.models[0], shown=problem.shown)
        places = [place for place, row in enumerate(examples) if row.input]
        graded = grade(examples, space, recipe.match, examples)
        right = {example.row: truths for example, truths in zip(graded.examples, graded.right, strict=True)}
        columns, losses = _columns(scores.answers, space), Counter[str]()
        with scorer.meter.stage("Scoring", len(places) * len(listed)):
            lines = scorer.rows(listed, [examples[place] for place in places], space)
            for place, line in zip(places, lines, strict=True):
                _fill(scores, place, line, space, columns, right.get(examples[place].row, ()))
                losses.update(truncated=line.truncated, unknown=line.has_unknown_tokens)
                losses["inexact"] += line.inexact is not None
        warn_of_losses("row", **losses)
        if empty := len(examples) - len(places):
            warn(f"No scores for {counted(empty, 'row')} with no input.")
        if unlisted := sum(bool(example.input and example.answers) for example, _ in graded.skipped):
            warn(f"No rank for {counted(unlisted, 'row')} whose true answer does not compete.")
    return replace(scores, columns=noted_columns())


def _listed(templates: Any, relation: str | None) -> tuple[list[Template], bool]:
    """Give the templates, and whether they name relations. A list keeps its order and repeats, as an axis."""
    if not isinstance(templates, list | tuple) or looks_like_messages(templates):
        is_one = isinstance(templates, list | tuple | Template) or (
            isinstance(templates, str) and has_slot(templates)
        )
        if not is_one:
            read = read_prompt_file(templates, relation)
            return list(read.weights), read.names_relations
        templates = [templates]
    if not templates:
        raise InputError("Give at least one template.")
    return list(map(as_template, templates)), False


def _empty(
    templates: Sequence[Template],
    examples: Sequence[Example],
    given: Sequence[str] | None,
    space: Space,
    top_k: int | None,
) -> Scores:
    """The answers stay as they were given, also those that the model cannot spell or tell apart."""
    answers: list[Answer] = list(given or space.answers)
    shape, kept = (len(templates), len(examples)), min(top_k or _USUAL_TOP, len(space.answers))
    if (cells := shape[0] * shape[1] * (kept if top_k else len(answers))) > _MOST_CELLS:
        raise InputError(
            f"These would be {cells:,} scores, and the limit is {_MOST_CELLS:,}. Keep the best of each row "
            "with --top-k=10, or give fewer --answers."
        )

    def unknown(*more: int) -> Floats:
        return np.full((*shape, *more), np.nan, np.float32)

    return Scores(
        [template.text for template in templates],
        [example.input for example in examples],
        answers,
        None if top_k else unknown(len(answers)),
        np.full((*shape, kept), None, object),
        unknown(kept),
        unknown(),
        unknown(),
    )


def _columns(answers: Sequence[Answer], space: Space) -> NDArray[np.integer[Any]]:
    """Give each answer's place in the space, or -1."""
    if tuple(answers) == space.answers:
        return np.arange(len(answers))
    places = space.positions(map(str, answers))
    return np.array([places.get(str(answer), -1) for answer in answers])


def _fill(
    scores: Scores, row: int, line: RowScores, space: Space, columns: NDArray[Any], right: Sequence[int]
) -> None:
    if line.replies:
        raise InputError("These answers are read from replies, so they have no logprobs. Use evaluate.")
    exact = line.scores if line.inexact is None else np.where(line.inexact, np.nan, line.scores)
    if scores.logprobs is not None:
        scores.logprobs[:, row] = np.where(columns < 0, np.nan, exact[:, columns])
    for template, values in enumerate(line.scores):
        best = top_places(values, scores.top_logprobs.shape[2])
        scores.top_answers[template, row] = [space.answers[place] for place in best]
        scores.top_logprobs[template, row] = exact[template, best]
        if right:
            gold = max(right, key=values.__getitem__)
            scores.gold_logprobs[template, row] = exact[template, gold]
            scores.ranks[template, row] = best_rank(values, right)
