"""An ensemble of templates with its answers and its model: what a search is for."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError
from scipy.special import softmax

from promptsearch.backends.base import Backend
from promptsearch.backends.loading import load_model
from promptsearch.data.examples import ExampleReader
from promptsearch.data.files import read_json, write_atomically
from promptsearch.data.tables import Data, describe
from promptsearch.errors import InputError, counted, warn
from promptsearch.pipeline.inputs import AnswerChoice, Answers, Model, Prompts, given_ensemble, open_model
from promptsearch.records import Combine, Floats, Progress, no_progress
from promptsearch.scoring.cache import ScoreCache
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.scorer import Scorer
from promptsearch.template import Template, columns_of

PREDICTOR_FILE = "predictor.json"
_FORMAT = 1
_ROWS_PER_CHUNK = 1024


class _StoredPrompt(BaseModel):
    template: str
    weight: float


class _StoredPredictor(BaseModel):
    format: Literal[1]
    model: str
    dtype: str | None
    fingerprint: str
    seed_template: str | None
    combine: Combine
    prompts: list[_StoredPrompt]
    answers: list[str]
    chosen_on: list[str] = []


class Predictor:
    """Get one from a result, from `Predictor.load`, or from `Predictor.from_prompts`."""

    def __init__(
        self,
        backend: Backend,
        ensemble: Ensemble,
        answers: Sequence[str],
        seed_template: Template | None = None,
        chosen_on: frozenset[str] = frozenset(),
    ) -> None:
        self.backend = backend
        self.ensemble = ensemble
        self.answers = tuple(answers)
        self.seed_template = seed_template
        self.chosen_on = chosen_on

    @property
    def prompts(self) -> dict[str, float]:
        """Each template's weight."""
        return {template.text: weight for template, weight in self.ensemble.weights.items()}

    @classmethod
    def from_prompts(
        cls,
        model: Model,
        template: str | None = None,
        *,
        prompts: Prompts | None = None,
        answers: Answers = None,
        combine: Combine = "log-linear",
        relation: str | None = None,
    ) -> "Predictor":
        """A predictor of one template, or of several with their weights, with no search."""
        ensemble = given_ensemble(template, prompts, combine, relation)
        choice = AnswerChoice(answers)
        backend = open_model(model)
        return cls(backend, ensemble, choice.space(backend).words)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        model: Model | None = None,
        *,
        device: str | None = None,
        dtype: str | None = None,
    ) -> "Predictor":
        """Open a run folder or a saved predictor, with its own model unless given another."""
        stored = _read_stored(Path(path).expanduser())
        ensemble = Ensemble({Template(each.template): each.weight for each in stored.prompts}, stored.combine)
        if model is None or isinstance(model, str | os.PathLike):
            model = load_model(model or stored.model, device=device, dtype=dtype or stored.dtype)
        backend = open_model(model)
        if backend.fingerprint() != stored.fingerprint:
            warn(
                f"The predictor was fitted on {stored.model} but is used with {backend.name}, whose weights, "
                "tokenizer or precision differ. Its prompts may not suit that model."
            )
        seed = None if stored.seed_template is None else Template(stored.seed_template)
        return cls(
            backend,
            ensemble,
            AnswerChoice(stored.answers).space(backend).words,
            seed,
            frozenset(stored.chosen_on),
        )

    def changed(self, *, answers: Answers = None, combine: Combine | None = None) -> "Predictor":
        """The same prompts, choosing among other answers or combined another way."""
        words = self.answers if answers is None else AnswerChoice(answers).space(self.backend).words
        ensemble = Ensemble(self.ensemble.weights, combine or self.ensemble.combine)
        return Predictor(self.backend, ensemble, words, self.seed_template, self.chosen_on)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one JSON file. It names the model and does not hold it."""
        stored = _StoredPredictor(
            format=1,
            model=self.backend.name,
            dtype=self.backend.settings().get("dtype"),
            fingerprint=self.backend.fingerprint(),
            seed_template=self.seed_template.text if self.seed_template else None,
            combine=self.ensemble.combine,
            prompts=[_StoredPrompt(template=text, weight=weight) for text, weight in self.prompts.items()],
            answers=list(self.answers),
            chosen_on=sorted(self.chosen_on),
        )
        write_atomically(Path(path).expanduser(), json.dumps(stored.model_dump(), indent=1) + "\n")

    def predict(self, data: Data, **options: Any) -> list[dict[str, Any]]:
        """Each row's fields, with `prediction` and `confidence`. The options are those of `stream`."""
        return list(self.stream(data, **options))

    def stream(
        self,
        data: Data,
        *,
        scores: bool = False,
        input_column: str | None = None,
        cache_dir: str | os.PathLike[str] | None = None,
        cache_gb: float | None = None,
        progress: Progress = no_progress,
    ) -> Iterator[dict[str, Any]]:
        """Predict a file, a table or a list of inputs, a chunk at a time.

        `scores` adds every answer's log score. A row with no input gets None for a prediction.
        """
        templates = self.ensemble.templates
        examples = ExampleReader(input_column, columns=columns_of(templates)).unlabelled(data)
        counts: Counter[str] = Counter()
        with ScoreCache(cache_dir, cache_gb) as cache:
            while chunk := list(islice(examples, _ROWS_PER_CHUNK)):
                rows = Scorer(self.backend, self.answers, cache).rows(
                    templates, [each for each in chunk if each.input]
                )
                for example in chunk:
                    counts["rows"] += 1
                    if not example.input:
                        counts["empty"] += 1
                        yield {**example.fields, "prediction": None, "confidence": None}
                        continue
                    row = next(rows)
                    counts.update(truncated=int(row.truncated), unknown=int(row.has_unknown_tokens))
                    merged = self.ensemble.merge(row.scores)
                    record = {**example.fields, **top_answer(merged, self.answers)}
                    record |= {"truncated": True} if row.truncated else {}
                    yield record | (
                        {"scores": dict(zip(self.answers, merged.tolist(), strict=True))} if scores else {}
                    )
                progress("Predicting", counts["rows"], None)
        if not counts["rows"]:
            warn(f"Nothing to predict: {describe(data)} has no rows.")
        if counts["empty"]:
            warn(f"No prediction for {counted(counts['empty'], 'row')} with no input.")
        warn_of_losses("row", counts["truncated"], counts["unknown"])


def top_answer(scores: Floats, answers: Sequence[str]) -> dict[str, Any]:
    best = int(scores.argmax())
    return {"prediction": answers[best], "confidence": float(softmax(scores.astype(float))[best])}


def warn_of_losses(noun: str, truncated: int, with_unknown_tokens: int) -> None:
    if truncated:
        warn(f"Cut the end off the input of {counted(truncated, noun)}, to fit the model.")
    if with_unknown_tokens:
        warn(f"The tokenizer has no token for some of the text in {counted(with_unknown_tokens, noun)}.")


def _read_stored(path: Path) -> _StoredPredictor:
    file = path / PREDICTOR_FILE if path.is_dir() else path
    if not file.is_file():
        raise InputError(f"{path} is not a finished run: there is no {PREDICTOR_FILE}. Check the path.")
    content = read_json(file)
    version = content.get("format") if isinstance(content, dict) else None
    if isinstance(version, int) and version > _FORMAT:
        raise InputError(
            f"{file} has format {version}; this release reads up to {_FORMAT}. Upgrade promptsearch."
        )
    try:
        return _StoredPredictor.model_validate(content)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"])) or "content"
        raise InputError(f"{file} is not a predictor, or is damaged ({place}: {problem['msg']}).") from None
