"""The search: propose templates, rank them, combine the best, and only then look at the test rows."""

import os
import time
from collections.abc import Sequence

from promptsearch.data.examples import ExampleReader
from promptsearch.data.prompts import read_prompts
from promptsearch.data.sampling import hold_out, row_digest, shuffled
from promptsearch.data.tables import Data
from promptsearch.ensemblers.base import Ensembler
from promptsearch.ensemblers.learned import Learned
from promptsearch.errors import InputError, counted, recording_warnings, warn
from promptsearch.generators.base import Generator, SearchState
from promptsearch.pipeline.assessment import Assessment, assess, count_rows, grade_test_rows, warn_of_skips
from promptsearch.pipeline.candidates import Pool
from promptsearch.pipeline.inputs import (
    AnswerChoice,
    Answers,
    Model,
    Prompts,
    example_reader,
    open_model,
    resolve,
)
from promptsearch.pipeline.predictor import Predictor
from promptsearch.pipeline.recipe import Recipe, component_record, data_record, make_recipe
from promptsearch.pipeline.result import Prompt, Result
from promptsearch.rankers.accuracy import Accuracy
from promptsearch.rankers.base import Ranker
from promptsearch.records import Example, Match, Progress, Ranked, no_progress
from promptsearch.scoring.cache import ScoreCache
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.scorer import Scorer
from promptsearch.scoring.table import ScoreTable
from promptsearch.tasks.facts import grade
from promptsearch.template import Template
from promptsearch.text.matching import FactIndex

FEWEST_TRAINING_ROWS = 20
_DEFAULT_CELLS = 2000
_DEFAULT_CELLS_PER_TEMPLATE = 50


def search(
    model: Model,
    template: str,
    *,
    train: Data,
    test: Data | None = None,
    prompts: Prompts | None = None,
    generators: Sequence[Generator] = (),
    ranker: Ranker | None = None,
    ensembler: Ensembler | None = None,
    budget: int | None = None,
    exhaustive: bool = False,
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

    Args:
        model: A back end from `load_model`, or a model's name or folder.
        train, test: Rows with answers. Without `test`, 30% of the inputs are held out of `train`.
        prompts, generators: The seed's rivals: templates that you have, and ways to make more.
        ranker, ensembler: By default `Accuracy()` and `Learned()`.
        budget: The most distinct texts to ask about while choosing, cached or not.
        exhaustive: Score every template on every training row instead of racing them.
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
    seed_template, ranker, ensembler = Template(template), ranker or Accuracy(), ensembler or Learned()
    recipe = make_recipe(
        template=seed_template.text,
        prompts=data_record(prompts),
        train=data_record(train),
        test=data_record(test),
        generators=[component_record(generator) for generator in generators],
        ranker=component_record(ranker),
        ensemble=component_record(ensembler),
        budget=budget,
        exhaustive=exhaustive,
        oracle=oracle,
        relation=relation,
        input_column=input_column,
        answer_column=answer_column,
        match=match,
        limit=limit,
        seed=seed,
    )
    if prompts is None and not generators:
        raise InputError("The seed has no rivals. Give prompts or a generator, or evaluate it alone.")
    with recording_warnings() as warnings, ScoreCache(cache_dir, cache_gb) as cache:
        given = [] if prompts is None else list(read_prompts(prompts, relation))
        train_rows, test_rows = _split(example_reader(recipe, [seed_template, *given]), train, test, seed)
        test_facts = FactIndex(test_rows)
        leaked = [example for example in train_rows if test_facts.holds(example)]
        train_rows = shuffled([example for example in train_rows if not test_facts.holds(example)], seed)
        if not train_rows:
            raise InputError(
                f"No training row of {recipe.train} is left once the test rows are set aside. "
                "Give more rows, or a --test file with other rows."
            )
        choice = AnswerChoice(answers, train_rows, train if test is None else test)

        backend = open_model(model)
        space = resolve(recipe, backend, choice)
        graded_test = grade_test_rows(test_rows, space, recipe)
        graded_train = grade(train_rows, space, match, train_rows)
        graded_train.skipped.extend((example, "being a test fact") for example in leaked)
        warn_of_skips(graded_train, "training")

        recipe.relation = relation or _only_relation([*train_rows, *test_rows])
        pool = Pool(
            SearchState(seed_template, train_rows, test_facts, recipe.relation, seed, progress),
            given,
            generators,
        )
        scorer = Scorer(backend, space.words, cache, progress)
        table = ScoreTable(scorer, graded_train)
        ranking = _rank(table, list(pool.sources), ranker, ensembler.top_k, recipe)
        ensemble = (
            ensembler.fit(table, ranking[: ensembler.top_k]) if ranking else Ensemble({seed_template: 1.0})
        )
        train_counts = count_rows(graded_train, table, "training")

        seen = graded_train.examples[: max((each.rows for each in ranking), default=0)]
        predictor = Predictor(backend, ensemble, space.words, seed_template, frozenset(map(row_digest, seen)))
        assessment = assess(
            predictor, scorer, graded_test, graded_train, list(pool.sources) if oracle else []
        )
    listed = _list_prompts(pool, ranking, assessment)
    return assessment.result(
        scorer,
        started,
        listed,
        recipe=recipe,
        train_rows=train_counts,
        generation=pool.counts,
        warnings=warnings,
    )


def _split(
    reader: ExampleReader, train: Data, test: Data | None, seed: int
) -> tuple[list[Example], list[Example]]:
    rows = reader.labelled(train)
    return hold_out(rows, seed) if test is None else (rows, reader.labelled(test))


def _only_relation(examples: Sequence[Example]) -> str | None:
    named = {example.relation for example in examples} - {""}
    return named.pop() if len(named) == 1 else None


def _rank(
    table: ScoreTable, templates: list[Template], ranker: Ranker, top_k: int, recipe: Recipe
) -> list[Ranked]:
    """The ranking, or nothing where the seed must be kept."""
    if len(templates) == 1:
        warn("The seed is kept, since there is no other candidate.")
        return []
    if len(table) < FEWEST_TRAINING_ROWS:
        warn(
            f"The seed is kept: {counted(len(table), 'usable training row')} cannot tell templates apart. "
            f"A search needs {FEWEST_TRAINING_ROWS}, and gains from a hundred or more."
        )
        return []
    if recipe.budget is None and not recipe.exhaustive:
        cells = max(_DEFAULT_CELLS, _DEFAULT_CELLS_PER_TEMPLATE * len(templates))
        recipe.budget = cells * sum(map(table.price, templates)) // len(templates)
    ranking = ranker.rank(table, templates, budget=recipe.budget, finalists=top_k)
    if not ranking:
        warn(
            f"The seed is kept: a budget of {recipe.budget} cannot tell two templates apart. Raise --budget."
        )
    elif len(ranking) < len(templates):
        warn(f"The budget reached only {len(ranking)} of the {len(templates)} templates. Raise --budget.")
    elif len(ranking) < top_k:
        warn(
            f"The ensemble draws on all {len(ranking)} templates, since there are fewer than --top-k {top_k}."
        )
    return ranking


def _list_prompts(pool: Pool, ranking: list[Ranked], assessment: Assessment) -> list[Prompt]:
    ranked = {each.template: each for each in ranking}
    return [
        Prompt(
            template=template.text,
            source="+".join(pool.sources[template]),
            score=ranked[template].score if template in ranked else None,
            rows=ranked[template].rows if template in ranked else 0,
            weight=assessment.predictor.ensemble.weights.get(template, 0.0),
            test_accuracy=assessment.accuracies.get(template),
        )
        for template in dict.fromkeys([*ranked, *pool.sources])
    ]
