"""Letting a model write into a template's slot."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from promptsearch.backends.base import require
from promptsearch.backends.completions import Completion, Decoding
from promptsearch.calls import entry_point, spending
from promptsearch.config.options import checked
from promptsearch.config.recipe import Loading
from promptsearch.data.columns import Outputs
from promptsearch.data.examples import ExampleReader
from promptsearch.data.tables import Data, describe
from promptsearch.data.variables import PromptReader, input_variable
from promptsearch.errors import InputError, counted, warn
from promptsearch.idle import warn_of_idle
from promptsearch.prediction.losses import cut_fields, warn_of_losses
from promptsearch.problem.models import Model, model_loader, open_model
from promptsearch.records import Progress, no_progress
from promptsearch.scoring.cache import ScoreCache
from promptsearch.scoring.scorer import Scorer
from promptsearch.tasks.demonstrations import Shots, ShotSource
from promptsearch.template import Prompt, columns_of
from promptsearch.variables import Variables

_ROWS_PER_CHUNK = 256


@entry_point
def complete(
    model: Model,
    template: Prompt,
    data: Data,
    *,
    max_tokens: int = 32,
    stop: str | Sequence[str] = (),
    temperature: float = 0.0,
    top_p: float = 1.0,
    samples: int = 1,
    shots: Shots | None = None,
    seed: int = 0,
    input_column: str | None = None,
    answer_column: str | None = None,
    variables: Variables | None = None,
    cache_dir: str | os.PathLike[str] | None = None,
    cache_gb: float | None = None,
    progress: Progress = no_progress,
    **loading: Any,
) -> Iterator[dict[str, Any]]:
    """Yield each row's fields with the `completion` of its slot, its `tokens` and their `log_probabilities`.

    `finish` is "length" if `max_tokens` cut it short, and "filtered" if a server's filter did. Above a
    `temperature` of zero, tokens are sampled; a row then comes once for each of its `samples`, with that
    number as `sample`. `answer_column` is that of the shots' rows. Further options are those of `load_model`.
    """
    prompts = PromptReader([data], variables, input_column)
    parsed = prompts.template(template)
    warn_of_idle({"variables": None if prompts.has_met_braces else variables})
    decoding = Decoding(
        max_tokens, temperature, top_p, (stop,) if isinstance(stop, str) else tuple(stop), seed
    )
    if samples < 1 or (samples > 1 and not temperature):
        raise InputError("--samples must be 1, or more with a --temperature above 0.")
    warn_of_idle({"shortlist": loading.get("shortlist"), "top_p": top_p != 1 and not temperature})
    reader = ExampleReader(
        input_column or input_variable([parsed]), answer_column, columns=columns_of([parsed])
    )
    shown = ShotSource(shots, reader).draw(str, seed)
    if not shown:
        warn_of_idle({"answer_column": answer_column, "seed": None if temperature else seed})
    examples = reader.unlabelled(data)
    first_chunk = list(islice(examples, _ROWS_PER_CHUNK))
    backend = open_model(
        model_loader(checked(Loading, loading).given() | {"model": model}, progress, None), task=None
    )
    require(backend, "generate", "Choose a causal or sequence-to-sequence model, or a server.")

    def rows() -> Iterator[dict[str, Any]]:
        counts: Counter[str] = Counter()
        chunk, outputs = first_chunk, Outputs()
        with ScoreCache(cache_dir, cache_gb) as cache:
            while chunk:
                scorer, filled = Scorer(backend, cache, shown=shown), [row for row in chunk if row.input]
                drafts = [
                    iter(scorer.complete(parsed, filled, replace(decoding, seed=seed + number)))
                    for number in range(samples)
                ]
                for example in chunk:
                    written = [next(draft) if example.input else None for draft in drafts]
                    counts.update(rows=1, empty=not example.input)
                    counts.update(cut_fields(written[0]).keys() if written[0] else ())
                    for number, completion in enumerate(written):
                        counts["filtered"] += bool(completion and completion.finish == "filtered")
                        counts["thought"] += bool(
                            completion and completion.thought and not completion.text.strip()
                        )
                        sample = {"sample": number} if samples > 1 else {}
                        yield outputs.added(example.fields, sample | _outcome(completion))
                progress("Writing", counts["rows"], None)
                chunk = list(islice(examples, _ROWS_PER_CHUNK))
        if not counts["rows"]:
            warn(f"Nothing to complete: {describe(data)} has no rows.")
        if counts["empty"]:
            warn(f"No completion for {counted(counts['empty'], 'row')} with no input.")
        warn_of_losses("completion", filtered=counts.pop("filtered", 0), thought=counts.pop("thought", 0))
        warn_of_losses("row", **counts)
        spending().warn_if_idle()

    # An inner generator, so that bad arguments are refused at the call.
    return rows()


def _outcome(written: Completion | None) -> dict[str, Any]:
    if written is None:
        return dict.fromkeys(("completion", "tokens", "log_probabilities", "finish"))
    return {
        "completion": written.text.strip(),
        "tokens": written.tokens,
        "log_probabilities": written.log_probabilities,
        "finish": written.finish,
    } | cut_fields(written)
