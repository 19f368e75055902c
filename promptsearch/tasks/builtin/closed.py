"""The tasks whose answer is one of a few labels."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Self

from promptsearch.data.answer_lists import Labels
from promptsearch.data.task_formats.tagged import untagged
from promptsearch.errors import InputError
from promptsearch.records import Example
from promptsearch.tasks.builtin.inventories import SEMEVAL_RELATIONS, TACRED_RELATIONS, relation_words
from promptsearch.tasks.labels import label_key, parse_labels
from promptsearch.tasks.layout import Fields, Layout, field_named, offset, unpacked, words_of
from promptsearch.tasks.task import Task
from promptsearch.text.spans import joined

ENTAILMENT, CONTRADICTION, NOT_ENTAILMENT = "entailment", "contradiction", "not_entailment"
_FEWEST_ROWS_TO_TELL = 10
_NULLS = ("no_relation", "other", "na", "none")
_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_POLARITIES = {"pos": "positive", "neg": "negative", "neu": "neutral"}


@dataclass(frozen=True)
class _Closed(Task):
    def fitted(self, rows: Iterable[Example], labels: Labels | None) -> Self:
        """A user's labels may be spelled as in the file."""
        if labels is None:
            return self
        spelled = self.layout.spellings
        given = parse_labels(labels).labels
        return replace(
            self, labels={spelled.get(label_key(label.value), label.value): label.given for label in given}
        )


@dataclass(frozen=True)
class Inference(_Closed):
    layout = Layout(
        ("example_premise", "premise", "sentence1", "input"),
        ("gold_label", "label"),
        {"hypothesis": ("example_hypotheis", "hypothesis", "sentence2")},
        spellings={"0": ENTAILMENT, "1": "neutral", "2": CONTRADICTION, "non-entailment": NOT_ENTAILMENT}
        | {label: label for label in (ENTAILMENT, "neutral", CONTRADICTION, NOT_ENTAILMENT)},
    )

    def fitted(self, rows: Iterable[Example], labels: Labels | None) -> Self:
        seen = Counter(answer for row in rows for answer in row.answers)
        if labels is None and NOT_ENTAILMENT in seen:
            labels = {ENTAILMENT: "yes", NOT_ENTAILMENT: "no"}
        elif labels is None and CONTRADICTION not in seen and seen["neutral"] >= _FEWEST_ROWS_TO_TELL:
            raise InputError(
                "No row is a contradiction, so 1 or neutral may mean not entailed. If it does, give "
                "--labels=0=yes,1=no, and otherwise --labels=0=yes,1=maybe,2=no."
            )
        return super().fitted(rows, labels)


@dataclass(frozen=True)
class Matching(_Closed):
    layout = Layout(
        ("question1", "sentence1", "#1 String", "text1", "input"),
        ("is_duplicate", "quality", "label"),
        {"other": ("question2", "sentence2", "#2 String", "text2")},
        spellings=dict.fromkeys(("1", "true", "equivalent", "duplicate", "paraphrase"), "1")
        | dict.fromkeys(("0", "false", "not_equivalent", "not_duplicate", "not_paraphrase"), "0"),
    )


@dataclass(frozen=True)
class Aspect(_Closed):
    layout = Layout(
        ("text", "sentence", "input"),
        ("label", "polarity", "sentiment"),
        {"aspect": ("aspect", "term", "target")},
        marked=("aspect",),
        spellings=_POLARITIES | {polarity: polarity for polarity in _POLARITIES.values()},
    )


@dataclass(frozen=True)
class Sentiment(_Closed):
    layout = Layout(spellings=_POLARITIES | {"0": "negative", "1": "positive"})


@dataclass(frozen=True)
class Winograd(_Closed):
    layout = Layout(
        ("text", "sentence", "input"),
        ("label", "correct_answer", "answer"),
        {
            "pronoun": ("pronoun", "pron"),
            "a": ("a", "answer_a", "option1"),
            "b": ("b", "answer_b", "option2"),
        },
        marked=("pronoun",),
    )


