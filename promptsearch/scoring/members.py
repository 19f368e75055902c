"""Members of an ensemble that are more than words: on another model, with a fitted head, or contrasted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np
import xxhash
from scipy.special import log_softmax

from promptsearch.backends.base import Backend, Scored, VectorBackend, require
from promptsearch.backends.recall import Memo, as_bytes
from promptsearch.errors import ModelError
from promptsearch.metrics.naive_bayes import word_counts
from promptsearch.records import Floats
from promptsearch.template import Cloze, Template
from promptsearch.text.words import spaced_out


@dataclass(frozen=True)
class Member(Template):
    """With a `head`, labels are scored from the model's vector for the row, or from its words' counts."""

    backend: Backend | None = field(default=None, compare=False, repr=False)
    """None is the predictor's own."""
    head: Floats | None = field(default=None, compare=False, repr=False)
    """A line for each label: its weights, and then its bias."""
    counts_words: bool = False
    contrast: float = 0
    """How many times it subtracts its scores for the same row with the main input left blank."""
    model: str | None = field(init=False)
    digest: str | None = field(init=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "model", self.backend and self.backend.name)
        digest = None if self.head is None else xxhash.xxh3_128_hexdigest(as_bytes(self.head))
        object.__setattr__(self, "digest", digest)

    def __str__(self) -> str:
        kind = "naive Bayes" if self.counts_words else "refit" * (self.head is not None)
        kind = f"contrast {self.contrast:g}" if self.contrast else kind
        return f"{self.text} ⟨{' on '.join([kind, self.model]).strip() if self.model else kind}⟩"


def has_head(template: Template) -> bool:
    return isinstance(template, Member) and template.head is not None


def contrast_of(template: Template) -> float:
    return template.contrast if isinstance(template, Member) else 0


def contrasted(cell: Scored, blank: Scored, strength: float) -> Scored:
    """Take out what the row's other columns suggest by themselves (Holtzman et al. 2021)."""
    if blank.shortlisted is not None or cell.bounded is not None or blank.bounded is not None:
        raise ModelError("A contrast needs every answer's exact score. Drop the generator fairness.")
    return replace(cell, scores=log_softmax(cell.scores - strength * blank.scores).astype(np.float32))


def backend_of(template: Template, own: Backend) -> Backend:
    return (isinstance(template, Member) and template.backend) or own


class Headed(Backend):
    """A model that scores by a member's head. `sizes` tells how many words each label has."""

    abilities = frozenset({"score"})

    def __init__(self, backend: Backend, member: Member, sizes: Sequence[int]) -> None:
        self.name, self._backend, self._member, self._sizes = backend.name, backend, member, sizes

    def fingerprint(self) -> str:
        return f"{self._backend.fingerprint()} {self._member.digest}"

    def score(self, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo) -> Iterator[Scored]:
        head: Any = self._member.head
        if self._member.counts_words:
            texts = [
                spaced_out(" ".join(cloze.text[start:end] for start, end in cloze.inputs)) for cloze in clozes
            ]
            rows: Iterator[Scored] = map(Scored, word_counts(texts) @ head[:, :-1].T)
        else:
            require(self._backend, "give vectors", "Use the model that the refit was fitted for.")
            rows = map(self._read, cast("VectorBackend", self._backend).vectors(clozes, answers, memo))
        for row in rows:
            scores = log_softmax(row.scores + head[:, -1]).astype(np.float32)
            yield replace(row, scores=np.repeat(scores, self._sizes))

    def _read(self, row: Scored) -> Scored:
        weights = cast("Floats", self._member.head)[:, :-1]
        if len(row.scores) != weights.shape[1]:
            raise ModelError(f"The refit was fitted for a model of another size than {self.name}. Use that.")
        return replace(row, scores=np.einsum("ld,d->l", weights, row.scores))


def on_model(template: Template, model: Backend) -> Template:
    """Give a template of one model as the predictor of another holds it."""
    return Member(template.text, model, contrast=contrast_of(template))
