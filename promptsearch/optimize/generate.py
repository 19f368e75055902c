"""Generators on their own, with no ranking."""

from collections.abc import Sequence
from typing import Any, Unpack

from promptsearch.backends.base import Backend
from promptsearch.calls import entry_point
from promptsearch.choices import Named
from promptsearch.config.options import checked
from promptsearch.config.recipe import Recipe
from promptsearch.data.answer_lists import Labels
from promptsearch.data.sampling import shuffled
from promptsearch.data.tables import Data
from promptsearch.declarations import declared
from promptsearch.generators.base import Generator, SearchState
from promptsearch.idle import warn_of_idle
from promptsearch.optimize.pool import Pool
from promptsearch.problem.models import Model, open_model
from promptsearch.problem.opening import open_problem
from promptsearch.registry import build
from promptsearch.runs.context import RunOptions, open_run
from promptsearch.tasks.labels import parse_labels
from promptsearch.template import Prompt, as_template
from promptsearch.text.matching import FactIndex

ASKING_ABOUT_ROWS = "generators that ask a model about training rows"


@entry_point
def generate(
    template: Prompt,
    generators: Sequence[Generator | Named],
    *,
    model: Model | None = None,
    word_model: Backend | str | None = None,
    train: Data | None = None,
    labels: Labels | None = None,
    seed: int = 0,
    input_column: str | None = None,
    **run_options: Unpack[RunOptions],
) -> list[dict[str, Any]]:
    """The template and its variants, each once: `template`, `source`, and the generator's own `score`.

    `Synonyms` needs `model` and `train`. With `labels`, the training rows' own labels are not read.
    """
    seed_template, makers = as_template(template), [build("generator", generator) for generator in generators]
    space = None if labels is None else parse_labels(labels)
    with open_run(**run_options) as run:
        options = {"template": seed_template, "labels": labels, "input_column": input_column}
        reader = open_problem(checked(Recipe, options), "predict").reader
        rows = [] if train is None else shuffled(reader.all(train, "unread" if space else "optional"), seed)
        scorer = None if model is None else run.scorer(open_model(model), word_model=word_model)
        state = SearchState(seed_template, rows, FactIndex(()), None, seed, run.progress, space, scorer)
        pool = Pool(state, [], training_rows=rows)
        pool.fill(makers)
        reads_rows = any(declared(maker).reads_rows for maker in makers)
        dropped_an_answer = any(counts["dropped_with_answer"] for counts in pool.counts.values())
        if not reads_rows:
            idle = {
                "train": train,
                "input_column": input_column,
                "labels": None if dropped_an_answer else labels,
            }
            warn_of_idle(idle, ASKING_ABOUT_ROWS)
        elif train is None:
            warn_of_idle({"input_column": input_column}, ASKING_ABOUT_ROWS)
        if train is None and not any(declared(maker).reads_seed for maker in makers):
            warn_of_idle({"seed": seed})
        if not (scorer and scorer.helpers.has_proposed):
            warn_of_idle({"word_model": word_model})
    return [
        {"template": template.text, "source": pool.source(template), "score": pool.scores.get(template)}
        for template in pool.sources
    ]
