"""What each layer knows of the answer: by the logit lens, and by a linear probe beside its control."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from promptsearch.backends.base import LayeredBackend, Layers, require
from promptsearch.config.options import checked
from promptsearch.config.recipe import Recipe
from promptsearch.data.groups import own_columns
from promptsearch.data.sampling import shuffled
from promptsearch.errors import InputError, counted, muting_warnings
from promptsearch.evaluation.row_counts import row_record
from promptsearch.problem.opening import Problem, open_problem
from promptsearch.records import Example, Floats
from promptsearch.runs.context import Run
from promptsearch.studies.probing.cells import CellRunner
from promptsearch.studies.probing.figures import kept_row
from promptsearch.studies.probing.grid import Cell
from promptsearch.tasks.grading import GradedRows

LENS, PROBE, CONTROL = "Logit lens", "Linear probe", "Probe on shuffled answers"
MOST_TRAINING_ROWS, _FEWEST_TRAINING_ROWS = 1000, 10
_PENALTIES = np.logspace(0, 5, 6)


class Layered(NamedTuple):
    """One test row, and for each way to read a layer, whether that gives a right answer at each layer."""

    row: dict[str, Any]
    is_right: dict[str, list[bool]]


def read_layers(runner: CellRunner, cell: Cell, run: Run) -> Iterator[Layered]:
    """The cell's own test has told of its skipped and truncated rows, so this does not."""
    backend = runner.backends[0]
    with runner.within(cell, "") as (options, run_options), muting_warnings():
        require(backend, "show its layers", "That takes a local masked or causal model. Drop --layers.")
        problem = open_problem(checked(Recipe, options | {"model": backend}), "test")
        if not problem.task.judged_by_rank or not problem.wording:
            raise InputError("--layers needs a template, and answers or labels of which one is chosen.")
        test, train = cast("GradedRows", problem.test), _training_rows(problem)
        scorer = run.scorer(problem.models[0], shown=problem.shown, progress=run_options["progress"])

        def layers(examples: Sequence[Example]) -> Iterator[Layers]:
            clozes = scorer.clozes(problem.wording, examples, problem.space.written, problem.space.words)
            return cast("LayeredBackend", scorer.backend).layers(clozes, problem.space.words, scorer.meter)

        with scorer.meter.stage("Reading the layers", len(test.examples) + len(train.examples)):
            known = np.stack([own.states for own in layers(train.examples)])
            best, states = [], []
            for own in layers(test.examples):
                best.append([problem.space.from_words(scores).argmax() for scores in own.logprobs])
                states.append(own.states)
    answers = np.array([right[0] for right in train.right])
    mixed = np.random.default_rng(abs(cell.seed)).permutation(answers)
    tested = np.stack(states)
    guesses = {
        LENS: np.array(best),
        PROBE: _probed(known, answers, tested),
        CONTROL: _probed(known, mixed, tested),
    }
    for number, (example, right) in enumerate(zip(test.examples, test.right, strict=True)):
        row = kept_row(row_record(example) | {"fields": own_columns(example)}) | {"relation": cell.data.name}
        yield Layered(row, {name: np.isin(own[number], right).tolist() for name, own in guesses.items()})


def _training_rows(problem: Problem) -> GradedRows:
    """Give a sample of those whose answer competes. A probe that had seen a test input could recall it."""
    tested = {row.unit for row in problem.reader.all(problem.recipe.test, "unread")}
    train = problem.train
    places = {id(row): place for place, row in enumerate(train.examples) if row.unit not in tested}
    drawn = [row for row in shuffled(train.examples, problem.recipe.seed) if id(row) in places]
    rows = train.part(places[id(row)] for row in drawn[:MOST_TRAINING_ROWS])
    if len(rows.right) < _FEWEST_TRAINING_ROWS or len({right[0] for right in rows.right}) < 2:
        raise InputError(
            f"A linear probe needs {_FEWEST_TRAINING_ROWS} training rows with two different answers, and "
            f"there are {counted(len(rows.right), 'usable one')}. Give more as --train."
        )
    return rows


def _probed(known: Floats, answers: Any, states: Floats) -> Any:
    """Give each row's answer at each layer, by a ridge classifier whose penalty the training rows choose."""
    from sklearn.linear_model import RidgeClassifierCV  # The import takes most of a second.
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    guesses = []
    for layer in range(known.shape[1]):
        probe = make_pipeline(StandardScaler(), RidgeClassifierCV(_PENALTIES))
        guesses.append(probe.fit(known[:, layer].astype(float), answers).predict(states[:, layer]))
    return np.stack(guesses, axis=1)
