"""What perturbations draw on: training rows, a user's names, and models that are loaded on first use."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from promptsearch.backends.base import Backend
from promptsearch.backends.loading import DEFAULT_MODEL_FOR_LABELS, load_model
from promptsearch.cloze import Cloze
from promptsearch.data.names import Name
from promptsearch.perturbations.sentences import Rewriter
from promptsearch.records import Example, Span
from promptsearch.scoring.cache import ScoreCache
from promptsearch.scoring.scorer import Scorer
from promptsearch.tasks.facts import FACTS
from promptsearch.tasks.task import Task

NAMED_ROLES = ("tag", "subject", "object")
_SAME_KIND = {
    "per": "person",
    "people": "person",
    "loc": "location",
    "gpe": "location",
    "film": "movie",
    "org": "organization",
    "organisation": "organization",
}
Kept = TypeVar("Kept")


def kind_key(kind: str) -> str:
    """One spelling for PER, PERSON and person."""
    return _SAME_KIND.get(kind.lower(), kind.lower())


@dataclass(frozen=True, eq=False)
class Sources:
    task: Task = FACTS
    train: Sequence[Example] = ()
    names: Sequence[Name] = ()
    rows: Sequence[Example] = ()
    """The whole of the file that is transformed, in its order."""
    word_model: Backend | str | None = None
    rewriter: Rewriter = field(default_factory=Rewriter)
    _kept: dict[Hashable, Any] = field(default_factory=dict)

    def derived(self, make: Callable[..., Kept], *settings: Hashable) -> Kept:
        """`make(self, *settings)`, computed once."""
        if (make, settings) not in self._kept:
            self._kept[make, settings] = make(self, *settings)
        kept: Kept = self._kept[make, settings]
        return kept

    @cached_property
    def pools(self) -> dict[str, Counter[str]]:
        """By kind, how often each name is in the training rows. The user's names may be there never."""
        pools: dict[str, Counter[str]] = defaultdict(Counter)
        for row in self.train:
            for mark in row.marked(*NAMED_ROLES):
                pools[kind_key(mark.kind)][row.text_of(mark)] += 1
        for name in self.names:
            pools[kind_key(name.kind)][name.text] += 0
        return {kind: Counter(dict(sorted(names.items()))) for kind, names in pools.items() if kind}

    def aliases(self, name: str) -> list[str]:
        return [alias for alias in self._aliases.get(name.lower(), ()) if alias.lower() != name.lower()]

    def description(self, name: str) -> str:
        return self._descriptions.get(name.lower(), "")

    def proposals(self, text: str, span: Span, most: int) -> list[str]:
        """The word model's likeliest words in place of a span."""
        start, end = span
        cloze = Cloze(text[:start] + text[end:], start, ((0, start), (start, len(text) - end + start)))
        vocabulary = self._scorer.helpers.word_model.vocabulary()
        return [
            vocabulary[place]
            for place in np.argsort(-self._scorer.helpers.fill([cloze])[0], kind="stable")[:most]
        ]

    @cached_property
    def _scorer(self) -> Scorer:
        model = self.word_model or DEFAULT_MODEL_FOR_LABELS
        backend = load_model(model) if isinstance(model, str) else model
        return Scorer(backend, ScoreCache(gigabytes=0), word_model=backend)

    @cached_property
    def _aliases(self) -> dict[str, list[str]]:
        """In training rows, mentions with one identifier are aliases."""
        by_id: dict[str, set[str]] = defaultdict(set)
        for row in self.train:
            for mark in row.marked(*NAMED_ROLES):
                by_id[mark.detail].add(row.text_of(mark))
        groups = [
            *(names for key, names in by_id.items() if key),
            *({name.text, *name.aliases} for name in self.names),
        ]
        aliases: dict[str, set[str]] = defaultdict(set)
        for group in groups:
            for name in group if len(group) > 1 else ():
                aliases[name.lower()] |= group
        return {name: sorted(others) for name, others in aliases.items()}

    @cached_property
    def _descriptions(self) -> dict[str, str]:
        """A training row that gives a person's title describes them."""
        titles = {
            row.columns[
                "subject"
            ].lower(): f"a{'n' * (row.columns['object'][:1].lower() in 'aeiou')} {row.columns['object']}"
            for row in sorted(self.train, key=lambda row: row.input)
            if "per:title" in row.answers and "subject" in row.columns
        }
        described = [name for name in self.names if name.description]
        return titles | {
            spelling.lower(): name.description
            for name in described
            for spelling in (*name.aliases, name.text)
        }
