"""The search: propose templates, rank them, combine the best, and only then look at the test rows."""

import os
import time
from collections.abc import Sequence
from dataclasses import replace

from promptsearch.backends.base import Backend
from promptsearch.data.examples import Wanted
from promptsearch.data.prompts import read_prompts
from promptsearch.data.sampling import row_digest
from promptsearch.data.tables import Data
from promptsearch.ensemblers.base import Ensembler
from promptsearch.ensemblers.learned import Learned
from promptsearch.errors import InputError, recording_warnings
from promptsearch.generators.base import SEED, Generator, SearchState
from promptsearch.pipeline.assessment import Assessment, assess, count_rows, grade_test_rows
from promptsearch.pipeline.calibrating import calibration_rows, fit_biases
from promptsearch.pipeline.candidates import Pool
from promptsearch.pipeline.choosing import Choice, Chooser
from promptsearch.pipeline.components import build
from promptsearch.pipeline.defaults import defaults_for
from promptsearch.pipeline.inputs import (
    AnswerChoice,
    Answers,
    Model,
    Prompts,
    example_reader,
    note_resolved,
    open_model,
)
from promptsearch.pipeline.predictor import Predictor
from promptsearch.pipeline.recipe import Recipe, component_record, data_record, make_recipe
from promptsearch.pipeline.result import Prompt, Result
from promptsearch.pipeline.showing import ShotSource, shots_record
from promptsearch.pipeline.splits import Splits, split
from promptsearch.rankers.base import NEEDS_LABEL_WORDS, Ranker, needs_labels
from promptsearch.records import Calibrate, Match, Named, Progress, Scoring, WordSource, no_progress
from promptsearch.rewriting.label_words import find_label_words
from promptsearch.scoring.cache import ScoreCache
from promptsearch.scoring.scorer import Scorer
from promptsearch.scoring.table import ScoreTable
from promptsearch.tasks.demonstrations import Shots
from promptsearch.tasks.labels import Labels, LabelSpace
from promptsearch.template import Template


