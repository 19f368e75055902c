"""The search: propose templates, rank them, combine the best, and only then look at the test rows."""

import os
import time
from collections.abc import Sequence

from promptsearch.backends.base import Backend
from promptsearch.data.examples import Wanted
from promptsearch.data.prompts import read_prompts
from promptsearch.data.tables import Data
from promptsearch.ensemblers.base import Ensembler
from promptsearch.errors import InputError, recording_warnings
from promptsearch.evaluation.assessment import Assessment
from promptsearch.evaluation.result import Result
from promptsearch.evaluation.row_counts import grade_test_rows
from promptsearch.generators.base import Generator
from promptsearch.generators.mining import Mining
from promptsearch.optimize.baseline import best_start
from promptsearch.optimize.controls import assess_search
from promptsearch.optimize.dry_run import rehearse
from promptsearch.optimize.finder import Finder
from promptsearch.optimize.method import settle
from promptsearch.optimize.registry import build
from promptsearch.optimize.splits import Splits, split
from promptsearch.optimize.verbalizers import find_label_words
from promptsearch.prediction.few_shot import ShotSource, shots_record
from promptsearch.prediction.inputs import (
    AnswerChoice,
    Answers,
    Model,
    Prompts,
    example_reader,
    note_resolved,
    open_model,
    require_relation_used,
    starting_ensemble,
    task_name,
)
from promptsearch.rankers.base import NEEDS_LABEL_WORDS, Ranker, needs_labels
from promptsearch.records import (
    Calibrate,
    Controls,
    Match,
    Named,
    Preset,
    Progress,
    Scoring,
    WordSource,
    no_progress,
)
from promptsearch.runs.recipe import Recipe, data_record, make_recipe
from promptsearch.scoring.cache import ScoreCache
from promptsearch.scoring.rehearsal import Rehearsal
from promptsearch.scoring.replies import open_table
from promptsearch.scoring.scorer import Scorer
from promptsearch.tasks.demonstrations import Shots
from promptsearch.tasks.labels import Labels, LabelSpace
from promptsearch.tasks.registry import NamedTask, choose_task
from promptsearch.tasks.task import Task
from promptsearch.template import Template
from promptsearch.usage import accounted, used


