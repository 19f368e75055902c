"""The models that help a run: a masked one for words, one for gradients, a writer and a judge."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

import numpy as np

from promptsearch.backends.base import Backend, FillingBackend, OpenBackend, require
from promptsearch.backends.completions import Completion, Decoding
from promptsearch.backends.loading import DEFAULT_MODEL_FOR_LABELS, load_model
from promptsearch.backends.soft import Lesson, TunableBackend, Tuned
from promptsearch.cloze import Cloze
from promptsearch.errors import ModelError, some
from promptsearch.records import Example, Floats
from promptsearch.scoring.meter import Meter
from promptsearch.tasks.judge import DECODING, Judge, verdict_in
from promptsearch.tasks.reply_metrics import Marked

_FEWEST_TO_GIVE_UP = 8


@dataclass(frozen=True)
class HelperModels:
    """Each is loaded on first use, and is by default the model that is searched, if that is able."""

    searched: Backend
    meter: Meter
    chosen_word_model: Backend | str | None = None
    writers: dict[str, Backend] = field(default_factory=dict)
    control: Backend | None = None
    """A model that is searched in place of the trained one. It gives its own gradients, and no words."""
    _verdicts: dict[Cloze, Marked | None] = field(default_factory=dict)

    @cached_property
    def word_model(self) -> Backend:
        """The masked model that proposes words for templates and labels."""
        usual = self.searched if "fill masks" in self.searched.abilities else DEFAULT_MODEL_FOR_LABELS
        model = self.chosen_word_model or usual
        backend = load_model(model) if isinstance(model, str) else model
        require(backend, "fill masks", "Name a masked model with --word-model.")
        return backend.scored_by("slot")

    @property
    def has_word_model(self) -> bool:
        """Whether one is at hand or was asked for, so that using it downloads nothing unasked."""
        return "fill masks" in self.searched.abilities or bool(self.chosen_word_model or self.has_proposed)

    @property
    def has_proposed(self) -> bool:
        """Whether anything has asked the word model."""
        return "word_model" in vars(self)

    def fill(self, clozes: Sequence[Cloze], words: tuple[str, ...] | None = None) -> Floats:
        """Give a line for each cloze, with the word model's logprob of each word; by default, of its own."""
        scored = self.word_model.score(clozes, words or tuple(self.word_model.vocabulary()), self.meter)
        return np.stack([cell.scores for cell in scored])

    def fill_blanks(self, texts: Sequence[Sequence[str]]) -> Floats:
        return cast("FillingBackend", self.word_model).fill_blanks(texts, self.meter)

    @cached_property
    def gradient_model(self) -> OpenBackend:
        """For a server, the word model stands in."""
        model = self.control or self.searched
        backend = model if "give gradients" in model.abilities else self.word_model
        return cast("OpenBackend", backend.scored_by("slot"))

    def gains(self, questions: Sequence[tuple[Cloze, str]], words: Sequence[str]) -> Floats:
        return self.gradient_model.word_gains(questions, words, self.meter)

    def tune(self, lessons: Sequence[Lesson], held: Sequence[Lesson], seed: int) -> Tuned:
        """Tune a soft prompt for the model that is searched. Each lesson counts as a text of the budget."""
        self.meter.pretend(repr(lesson).encode() for lesson in [*lessons, *held])
        return self._tuned(lessons, held, seed)

    def _tuned(self, lessons: Sequence[Lesson], held: Sequence[Lesson], seed: int) -> Tuned:
        return cast("TunableBackend", self.control or self.searched).tune(lessons, held, seed, self.meter)

    def writer(self, name: str | None) -> Backend:
        if name is not None and name not in self.writers:
            self.writers[name] = load_model(name)
        return self.searched if name is None else self.writers[name]

    @cached_property
    def side_meter(self) -> Meter:
        """For a judge's queries and the like, which are cached and counted but not against the budget."""
        return self.meter.aside()

    def verdicts(self, judge: Judge, replies: Sequence[tuple[str, Example]]) -> list[Marked | None]:
        """Give the judge's for each reply to its row, or None where that cannot be read."""
        if not replies:
            return []
        backend = judge.backend(self.searched)
        requests = [judge.request(backend, reply, row) for reply, row in replies]
        if new := [request for request in dict.fromkeys(requests) if request not in self._verdicts]:
            written = backend.generate(new, DECODING, self.side_meter)
            self._verdicts.update(zip(new, map(verdict_in, written), strict=True))
            if len(self._verdicts) >= _FEWEST_TO_GIVE_UP and not any(self._verdicts.values()):
                raise ModelError(
                    f"No verdict of the judge {backend.name} could be read, such as "
                    f"{some([written[0].text])}. Name another --judge, or one with a longer context."
                )
        return [self._verdicts[request] for request in requests]

    def write(self, writer: Backend, prompt: Cloze, decoding: Decoding, *, like: str) -> Completion:
        """`like` is a reply of the kind that is hoped for, which a dry run gives instead."""
        return writer.generate([prompt], decoding, self.meter)[0]