def _with_arguments(fields: Fields, chosen: str | None, where: str) -> Fields:
    """From TACRED's tokens and inclusive ends, OpenNRE's `h` and `t`, or a text with <e1> and <e2>."""
    if field_named(fields, "subject") is not None:
        return {}
    if (tokens := field_named(fields, "token", "tokens")) is None:
        found = untagged(str(field_named(fields, "text", "sentence") or ""))
        return found | {"input": found["text"]} if "subject" in found else {}
    text, spans = joined([_BRACKETS.get(token, token) for token in words_of(tokens, "tokens", where)])
    more: Fields = {"input": text}
    for role, short, letter in (("subject", "subj", "h"), ("object", "obj", "t")):
        first, last, kind = (field_named(fields, f"{short}_{part}") for part in ("start", "end", "type"))
        if isinstance(option := unpacked(fields.get(letter)), Mapping) and len(option.get("pos", ())) == 2:
            first, last, kind = option["pos"][0], (offset(option["pos"][1]) or 0) - 1, option.get("type")
        first, last = offset(first), offset(last)
        if first is None or last is None or not 0 <= first <= last < len(spans):
            raise InputError(f"{where}: {short}_start and {short}_end are not among its {len(spans)} tokens.")
        start, end = spans[first][0], spans[last][1]
        more |= {role: text[start:end], f"{role}_start": start, f"{role}_type": kind}
    return more


@dataclass(frozen=True)
class Relation(Task):
    layout = Layout(
        ("text", "sentence", "input", "token", "tokens"),
        ("label", "relation"),
        {"subject": (), "object": ()},
        marked=("subject", "object"),
        convert=_with_arguments,
    )

    def fitted(self, rows: Iterable[Example], labels: Labels | None) -> Self:
        """All of SemEval's or TACRED's relations if the rows have no others; else those of the rows."""
        seen = sorted({answer for row in rows for answer in row.answers})
        if labels is None and not seen:
            return self
        if labels is None:
            keys = set(map(label_key, seen))
            known = (
                inventory
                for inventory in (SEMEVAL_RELATIONS, TACRED_RELATIONS)
                if keys <= set(map(label_key, inventory))
            )
            labels = relation_words(next(known, seen))
        null = next((answer for answer in parse_labels(labels).answers if label_key(answer) in _NULLS), None)
        return replace(self, labels=labels, null=None if null is None else str(null))


INFERENCE = Inference(
    "inference",
    (
        "Premise: [X]\nHypothesis: {hypothesis}\nDoes the premise imply it? Yes, no or maybe? [Y]",
        '[X]\nGiven that, is it true that "{hypothesis}"? Answer yes, no or maybe.\n[Y]',
        "Suppose this: [X]\nCan we conclude this: {hypothesis}\nOptions: yes, maybe, no.\nAnswer: [Y]",
    ),
    labels={ENTAILMENT: "yes", "neutral": "maybe", CONTRADICTION: "no"},
)
MATCHING = Matching(
    "matching",
    (
        "First: [X]\nSecond: {other}\nDo these two mean the same? Yes or no? [Y]",
        '"[X]"\n"{other}"\nIs the second a paraphrase of the first? Answer yes or no.\n[Y]',
        "Say whether the two texts could stand in for each other.\n1. [X]\n2. {other}\nYes or no: [Y]",
    ),
    labels={"0": "no", "1": "yes"},
)
ASPECT = Aspect(
    "aspect",
    (
        "Review: [X]\nIs the opinion of the {aspect} positive, negative or neutral? [Y]",
        '[X]\nHow does the writer feel about "{aspect}"? Options: positive, neutral, negative.\nAnswer: [Y]',
        "Judge one aspect as negative, neutral or positive.\nAspect: {aspect}\nText: [X]\nSentiment: [Y]",
    ),
    labels={polarity: polarity for polarity in _POLARITIES.values()},
)
SENTIMENT = Sentiment(
    "sentiment",
    (
        "Review: [X]\nIs this review positive or negative? [Y]",
        "[X]\nHow does the writer feel? Options: negative, positive.\nAnswer: [Y]",
        "Judge the text as positive or negative.\nText: [X]\nSentiment: [Y]",
    ),
    labels={"negative": "negative", "positive": "positive"},
)
WINOGRAD = Winograd(
    "winograd",
    (
        '[X]\nWho or what is "{pronoun}"?\nA. {a}\nB. {b}\nAnswer A or B: [Y]',
        'Text: [X]\nDoes "{pronoun}" refer to (A) {a} or to (B) {b}? [Y]',
        'Pick the letter of what "{pronoun}" stands for.\n[X]\nA: {a}\nB: {b}\nLetter: [Y]',
    ),
    labels={"A": "A", "B": "B"},
)
RELATION = Relation(
    "relation",
    (
        '[X]\nWhat is the relation between "{subject}" and "{object}"? [Y]',
        "Sentence: [X]\nFirst: {subject}\nSecond: {object}\nName how the first relates to the second: [Y]",
        '[X]\nIn this sentence, "{subject}" and "{object}" stand in the relation of: [Y]',
    ),
    labels=relation_words(SEMEVAL_RELATIONS),
    null="Other",
)
