"""Scoring that takes a text for each answer, and therefore a shortlist when the answers are many."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from promptsearch.backends.base import MOST_ANSWERS_ONE_BY_ONE, Layers, Scored
from promptsearch.backends.huggingface.fitting import Cut, fit
from promptsearch.backends.huggingface.lens import Lens
from promptsearch.backends.huggingface.local import LocalModel
from promptsearch.backends.huggingface.output_layer import OutputLayer, finite
from promptsearch.backends.huggingface.tokens import Ids
from promptsearch.backends.recall import Memo, as_bytes, as_floats
from promptsearch.cloze import Cloze
from promptsearch.errors import InputError, ModelError, warn
from promptsearch.records import Bools, Floats

DEFAULT_SHORTLIST = 16
_TEXTS_PER_BLOCK = 8192
# A block of rough scores holds one for every answer.
_MOST_SHORTLISTED_CLOZES = 512
_MOST_LAYERED_CLOZES, _LAYERED_ANSWERS_PER_BLOCK = 256, 1_000_000
_BELOW = 1e-3


class Text(NamedTuple):
    """Asks for the summed log-probability of `ids[first:]`; if that is empty, for the next vector."""

    context: Ids
    """What else the model needs: an encoder's input, or each token's word."""
    ids: Ids
    first: int
    pattern: str = ""
    """For a prompt, what its reply is held to."""

    @property
    def wants_vector(self) -> bool:
        return self.first == len(self.ids)

    @property
    def inputs(self) -> Ids:
        """The last token that is scored need not be read."""
        return self.ids if self.wants_vector else self.ids[:-1]

    def identity(self) -> bytes:
        ids = np.array([self.first, len(self.context), *self.context, *self.ids], "<u4")
        return ids.tobytes() + self.pattern.encode(errors="surrogatepass")


class Rough(NamedTuple):
    """A cheap score for every answer. Those marked `exact` need no second look."""

    scored: Scored
    exact: Bools


class Answerwise(LocalModel):
    _output: OutputLayer
    _forward: Any

    @abstractmethod
    def _lay_out(self, cloze: Cloze, answers: tuple[str, ...]) -> list[Text]:
        """A text for each answer."""

    @abstractmethod
    def _run(self, texts: list[Text]) -> Iterator[dict[Text, torch.Tensor]]:
        """What the texts ask for, a batch at a time."""

    @abstractmethod
    def _rough(self, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo) -> Iterator[Rough]: ...

    @abstractmethod
    def _count_shortlisted(self, cloze: Cloze, answers: tuple[str, ...], size: int) -> int: ...

    def _length(self, text: Text) -> int:
        """Count the tokens that are held against the model's limit."""
        return max(len(text.context), len(text.ids))

    def _has_unknown_tokens(self, text: Text) -> bool:
        return self._tokens.unknown_id in text.ids

    def _asked(self, text: Text) -> Text:
        """The text that is run in order to score this one."""
        return text

    @property
    def takes_a_shortlist(self) -> bool:
        return True

    def signature(self) -> bytes:
        return self._salt(self._output.name)

    def count_texts(self, clozes: Sequence[Cloze], answers: tuple[str, ...]) -> list[int]:
        if (size := self._shortlist(answers)) is not None:
            return [self._count_shortlisted(cloze, answers, size) for cloze in clozes]
        return [len(set(map(self._asked, self._fitted(cloze, answers)[0]))) for cloze in clozes]

    def score(self, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo) -> Iterator[Scored]:
        return self._current()._score(clozes, answers, memo)

    def _score(self, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo) -> Iterator[Scored]:
        size = self._shortlist(answers)
        step = max(1, _TEXTS_PER_BLOCK // (size or len(answers)))
        step = step if size is None else min(step, _MOST_SHORTLISTED_CLOZES)
        for start in range(0, len(clozes), step):
            block = clozes[start : start + step]
            if size is None:
                yield from self._exactly([(cloze, answers) for cloze in block], memo)
            else:
                yield from self._shortlisted(block, answers, size, memo)

    def _shortlist(self, answers: tuple[str, ...]) -> int | None:
        given = self._options.shortlist
        return given or DEFAULT_SHORTLIST if len(answers) > (given or MOST_ANSWERS_ONE_BY_ONE) else None

    def _with_vectors(self) -> Self:
        if (current := self._current())._output.name != "vectors":
            raise ModelError(f"{self.name} does not give the vector that enters its output layer.")
        return current

    def layers(self, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo) -> Iterator[Layers]:
        if self._scoring != "slot":
            raise InputError("Layers are read at the slot. Give --scoring=slot, or drop --layers.")
        seeing = self._current().scored_by("slot")
        lens = Lens(seeing._output, self.name, self._tokens.encode(["a b c"])[0])
        # The workers' copies have no lens.
        seeing._output, seeing._forward, seeing.copies = lens, seeing._forward.through(lens), None
        step = max(1, min(_MOST_LAYERED_CLOZES, _LAYERED_ANSWERS_PER_BLOCK // len(answers)))
        for start in range(0, len(clozes), step):
            for scores, states in seeing._by_layer(lens, clozes[start : start + step], answers, memo):
                yield Layers(finite(scores).log_softmax(dim=1).numpy(), states)

    def _by_layer(
        self, lens: Lens, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo
    ) -> Iterator[tuple[torch.Tensor, Floats]]:
        """Give for each cloze its scores by layer and answer, and its states at the slot."""
        raise ModelError(f"The model {self.name} cannot show its layers.")

    def _fitted(self, cloze: Cloze, answers: tuple[str, ...]) -> tuple[list[Text], Cut]:
        def longest(texts: list[Text]) -> int:
            return max(map(self._length, texts))

        return fit(cloze, lambda cloze: self._lay_out(cloze, answers), longest, self._most_tokens)

    def _compute(self, texts: list[Text]) -> Iterator[dict[Text, bytes]]:
        for batch in filter(None, self._run(texts)):
            finite(torch.cat([value.reshape(-1) for value in batch.values()]))
            yield {text: as_bytes(value.numpy()) for text, value in batch.items()}

    def _computed(self, texts: Sequence[Text], memo: Memo) -> dict[Text, Floats]:
        compute = partial(self._spread, self._compute)
        identities = {text: text.identity() for text in dict.fromkeys(texts)}
        stored = self._recall(memo, f"answerwise {self._output.name}", identities, compute)
        return {text: as_floats(value) for text, value in stored.items()}

    def _exactly(self, questions: Sequence[tuple[Cloze, tuple[str, ...]]], memo: Memo) -> list[Scored]:
        layouts = [self._fitted(cloze, answers) for cloze, answers in questions]
        texts = list(chain.from_iterable(texts for texts, _ in layouts))
        asked = list(map(self._asked, texts))
        values = self._computed(asked, memo)
        scores = np.array([values[text][0] for text in asked], np.float32)
        if rows := {text: row for row, text in enumerate(text for text in values if text.wants_vector)}:
            places = [place for place, text in enumerate(asked) if text.wants_vector]
            vectors = torch.from_numpy(np.stack([values[text] for text in rows]))
            targets = [texts[place].ids[-1] for place in places]
            read = self._output.of_targets(vectors, [rows[asked[place]] for place in places], targets)
            scores[places] = finite(read).numpy()
        parts = np.split(scores, np.cumsum([len(texts) for texts, _ in layouts]))
        return [
            cut.of(Scored(part, has_unknown_tokens=self._has_unknown_tokens(texts[0])))
            for part, (texts, cut) in zip(parts, layouts, strict=False)
        ]

    def _shortlisted(
        self, clozes: Sequence[Cloze], answers: tuple[str, ...], size: int, memo: Memo
    ) -> Iterator[Scored]:
        """The answers that miss the shortlist keep their rough order, below all that made it."""
        roughs = list(self._rough(clozes, answers, memo))
        doubtful = [np.flatnonzero(~rough.exact) for rough in roughs]
        ranked = [
            places[np.argsort(-rough.scored.scores[places], kind="stable")]
            for rough, places in zip(roughs, doubtful, strict=True)
        ]
        questions = [
            (cloze, tuple(answers[place] for place in order[:size]))
            for cloze, order in zip(clozes, ranked, strict=True)
            if len(order)
        ]
        if any(len(order) > size for order in ranked):
            warn(
                f"Of the answers that take a text each, only a row's {size} most promising are scored "
                "exactly. --shortlist sets that number."
            )
        exact = iter(self._exactly(questions, memo) if questions else ())
        for (rough, _), order in zip(roughs, ranked, strict=True):
            if not len(order):
                yield rough
                continue
            listed, scores, rest = next(exact), rough.scores.copy(), order[size:]
            scores[order[:size]] = listed.scores
            if len(rest):
                scores[rest] -= max(0, scores[rest[0]] - listed.scores.min() + _BELOW)
            cut = Cut(listed.truncated, listed.dropped_shots)
            missed = np.isin(np.arange(len(scores)), rest) if len(rest) else None
            yield cut.of(replace(rough, scores=scores, shortlisted=missed))