def search(
    model: Model,
    template: str,
    *,
    train: Data,
    test: Data | None = None,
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
        labels: For classification, each label's word or words: {0: "terrible", 1: ["great", "good"]}.
        prompts, generators: The seed's rivals: templates that you have, and ways to make more.
        ranker: By default `Accuracy()`, or `Sensitivity()` if `train` has no labels.
        ensembler: By default `Learned()`, or `Weighted()` without labels.
        calibrate: Take out each template's bias: "null", or, fitted on `train`, "batch" or "balanced".
        words, word_source: How many words each label should have, and where to find the missing ones.
        word_model: The masked model that proposes synonyms and label words. By default `model` if that
            is masked, else bert-base-uncased.
        scoring: Score the answer's own tokens in the "slot", or the whole "sentence".
        shots: How many training rows to show before each row, or a `Shots` that says more.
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
    seed_template, classifies = Template(template), labels is not None
    recipe = make_recipe(
        task="classification" if classifies else "facts",
        template=seed_template.text,
        prompts=data_record(prompts),
        train=data_record(train),
        test=data_record(test),
        calibrate=calibrate,
        words=words,
        word_source=word_source,
        word_model=word_model if word_model is None or isinstance(word_model, str) else word_model.name,
        scoring=scoring,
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
        reader = example_reader(recipe, [seed_template, *given])
        splits = split(reader, train, test, _labels_wanted(named_ranker, classifies), seed)
        its_ranker = named_ranker or build("ranker", "accuracy" if splits.labelled else "sensitivity")
        makers, its_ensembler = _complete(recipe, its_ranker, generators, ensembler)
        answer_choice = AnswerChoice(answers, labels, splits.train, train if test is None else test)
        shot_source = ShotSource(shots, reader, splits.train)

        backend = open_model(model, scoring)
        space = answer_choice.space(backend)
        graded_test = None if splits.test is None else grade_test_rows(splits.test, space, recipe)
        graded_train = splits.graded_train(space, match, classifies=classifies)
        shown = shot_source.draw(space.written, seed)
        scorer = Scorer(backend, cache, progress, budget, shown=shown, word_model=word_model)
        scorer.price(seed_template, graded_train.examples[:1], space)  # Refuses what cannot be scored.
        recipe.shots = shots_record(shown)
        if words is None and "list words" not in backend.abilities:
            recipe.words = 1  # On a server, each word takes a request or is missing from a list.
        if isinstance(space, LabelSpace):
            space = find_label_words(
                scorer, space, seed_template, graded_train.examples, recipe.words or 1, word_source
            )
        note_resolved(recipe, backend, space, answer_choice.source)

        recipe.relation = relation or _only_relation(splits)
        calibration = recipe.calibrate or "none"
        table = ScoreTable(scorer, space, graded_train, calibration)
        chooser = Chooser(scorer, table, its_ranker, exhaustive)
        state = SearchState(
            seed_template,
            splits.train,
            splits.test_facts,
            recipe.relation,
            seed,
            progress,
            labels=space if isinstance(space, LabelSpace) else None,
            scorer=scorer,
            best=chooser.best,
        )
        pool = Pool(state, given, makers, thrifty=generators is None)
        entrants = [each for each, sources in pool.sources.items() if not without_seed or sources != [SEED]]
        choice = chooser.choose(seed_template, entrants, its_ensembler)
        recipe.budget = budget or choice.budget
        train_counts = count_rows(graded_train, table, "training")

        seen = graded_train.examples[: max((each.rows for each in choice.ranking), default=0)]
        digests = frozenset(map(row_digest, seen if splits.labelled else ()))
        predictor = Predictor(
            backend, choice.ensemble, space, seed_template, digests, calibration, choice.biases, shown
        )
        others = entrants if oracle and graded_test else []
        biases = fit_biases(table, others, calibration_rows(table)) | choice.biases
        assessment = assess(replace(predictor, biases=biases), scorer, graded_test, graded_train, others)
    return assessment.result(
        scorer,
        started,
        choice.asked,
        predictor=predictor,
        prompts=_list_prompts(pool, choice, assessment),
        recipe=recipe,
        train_rows=train_counts,
        generation=pool.counts,
        ranking=table.counts or None,
        warnings=warnings,
    )


def _labels_wanted(ranker: Ranker | None, classifies: bool) -> Wanted:
    if ranker is None:
        return "optional" if classifies else "required"
    if needs_labels(ranker):
        return "required"
    if not classifies:
        raise InputError(NEEDS_LABEL_WORDS)
    return "unread"


def _complete(
    recipe: Recipe,
    ranker: Ranker,
    generators: Sequence[Generator | Named] | None,
    ensembler: Ensembler | Named | None,
) -> tuple[list[Generator], Ensembler]:
    """Fill in the ranker's defaults, and record the outcome in the recipe."""
    defaults = defaults_for(ranker, classifies=recipe.task == "classification")
    if generators is None:
        generators = () if recipe.prompts else defaults.generators
        if not generators and not recipe.prompts:
            raise InputError("The seed has no rivals. Give prompts or a generator, or evaluate it alone.")
    makers = [build("generator", each) for each in generators]
    made: Ensembler = build(
        "ensembler", ensembler if hasattr(ensembler, "fit") else defaults.ensembler(ensembler)
    )
    if isinstance(made, Learned) and not needs_labels(ranker):
        raise InputError("A learned ensemble needs labels. Use --ensemble weighted, or --ranker accuracy.")
    if recipe.task == "facts" and recipe.words is not None:
        raise InputError("--words finds words for labels. Give --labels too.")
    recipe.generators = [component_record(each) for each in makers]
    recipe.ranker, recipe.ensemble = component_record(ranker), component_record(made)
    recipe.label_free = not needs_labels(ranker)
    recipe.calibrate, recipe.words = recipe.calibrate or defaults.calibrate, recipe.words or defaults.words
    return makers, made


def _only_relation(splits: Splits) -> str | None:
    named = {example.relation for example in [*splits.train, *(splits.test or ())]} - {""}
    return named.pop() if len(named) == 1 else None


def _list_prompts(pool: Pool, choice: Choice, assessment: Assessment) -> list[Prompt]:
    ranked = {each.template: each for each in choice.ranking}
    return [
        Prompt(
            template=template.text,
            source=pool.source(template),
            score=ranked[template].score if template in ranked else None,
            rows=ranked[template].rows if template in ranked else 0,
            weight=choice.ensemble.weights.get(template, 0.0),
            test_accuracy=assessment.accuracies.get(template),
        )
        for template in dict.fromkeys([*ranked, *pool.sources])
    ]
