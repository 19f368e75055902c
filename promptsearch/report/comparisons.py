"""Tables that compare runs, or the cells of a study."""

from collections.abc import Mapping, Sequence

from promptsearch.errors import counted, muting_warnings
from promptsearch.metrics.paired import holm
from promptsearch.report.caveats import comparison_cautions
from promptsearch.report.cells import Table, highest, p_value, percent, points, price_columns
from promptsearch.runs.pairing import Difference, Tested, difference_of
from promptsearch.runs.record import Record


def comparison(records: Mapping[str, Record]) -> Table:
    rows = []
    for name, record in records.items():
        pair = record.baselines.seed if record.baselines else None, record.metrics
        accuracies = [percent(record.score_of(metrics)) for metrics in pair]
        macros = [percent(metrics.macro_accuracy if metrics else None) for metrics in pair]
        about = name, record.recipe.model or "", str(record.rows.scored if record.rows else "")
        members = sum(prompt.weight > 0 for prompt in record.prompts)
        rows.append(
            [*about, *accuracies, points(record.gain), *macros, str(members), str(record.cost.choosing)]
        )
    columns = [
        "Run",
        "Model",
        "Rows",
        "Baseline",
        "Result",
        "Gain (95% interval)",
        "Baseline's macro",
        "Macro",
        "Prompts",
        "Queries to choose",
    ]
    headings, cells = price_columns([record.per_thousand for record in records.values()])
    columns, rows = columns + headings, [row + more for row, more in zip(rows, cells, strict=True)]
    results = {(row, 4): record.score_of(record.metrics) for row, record in enumerate(records.values())}
    return Table("runs", "Runs", columns, rows, 2, best=highest(results) if _are_alike(records) else ())


def differences(records: Mapping[str, Record]) -> Table:
    """Each run against the first. Empty unless they compare."""
    (name, first), *others = records.items()
    with muting_warnings():  # Runs that are alike have the same rows.
        found = [
            difference_of(Tested.of(record), Tested.of(first)) for _, record in others if _are_alike(records)
        ]
    names = [[other, name] for other, _ in others]
    return differences_table(["Run", "Against"], list(zip(names, found, strict=False)))


def differences_table(columns: list[str], found: Sequence[tuple[list[str], Difference]]) -> Table:
    has_seeds = any(difference.spread is not None for _, difference in found)
    rows = [
        [
            *names,
            points(difference),
            p_value(difference.p),
            p_value(adjusted),
            *[percent(difference.spread)] * has_seeds,
        ]
        for (names, difference), adjusted in zip(
            found, holm([difference.p for _, difference in found]), strict=True
        )
    ]
    note = f"Paired tests, with Holm's correction for {counted(len(rows), 'comparison')}."
    if relations := max((difference.clusters or 0 for _, difference in found), default=0):
        note += f" They are clustered by relation, so they speak of relations like these {relations}."
    figures = ["Difference (95% interval)", "p", "Holm's p", *["SD over seeds"] * has_seeds]
    return Table("differences", "Differences", [*columns, *figures], rows, len(columns), note)


def _are_alike(records: Mapping[str, Record]) -> bool:
    tested = all(record.metrics and record.predictions for record in records.values())
    one_relation = len({record.recipe.relation for record in records.values()} - {None}) < 2
    rows = {
        frozenset(row["input"] for row in record.predictions if "correct" in row)
        for record in records.values()
    }
    metrics = {
        (record.recipe.metric, record.recipe.metric_name, Tested.is_whole(record))
        for record in records.values()
    }
    return tested and one_relation and len(rows) == len(metrics) == 1 and not comparison_cautions(records)
