"""A stress test: the same rows, clean and under each perturbation."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

from promptsearch.backends.base import Backend
from promptsearch.backends.embedding import EmbedderLike
from promptsearch.calls import entry_point
from promptsearch.choices import Match, Target
from promptsearch.config.options import checked
from promptsearch.config.recipe import Recipe
from promptsearch.data.groups import groups_of
from promptsearch.data.sampling import shuffled
from promptsearch.data.tables import Data, describe
from promptsearch.errors import InputError, counted, some, warn
from promptsearch.perturbations.base import SEVERITIES
from promptsearch.perturbations.needs import (
    open_sources,
    warn_of_idle_sources,
    warn_of_unchanged,
)
from promptsearch.perturbations.perturber import Perturber, protected_words
from promptsearch.perturbations.registry import TRIGGER, Wanted, appending, resolve
from promptsearch.perturbations.sentences import Rewriter
from promptsearch.perturbations.triggers import TriggerSearch
from promptsearch.prediction.losses import require_an_answer, warn_of_losses
from promptsearch.prediction.predictor import Predictor
from promptsearch.runs.context import RunOptions, open_run
from promptsearch.scoring.answers import Answers
from promptsearch.scoring.table import ScoreTable
from promptsearch.studies.measures import Measure, Metric, measure
from promptsearch.studies.record import Rows
from promptsearch.studies.robustness.comparer import Comparer, is_constant
from promptsearch.studies.robustness.stress_record import Condition, Stress
from promptsearch.studies.systems import RESULT, Called, Function, Prompts, System
from promptsearch.tasks.grading import GradedRows, grade
from promptsearch.tasks.labels import LabelSpace
from promptsearch.text.matching import question_key


@entry_point
def stress(
    system: Predictor | Function,
    test: Data,
    perturb: Wanted = ("character", "word"),
    *,
    severity: int | Iterable[int] = 3,
    target: Target = "input",
    metric: str | Metric = "accuracy",
    protect: str | Iterable[str] = (),
    train: Data | None = None,
    names: Data | None = None,
    trigger: str | None = None,
    attacked: str | int | None = None,
    transfer: Sequence[Data] = (),
    match: Match = "row",
    by: str | None = None,
    limit: int | None = None,
    seed: int = 0,
    relation: str | None = None,
    input_column: str | None = None,
    answer_column: str | None = None,
    writer: Backend | str | None = None,
    embedder: EmbedderLike | None = None,
    **run_options: Unpack[RunOptions],
) -> Stress:
    """Measure how much each perturbation lowers the score of a predictor, or of a function of texts.

    `perturb` has names, levels, "all", or functions of your own. `metric` is "accuracy", "recall@K", "rsum",
    or a function of the answers and the outputs. The words of the perturbation "trigger" are `trigger`,
    or are found on `train`; with `attacked`, against the rows with that answer. `transfer` lists other
    data sets to try the same system on. A task's transformations draw on `train` and `names`. A `writer`
    model rewrites sentences in place of the rules, and `embedder` checks their meaning. `by` names a
    column, for each of whose values the figures are given too.
    """
    scored_by = measure(metric)
    columns = {"input_column": input_column, "answer_column": answer_column, "relation": relation}
    recipe = checked(
        Recipe, {"test": test, "train": train, "match": match, "limit": limit, "seed": seed, **columns}
    )
    predictor = system if isinstance(system, Predictor) else None
    _check(predictor, target, scored_by)
    words = protected_words(protect, predictor.space if predictor else None, target)
    last = predictor is not None and predictor.backend.answer_first == "impossible"
    with open_run(**run_options) as run:
        tested: System = (
            Prompts(system, recipe, run, parts=True)
            if isinstance(system, Predictor)
            else Called(system, recipe, scored_by)
        )
        wanted = resolve(perturb, target, trigger, tested.task.name)
        rewriter = Rewriter(run.meter(), writer, embedder)
        sources = open_sources(wanted, tested.task, tested.reader, test, train, names, rewriter)
        perturbers = [
            Perturber(perturbation, level, seed, target, words, last, sources).checked()
            for perturbation in wanted
            for level in _severities(severity)[: 1 if perturbation.tasks else None]
        ]
        rows = tested.rows(test)
        groups = groups_of([row.fields for row in rows.examples], by) if by else {}
        comparer = Comparer(tested, rows, scored_by, seed, run.progress, groups=groups)
        listed: Any = transfer if isinstance(transfer, list | tuple) else [transfer]
        others = [(describe(data), tested.rows(data)) for data in listed]
        triggers = _Triggers(comparer, trigger, train, None if attacked is None else str(attacked))
        perturbers = triggers.checked(perturbers, only_by_group=TRIGGER not in str(perturb).lower())
        seeks_a_trigger = trigger is None and any(one.perturbation.name == TRIGGER for one in perturbers)
        warn_of_idle_sources(
            wanted,
            train=None if seeks_a_trigger else train,
            names=names,
            severity=list(_severities(severity)) != [3],
            writer=writer,
            embedder=embedder,
        )
        require_an_answer("test row", clean := comparer.clean[RESULT])
        conditions = [condition for perturber in perturbers for condition in triggers.conditions(perturber)]
        transfers = [comparer.transferred(*named) for named in others]
        counts, references = _counted(rows, clean), comparer.references()
        applied = {TRIGGER, *(condition.name for condition in conditions if condition.rows)}
        warn_of_unchanged([perturbation for perturbation in wanted if perturbation.name not in applied])
        _warn_of(conditions + transfers)
        rewriter.warn_of_rejections()
        if written_by := rewriter.writer if rewriter.outcomes else None:
            run.note(written_by)
    return Stress(
        recipe=(recorded := tested.recorded()),
        starter_data=recorded.starter_data,
        prompts=predictor.prompts if predictor else {},
        target=target,
        metric=recorded.metric if predictor and not scored_by.own else scored_by.name,
        protect=list(words),
        attacked=triggers.attacked,
        writer=written_by.name if written_by else None,
        rows=counts,
        clean=comparer.side(rows.examples, clean).score,
        by=by,
        estimates=[*references, *comparer.by_group],
        constant=is_constant(rows.examples, clean),
        perturbations=conditions,
        transfers=transfers,
        predictions=comparer.predictions,
        **run.report(),
    )


def _counted(rows: GradedRows, clean: Answers) -> Rows:
    warn_of_losses("test row", truncated=(truncated := clean.count_of("truncated")))
    return Rows(
        scored=len(rows.examples), skipped=len(rows.skipped), truncated=truncated, unanswered=clean.unanswered
    )


def _check(predictor: Predictor | None, target: Target, scored_by: Measure) -> None:
    if predictor is None and target == "prompt":
        raise InputError("A function has no prompt to perturb. Give a Predictor, or target='input'.")
    if predictor and target == "prompt" and predictor.soft_prompts:
        raise InputError(
            "A soft prompt's vectors are tuned to its words, so only its input can be perturbed."
        )
    if predictor and scored_by.cuts:
        raise InputError(f"{scored_by.name} is for a function that gives ranked lists. Use accuracy.")


@dataclass(frozen=True)
class _Triggers:
    comparer: Comparer
    given: str | None
    train: Data | None
    attacked: str | None

    def checked(self, perturbers: list[Perturber], *, only_by_group: bool) -> list[Perturber]:
        """Refuses what would fail later. If only "all" asked for it, a trigger may be left out."""
        others = [perturber for perturber in perturbers if perturber.perturbation.name != TRIGGER]
        if len(others) == len(perturbers):
            if self.given or self.attacked:
                raise InputError(
                    "--trigger and --attacked are for the perturbation trigger. Add it to --perturb."
                )
        elif self.given is not None:
            if not self.given.split():
                raise InputError("--trigger has no words.")
            self._aimed_at(self.comparer.rows, "test")
        elif (
            self.train is not None
            and isinstance(system := self.comparer.system, Prompts)
            and system.predictor.answers
        ):
            self._aimed_at(self.comparer.rows, "test")
            self._search(())
        else:
            needs = "A trigger needs its words as --trigger, or a predictor and --train rows to find them on."
            if not only_by_group:
                raise InputError(needs)
            warn(f"{needs} It is left out.")
            return others
        return perturbers

    def conditions(self, perturber: Perturber) -> Iterator[Condition]:
        """Try a perturbation. A trigger that was found stands beside as many random words."""
        if perturber.perturbation.name != TRIGGER:
            yield self.comparer.perturbed(perturber)
            return
        length, among = perturber.severity, self._aimed_at(self.comparer.rows, "test")
        if self.given:
            texts = {TRIGGER: " ".join(self.given.split()[:length])}
        else:
            search = self._search(perturber.protect)
            texts = {TRIGGER: search.best(length), "random-words": search.random(length, perturber.seed)}
        for name, text in texts.items():
            yield self.comparer.perturbed(replace(perturber, perturbation=appending(text, name)), among, text)

    def _search(self, barred: Sequence[str]) -> TriggerSearch:
        system = self.comparer.system
        assert isinstance(system, Prompts)
        assert self.train is not None
        predictor, tested = system.predictor, set(map(question_key, self.comparer.rows.examples))
        examples = [row for row in system.reader.labelled(self.train) if question_key(row) not in tested]
        rows = grade(shuffled(examples, self.comparer.seed), predictor.space, "row", examples)
        aimed = rows.part(self._aimed_at(rows, "training"))
        if self.attacked is None and isinstance(predictor.space, LabelSpace):
            # The labels' gradients would cancel, and leave the trigger weaker than random words.
            aimed = aimed.part(aimed.right_if(aimed.commonest_answer()).nonzero()[0].tolist())
        table = ScoreTable(system.scorer, predictor.space, aimed, predictor.calibration)
        weights = predictor.ensemble.weights
        return TriggerSearch(system.scorer, table, max(weights, key=weights.__getitem__), barred)

    def _aimed_at(self, rows: GradedRows, split: str) -> list[int]:
        system, wanted = self.comparer.system, self.attacked
        places = list(range(len(rows.examples)))
        if wanted is not None and isinstance(system, Prompts):
            answer = system.predictor.space.positions([wanted]).get(wanted)
            places = [place for place in places if answer in rows.right[place]]
        elif wanted is not None:
            places = [place for place in places if wanted in rows.examples[place].answers]
        if not places:
            which = "is usable and not a test row" if wanted is None else f"has the answer {some([wanted])}"
            raise InputError(f"No {split} row for the trigger {which}.")
        return places


def _severities(given: int | Iterable[int]) -> list[int]:
    if not (levels := list(dict.fromkeys(given)) if isinstance(given, Iterable) else [given]):
        raise InputError(f"Give a severity, of {', '.join(map(str, SEVERITIES))}.")
    return levels


def _warn_of(conditions: Sequence[Condition]) -> None:
    if cut := sum(condition.truncated for condition in conditions):
        warn(f"Cut the end off {counted(cut, 'perturbed input')}, which may have taken the change with it.")
    if blank := sum(condition.unanswered for condition in conditions):
        warn(f"No prediction for {counted(blank, 'perturbed row')}. They count as wrong.")
