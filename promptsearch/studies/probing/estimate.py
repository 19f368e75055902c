"""What a study would cost: one cell of each recipe is tried on each model, and stands for the others."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from tempfile import TemporaryDirectory

from promptsearch.metrics.paired import detectable_gain
from promptsearch.optimize.search import run_search
from promptsearch.runs.record import Forecast
from promptsearch.studies.probing.cells import CellRunner
from promptsearch.studies.probing.grid import Cell

_ROWS_TRIED = 16
_SCALED = ("queries", "choosing", "seconds", "prompt_tokens", "completion_tokens", "money")
_PLACE = "Dry run: "


def rehearsed(runner: CellRunner, cells: Sequence[Cell]) -> Counter[str]:
    total: Counter[str] = Counter()
    for _, group in groupby(sorted(cells, key=lambda cell: cell.recipe.name), lambda cell: cell.recipe.name):
        alike = list(group)
        total.update((_searches if alike[0].recipe.searches else _tests)(runner, alike))
    return total


def estimate_of(total: Counter[str], test_rows: int) -> Forecast:
    tokens = {
        key: round(total[key]) for key in ("prompt_tokens", "completion_tokens") if total["prompt_tokens"]
    }
    return Forecast(
        queries=round(total["queries"]),
        choosing=round(total["choosing"]),
        seconds=round(total["seconds"]),
        queries_per_second=total["queries"] / (total["seconds"] or 1),
        test_rows=test_rows,
        detectable_gain=detectable_gain(test_rows),
        money=total["money"] or None,
        **tokens,
    )


def _searches(runner: CellRunner, cells: Sequence[Cell]) -> dict[str, float]:
    """The largest data set is tried, so that the figure for choosing is a bound."""
    tried = max(cells, key=lambda cell: len(cell.data.rows))
    with runner.within(tried, _PLACE) as (options, run_options):
        estimate = run_search(runner.recipe(options | {"dry_run": True}), **run_options).estimate
    assert estimate
    to_test = (
        (estimate.queries - estimate.choosing) * sum(cell.split.tested for cell in cells) / tried.split.tested
    )
    scale = (len(cells) * estimate.choosing + to_test) / (estimate.queries or 1)
    return {key: scale * (getattr(estimate, key) or 0) for key in _SCALED} | {
        "choosing": len(cells) * estimate.choosing
    }


def _tests(runner: CellRunner, cells: Sequence[Cell]) -> dict[str, float]:
    """A few rows are run twice. The second time, all that is left is what any cell costs."""
    first = max(cells, key=lambda cell: min(cell.split.tested, _ROWS_TRIED))
    with runner.within(first, _PLACE) as (options, run_options), TemporaryDirectory() as cache:
        drawn = options.get("limit") or len(first.data.rows)
        few = min(drawn, _ROWS_TRIED * drawn // first.split.tested)  # Some will be skipped.
        cold, warm = (
            runner.tested(options | {"limit": few}, run_options | {"cache_dir": cache, "cache_gb": None})
            for _ in range(2)
        )
    assert cold.rows
    # Another random seed asks the same, unless it draws other training rows.
    asking = [
        cell
        for cell in cells
        if cell.seed == first.seed or cell.recipe.reads_training_rows(cell.data.options)
    ]
    scale = sum(cell.split.tested * _price(runner, cell) for cell in asking) / (
        cold.rows.scored * _price(runner, first)
    )
    total = {key: scale * (getattr(cold.cost, key) or 0) for key in _SCALED}
    return total | {
        "seconds": scale * max(0, cold.cost.seconds - warm.cost.seconds) + len(cells) * warm.cost.seconds
    }


def _price(runner: CellRunner, cell: Cell) -> int:
    """Give the queries of a row, as far as cells differ in that."""
    if not (cell.template and cell.data.answers):
        return 1
    row = next(row for row in cell.data.rows.values() if row.input)
    backend = runner.backends[0]
    scored = backend.scored_by(scoring) if (scoring := cell.options().get("scoring")) else backend
    return scored.count_texts([cell.template.fill(row.input, row.columns)], cell.data.answers)[0]
