"""An ensemble's member, and its kinds: a prompt, one with shots, a contrast, a soft prompt, a head."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, ClassVar, cast

import numpy as np
import xxhash
from scipy.special import log_softmax

from promptsearch.backends.base import Backend, Scored, VectorBackend, require
from promptsearch.backends.recall import Memo, as_bytes
from promptsearch.backends.soft import TunableBackend
from promptsearch.cloze import Cloze
from promptsearch.errors import ModelError
from promptsearch.metrics.naive_bayes import word_counts
from promptsearch.records import Example, Floats
from promptsearch.scoring.calibration import CONTENT_FREE
from promptsearch.tasks.base import Space
from promptsearch.tasks.demonstrations import Demonstrations
from promptsearch.tasks.labels import LabelSpace
from promptsearch.template import Template
from promptsearch.text.words import spaced_out


@dataclass(frozen=True)
class Member(Template):
    """It gives scores for rows, has a price, and is stored as its `kind` and its fields.

    This class is a plain prompt. Another kind overrides what it does otherwise, and is listed in `KINDS`.
    """

    vectors: Floats | None = field(default=None, compare=False, repr=False)
    """What was fitted for it."""
    backend: Backend | None = field(default=None, compare=False, repr=False)
    """None is the predictor's own model."""
    contrast: float = 0
    shown: Demonstrations | None = field(default=None, repr=False)
    """Its own demonstrations, in place of the run's."""
    model: str | None = field(init=False)
    digest: str | None = field(init=False)

    kind: ClassVar[str] = ""
    """It is shown after the words, as in "[X] is [Y] ⟨soft⟩"."""
    is_head: ClassVar[bool] = False
    """Whether it scores the labels by fitted weights, and not by their words."""

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "model", self.backend and self.backend.name)
        digest = None if self.vectors is None else xxhash.xxh3_128_hexdigest(as_bytes(self.vectors))
        object.__setattr__(self, "digest", digest)

    def __str__(self) -> str:
        marks = [
            self.kind,
            f"{self.shown.shots.k} {self.shown.shots.choice}" if self.shown else "",
            f"{self.contrast:g}" if self.contrast else "",
            f"on {self.model}" if self.model else "",
        ]
        return f"{self.text} ⟨{' '.join(filter(None, marks))}⟩"

    def scored_by(self, model: Backend, space: Space) -> Backend:
        """Give what scores its filled texts, from the model that it is on."""
        return model

    def second_reading(self, row: Example) -> Example | None:
        """Give another row that its scores for this one depend on, which doubles its price."""
        return None

    def joined(self, cell: Scored, second: Scored) -> Scored:
        """Give its scores from those of a row and of the row's second reading."""
        return cell

    @property
    def queries(self) -> Hashable:
        """Equal for members of one model that share their queries, and None for one that takes none."""
        return self.text


class FewShot(Member):
    """It is asked after its own demonstrations."""

    kind = "shots"

    @property
    def queries(self) -> Hashable:
        return self.text, self.shown


class Contrast(Member):
    """It subtracts `contrast` times what the other columns suggest by themselves (Holtzman et al. 2021)."""

    kind = "contrast"

    def second_reading(self, row: Example) -> Example:
        return row.perturbed(CONTENT_FREE[0])

    def joined(self, cell: Scored, second: Scored) -> Scored:
        if second.shortlisted is not None or cell.bounded is not None or second.bounded is not None:
            raise ModelError("A contrast needs every answer's exact score. Drop the generator fairness.")
        return replace(
            cell, scores=log_softmax(cell.scores - self.contrast * second.scores).astype(np.float32)
        )

    @property
    def queries(self) -> Hashable:
        return self.text, self.contrast


class SoftTemplate(Member):
    """Its `vectors`, by layer, place and dimension, are added to the states of the model's top layers."""

    kind = "soft"

    def scored_by(self, model: Backend, space: Space) -> Backend:
        require(model, "tune soft prompts", "Use the local model that the soft prompt was tuned for.")
        return cast("TunableBackend", model).steered(cast("Any", self))

    @property
    def queries(self) -> Hashable:
        return self.text, self.digest


