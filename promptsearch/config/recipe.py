"""The recipe: every option of a search, declared once.

A field here is a keyword of `search`, a key of a TOML file, a value that a sweep can try, and with its `Flag`
a flag of `search`, `mine` and `sweep`. In the first three sections, it is also kept in `result.json`.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from promptsearch.choices import (
    Calibrate,
    Combine,
    Controls,
    Match,
    Preset,
    Scoring,
    ShotChoice,
    ShotOrder,
    Style,
    Target,
    Wording,
    WordSource,
)
from promptsearch.config.options import Flag, Section
from promptsearch.registry import BUILT_IN
from promptsearch.template import text_of
from promptsearch.variables import Variables

MOST_WORDS_PER_LABEL = 50
MOST_ROUNDS = 20
_LISTED = BeforeValidator(lambda names: names.replace(",", " ").split() if isinstance(names, str) else names)
_NAMES = {kind: ", ".join(names) for kind, names in BUILT_IN.items()}


def _as_json(fields: Any) -> Any:
    """As text, they can be a key of a cache, and TOML can hold their nulls."""
    with suppress(TypeError, ValueError):
        return json.dumps(dict(fields)) if isinstance(fields, Mapping) else fields
    return fields


class Rows(Section):
    """The task, and the rows that it is run on. Rows are a path, or from Python a table in memory."""

    train: Annotated[Any, Flag("FILE", "Training rows: CSV, TSV, JSON, Parquet, xlsx or lines.", Path)] = None
    test: Annotated[Any, Flag("FILE", "Test rows. Default: 30% of a labelled --train.", Path)] = None
    task: Annotated[Any, Flag("NAME", f"{_NAMES['task']}. Default: as the rows tell.", str)] = None
    labels: Annotated[
        Any,
        Flag(
            "SPEC",
            "Names, as sports,politics; labels with their words, as 0=bad,1=great|good; or a file.",
            str,
        ),
    ] = None
    none_label: Annotated[
        str | None, Flag("NAME", "The prediction for a text that fits no label. No row needs to have it.")
    ] = None
    multi_label: Annotated[bool, Flag(None, "A row's labels are a list, which may be empty.")] = False
    answers: Annotated[
        Any,
        Flag(
            "FILE|train|objects", "The answers that compete. Default: BEAR's, else all one-token words.", str
        ),
    ] = None
    metric: Annotated[
        Any,
        Flag(
            "NAME",
            "For free replies: exact-match (default), f1, contains, number, json, json-schema, judge or "
            "module:function. May be repeated, and the first ranks.",
            list[str],
        ),
    ] = None
    rubric: Annotated[str | None, Flag("TEXT", "For the metric judge: what a good reply is.")] = None
    judge: Annotated[Any, Flag("NAME", "The model that grades by the rubric. Default: --model.", str)] = None
    json_schema: Annotated[Any, Flag("FILE", "For the metric json-schema. Default: any JSON.", Path)] = None
    teacher: Annotated[
        Any,
        Flag("NAME|DIR", "A model or a stored run that answers the rows, for --model to learn from.", str),
    ] = None
    max_tokens: Annotated[
        int | None, Field(ge=1), Flag("N", "The most tokens of a reply. Default: 256 if it is free, else 32.")
    ] = None
    relation: Annotated[str | None, Flag("ID", "Use this relation's part of files that hold several.")] = None
    input_column: Annotated[
        str | None, Flag("NAME", "The column for [X], if it has no usual name; or several, as subject,body.")
    ] = None
    answer_column: Annotated[str | None, Flag("NAME", "The column for [Y], if it has no usual name.")] = None
    match: Annotated[
        Match,
        Flag("NAME", "Right is the row's own answer (row, the default), any for its input, or aliases too."),
    ] = "row"
    by: Annotated[
        str | None, Flag("COLUMN", "Also give figures for each value of this column, or each quartile.")
    ] = None
    limit: Annotated[int | None, Field(ge=1), Flag("N", "Test on a random sample of N rows.")] = None
    seed: Annotated[int, Flag("N", "The random seed. Default: 0.")] = 0
    test_seed: Annotated[
        int | None, Flag("N", "The random seed of the test sample and of held-out rows. Default: --seed.")
    ] = None

    @property
    def sampling_seed(self) -> int:
        return self.seed if self.test_seed is None else self.test_seed


class Prompting(Section):
    """The templates, and how the model is asked."""

    template: Annotated[
        Any,
        BeforeValidator(text_of),
        Flag("TEXT", "A template such as '[X] lies in [Y] .'. In a search, the baseline.", str),
    ] = None
    template_file: Annotated[
        Any,
        Field(exclude=True),
        Flag("FILE", "The same from a file: text of many lines, or JSON or YAML messages.", Path),
    ] = None
    prompts: Annotated[
        Any, Flag("PATH", "Templates: one a line, a table with weights, or a folder of prompt files.", Path)
    ] = None
    variables: Annotated[
        Variables | None,
        Flag("f-string|jinja", "Whether variables are {name} or {{ name }}. Default: as the rows tell."),
    ] = None
    calibrate: Annotated[
        Calibrate | None,
        Flag("NAME", "none, null (contextual), background, debias, or on --train batch or balanced."),
    ] = None
    scoring: Annotated[
        Scoring | None,
        Flag("NAME", "slot (default): the answer's logprob; sentence; or reply: what it writes."),
    ] = None
    shots: Annotated[Any, Flag("K", "Few-shot: show K labelled rows before each row.", int)] = None

    @model_validator(mode="before")
    @classmethod
    def _read_template_file(cls, options: dict[str, Any]) -> dict[str, Any]:
        if options.get("template_file") is None:
            return options
        from promptsearch.data.prompts import with_template_read  # Its readers take a while to import.

        return with_template_read(options)


class Method(Section):
    """How a search proposes, ranks, combines and tests templates. A component is named, or made already."""

    generators: Annotated[
        Sequence[Any] | None, _LISTED, Flag("A,B", f"In order, any of: {_NAMES['generator']}, default.", str)
    ] = None
    refiners: Annotated[
        Sequence[Any] | None,
        _LISTED,
        Flag("A,B", "The generators of later rounds. Default: edits, crossing, for facts infilling.", str),
    ] = None
    wording: Annotated[
        Wording | None,
        Flag("NAME", "For facts, what a generated template may mean: same, narrower (default) or any."),
    ] = None
    ranker: Annotated[Any, Flag("NAME", f"{_NAMES['ranker']}. Default: as the rows suit.", str)] = None
    ensemble: Annotated[Any, Flag("NAME", f"{_NAMES['ensembler']}. Default: by the ranker.", str)] = None
    words: Annotated[
        int | None,
        Field(ge=1, le=MOST_WORDS_PER_LABEL),
        Flag("N", "Find label words until each label has N. Default: 8; 1 for zssc."),
    ] = None
    word_source: Annotated[
        WordSource, Flag("NAME", "Where to find them: model (default), embeddings or wordnet.")
    ] = "model"
    word_model: Annotated[
        Any, Flag("NAME", "A masked model to propose words. Default: --model, else bert-base-uncased.", str)
    ] = None
    preset: Annotated[
        Preset | None, Flag("NAME", "quick, standard (default) or thorough: the budget, rounds and controls.")
    ] = None
    rounds: Annotated[
        int | None,
        Field(ge=1, le=MOST_ROUNDS),
        Flag("N", "How often to propose and rank. Default: 1; 3 if thorough."),
    ] = None
    budget: Annotated[
        int | None,
        Field(ge=1),
        Flag("N", "The most distinct texts to ask about while choosing. Default: by --preset."),
    ] = None
    prediction_budget: Annotated[
        int | None, Field(ge=1), Flag("N", "The most queries that one prediction of the result may take.")
    ] = None
    max_prompt_tokens: Annotated[
        int | None, Field(ge=1), Flag("N", "The longest chat prompt to return. A longer one is shortened.")
    ] = None
    protect: Annotated[
        Sequence[str] | None,
        BeforeValidator(lambda texts: [texts] if isinstance(texts, str) else texts),
        Flag("TEXT", "Words of the prompt that every candidate keeps. May be repeated.", list[str]),
    ] = None
    exhaustive: Annotated[bool, Flag(None, "Score every template on every training row.")] = False
    validation: Annotated[
        float | None,
        Field(ge=0, le=0.5),
        Flag("SHARE", "Training rows on which the result must beat the baseline. Default: 0.25."),
    ] = None
    demonstrations: Annotated[
        int | None,
        Field(ge=0),
        Flag("K", "For facts, try members that show K training rows first. Default: 4; 0 with --prompts."),
    ] = None
    prior: Annotated[bool, Flag(None, "Allow a bonus for common answers, if validation supports it.")] = False
    soft_prompt: Annotated[
        bool, Flag(None, "Also tune vectors on the best template, and keep them if validation supports it.")
    ] = False
    refit: Annotated[
        bool | None,
        Flag(None, "Fit a head on the training rows. Default: on for a classifier without messages."),
    ] = None
    unlabelled: Annotated[Any, Flag("FILE", "More texts for a classifier, without labels.", Path)] = None
    shares: Annotated[
        Any, Flag("SPEC", "The labels' shares of the texts, as spam=0.1. Default: estimated.", str)
    ] = None
    without_seed: Annotated[bool, Flag(None, "The template is only the baseline, and no candidate.")] = False
    oracle: Annotated[bool, Flag(None, "Test every candidate alone, and report the oracle over all.")] = False
    controls: Annotated[
        Controls | None, Flag("NAME", "none, cheap (default), or all: also a random candidate and model.")
    ] = None
    plan: list[dict[str, Any]] | None = None
    """The stages, each with its settings, in place of the default plan. Options replace its fields too."""


PLAN_OPTIONS = frozenset(Method.model_fields) - {
    "word_model",
    "preset",
    "budget",
    "unlabelled",
    "oracle",
    "controls",
    "plan",
} | {"calibrate"}
"""The options that each replace the field of their name in a plan's stage."""


