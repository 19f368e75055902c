"""Classification: a few labels, each with the words that stand for it in the slot."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from promptsearch.backends.loading import DEFAULT_MODEL_FOR_LABELS, DEFAULT_MODEL_FOR_NAMES
from promptsearch.data.answer_lists import Answers, Labels, written_out
from promptsearch.data.cells import NO_LABEL, cell_text, share_in
from promptsearch.data.cells import label_key as label_key
from promptsearch.data.lists.labels import DESCRIBED
from promptsearch.errors import InputError, counted, some
from promptsearch.records import Answer, Example, Floats
from promptsearch.tasks.base import Space, Spell
from promptsearch.tasks.metrics import Metric
from promptsearch.tasks.task import BareTask, Task

_MOST_LABELS_FOUND = 500
_HOW = "Write them as 0=terrible,1=great, and several words as great|good."


@dataclass(frozen=True)
class Classification(BareTask):
    """Texts and labels, under the user's own template."""

    none_label: str | None = None
    multi_label: bool = False

    default_model = DEFAULT_MODEL_FOR_LABELS
    puts_labels_in_words: ClassVar[bool] = True

    def predicting(self, none_label: str | None, *, multi_label: bool) -> Self:
        if none_label is not None and multi_label:
            raise InputError(
                "With --multi-label, a text that fits no label gets an empty list. Drop --none-label."
            )
        if none_label is not None and not label_key(none_label):
            raise InputError("--none-label is empty. Give it a name, such as other.")
        return replace(self, none_label=none_label, multi_label=multi_label)

    @property
    def _usual_metric(self) -> Metric:
        return "f1" if self.multi_label else super()._usual_metric

    def among(self, answers: Answers, train: Sequence[Example] | None = None, rows: object = None) -> Self:
        label_space(self)  # So that bad labels are refused before a model loads.
        return super().among(answers)

    def fitted(self, rows: Iterable[Example], labels: Labels | None) -> Self:
        if labels is not None or self.labels is not None:
            return super().fitted(rows, labels)
        found = {label_key(answer): answer for row in rows if row.input for answer in row.answers}
        if self.multi_label:
            found.pop(NO_LABEL, None)
        if not 2 <= len(found) <= _MOST_LABELS_FOUND:
            raise InputError(
                f"The rows have {counted(len(found), 'label')}, and a classifier takes from 2 to "
                f"{_MOST_LABELS_FOUND}. Name them, as in --labels=sports,politics, or give --answer-column."
            )
        return replace(self, labels=[found[key] for key in sorted(found)])


@dataclass(frozen=True)
class NamedClasses(Classification):
    """Texts and labels with no template. It gets its own once the model is known."""

    default_model = DEFAULT_MODEL_FOR_NAMES


CLASSIFICATION = Classification("classification", ())
NAMED_CLASSES = NamedClasses("classification", ())


@dataclass(frozen=True)
class Label:
    value: Answer
    given: tuple[str, ...]
    found: tuple[str, ...] = ()
    description: str = ""

    @classmethod
    def of(cls, value: Answer, given: Sequence[str], found: Sequence[str] = ()) -> Self:
        """The first of the given words may end in a description."""
        name, _, description = given[0].partition(DESCRIBED)
        return cls(value, (name.strip(), *given[1:]), tuple(found), description.strip())

    @property
    def words(self) -> tuple[str, ...]:
        return self.given + self.found

    @property
    def as_written(self) -> list[str]:
        """The given words, as `of` takes them."""
        return [self.given[0] + (self.description and DESCRIBED + self.description), *self.given[1:]]

    @property
    def name(self) -> str:
        return self.given[0] + (self.description and f" ({self.description})")


@dataclass(frozen=True)
class LabelSpace(Space):
    """A label's score is the mean of its words' log scores, so that more words give it no advantage."""

    labels: tuple[Label, ...]
    task: Task = field(default=CLASSIFICATION, compare=False)
    outside = "a label that is not listed"
    remedy = "--labels names each label as the file writes it, then its word."

    def __post_init__(self) -> None:
        object.__setattr__(self, "answers", tuple(label.value for label in self.labels))
        object.__setattr__(self, "words", tuple(word for label in self.labels for word in label.words))

    @property
    def names(self) -> list[str]:
        return [label.name for label in self.labels]

    @cached_property
    def described(self) -> tuple[str, ...]:
        return tuple(word for label in self.labels for word in (label.name, *label.words[1:]))

    def positions(self, answers: Iterable[str]) -> dict[str, int]:
        known = {label_key(value): position for position, value in enumerate(self.answers)}
        return {answer: known[key] for answer in set(answers) if (key := label_key(answer)) in known}

    def written(self, answer: str) -> str | None:
        return self._first_words.get(label_key(answer))

    @cached_property
    def _first_words(self) -> dict[str, str]:
        return {label_key(label.value): label.given[0] for label in self.labels}

    def from_words(self, scores: Floats) -> Floats:
        ends = np.cumsum([len(label.words) for label in self.labels])
        return np.stack([part.mean(axis=-1) for part in np.split(scores, ends[:-1], axis=-1)], axis=-1)

    def as_given(self) -> "LabelSpace":
        return self.with_found([()] * len(self.labels))

    def with_found(self, found: Sequence[Sequence[str]]) -> "LabelSpace":
        pairs = zip(self.labels, found, strict=True)
        return replace(self, labels=tuple(replace(label, found=tuple(words)) for label, words in pairs))

    def checked(self, spell: Spell) -> "LabelSpace":
        """Refuse words that the model cannot write or tell apart: their labels could never win fairly."""
        seen: dict[str, str] = {}
        for word, spelling in zip(self.words, spell(self.words), strict=True):
            if spelling is None:
                raise InputError(f"The model cannot spell the label word {word!r}. Choose another.")
            if spelling in seen:
                raise InputError(
                    f"The model reads the label words {seen[spelling]!r} and {word!r} alike. Keep one."
                )
            seen[spelling] = word
        return self