class Head(Member):
    """It reads the vector behind its template's scores. `vectors` has each label's weights and bias."""

    kind, is_head = "refit", True
    width: ClassVar[int] = -1
    """Where the weights end in a line of `vectors`."""

    def scored_by(self, model: Backend, space: Space) -> Backend:
        return _Headed(model, self, [len(label.words) for label in cast("LabelSpace", space).labels])

    def label_scores(self, logits: Floats, labels: int) -> Floats:
        """Give a score for each of so many labels, from one for each line of `vectors`."""
        return log_softmax(logits)  # type: ignore[no-any-return]

    def logits(
        self, model: Backend, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo
    ) -> Iterator[Scored]:
        require(model, "give vectors", "Use the model that the refit was fitted for.")
        weights = cast("Floats", self.vectors)[:, : self.width]
        for row in cast("VectorBackend", model).vectors(clozes, answers, memo):
            if len(row.scores) != weights.shape[1]:
                raise ModelError(
                    f"The refit was fitted for a model of another size than {model.name}. Use that."
                )
            yield replace(row, scores=np.einsum("ld,d->l", weights, row.scores))


class EachLabel(Head):
    """A head whose labels do not compete, since a row may have several."""

    kind = "each label"

    def label_scores(self, logits: Floats, labels: int) -> Floats:
        return logits


class Scope(Head):
    """It tells the texts that fit no label. `vectors` has each class's centre, and the least cosine with it.

    It has no weight. Its score for the last label is how far that is to lead the best of the others.
    """

    kind = "scope"

    def label_scores(self, logits: Floats, labels: int) -> Floats:
        return np.append(np.zeros(labels - 1), -logits.max())


class AnswerHead(Head):
    """It adds to its template's scores for some answers. `vectors` has each one's weights, bias and place."""

    kind, width = "head", -2

    def scored_by(self, model: Backend, space: Space) -> Backend:
        return _WithBonuses(model, self)


class WordCounts(Head):
    """A head on the counts of the input's words, which asks no model."""

    kind = "naive Bayes"

    def logits(
        self, model: Backend, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo
    ) -> Iterator[Scored]:
        texts = [
            spaced_out(" ".join(cloze.text[start:end] for start, end in cloze.inputs)) for cloze in clozes
        ]
        return map(Scored, word_counts(texts) @ cast("Floats", self.vectors)[:, :-1].T)

    @property
    def queries(self) -> Hashable:
        return None


KINDS = {
    kind.kind: kind
    for kind in (Member, FewShot, Contrast, SoftTemplate, Head, EachLabel, Scope, AnswerHead, WordCounts)
}


def as_member(template: Template) -> Member:
    """Give a plain template as the member that it is."""
    return template if isinstance(template, Member) else _prompt(template.text)


_prompt = lru_cache(4096)(Member)


def on_model(template: Template, model: Backend) -> Template:
    """Give a template of one model as the predictor of another holds it."""
    return replace(as_member(template), backend=model)


def backend_of(template: Template, own: Backend) -> Backend:
    return as_member(template).backend or own


class _Headed(Backend):
    """A model that scores by a head. `sizes` tells how many words each label has."""

    abilities = frozenset({"score"})

    def __init__(self, model: Backend, head: Head, sizes: Sequence[int]) -> None:
        self.name, self._model, self._head, self._sizes = model.name, model, head, sizes

    def fingerprint(self) -> str:
        return f"{self._model.fingerprint()} {self._head.digest}"

    def score(self, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo) -> Iterator[Scored]:
        for row in self._head.logits(self._model, clozes, answers, memo):
            logits = row.scores + cast("Floats", self._head.vectors)[:, -1]
            scores = self._head.label_scores(logits, len(self._sizes)).astype(np.float32)
            yield replace(row, scores=np.repeat(scores, self._sizes))


class _WithBonuses(Backend):
    """A model whose scores a head for facts adds to."""

    abilities = frozenset({"score"})

    def __init__(self, model: Backend, head: AnswerHead) -> None:
        self.name, self._model, self._head = model.name, model, head

    def fingerprint(self) -> str:
        return f"{self._model.fingerprint()} {self._head.digest}"

    def score(self, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo) -> Iterator[Scored]:
        biases, places = cast("Floats", self._head.vectors)[:, -2:].T
        bonuses = self._head.logits(self._model, clozes, answers, memo)
        for row, bonus in zip(self._model.score(clozes, answers, memo), bonuses, strict=True):
            scores = row.scores.copy()
            scores[places.astype(int)] += bonus.scores + biases
            yield replace(row, scores=log_softmax(scores))