class Shorthands(Section):
    """Each stands for a setting of a component, or of the shots. See `shorthands.expanded`."""

    corpus: Annotated[Any, Flag("PATH", "A file or folder to mine. May be repeated.", list[Path])] = None
    paraphrase: Annotated[
        Literal["seed", "best", "both"] | None,
        Flag("seed|best|both", "Back-translate the baseline template, its best rival, or both."),
    ] = None
    pivots: Annotated[
        Sequence[str] | None, _LISTED, Flag("A,B", "Languages to translate through. Default: de,fr.", str)
    ] = None
    writer: Annotated[
        str | None, Flag("NAME", "A model that rewrites instructions (by default --model) and sentences.")
    ] = None
    perturb: Annotated[
        Sequence[str] | None,
        _LISTED,
        Flag("A,B", "For robust: perturbations. Default: keyboard,word-swap,word-delete.", str),
    ] = None
    severity: Annotated[int | None, Flag("1..5", "For robust: how much is changed. Default: 3.")] = None
    target: Annotated[Target | None, Flag("input|prompt", "What is perturbed. Default: input.")] = None
    plain: Annotated[
        bool, Flag(None, "Return one prompt that works as it is: no ensemble, calibration or refit.")
    ] = False
    top_k: Annotated[
        int | None, Flag("K", "How many templates to combine. Default: 8 if learned, else 3 to 5.")
    ] = None
    combine: Annotated[
        Combine | None, Flag("log-linear|linear", "Average logprobs (default) or probabilities.")
    ] = None
    shot_choice: Annotated[
        ShotChoice | None, Flag("NAME", "random (default), balanced over the answers, nearest or similar.")
    ] = None
    shot_order: Annotated[
        ShotOrder | None,
        Flag("NAME", "random, nearest-last (default for nearest), nearest-first, by-answer."),
    ] = None
    shots_from: Annotated[Any, Flag("FILE", "The rows to draw shots from. Default: --train.", Path)] = None


