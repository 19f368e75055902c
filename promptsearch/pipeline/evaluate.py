"""Scoring prompts that are already chosen."""

import os
import time

from promptsearch.data.sampling import row_digest
from promptsearch.data.tables import Data
from promptsearch.errors import InputError, counted, recording_warnings, warn
from promptsearch.pipeline.assessment import assess, grade_test_rows
from promptsearch.pipeline.inputs import (
    AnswerChoice,
    Answers,
    Model,
    Prompts,
    example_reader,
    given_ensemble,
    open_model,
    resolve,
)
from promptsearch.pipeline.predictor import Predictor
from promptsearch.pipeline.recipe import data_record, make_recipe
from promptsearch.pipeline.result import Prompt, Result
from promptsearch.records import Combine, Match, Progress, no_progress
from promptsearch.scoring.cache import ScoreCache
from promptsearch.scoring.scorer import Scorer
from promptsearch.tasks.facts import grade
from promptsearch.template import Template


def evaluate(
    model: Model | Predictor,
    template: str | None = None,
    *,
    test: Data,
    prompts: Prompts | None = None,
    combine: Combine | None = None,
    baseline: str | None = None,
    train: Data | None = None,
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
    """Score a model with a template or with weighted `prompts`, or score a predictor, on `test`.

    The gain is over `baseline`, which for a predictor defaults to the seed of its search.
    `train` serves only the majority baseline and `answers="train"`. The rest is as in `search`.
    """
    started = time.monotonic()
    seed_template = None if baseline is None else Template(baseline)
    own_answers = isinstance(model, Predictor) and answers is None
    chosen_on: frozenset[str] = frozenset()
    if isinstance(model, Predictor):
        if template is not None or prompts is not None:
            raise InputError("A predictor has its own prompts. Give a model instead, or no template.")
        ensemble = model.changed(combine=combine).ensemble
        seed_template = seed_template or model.seed_template
        answers = model.answers if answers is None else answers
        chosen_on, model = model.chosen_on, model.backend
    else:
        ensemble = given_ensemble(template, prompts, combine or "log-linear", relation)
    recipe = make_recipe(
        template=template,
        baseline=seed_template.text if seed_template else None,
        prompts=data_record(prompts),
        train=data_record(train),
        test=data_record(test),
        ensemble={"name": "given", "combine": ensemble.combine},
        relation=relation,
        input_column=input_column,
        answer_column=answer_column,
        match=match,
        limit=limit,
        seed=seed,
    )
    with recording_warnings() as warnings, ScoreCache(cache_dir, cache_gb) as cache:
        reader = example_reader(recipe, [*ensemble.templates, *([seed_template] if seed_template else [])])
        test_rows = reader.labelled(test)
        if seen := sum(row_digest(example) in chosen_on for example in test_rows):
            warn(f"The prompts were chosen on {counted(seen, 'test row')}, so the figures overrate them.")
        train_rows = None if train is None else reader.labelled(train)
        choice = AnswerChoice(answers, train_rows, test)
        if own_answers:
            choice.source = "the predictor"
        backend = open_model(model)
        space = resolve(recipe, backend, choice)
        scorer = Scorer(backend, space.words, cache, progress)
        assessment = assess(
            Predictor(backend, ensemble, space.words, seed_template),
            scorer,
            grade_test_rows(test_rows, space, recipe),
            None if train_rows is None else grade(train_rows, space, match, train_rows),
        )
    alone = assessment.accuracies
    listed = [
        Prompt(
            template=each.text,
            source="given",
            score=alone[each],
            rows=assessment.rows.scored,
            weight=ensemble.weights[each],
            test_accuracy=alone[each],
        )
        for each in sorted(ensemble.templates, key=lambda each: -alone[each])
    ]
    return assessment.result(scorer, started, listed, recipe=recipe, warnings=warnings)