@accounted()
def search(
    model: Model,
    template: str | None = None,
    *,
    train: Data,
    test: Data | None = None,
    task: NamedTask | None = None,
    labels: Labels | None = None,
    prompts: Prompts | None = None,
    generators: Sequence[Generator | Named] | None = None,
    ranker: Ranker | Named | None = None,
    ensembler: Ensembler | Named | None = None,
    calibrate: Calibrate | None = None,
    words: int | None = None,
    word_source: WordSource = "model",
    word_model: Backend | str | None = None,
    scoring: Scoring | None = None,
    shots: int | Shots | None = None,
    preset: Preset = "standard",
    rounds: int | None = None,
    refiners: Sequence[Generator | Named] | None = None,
    validation: float | None = None,
    prior: bool = False,
    controls: Controls | None = None,
    dry_run: bool = False,
    skip_unlisted: bool = False,
    budget: int | None = None,
    exhaustive: bool = False,
    without_seed: bool = False,
    oracle: bool = False,
    answers: Answers = None,
    match: Match = "row",
    limit: int | None = None,
    seed: int = 0,
    relation: str | None = None,
    input_column: str | None = None,
    answer_column: str | None = None,
    cache_dir: str | os.PathLike[str] | None = None,
    cache_gb: float | None = None,
    progress: Progress = no_progress,
) -> Result:
    """Look for prompts that beat `template`, the seed, and measure the gain on rows not used to choose.

    A component may be given by name. The ranker brings defaults for what is left as None.

    Args:
        model: A back end from `load_model`, or a model's name or folder.
        train, test: Rows. Without `test`, 30% of the inputs are held out of `train`, if its labels are read.
        task: A name such as "reading", or a `Task`. Without `template`, its best one is the seed.
        labels: For classification, each label's word or words: {0: "terrible", 1: ["great", "good"]}.
        prompts, generators: The seed's rivals: templates that you have, and ways to make more.
        ranker: By default `Accuracy()`, or `Sensitivity()` if `train` has no labels.
        ensembler: By default `Learned()`, or `Weighted()` without labels.
        calibrate: Take out each template's bias: "null", or, fitted on `train`, "batch" or "balanced".
        words, word_source: How many words each label should have, and where to find the missing ones.
        word_model: The masked model that proposes words for templates and labels. By default `model` if
            that is masked, else bert-base-uncased.
        scoring: Score the answer's own tokens in the "slot", or the whole "sentence".
        shots: How many training rows to show before each row, or a `Shots` that says more.
        preset: "quick", "standard" or "thorough": the default budget, rounds, ensemble size and controls.
        rounds, refiners: After the first round, the refiners vary the survivors, and their templates race.
        validation: The share of the training rows on which the result must beat the seed. By default 0.25.
        prior: Allow a bonus for each answer, fitted on the training rows, if validation supports it.
        controls: "none", "cheap", or "all", which adds a random candidate and an untrained model.
        dry_run: Choose nothing, and give the queries and time that it would take as `estimate`.
        skip_unlisted: Skip the training facts whose answer is outside the list.
        budget: The most distinct texts to ask about while choosing, cached or not.
        exhaustive: Score every template on every training row instead of racing them.
        without_seed: The seed is only the baseline, and no candidate.
        oracle: Test every candidate alone, and report the oracle over all of them.
        answers: A file, a list or "train". By default BEAR's own list, else the model's one-token words.
        match: Right is the "row"'s own answer, or "any" that the file gives for the same input.
        limit: Test on a sample of this many rows.
        seed: Decides the samples and the held-out rows.
        relation: Picks rows, prompts and annotated sentences out of files that hold several relations.
        cache_dir, cache_gb: The score cache's folder and cap. With a cap of 0, nothing is kept.
        progress: Called with a stage's name, the work done and its total.
    """
    started = time.monotonic()
    is_told = answers is not None or relation is not None
    its_task = choose_task(task, labels, train, is_told=is_told, worded=template is not None)
    if template is None and its_task is None:
        raise InputError("Give a template to start from, or a task that has its own.")
    starts, classifies = (
        [] if template is None else [Template(template)],
        labels is not None or bool(its_task),
    )
    recipe = make_recipe(
        task=task_name(its_task, classifies=classifies),
        template=starts[0].text if starts else None,
        prompts=data_record(prompts),
        train=data_record(train),
        test=data_record(test),
        calibrate=calibrate,
        words=words,
        word_source=word_source,
        word_model=word_model if word_model is None or isinstance(word_model, str) else word_model.name,
        scoring=scoring,
        preset=preset,
        rounds=1 if rounds is None else rounds,
        validation=validation,
        prior=prior,
        controls=controls,
        skip_unlisted=skip_unlisted,
        budget=budget,
        exhaustive=exhaustive,
        without_seed=without_seed,
        oracle=oracle,
        relation=relation,
        input_column=input_column,
        answer_column=answer_column,
        match=match,
        limit=limit,
        seed=seed,
    )
    with recording_warnings() as warnings, ScoreCache(cache_dir, cache_gb) as cache:
        named_ranker: Ranker | None = build("ranker", ranker)
        given = [] if prompts is None else list(read_prompts(prompts, relation))
        reader = example_reader(recipe, [*starts, *given], its_task, labels)
        splits = split(reader, train, test, _labels_wanted(named_ranker, classifies, its_task), seed)
        its_task = its_task and its_task.fitted([*splits.train, *(splits.test or ())], labels)
        its_ranker = named_ranker or build("ranker", "accuracy" if splits.labelled else "sensitivity")
        recipe.relation = relation or _only_relation(splits)
        method = settle(recipe, its_ranker, generators, refiners, ensembler, rounds, its_task)
        # Mining picks sentences by the relation, and a user's own generator may read it too.
        readers = [each for each in [*method.generators, *method.refiners] if _may_read_the_relation(each)]
        used("train", *["relation"] * bool(readers))
        require_relation_used()
        facts = train if test is None or splits.test is None else test
        answer_choice = AnswerChoice(answers, labels, splits.train, facts, its_task)
        shot_source = ShotSource(shots, reader, splits.train)

        backend = open_model(model, scoring, its_task)
        space = answer_choice.space(backend, starts)
        graded_test = None if splits.test is None else grade_test_rows(splits.test, space, recipe)
        spell = backend.spell if _counts_unlisted(recipe, backend) else None
        graded_train = splits.graded_train(space, match, spell, classifies=classifies)
        shown = shot_source.draw(space.written, seed)
        scorer = (Rehearsal if dry_run else Scorer)(
            backend, cache, progress, budget, shown=shown, word_model=word_model
        )
        if not starts:
            starts = starting_ensemble(space, "linear").templates
            given = [*starts, *given]
        open_table(scorer, space, graded_train).price(starts[0])  # Refuses what cannot be scored.
        seed_template = best_start(
            scorer, space, graded_train, starts, recipe.validation or 0, method.spare_rows
        )
        recipe.template, given = (
            seed_template.text,
            [each for each in given if len(starts) == 1 or each != seed_template],
        )
        recipe.shots = shots_record(shown)
        if words is None and "list words" not in backend.abilities:
            recipe.words = 1  # On a server, each word takes a request or is missing from a list.
        if isinstance(space, LabelSpace):
            space = find_label_words(
                scorer, space, seed_template, graded_train.examples, recipe.words or 1, word_source
            )
        note_resolved(recipe, backend, space, answer_choice.source)

        finder = Finder(recipe, method, seed_template, given, splits, graded_train, space, progress)
        if isinstance(scorer, Rehearsal):
            parts = rehearse(finder, scorer, graded_test, started)
            return Assessment().result(scorer, started, 0, recipe=recipe, warnings=warnings, **parts)
        found = finder.find(scorer)
        assessment = assess_search(finder, found, scorer, graded_test)
        recipe.budget = budget or found.choice.budget
    return assessment.result(
        scorer,
        started,
        found.choice.asked,
        predictor=found.predictor,
        prompts=found.prompts(assessment.accuracies),
        recipe=recipe,
        train_rows=found.train_rows,
        validation=found.choice.validation,
        prior=found.choice.prior_trial,
        generation=found.pool.counts,
        ranking=found.table.counts or None,
        warnings=warnings,
    )


def _may_read_the_relation(generator: object) -> bool:
    return isinstance(generator, Mining) or not type(generator).__module__.startswith(
        "promptsearch.generators"
    )


def _counts_unlisted(recipe: Recipe, backend: Backend) -> bool:
    """Calibration has no bias for an answer outside the list, and a server may have no score."""
    if recipe.task == "facts" and recipe.calibrate == "none" and "list words" in backend.abilities:
        used("skip_unlisted")
        return not recipe.skip_unlisted
    return False


def _labels_wanted(ranker: Ranker | None, classifies: bool, task: Task | None) -> Wanted:
    if ranker is None:
        return "optional" if classifies and task is None else "required"
    if needs_labels(ranker):
        return "required"
    if not classifies or (task and task.writes):
        raise InputError(NEEDS_LABEL_WORDS)
    return "unread"


def _only_relation(splits: Splits) -> str | None:
    named = {example.relation for example in [*splits.train, *(splits.test or ())]} - {""}
    return named.pop() if len(named) == 1 else None