class Loading(Section):
    """The options of `load_model`."""

    device: Annotated[
        str | None, Flag("NAME", "cpu, cuda, cuda:1, mps, or auto for all. Default: cuda if there is one.")
    ] = None
    dtype: Annotated[str | None, Flag("NAME", "float32 (default), float16 or bfloat16.")] = None
    revision: Annotated[str | None, Flag("REF", "A hub model's branch, tag or commit.")] = None
    style: Annotated[
        Style | None, Flag("NAME", "cloze, instruction (by chat template), or auto (default).")
    ] = None
    shortlist: Annotated[
        int | None, Flag("N", "Where each answer takes a text, score N exactly. Default: 16 of over 500.")
    ] = None
    concurrency: Annotated[
        int | None, Flag("N", "Requests to a server at a time (default: 4), and calls of your metric.")
    ] = None
    timeout: Annotated[float | None, Flag("SECONDS", "How long a request may take. Default: 120.")] = None
    request_fields: Annotated[
        Any,
        BeforeValidator(_as_json),
        Flag("JSON", 'More fields for every request to a server, as {"seed": 1}. null removes one.', str),
    ] = None
    workers: Annotated[int | None, Flag("N", "Mine and score in N processes, on Dask.")] = None
    scheduler: Annotated[Any, Flag("ADDRESS", "The same on a Dask cluster, as tcp://HOST:PORT.", str)] = None


class Caps(Section):
    """They cover all requests of a run to servers. One that is reached ends the run."""

    max_requests: Annotated[int | None, Flag("N", "Send at most N requests in all, retries included.")] = None
    max_cost: Annotated[float | None, Flag("AMOUNT", "Spend at most so much money, at the --prices.")] = None
    prices: Annotated[Any, Flag("IN,OUT", "Of a million tokens read, and written, as 0.15,0.6.", str)] = None


class Recipe(Caps, Loading, Shorthands, Method, Prompting, Rows):
    model: Annotated[
        Any, Flag("NAME", "A hub name, a folder, or a server: http://HOST:PORT/v1#NAME.", str)
    ] = None
    dry_run: Annotated[
        bool, Flag(None, "Only tell the queries, time, tokens and money that it would take.")
    ] = False
    model_fingerprint: str | None = None
    """Of a recorded run that is run again. Another model under that name is warned of."""
    data_digests: dict[str, str] | None = None
    """Of such a run too, by path. A file that has changed since is warned of."""
    format: Literal[1] = 1
    description: str | None = None
    sweep: dict[str, Any] | None = None
    """The values that a sweep tries. A search ignores it."""
