"""Scoring prompts that are already chosen."""

import os
import time
from dataclasses import replace
from itertools import chain

from promptsearch.data.tables import Data, can_read_again
from promptsearch.errors import InputError, recording_warnings
from promptsearch.evaluation.assessment import assess
from promptsearch.evaluation.result import Result
from promptsearch.evaluation.row_counts import grade_test_rows, warn_if_chosen_on
from promptsearch.prediction.few_shot import ShotSource, shots_record
from promptsearch.prediction.inputs import (
    AnswerChoice,
    Answers,
    Model,
    Prompts,
    example_reader,
    given_ensemble,
    note_resolved,
    open_model,
    require_relation_used,
    starting_ensemble,
    task_name,
)
from promptsearch.prediction.predictor import Predictor
from promptsearch.records import Calibrate, Combine, Controls, Match, Progress, Scoring, no_progress
from promptsearch.runs.recipe import data_record, make_recipe
from promptsearch.runs.record import Prompt
from promptsearch.scoring.cache import ScoreCache
from promptsearch.tasks.demonstrations import Shots
from promptsearch.tasks.grading import grade
from promptsearch.tasks.labels import Labels
from promptsearch.tasks.registry import NamedTask, choose_task
from promptsearch.template import Template
from promptsearch.usage import accounted, used


@accounted()
def evaluate(
    model: Model | Predictor,
    template: str | None = None,
    *,
    test: Data,
    task: NamedTask | None = None,
    labels: Labels | None = None,
    prompts: Prompts | None = None,
    combine: Combine | None = None,
    calibrate: Calibrate | None = None,
    scoring: Scoring | None = None,
    shots: int | Shots | None = None,
    baseline: str | None = None,
    controls: Controls = "cheap",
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

    With neither, the task's own templates are scored, together and each alone.
    The gain is over `baseline`, which for a predictor defaults to the seed of its search. A predictor
    keeps its calibration, scoring and shots unless others are given. `train` serves batch calibration,
    shots, the controls and `answers="train"`. The rest is as in `search`.
    """
    started = time.monotonic()
    seed_template = None if baseline is None else Template(baseline)
    fitted = model if isinstance(model, Predictor) else None
    if fitted is None:
        is_told, worded = answers is not None or relation is not None, (template or prompts) is not None
        its_task = choose_task(task, labels, test, is_told=is_told, worded=worded)
        ensemble = given_ensemble(template, prompts, combine or "log-linear", relation, its_task)
    elif template is not None or prompts is not None:
        raise InputError("A predictor has its own prompts. Give a model instead, or no template.")
    else:
        its_task, ensemble = fitted.space.task, fitted.changed(combine=combine).ensemble
        seed_template = seed_template or fitted.seed_template
    own_answers = fitted is not None and answers is None and labels is None
    classifies = fitted.classifies if fitted and own_answers else labels is not None
    worded_by = ensemble.templates if ensemble else []
    recipe = make_recipe(
        task=task_name(its_task, classifies=classifies),
        template=template,
        baseline=seed_template.text if seed_template else None,
        prompts=data_record(prompts),
        train=data_record(train),
        test=data_record(test),
        ensemble={"name": "given", "combine": ensemble.combine if ensemble else combine or "log-linear"},
        calibrate=calibrate,
        scoring=scoring,
        controls=controls,
        relation=relation,
        input_column=input_column,
        answer_column=answer_column,
        match=match,
        limit=limit,
        seed=seed,
    )
    if controls == "all":
        raise InputError("A random candidate and an untrained model are controls of a search. Use cheap.")
    with recording_warnings() as warnings, ScoreCache(cache_dir, cache_gb) as cache:
        reader = example_reader(
            recipe, [*worded_by, *([seed_template] if seed_template else [])], its_task, labels
        )
        reader = fitted.reading(reader) if fitted else reader
        test_rows = reader.sampled(test, limit, seed, match)
        if fitted:
            warn_if_chosen_on(fitted, test_rows)
        train_rows = None if train is None else reader.all(train, "optional")
        if its_task and not own_answers:
            # The labels are those of the whole file, and not of its sample.
            whole = reader.each(test, "required") if limit and can_read_again(test) else test_rows
            its_task, unfitted = its_task.fitted(chain(whole, train_rows or ()), labels), its_task
            used(*["train"] * (labels is None and its_task != unfitted))
        require_relation_used()
        choice = AnswerChoice(answers, labels, train_rows, test, its_task)
        source = ShotSource(shots, reader, train_rows)
        if isinstance(model, Predictor):
            space = model.space if own_answers else choice.space(model.backend, worded_by)
            changed = model.changed(scoring=scoring).choosing_among(space)
            predictor = replace(changed, ensemble=ensemble or changed.ensemble, seed_template=seed_template)
        else:
            backend = open_model(model, scoring, its_task)
            space = choice.space(backend, worded_by)
            ensemble = ensemble or starting_ensemble(space, combine or "log-linear")
            predictor = Predictor(backend, ensemble, space, seed_template, named_columns=reader.named)
        space, ensemble = predictor.space, predictor.ensemble
        graded_test = grade_test_rows(test_rows, space, recipe)
        if shots is not None:
            predictor = predictor.showing(source.draw(space.written, seed))
        scorer = predictor.scorer(cache, progress)
        if calibrate is not None:
            predictor = predictor.calibrated_on(scorer, calibrate, train_rows or [], seed)
        recipe.prior = predictor.prior is not None
        recipe.calibrate, recipe.shots = predictor.calibrate, shots_record(predictor.shown)
        note_resolved(recipe, predictor.backend, space, "the predictor" if own_answers else choice.source)
        graded_train = None if train_rows is None else grade(train_rows, space, match, train_rows)
        assessment = assess(predictor, scorer, graded_test, graded_train, controls=controls != "none")
    alone = assessment.accuracies
    listed = [
        Prompt(
            template=each.text,
            source="given",
            score=alone[each],
            rows=len(graded_test.examples),
            weight=ensemble.weights[each],
            test_accuracy=alone[each],
        )
        for each in sorted(ensemble.templates, key=lambda each: -alone[each])
    ]
    return assessment.result(
        scorer, started, 0, predictor=predictor, prompts=listed, recipe=recipe, warnings=warnings
    )
