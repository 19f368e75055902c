"""From the source to other data: the gap, consistency over contrast sets, and unfamiliar input."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from promptsearch.data.cells import cell_text
from promptsearch.data.columns import Column
from promptsearch.data.sampling import sample
from promptsearch.data.tables import Data, describe, is_path
from promptsearch.errors import InputError, counted, some, warn
from promptsearch.metrics.calibration import auroc
from promptsearch.metrics.ratios import Ratio
from promptsearch.metrics.units import resampled
from promptsearch.records import Example
from promptsearch.scoring.answers import Answers, Judged
from promptsearch.studies.audits.record import Figure
from promptsearch.studies.audits.recorded import Recorded, cell, has_abstained
from promptsearch.studies.audits.settings import Shift
from promptsearch.studies.audits.subject import Findings, Subject
from promptsearch.tasks.builtin.reading import is_refusal
from promptsearch.tasks.grading import GradedRows, ungraded
from promptsearch.tasks.labels import label_key
from promptsearch.tasks.layout import field_named

SOURCE, UNFAMILIAR = "source", "unfamiliar"
_SPLIT = Column("split", ("split", "condition"))
_GAP = "Gap from the source"


def of_recorded(settings: Shift) -> tuple[Recorded, Findings]:
    recorded = Recorded(settings, _SPLIT)
    splits: dict[str, Answers] = defaultdict(Answers)
    groups: dict[str, list[bool]] = defaultdict(list)
    for row in recorded.rows:
        split = cell_text(cell(row, _SPLIT), row.where).lower()
        if (judged := recorded.judged(row, is_graded=split != UNFAMILIAR)) is None:
            continue
        splits[split].append(judged._replace(output="unknown") if has_abstained(row) else judged)
        if split != UNFAMILIAR and (group := cell_text(field_named(row.fields, "group"), row.where)):
            groups[group].append(judged.correct)
    if SOURCE not in splits or len(splits) < 2:
        raise InputError(
            f"The column split of {recorded.name} needs rows of {SOURCE}, and of another data set."
        )
    source, unfamiliar = splits.pop(SOURCE), splits.pop(UNFAMILIAR, None)
    figures = _compared(source, splits, "") + _consistency("Contrast sets", list(groups.values()))
    return recorded, _findings(
        figures
        + (_abstention(source, unfamiliar, None, can_refuse=any(unfamiliar.outputs)) if unfamiliar else [])
    )


def of_subject(subject: Subject, settings: Shift) -> Findings:
    if not settings.shifted and settings.contrast is None and settings.unfamiliar is None:
        raise InputError("Give the rows to compare with: --shifted, --contrast or --unfamiliar.")
    source = subject.rows(settings.test[0])
    data = dict(zip(_names(settings.shifted), settings.shifted, strict=True))
    targets = {name: subject.rows(source) for name, source in data.items()}
    groups: list[list[int]] = []
    if settings.contrast is not None:
        data["contrast"] = settings.contrast
        targets["contrast"], groups = _contrasting(subject, source, settings)
    tested = [row for rows in (source, *targets.values()) for row in rows.examples]
    spare = settings.shots and (subject.training_rows(tested) or subject.apart_from(tested, settings.test[0]))
    shown = subject.drawn(spare or ())
    here = subject.answer(source, SOURCE, shown)
    there = {name: subject.answer(rows, name, shown) for name, rows in targets.items()}
    figures = _compared(here, there, ", source's shots" if settings.shots else "")
    for name, rows in targets.items() if settings.shots else ():
        demonstrations, side = subject.drawn(subject.apart_from(tested, data[name])), f", {name}'s shots"
        answers = (
            subject.answer(source, SOURCE + side, demonstrations),
            {name: subject.answer(rows, name + side, demonstrations)},
        )
        figures += _compared(*answers, side)
    rights = [
        [here[place].correct, *there["contrast"].correct[group]]
        for place, group in enumerate(groups)
        if group
    ]
    figures += _consistency("Contrast sets", rights)
    if settings.unfamiliar is not None:
        strange = ungraded(sample(subject.read(settings.unfamiliar, "unread"), settings.limit, settings.seed))
        strange = replace(strange, right=[(0,)] * len(strange.examples))
        given = Answers(answer._replace(correct=False) for answer in subject.answer(strange, None, shown))
        subject.note(strange.examples, given, UNFAMILIAR)
        listed, threshold = subject.predictor.answers, subject.predictor.confidence.threshold
        can_refuse = not listed or any(is_refusal(str(data)) for data in listed)
        figures += _abstention(here, given, threshold, can_refuse=can_refuse)
    return _findings(figures)


def _names(sets: Sequence[Data]) -> list[str]:
    names = [Path(str(data)).name if is_path(data) else "shifted" for data in sets]
    return [name if names.count(name) == 1 else f"{name} {number}" for number, name in enumerate(names, 1)]


def _contrasting(subject: Subject, source: GradedRows, settings: Shift) -> tuple[GradedRows, list[list[int]]]:
    """The contrasts of the sampled rows, and for each such row their places."""
    originals, contrasts = subject.read(settings.test[0]), subject.read(settings.contrast)
    owners = _owners(originals, contrasts, describe(settings.contrast))
    subject.counts.skipped += sum(owner < 0 for owner in owners.values())
    places = {row.row: place for place, row in enumerate(source.examples)}
    rows = subject.graded(
        [row for row in contrasts if owners[row.row] in places], describe(settings.contrast)
    )
    groups: list[list[int]] = [[] for _ in source.examples]
    for place, row in enumerate(rows.examples):
        groups[places[owners[row.row]]].append(place)
    return rows, groups


def _owners(originals: Sequence[Example], contrasts: Sequence[Example], name: str) -> dict[int, int]:
    """By `original_id`; or else in order, with as many contrasts for every original."""
    ids = {_id(row, "id"): row.row for row in originals}
    if any((named := {row.row: _id(row, "original_id") for row in contrasts}).values()):
        if len(strays := [group for group in named.values() if not group or group not in ids]) == len(named):
            raise InputError(
                f"No original_id of {name}, such as {some(strays[:1])}, is the id of a test row."
            )
        if strays:
            warn(f"Left out {counted(len(strays), 'contrast row')} whose original_id is no test row's id.")
        return {row: ids[group] if group and group in ids else -1 for row, group in named.items()}
    size, rest = divmod(len(contrasts), len(originals))
    if rest:
        raise InputError(
            f"The {len(contrasts):,} rows of {name} do not pair up with {len(originals):,} test rows. "
            "Give those an id, and these an original_id."
        )
    return {row.row: originals[place // size].row for place, row in enumerate(contrasts)}


def _id(row: Example, name: str) -> str:
    return label_key(cell_text(field_named(row.fields, name), f"Row {row.row}"))


def _compared(source: Answers, targets: Mapping[str, Answers], side: str) -> list[Figure]:
    figures = [Figure.of(SOURCE + side, "Score", source.ratio)]
    for name, answers in targets.items():
        figures += [
            Figure.of(name + side, "Score", answers.ratio),
            Figure.gap(name + side, _GAP, source.ratio, answers.ratio, paired=False),
        ]
    return figures


def _consistency(section: str, groups: Sequence[Sequence[bool]]) -> list[Figure]:
    wholly = [float(all(group)) for group in groups if len(group) > 1]
    return [Figure.of(section, "Consistency", Ratio.of_rows(np.array(wholly)))] if wholly else []


def _abstention(
    source: Answers, unfamiliar: Answers, threshold: float | None, *, can_refuse: bool
) -> list[Figure]:
    """A system that has no way to abstain gets no rate of it."""

    def abstains(answer: Judged) -> bool:
        is_unsure = threshold is not None and (answer.confidence or 0) < threshold
        return is_unsure or (isinstance(answer.output, str) and is_refusal(answer.output))

    figures = [
        Figure.of(
            "Abstention",
            f"On {name} rows",
            Ratio.of_rows([abstains(answer) for answer in answers], answers.units),
        )
        for name, answers in ((SOURCE, source), (UNFAMILIAR, unfamiliar))
        if can_refuse or threshold is not None
    ]
    if all(any(answer.confidence is not None for answer in answers) for answers in (source, unfamiliar)):
        # To say with confidence that there is no answer is to have none.
        sure, unsure = (
            np.array([0 if is_refusal(str(answer.output)) else answer.confidence or 0 for answer in answers])
            for answers in (source, unfamiliar)
        )
        estimate = resampled(
            lambda one, other: auroc(sure[one], unsure[other]), source.units, unfamiliar.units
        )
        figures.append(
            Figure(
                section="Abstention",
                name="AUROC",
                rows=len(sure) + len(unsure),
                **dict(estimate),
            )
        )
    return figures


def _findings(figures: list[Figure]) -> Findings:
    firsts = {figure.name: figure for figure in reversed(figures)}
    keys = {"source": "Score", "gap": _GAP, "consistency": "Consistency", "auroc": "AUROC"}
    metrics = {key: firsts[name].value for key, name in keys.items() if name in firsts}
    gaps = [figure for figure in figures if figure.name == _GAP]
    if gaps:
        metrics["target"] = metrics["source"] - metrics["gap"]
    worst = max(gaps, key=lambda figure: figure.low, default=None)
    if worst is None:
        told = [f"{figure.section}, {figure.name}: {figure}." for figure in figures[1:]]
        verdict = told[-1] if told else "The unfamiliar rows have neither predictions nor confidences."
    elif worst.low > 0:
        verdict = f"The score clearly falls on {worst.section}, by {worst} points."
    else:
        verdict = "These rows show no clear fall from the source."
    return Findings(verdict, figures, metrics)
