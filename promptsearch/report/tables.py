"""The tables of one run, and of several side by side."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from statistics import mean
from typing import TYPE_CHECKING, Any, NamedTuple

from promptsearch.errors import counted
from promptsearch.metrics.intervals import wilson_interval
from promptsearch.report.cells import Table, as_cell, clear_gains, percent, points, price_columns
from promptsearch.report.estimates import groups_table
from promptsearch.report.summary import FAULTS, METRIC_NAMES

if TYPE_CHECKING:
    from promptsearch.metrics.intervals import Estimate
    from promptsearch.runs.record import Record

METRIC_HEADINGS = {
    "f1": "F1",
    "exact_match": "Exact match",
    "accuracy": "Accuracy",
    "macro_accuracy": "Macro",
}
METRIC_HEADINGS |= {"macro_f1": "Macro-F1", "precision_at_5": "P@5", "precision_at_10": "P@10", "mrr": "MRR"}
METRIC_HEADINGS |= {"in_scope_accuracy": "In scope", "out_of_scope_recall": "Out of scope"}
_ORDER = {"best": 0, None: 1, "corrector": 2}
_RUNGS = {
    "baseline": "Baseline",
    "calibration": "+ calibration",
    "best prompt": "Best prompt",
    "wordings": "All wordings",
    "demonstrations": "+ demonstrations",
    "head": "+ a head",
    "soft prompt": "+ a soft prompt",
    "prior": "+ a prior",
}
CONTROLS = {
    "majority": "Commonest training answer",
    "naive_bayes": "Naive Bayes on the input",
    "blanked_input": "Same prompts, no input",
    "random_candidate": "A random candidate",
    "untrained_model": "Same search, untrained model",
    "calibrated": "Calibrated, among the test answers",
    "uniform_answers": "On equally common answers",
}


class Line(NamedTuple):
    """One accuracy on test rows. `kind` is result, seed, baseline, rival or condition."""

    name: str
    kind: str
    accuracy: float
    macro_accuracy: float | None
    rows: int
    independent: float
    """What a row is worth, where inputs repeat."""
    lead: "Estimate | None" = None
    gain: "Estimate | None" = None

    @property
    def interval(self) -> tuple[float, float]:
        return wilson_interval(self.accuracy, self.rows * self.independent)


def lines(record: "Record") -> Iterator[Line]:
    if not (record.metrics and record.baselines and record.baselines.test_majority and record.rows):
        return
    rows, baselines, common = record.rows.scored, record.baselines, record.baselines.test_majority
    leads, worth = baselines.leads or {}, (record.rows.effective or rows) / rows
    for name, kind, metrics, lead in (
        ("Result", "result", record.metrics, None),
        (
            "Result without its prior",
            "result",
            baselines.without_prior,
            record.prior.gain if record.prior else None,
        ),
        ("Prompts without the refit", "result", baselines.without_refit, leads.get("without_refit")),
        ("Baseline", "seed", baselines.seed, record.gain),
        (
            f"Baseline, with the same {record.adjustments()}",
            "seed",
            baselines.seed_adjusted,
            leads.get("seed_adjusted"),
        ),
    ):
        if metrics:
            yield Line(name, kind, metrics.accuracy, metrics.macro_accuracy, rows, worth, lead)
    yield Line(
        "Commonest test answer",
        "baseline",
        common.accuracy,
        common.macro_accuracy,
        rows,
        worth,
        leads.get("test_majority"),
    )
    for key, name in CONTROLS.items():
        if control := (record.controls or {}).get(key):
            kind = "rival" if control.lead else "condition"
            yield Line(
                name,
                kind,
                control.accuracy,
                control.macro_accuracy,
                control.rows,
                worth,
                control.lead,
                control.gain,
            )


def run_tables(record: "Record") -> list[Table]:
    tables = [
        each_table(record),
        ladder_table(record),
        groups_table(record.recipe.by, record.estimates or ()),
        scores(record),
        _controls(record),
        prompts_table(record),
        _dropped(record),
        _by_k(record),
        labels_table(record),
        confusion_table(record),
        errors(record),
    ]
    return [table for table in tables if table.rows or (table.name == "errors" and record.metrics)]


def scores(record: "Record") -> Table:
    """Give every metric that the result has, beside those of its baselines."""
    if not ((metrics := record.metrics) and (baselines := record.baselines)):
        return Table("scores", "Scores", [], [])
    members = sum(prompt.weight > 0 for prompt in record.prompts)
    result = (
        "Result" if not baselines.test_majority else f"Ensemble of {members}" if members > 1 else "Template"
    )
    shown: dict[str, Any] = {
        "Best prompt alone": baselines.best_prompt,
        "Prompts together": baselines.without_refit,
        "With the refit"
        if baselines.without_refit
        else result + ", with a prior" * bool(baselines.without_prior): metrics,
        "The same without its prior": baselines.without_prior,
        "Baseline": baselines.seed,
        f"Baseline, with the same {record.adjustments()}": baselines.seed_adjusted,
        "Commonest test answer": baselines.constant_reply,
    }
    for split, majority in (
        ("training", None if record.controls else baselines.majority),
        ("test", baselines.test_majority),
    ):
        shown[f"Commonest {split} answer ({majority and majority.answer})"] = majority
    keys = (
        ["score"]
        if metrics.score is not None
        else [key for key in METRIC_HEADINGS if getattr(metrics, key) is not None]
    )
    if "exact_match" in keys and record.recipe.metric != "accuracy":
        keys.remove("accuracy")
    rows = [
        [name, *(percent(getattr(system, key, None)) for key in keys)]
        for name, system in shown.items()
        if system
    ]
    if metrics.oracle_accuracy is not None:
        oracle = [percent(metrics.oracle_accuracy) * (key == "accuracy") for key in keys]
        rows.append([f"Oracle (any of {metrics.oracle_templates} is right)", *oracle])
    return Table(
        "scores",
        "Scores",
        ["On the test rows (%)", *(METRIC_HEADINGS.get(key, "Score") for key in keys)],
        rows,
    )


def _controls(record: "Record") -> Table:
    rows = [
        [
            line.name,
            str(line.rows),
            percent(line.accuracy),
            " to ".join(map(percent, line.interval)),
            percent(line.macro_accuracy),
            points(line.lead),
            points(line.gain),
        ]
        for line in lines(record)
    ]
    columns = [
        "System",
        "Rows",
        "Accuracy",
        "95% interval",
        "Macro",
        "Result's lead",
        "Gain over the baseline",
    ]
    note = (
        "Leads and gains are in points, with paired 95% intervals. Macro is the mean over answers. "
        "A line with a gain is the result in other conditions, against the baseline in the same."
    )
    leads, gains = [line.lead for line in lines(record)], [line.gain for line in lines(record)]
    clear = [*clear_gains(leads, 5), *clear_gains(gains, 6)]
    return Table("controls", "Controls", columns, rows, note=note, significant=clear)


def ladder_table(record: "Record") -> Table:
    rows = [
        [
            _RUNGS.get(rung.name, rung.name),
            percent(rung.accuracy),
            percent(rung.macro_accuracy),
            points(rung.gain),
            points(rung.calibrated_gain),
        ]
        for rung in record.ladder or ()
    ]
    columns = ["On the test rows (%)", "Accuracy", "Macro", "Gain (95% interval)", "Gain after calibration"]
    note = (
        "Each line with a plus adds to the one above. Calibration takes from both sides what they would "
        "answer with no subject, so the gain that is left tells most about what the model knows."
    )
    clear = clear_gains([rung.gain for rung in record.ladder or ()], 3)
    clear += clear_gains([rung.calibrated_gain for rung in record.ladder or ()], 4)
    return Table("ladder", "What each step adds", columns, rows, note=note, significant=clear)


def _dropped(record: "Record") -> Table:
    rows = [[one.template, one.source, FAULTS[one.reason]] for one in record.dropped or ()]
    return Table("dropped", "Templates that were dropped", ["Template", "Origin", "Reason"], rows, 3)


def prompts_table(record: "Record") -> Table:
    is_marked = any(prompt.meaning for prompt in record.prompts)
    rows = [
        [
            prompt.name or prompt.template,
            prompt.source.replace("seed", "baseline"),
            prompt.role or ("member" if prompt.weight and record.best_prompt else ""),
            *([prompt.meaning or ""] if is_marked else []),
            str(prompt.round),
            percent(prompt.score),
            str(prompt.rows or ""),
            f"{prompt.weight:.3f}" if prompt.weight else "",
            percent(prompt.test_accuracy),
        ]
        # The best prompt and then the other members, wherever they ranked.
        for prompt in sorted(
            record.prompts,
            key=lambda prompt: (
                prompt.role != "best",
                not prompt.weight,
                _ORDER[prompt.role],
                -prompt.weight,
            ),
        )
    ]
    columns = [
        "Template",
        "Origin",
        "Role",
        *(["Meaning"] if is_marked else []),
        "Round",
        "Score",
        "Rows",
        "Weight",
        f"Test {METRIC_NAMES[record.recipe.metric]}",
    ]
    note = (
        "A score rests on as many rows as the template lasted. The test rows play no part in choosing. "
        "A corrector is poor alone, and earns its weight by offsetting the other members' mistakes."
    )
    return Table(
        "prompts", "Prompts", columns, rows, columns.index("Round"), note if record.train_rows else ""
    )


def each_table(record: "Record") -> Table:
    """Each prompt against the baseline."""
    baselines = record.baselines
    level = record.score_of(baselines.seed_adjusted or baselines.seed) if baselines else None
    rows = [
        [
            prompt.name or prompt.template,
            percent(prompt.test_accuracy),
            points(prompt.gain),
            str(prompt.unparsed or ""),
        ]
        for prompt in record.compared
    ]
    columns = ["Template", f"Test {METRIC_NAMES[record.recipe.metric]}", "Gain (95% interval)", "Unparsed"]
    note = (
        f"The intervals are paired, and widened for {counted(len(rows), 'comparison')} by Bonferroni's rule."
    )
    if rows and baselines:
        name = next((one.name for one in record.prompts if one.template == record.recipe.baseline), None)
        rows.append([f"{name} (the baseline)" if name else "The baseline", percent(level), "", ""])
        headings, cells = price_columns(
            [*(one.per_thousand for one in record.compared), baselines.per_thousand]
        )
        columns, rows = columns + headings, [row + more for row, more in zip(rows, cells, strict=True)]
    clear = clear_gains([prompt.gain for prompt in record.compared], 2)
    return Table("each", "Each prompt against the baseline", columns, rows, note=note, significant=clear)


def _by_k(record: "Record") -> Table:
    costs = record.queries_by_k or {}
    rows = [
        [str(k), str(costs.get(k, "")), percent(score)] for k, score in (record.accuracy_by_k or {}).items()
    ]
    return Table("by-k", "Accuracy against cost", ["K", "Queries", "Accuracy"], rows, 0)


def labels_table(record: "Record") -> Table:
    rows = [
        [
            str(one.label),
            str(one.rows),
            str(one.predicted),
            *map(percent, (one.precision, one.recall, one.f1)),
        ]
        for one in (record.metrics and record.metrics.by_label) or ()
    ]
    return Table("labels", "By label", ["Label", "Rows", "Predicted", "Precision", "Recall", "F1"], rows)


def confusion_table(record: "Record") -> Table:
    confusion = record.metrics and record.metrics.confusion
    labels, counts = (list(map(str, confusion.labels)), confusion.counts) if confusion else ([], [])
    rows = [[label, *map(str, line)] for label, line in zip(labels, counts, strict=False)]
    return Table("confusion", "Confusion matrix", ["True \\ predicted", *labels], rows)


def errors(record: "Record") -> Table:
    def outcome(row: Mapping[str, Any]) -> str:
        if "skipped" in row:
            return f"skipped for {row['skipped']}"
        notes = {
            "withheld": row.get("withheld"),
            f"unparsed: {row['reply']}" if "reply" in row else "undecided": row["prediction"] is None
            and "withheld" not in row,
            "the judge gave no verdict": row.get("ungraded"),
            "baseline was right": row.get("seed_correct"),
            "truncated": row["truncated"],
            row.get("feedback", ""): "feedback" in row,
        }
        return ", ".join(note for note, holds in notes.items() if holds)

    rows = [
        [
            " | ".join([*row.get("columns", {}).values(), row["input"]]),
            " | ".join(row["answers"]),
            as_cell(row.get("prediction")),
            outcome(row),
            percent(row.get("confidence")),
            "" if "reply" in row else as_cell(row.get("rank")),
            str(row["row"]),
        ]
        for row in record.predictions
        if not row.get("correct")
    ]
    columns = ["Input", "Answer", "Predicted", "Note", "Confidence", "Answer's rank", "Row"]
    return Table("errors", "Errors", columns, rows, 4)


def relations(records: Mapping[str, "Record"]) -> Table:
    """Empty unless there are several. A mean is given only where no relation comes twice."""
    parts: dict[tuple[str, str], list[Mapping[str, Any]]] = defaultdict(list)
    for name, record in records.items():
        for row in record.predictions:
            if "correct" in row and (relation := row.get("relation") or record.recipe.relation):
                parts[relation, name].append(row)
    figures = {
        key: _figures(rows)
        for key, rows in sorted(parts.items(), key=lambda part: (len(part[0][0]), part[0][0]))
    }
    rows = [[*key, str(len(parts[key])), *map(percent, values)] for key, values in figures.items()]
    names = {relation for relation, _ in parts}
    if len(names) == len(parts) and len({record.recipe.model for record in records.values()}) == 1:
        means = (None if None in column else mean(column) for column in zip(*figures.values(), strict=True))
        rows.append(["Mean", "", str(sum(map(len, parts.values()))), *map(percent, means)])
    columns = ["Relation", "Run", "Rows", "Baseline", "Result", "Gain", "Baseline's macro", "Macro"]
    return Table("relations", "By relation", columns, rows if len(names) > 1 else [], 2)


def _figures(rows: list[Mapping[str, Any]]) -> list[float | None]:
    by_answer: dict[tuple[str, ...], list[Mapping[str, Any]]] = defaultdict(list)
    for row in rows:
        by_answer[tuple(row["answers"][:1])].append(row)

    def accuracies(key: str) -> tuple[float, float]:
        return mean(row[key] for row in rows), mean(
            mean(row[key] for row in group) for group in by_answer.values()
        )

    micro, macro = accuracies("correct")
    if not all("seed_correct" in row for row in rows):
        return [None, micro, None, None, macro]
    seed, seed_macro = accuracies("seed_correct")
    return [seed, micro, micro - seed, seed_macro, macro]
