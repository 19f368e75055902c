"""Tables that compare runs, or the cells of a study."""

from collections.abc import Iterator, Mapping, Sequence

from promptsearch.errors import counted, muting_warnings
from promptsearch.metrics.paired import holm
from promptsearch.report.caveats import comparison_cautions
from promptsearch.report.cells import (
    Table,
    as_cell,
    clear_gains,
    highest,
    p_value,
    percent,
    points,
    price_columns,
)
from promptsearch.report.changes import changes_from
from promptsearch.runs.pairing import Difference, Tested, difference_of, paired_rows
from promptsearch.runs.record import Record
from promptsearch.template import MORE_THAN_WORDS, Template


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
    best = highest(results) if _are_alike(records) else ()
    clear = clear_gains([record.gain for record in records.values()], 5)
    return Table("runs", "Runs", columns, rows, 2, best=best, significant=clear)


def differences(records: Mapping[str, Record]) -> Table:
    """Each run against the first. Empty unless they compare."""
    (name, first), *others = records.items()
    with muting_warnings():  # Runs that are alike have the same rows.
        found = [
            difference_of(Tested.of(record), Tested.of(first)) for _, record in others if _are_alike(records)
        ]
    names = [[other, name] for other, _ in others]
    return differences_table(["Run", "Against"], list(zip(names, found, strict=False)))


def changes_between(records: Mapping[str, Record]) -> list[Table]:
    """Give what changed from the first run to each other one: its prompts, and the rows that both tested."""
    (name, first), *others = records.items()
    prompts = [[other, *change] for other, record in others for change in _changed_prompts(first, record)]
    rows = [[other, *change] for other, record in others for change in _changed_rows(first, record)]
    columns = ["Run", "Change", "Input", "Answer", "Before", "After"]
    return [
        Table("changed-prompts", f"Prompts, against {name}", ["Run", "Change", "Text"], prompts, 3),
        Table("changed-rows", f"Rows that changed, against {name}", columns, sorted(rows), len(columns)),
    ]


def _changed_prompts(before: Record, after: Record) -> Iterator[list[str]]:
    """Two single prompts are compared sentence by sentence, and ensembles member by member."""
    old, new = ({one.template: one.weight for one in own.prompts if one.weight} for own in (before, after))
    if len(old) != 1 or len(new) != 1 or any(map(MORE_THAN_WORDS.search, [*old, *new])):
        for template in old | new:
            weights = [f"{own.get(template, 0) / (sum(own.values()) or 1):.2f}" for own in (old, new)]
            if weights[0] != weights[1]:
                yield [f"weight {weights[0]} → {weights[1]}", template]
        return
    changes = changes_from(Template(*old), Template(*new))
    told = [["removed", text] for text in changes.removed] + [["added", text] for text in changes.added]
    told += [[f"moved to the {role} message", text] for text, role in changes.moved.items()]
    shown = {"removed": changes.demonstrations_removed, "added": changes.demonstrations_added}
    told += [[change, counted(count, "demonstration")] for change, count in shown.items() if count]
    yield from told or ([["rearranged", *new]] if old.keys() != new.keys() else [])


def _changed_rows(before: Record, after: Record) -> Iterator[list[str]]:
    with muting_warnings():
        pairs = paired_rows(Tested.of(before), Tested.of(after))
    for old, new in pairs:
        if old["prediction"] == new["prediction"] and old["correct"] == new["correct"]:
            continue
        change = "mended" if new["correct"] else "broken"
        if old["correct"] == new["correct"]:
            change = "still right" if new["correct"] else "still wrong"
        predictions = (as_cell(own["prediction"]) for own in (old, new))
        yield [change, new["input"], as_cell(new["answers"]), *predictions]


def differences_table(columns: list[str], found: Sequence[tuple[list[str], Difference]]) -> Table:
    has_seeds = any(difference.spread is not None for _, difference in found)
    adjusted, rows = holm([difference.p for _, difference in found]), []
    for (names, difference), p in zip(found, adjusted, strict=True):
        spread = [percent(difference.spread)] if has_seeds else []
        rows.append([*names, points(difference), p_value(difference.p), p_value(p), *spread])
    clear = [(row, len(columns)) for row, p in enumerate(adjusted) if p < 0.05]
    note = f"Paired tests, with Holm's correction for {counted(len(rows), 'comparison')}."
    if relations := max((difference.clusters or 0 for _, difference in found), default=0):
        note += f" They are clustered by relation, so they speak of relations like these {relations}."
    figures = ["Difference (95% interval)", "p", "Holm's p", *["SD over seeds"] * has_seeds]
    return Table(
        "differences", "Differences", [*columns, *figures], rows, len(columns), note, significant=clear
    )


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
