"""What is audited: a predictor, with the rows that it is asked about and a tally of its answers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from promptsearch.data.examples import ExampleReader, Wanted
from promptsearch.data.sampling import sample
from promptsearch.data.tables import Data, describe
from promptsearch.errors import InputError, counted, warn
from promptsearch.evaluation.outcomes import outcomes_of
from promptsearch.evaluation.references import references_of
from promptsearch.evaluation.row_counts import row_record
from promptsearch.idle import refuse_idle_relation, warn_of_idle
from promptsearch.prediction.from_options import OWN_SHOTS, open_predictor
from promptsearch.prediction.predictor import Predictor
from promptsearch.problem.scored_rows import answers_are_learned, reported, unseen
from promptsearch.records import Example
from promptsearch.runs.context import Run
from promptsearch.scoring.answers import Answers
from promptsearch.studies.audits.record import Figure, Points
from promptsearch.studies.audits.settings import Common
from promptsearch.studies.record import Rows
from promptsearch.tasks.demonstrations import Demonstrations, Shots
from promptsearch.tasks.grading import GradedRows, grade
from promptsearch.text.matching import question_key

# The audit reads the rows, and so judges these options itself.
_OF_THE_ROWS = ("answer_column", "limit", "match", "relation", "seed", "train")


@dataclass
class Findings:
    verdict: str
    figures: list[Figure]
    metrics: dict[str, float]
    reliability: dict[str, Points] = field(default_factory=dict)
    coverage: dict[str, Points] = field(default_factory=dict)
    predictor: Predictor | None = None


class Subject:
    def __init__(self, system: Predictor | None, settings: Common, run: Run) -> None:
        self.settings, self.counts, self.predictions = settings, Rows(), list[dict[str, Any]]()
        self.answers, self.references = Answers(), dict[str, float]()
        self._read: dict[tuple[int, Wanted], list[Example]] = {}
        if settings.shots and settings.calibrate not in (None, "none"):
            raise InputError(
                "An audit varies its shots, which a calibration would not follow. Give one of the two."
            )
        options = {key: value for key, value in settings.given().items() if key not in ("calibrate", "shots")}
        self.predictor, self._idle = open_predictor(options, settings.test, run.progress, system)
        warn_of_idle({key: value for key, value in self._idle.items() if key not in _OF_THE_ROWS})
        if system is None and options.keys().isdisjoint(("template", "prompts", "run")):
            warn_of_idle({"combine": settings.combine})
            self.predictor = self.predictor.with_template(self.predictor.ensemble.templates[0])
        self.task = self.predictor.space.task
        self.scorer = run.scorer(self.predictor.backend, shown=self.predictor.shown)
        if settings.shots and self.predictor.shown:
            raise InputError(OWN_SHOTS)
        if settings.calibrate is not None:
            tested = [row for data in settings.test for row in self.read(data)]
            train = self.training_rows(tested, "optional")
            self.predictor = self.predictor.calibrated_on(
                self.scorer, settings.calibrate, train, settings.seed
            )

    @property
    def name(self) -> str:
        prompts = list(self.predictor.prompts)
        asked = prompts[0] if len(prompts) == 1 else f"{len(prompts)} prompts"
        return f"{self.predictor.backend.name}, with {asked}"

    def read(self, data: Data, answers: Wanted = "required") -> list[Example]:
        """Each set is read once. The settings hold them all, so none can take another's id."""
        if (key := (id(data), answers)) not in self._read:
            self._read[key] = self._reader.all(data, answers)
        return self._read[key]

    def rows(self, data: Data) -> GradedRows:
        """The sample that the limit allows."""
        examples = self.read(data)
        if data is self.settings.test[0] and not self._reader.finds_relation([data], examples):
            refuse_idle_relation(self._idle.get("relation"))
        return self.graded(
            sample(examples, self.settings.limit, self.settings.seed), describe(data), examples
        )

    def graded(self, examples: Sequence[Example], name: str, whole: Sequence[Example] = ()) -> GradedRows:
        space = self.predictor.space
        is_learned = answers_are_learned(space.task, getattr(self.settings, "labels", None), None)
        graded = grade(examples, space, self.settings.match, whole or examples, keep_unlisted=is_learned)
        rows = reported(unseen(graded, self.predictor.chosen_on), space, "test", name)
        self.counts.skipped += len(rows.skipped)
        return rows

    def apart_from(self, tested: Sequence[Example], data: Data) -> list[Example]:
        return _untested(self.read(data), tested, question_key)

    def training_rows(
        self,
        tested: Sequence[Example],
        answers: Wanted = "required",
        key: Callable[[Example], object] = question_key,
    ) -> list[Example]:
        """Those of --train that are not tested."""
        if self.settings.train is None:
            return []
        rows = self.read(self.settings.train, answers)
        if not (kept := _untested(rows, tested, key)):
            raise InputError(
                f"Every row of {describe(self.settings.train)} is a test row. Give other --train rows."
            )
        if lost := len(rows) - len(kept):
            warn(f"Left out {counted(lost, 'training row')} for being a test row.")
        return kept

    def drawn(self, rows: Sequence[Example]) -> Demonstrations | None:
        """The predictor's own demonstrations, unless shots were asked for."""
        if not (shots := self.settings.shots):
            return self.predictor.shown
        if not rows:
            raise InputError(
                "Demonstrations need labelled rows other than the test rows. Give some with --train."
            )
        return Demonstrations.drawn(Shots(shots), rows, self.predictor.space.written, self.settings.seed)

    def answer(
        self,
        rows: GradedRows,
        condition: str | None,
        shown: Demonstrations | None = None,
        predictor: Predictor | None = None,
        columns: Iterable[Mapping[str, Any]] = (),
    ) -> Answers:
        """Rows with no `condition` are not test rows, and are left out of the tally.

        `columns` has for each row what its prediction needs, if it is to be scored again from the file.
        """
        predictor, self.scorer.shown = predictor or self.predictor, shown
        stage = f"Asking: {condition}" if condition else "Asking"
        outcomes = outcomes_of(predictor, self.scorer, rows, with_baseline=False, stage=stage)
        answers = outcomes.result
        if condition and not self.answers:  # The first condition has the test rows as they were given.
            self.references = {name: own.ratio.value for name, own in references_of(rows, outcomes).items()}
        if condition:
            self.note(rows.examples, answers, condition)
            for prediction, more in zip(self.predictions[-len(answers) :], columns, strict=False):
                prediction |= more
        return answers

    def note(self, examples: Sequence[Example], answers: Answers, condition: str) -> None:
        self.answers += answers
        self.counts.scored += len(answers)
        self.counts.truncated += answers.count_of("truncated")
        self.counts.unanswered += answers.unanswered
        self.predictions += [
            {
                "condition": condition,
                **row_record(row),
                "prediction": answer.output,
                "confidence": answer.confidence,
                "correct": answer.correct if row.answers else None,
            }
            for row, answer in zip(examples, answers, strict=True)
        ]

    @property
    def _reader(self) -> ExampleReader:
        return self.predictor.reader(self.settings.given())


def _untested(
    rows: Sequence[Example], tested: Sequence[Example], key: Callable[[Example], object]
) -> list[Example]:
    keys = set(map(key, tested))
    return [row for row in rows if key(row) not in keys]
