"""The commands that choose prompts."""

import re
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import promptsearch as ps
from promptsearch.cli.options import (
    TRAIN,
    CacheFlags,
    ChoiceFlags,
    Corpus,
    ModelFlags,
    OutputFlags,
    Relation,
    RowFlags,
    Test,
    flag,
)
from promptsearch.cli.session import session
from promptsearch.errors import InputError


def mine(
    *,
    relation: Annotated[
        str, flag("--relation", "ID", "A Wikidata property such as P131, or a name of your own.")
    ],
    template: Annotated[
        str | None, flag("--template", "TEXT", "The seed to beat. Default: ours for the relation.")
    ] = None,
    corpus: Corpus = None,
    train: Annotated[Path | None, TRAIN] = None,
    test: Test = None,
    choice: ChoiceFlags,
    rows: RowFlags,
    models: ModelFlags,
    cache: CacheFlags,
    output: OutputFlags,
) -> None:
    """Mine templates for a relation, rank them, combine the best and test the result.

    Facts and sentences that you do not give come from the data folder (PROMPTSEARCH_DATA) if it
    holds the relation, else from the starter set.
    """
    from promptsearch.pipeline.mining_plan import plan_mining

    with session(as_json=output.as_json) as current:
        plan = plan_mining(relation, template, train, test, corpus or [])
        current.say(plan.origin)
        work = partial(
            ps.search,
            current.loader(models),
            plan.template,
            train=plan.train,
            test=plan.test,
            relation=plan.relation,
            generators=[ps.Mining(plan.corpus)],
            **_choosing(choice),
            **asdict(rows),
            **asdict(cache),
        )
        current.conclude(work, output.out, re.sub(r"\W+", "-", plan.relation)[:50])


def search(
    *,
    template: Annotated[str, flag("--template", "TEXT", "The seed to beat.")],
    train: Annotated[Path, TRAIN],
    test: Test = None,
    generators: Annotated[
        str | None, flag("--generators", "A,B", "Ways to make templates. Default: mining, given a corpus.")
    ] = None,
    corpus: Corpus = None,
    relation: Relation = None,
    choice: ChoiceFlags,
    rows: RowFlags,
    models: ModelFlags,
    cache: CacheFlags,
    output: OutputFlags,
) -> None:
    """Rank your own or generated templates against a seed, combine the best and test the result."""
    from promptsearch.pipeline.components import build

    with session(as_json=output.as_json) as current:
        names = (generators or ("mining" if corpus else "")).replace(",", " ").split()
        if ("mining" in names) != bool(corpus):
            raise InputError("--corpus and the generator mining go together. Give both or neither.")
        work = partial(
            ps.search,
            current.loader(models),
            template,
            train=train,
            test=test,
            relation=relation,
            generators=[
                build("generator", name, corpus=corpus if name == "mining" else None) for name in names
            ],
            **_choosing(choice),
            **asdict(rows),
            **asdict(cache),
        )
        current.conclude(work, output.out, "search")


def _choosing(choice: ChoiceFlags) -> dict[str, Any]:
    from promptsearch.pipeline.components import build

    return {
        "prompts": choice.prompts,
        "ranker": build("ranker", choice.ranker),
        "ensembler": build("ensembler", choice.ensemble, top_k=choice.top_k, combine=choice.combine),
        "budget": choice.budget,
        "exhaustive": choice.exhaustive,
        "oracle": choice.oracle,
    }