def label_space(task: Task) -> LabelSpace:
    assert task.labels is not None
    space = parse_labels(task.labels)
    if task.null is not None and label_key(task.null) not in map(label_key, space.answers):
        raise InputError(f"The null label {some([task.null])} is not among the labels. Add it.")
    labels = space.labels
    if (for_none := NO_LABEL if task.multi_label else task.none_label) is not None:
        labels = _with_last(labels, for_none)
    if isinstance(task, Classification) and task.puts_labels_in_words:
        labels = tuple(map(_in_words, labels))
    return LabelSpace(labels, task)


def _with_last(labels: Sequence[Label], name: str) -> tuple[Label, ...]:
    """The label of the texts that fit no other is always the last, whether it was listed or not."""
    others = [label for label in labels if label_key(label.value) != label_key(name)]
    listed = [label for label in labels if label not in others]
    return *others, listed[0] if listed else Label(name.strip(), (name.strip(),))


def _in_words(label: Label) -> Label:
    """A label that is its own word is read as "rate book", though it is written rate_book or RateBook."""
    if label.given[0] != str(label.value):
        return label
    words = " ".join(filter(None, re.split(r"_|(?<=[a-z]{2})(?=[A-Z][a-z])", label.given[0])))
    return label if words in ("", label.given[0]) else replace(label, given=(words.lower(), *label.given[1:]))


def read_shares(shares: str | Mapping[Answer, float] | None, space: Space) -> Floats | None:
    """Give each label's share, from "spam=0.1,ham=0.9". Labels that are left out share the rest equally."""
    if shares is None:
        return None
    pairs = shares.items() if isinstance(shares, Mapping) else map(_pair, str(shares).split(","))
    values = np.full(len(space.answers), np.nan)
    for label, share in pairs:
        if not (place := space.positions([str(label)])) or not (value := share_in(str(share).strip())):
            raise InputError(
                f"--shares has {some([f'{label}={share}'])}. Give labels with shares above 0, as in "
                f"{space.answers[0]}=0.8. The labels are {some(space.answers)}."
            )
        values[place[str(label)]] = value
    rest, others = 1 - np.nansum(values), np.isnan(values)
    if rest <= 0 if others.any() else abs(rest) > 0.02:
        raise InputError(
            f"--shares sum to {1 - rest:.3g}. They must sum to 1, or less if labels are left out."
        )
    values[others] = rest / max(others.sum(), 1)
    return values / values.sum()  # type: ignore[no-any-return]


def parse_labels(labels: Labels, fewest: int = 2) -> LabelSpace:
    """A label with no `=` is its own word. The comma of SemEval's "(e1,e2)" parts nothing.

    >>> parse_labels("0=terrible, 1=great|good").words, parse_labels("sports,science").answers
    (('terrible', 'great', 'good'), ('sports', 'science'))
    """
    pairs: Iterable[tuple[Any, Any]]
    if isinstance(labels := written_out(labels), Mapping):
        pairs = labels.items()
    elif isinstance(labels, str):
        pairs = map(_pair, filter(str.strip, re.split(r",(?!\s*e[12]\))", labels)))
    elif isinstance(labels, list | tuple) and all(isinstance(name, str) for name in labels):
        pairs = ((name.partition(DESCRIBED)[0].strip(), [name]) for name in labels)
    else:
        raise InputError(
            f"Cannot read labels from {some([labels])}. Give a string, names or a mapping. {_HOW}"
        )
    parsed = tuple(_label(value, words) for value, words in pairs)
    keys = [label_key(label.value) for label in parsed]
    if repeated := [label.value for label, key in zip(parsed, keys, strict=True) if keys.count(key) > 1]:
        raise InputError(f"The labels {some(repeated)} are one label. {_HOW}")
    if len(parsed) < fewest:
        raise InputError(f"A classifier needs at least two labels, unlike {some([labels])}. {_HOW}")
    return LabelSpace(parsed)


def label_keys(labels: Labels | None) -> frozenset[str]:
    return frozenset(() if labels is None else map(label_key, parse_labels(labels, fewest=1).answers))


def _pair(entry: str) -> tuple[str, str]:
    value, sign, words = entry.rpartition("=")
    if not sign and ":" in entry:
        raise InputError(f"The label {entry.strip()!r} has a colon in place of =. {_HOW}")
    return (value.strip() if sign else words.partition("|")[0].partition(DESCRIBED)[0].strip()), words


def _label(value: Answer, words: str | Sequence[str]) -> Label:
    listed = words.split("|") if isinstance(words, str) else words
    if not isinstance(listed, Sequence) or not all(isinstance(word, str) for word in listed):
        raise InputError(f"The words of the label {value!r} must be text, unlike {some([words])}. {_HOW}")
    cleaned = tuple(dict.fromkeys(cell_text(word, "A label word") for word in listed))
    if not cleaned or not all(cleaned) or not label_key(value):
        raise InputError(f"The label {value!r} or one of its words is empty. {_HOW}")
    return Label.of(value if isinstance(value, str | int) else cell_text(value, "A label"), cleaned)
