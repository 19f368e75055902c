"""Named entities and parts of speech: the model lists texts with their tags."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property
from typing import Any, ClassVar, Self

from promptsearch.data.answer_lists import Labels
from promptsearch.data.task_formats.tagged import ENTITY_TAG
from promptsearch.errors import InputError, some
from promptsearch.forms import NUMBER, Form, any_of, one_of, record
from promptsearch.records import Example, Mark
from promptsearch.tasks.builtin import inventories
from promptsearch.tasks.builtin.replies import Item, parse_items
from promptsearch.tasks.labels import parse_labels
from promptsearch.tasks.layout import Fields, Layout, field_named, offset, words_of
from promptsearch.tasks.marks import TAG, tags_as_answer
from promptsearch.tasks.task import Task, plurality
from promptsearch.template import Template, is_literal
from promptsearch.text.spans import chunks, joined, occurrences, phrases

NOWHERE = -1
_INPUTS = ("tokens", "token", "words", "input", "text", "sentence")
_TOKENS_ROUNDED_TO = 32
_MOST_TOKENS_OF_A_NAME = 12
# OpenAI takes 1,000 listed values in a schema.
_MOST_LISTED_NAMES = 900


def _tokens_and_tags(fields: Fields, names: Sequence[str], where: str) -> tuple[Fields, Any, list[str]]:
    """`tagged` stands in for the answer until the reader has made that from the marks."""
    if "marks" in fields or (listed := field_named(fields, *_INPUTS[:3])) is None:
        return {"tagged": TAG} if "marks" in fields else {}, [], []
    text, spans = joined(words_of(listed, "tokens", where))
    if (given := field_named(fields, *names)) is None:
        return {"input": text}, spans, []
    if len(tags := words_of(given, "tags", where)) != len(spans):
        raise InputError(f"{where}: {len(spans)} tokens have {len(tags)} tags. Give one for each.")
    if tags and all(map(str.isdecimal, tags)):
        raise InputError(f"{where}: the tags are numbers. Write their names, such as B-PER or NOUN.")
    return {"input": text, "tagged": TAG}, spans, tags


def _with_entities(fields: Fields, chosen: str | None, where: str) -> Fields:
    more, spans, tags = _tokens_and_tags(
        fields, [chosen] if chosen else ("ner_tags", "tags", "labels"), where
    )
    if odd := [tag for tag in tags if not ENTITY_TAG.fullmatch(tag)]:
        raise InputError(f"{where}: {some(odd)} is no entity tag. Write O, or a prefix and a type, as B-PER.")
    marks = [
        {"start": spans[first][0], "end": spans[end - 1][1], "kind": kind}
        for first, end, kind in chunks(tags)
    ]
    return more | ({"marks": marks} if tags else {})


def _with_parts(fields: Fields, chosen: str | None, where: str) -> Fields:
    more, spans, tags = _tokens_and_tags(fields, [chosen] if chosen else ("upos", "pos_tags", "tags"), where)
    fine = words_of(fields.get("xpos") or tags, "tags", where)
    marks = [
        {"start": start, "end": end, "kind": tag, "detail": fine_tag}
        for (start, end), tag, fine_tag in zip(
            spans, tags, fine if len(fine) == len(tags) else tags, strict=False
        )
    ]
    return more | ({"marks": marks} if tags else {})


@dataclass(frozen=True, kw_only=True)
class Tagging(Task):
    """`labels` maps each tag to its word. The templates' <tags> and <format> are filled in from that."""

    as_json: bool = False
    is_held: bool = True
    """False under a template that asks for some format of its own."""

    stop = ("\n\n",)
    keys: ClassVar[tuple[str, str]]
    json_form: ClassVar[str]
    tokens_per_word: ClassVar[int]

    @property
    def writes(self) -> bool:
        return True

    @cached_property
    def words(self) -> dict[str, str]:
        return {
            str(label.value): label.given[0] for label in parse_labels(self.labels or "", fewest=1).labels
        }

    @cached_property
    def tags(self) -> dict[str, str]:
        """By each code and word in lower case."""
        pairs = [
            (word, str(label.value))
            for label in parse_labels(self.labels or "", fewest=1).labels
            for word in label.given
        ]
        return {spelling.lower(): tag for spelling, tag in [*((word, word) for word in self.words), *pairs]}

    def starting(self) -> list[Template]:
        form = self.json_form if self.as_json else '"{}: {}", separated by semicolons'.format(*self.keys)
        if not is_literal(words := ", ".join(self.words.values())):
            raise InputError(f"The tags {some([words])} hold a placeholder. Give them words with --labels.")
        return [
            Template(template.replace("<format>", form).replace("<tags>", words))
            for template in self.templates
        ]

    def asked(self, templates: Sequence[Template], *, has_braces: bool) -> Self:
        if not templates:
            return replace(self, as_json=has_braces, is_held=True)
        text = templates[0].text.lower()
        return replace(self, as_json="json" in text, is_held="json" in text or "semicolon" in text)

    def tokens_for(self, example: Example) -> int:
        """Rounded up, so that rows share batches."""
        words = max(len(example.input.split()), len(example.input) // 8)
        needed = words * self.tokens_per_word * (3 if self.as_json else 1) + _TOKENS_ROUNDED_TO
        return min(self.max_tokens, (needed // _TOKENS_ROUNDED_TO + 1) * _TOKENS_ROUNDED_TO)

    def written(self, answer: str) -> str:
        pairs = [
            (text, self.words[kind])
            for text, tag in json.loads(answer)
            if (kind := self.tags.get(tag.lower()))
        ]
        if self.as_json:
            return json.dumps(self.as_object(pairs), ensure_ascii=False)
        return "; ".join(f"{text}: {word}" for text, word in pairs) or "none"

    def as_object(self, entries: Sequence[Sequence[Any]]) -> dict[str, Any]:
        """Give the JSON of a reply, from each text with its tag."""
        raise NotImplementedError

    def tag_of(self, item: Item) -> str:
        """One that is not listed stays as it was written."""
        return self.tags.get(item.tag.lower().strip(" \"'"), item.tag)


@dataclass(frozen=True, kw_only=True)
class Entities(Tagging):
    """An output is a set of marks. One whose text the input lacks starts NOWHERE, and keeps that text."""

    layout = Layout(_INPUTS, ("tagged", "ner_tags", "tags", "labels"), convert=_with_entities)
    keys, tokens_per_word = ("entity", "type"), 2
    json_form = 'a JSON list of objects with the keys "entity" and "type"'

    def fitted(self, rows: Iterable[Example], labels: Labels | None) -> Self:
        seen = sorted({mark.kind for row in rows for mark in row.marked(TAG)})
        return replace(self, labels=labels or _entity_words(seen) or self.labels)

    def prepared(self, example: Example) -> Example:
        """Entities of other types are no part of the task."""
        if not example.answers:
            return example
        kept = [mark for mark in example.marks if mark.kind.lower() in self.tags]
        row = replace(example, marks=tuple(mark._replace(kind=self.tags[mark.kind.lower()]) for mark in kept))
        return replace(row, answers=tags_as_answer(row))

    def as_object(self, entries: Sequence[Sequence[Any]]) -> dict[str, Any]:
        keys = (*self.keys, "explanation", "confidence")
        return {"entities": [dict(zip(keys, entry, strict=False)) for entry in entries]}

    def form_for(self, example: Example, *, explained: bool = False) -> Form | None:
        """An entity is a phrase of the input, and its type a listed one."""
        if not self.is_held:
            return None
        names = [name for name in phrases(example.input, _MOST_TOKENS_OF_A_NAME) if _is_plain(name)]
        is_listed = 0 < len(names) <= _MOST_LISTED_NAMES
        if self.as_json:
            more = {"explanation": {"type": "string"}, "confidence": {"type": "number"}} if explained else {}
            name = one_of(names) if is_listed else {"type": "string"}
            item = record({"entity": name, "type": one_of(self.words.values()), **more})
            return Form.of(record(entities={"type": "array", "items": item}))
        entry = (any_of(names) if is_listed else r"[^;|\n]+") + f": {any_of(self.words.values())}"
        entry += rf" \| [^;|\n]+ \| {NUMBER}" if explained else ""
        return Form(f" ?(?:none|{entry}(?:; {entry})*)")

    def read(self, reply: str, example: Example) -> frozenset[Mark] | None:
        items = parse_items(reply, self.tags)
        return None if items is None else frozenset(self.located(items, example.input))

    def located(self, items: Sequence[Item], text: str) -> dict[Mark, Item]:
        """Each takes the next free place. One that is listed more often than it occurs counts once."""
        found: dict[Mark, Item] = {}
        cursor = 0
        for item in items:
            start, end, tag = offset(item.more.get("start")), offset(item.more.get("end")), self.tag_of(item)
            if start is not None and end is not None and 0 <= start < end <= len(text):
                spans = [(start, end)]
            else:
                spans = sorted(occurrences(text, item.text), key=lambda span: span[0] < cursor)
            taken = {mark.span for mark in found}
            span = next((span for span in spans if span not in taken), spans[0] if spans else None)
            cursor = span[1] if span else cursor
            found.setdefault(
                Mark(*span, TAG, tag) if span else Mark(NOWHERE, NOWHERE, TAG, tag, item.text), item
            )
        return found

    def judge(self, output: Any, example: Example) -> tuple[float, float]:
        true, given = {mark._replace(detail="") for mark in example.marked(TAG)}, output or frozenset()
        return 2 * len(true & given), len(true) + len(given)

    def is_outside(self, output: Any, example: Example) -> bool:
        return any(mark.start == NOWHERE or mark.kind not in self.words for mark in output)

    def vote(self, outputs: Sequence[Any], weights: Sequence[float]) -> frozenset[Mark]:
        """Each entity that has over half of the weight, or half with the first member's."""
        totals: Counter[Mark] = Counter()
        for voted, weight in zip(outputs, weights, strict=True):
            totals.update(dict.fromkeys(voted, weight / sum(weights)))
        return frozenset(
            mark for mark, total in totals.items() if (round(total, 9), mark in outputs[0]) > (0.5, False)
        )

    def shown(self, output: Any, example: Example) -> list[dict[str, Any]]:
        return [
            {"entity": mark.detail, "type": mark.kind}
            if mark.start == NOWHERE
            else {"entity": example.text_of(mark), "type": mark.kind, "start": mark.start, "end": mark.end}
            for mark in sorted(output)
        ]


@dataclass(frozen=True, kw_only=True)
class PartsOfSpeech(Tagging):
    """An output has a tag, or None, for each of the row's words."""

    layout = Layout(_INPUTS, ("tagged", "upos", "pos_tags", "tags"), convert=_with_parts)
    keys, tokens_per_word = ("word", "tag"), 10
    json_form = "a JSON object from each word to its tag"

    def fitted(self, rows: Iterable[Example], labels: Labels | None) -> Self:
        seen = {mark.kind for row in rows for mark in row.marked(TAG)}
        if labels is not None or not seen:
            return replace(self, labels=labels or self.labels)
        sets = inventories.UNIVERSAL_TAGS, inventories.TWEET_TAGS, inventories.PENN_TAGS
        known = max(sets, key=lambda inventory: len(inventory.keys() & set(map(str.upper, seen))))
        # In a label's words, a bar would part two of them.
        others = {tag: tag.replace("|", " or ") for tag in sorted(seen) if tag.upper() not in known}
        return replace(self, labels=dict((known | others).items()))

    def as_object(self, entries: Sequence[Sequence[Any]]) -> dict[str, Any]:
        return dict(zip(_as_keys(word for word, _ in entries), (tag for _, tag in entries), strict=True))

    def form_for(self, example: Example) -> Form | None:
        """The words are given, so that the model chooses only their tags."""
        if not self.is_held:
            return None
        words, tags = self._words_in(example), self.words.values()
        if self.as_json:
            fields = {key: {"$ref": "#/$defs/tag"} for key in _as_keys(words)}
            return Form.of(record(fields) | {"$defs": {"tag": one_of(tags)}})
        return Form(" ?" + "; ".join(f"{any_of([word])}: {any_of(tags)}" for word in words))

    def read(self, reply: str, example: Example) -> tuple[str | None, ...] | None:
        """A bare list of tags will do if it has one for each word."""
        words = self._words_in(example)
        if not (items := parse_items(reply, self.tags)):
            bare = [
                item.strip().lower()
                for item in reply.replace(";", ",").split("," if "," in reply or ";" in reply else None)
            ]
            return (
                tuple(map(self.tags.get, bare))
                if len(bare) == len(words) and set(bare) <= self.tags.keys()
                else None
            )
        tags: list[str | None] = [None] * len(words)
        asked, listed = (
            [key.strip().lower() for key in _as_keys(texts)]
            for texts in (words, [item.text for item in items])
        )
        for at, there, size in SequenceMatcher(None, asked, listed, False).get_matching_blocks():
            tags[at : at + size] = map(self.tag_of, items[there : there + size])
        return tuple(tags) if any(tags) else None

    def judge(self, output: Any, example: Example) -> tuple[float, float]:
        true = [self.tags.get(mark.kind.lower(), mark.kind) for mark in example.marked(TAG)]
        return sum(one == other for one, other in zip(true, output or (), strict=False)), len(true)

    def is_outside(self, output: Any, example: Example) -> bool:
        return any(tag is not None and tag not in self.words for tag in output)

    def vote(self, outputs: Sequence[Any], weights: Sequence[float]) -> tuple[str | None, ...]:
        def best(tags: Sequence[str | None]) -> str | None:
            given = [((tag,), weight) for tag, weight in zip(tags, weights, strict=True) if tag]
            return plurality(*zip(*given, strict=True))[0] if given else None

        return tuple(map(best, zip(*outputs, strict=True)))

    def shown(self, output: Any, example: Example) -> list[list[str | None]]:
        return list(map(list, zip(self._words_in(example), output, strict=True)))

    @staticmethod
    def _words_in(example: Example) -> list[str]:
        return list(map(example.text_of, example.marked(TAG))) or example.input.split()


def _is_plain(name: str) -> bool:
    """OpenAI refuses a quote in a schema's values, and the other marks part the entries of a reply."""
    return not any(mark in name for mark in '"\\;|')


def _as_keys(words: Iterable[str]) -> list[str]:
    """
    >>> _as_keys(["so", '"', "so"])
    ['so', "''", 'so ']
    """
    seen: Counter[str] = Counter()
    keys = []
    for word in (word.replace('"', "''") for word in words):
        keys.append(word + " " * seen[word])
        seen[word] += 1
    return keys


def _entity_words(types: Iterable[str]) -> dict[str | int, str]:
    return {
        kind: inventories.ENTITY_WORDS.get(kind.upper()) or inventories.code_words(kind) for kind in types
    }


ENTITIES = Entities(
    "entities",
    (
        "List the named entities in the text as <format>. The types are <tags>.\nText: [X]\nEntities: [Y]",
        "[X]\nWhich names occur above, and of which type is each (<tags>)? Reply with <format>.\n[Y]",
        "Types: <tags>.\nSentence: [X]\nFind every entity of these types, and give them as <format>: [Y]",
    ),
    labels=_entity_words(inventories.CONLL_TYPES),
    metric="f1",
    max_tokens=256,
)
POS = PartsOfSpeech(
    "pos",
    (
        "Tag each word with its part of speech, as <format>. The tags are <tags>.\nText: [X]\nTags: [Y]",
        "[X]\nWhich part of speech is each word above (<tags>)? Reply with <format>.\n[Y]",
        "Parts of speech: <tags>.\nSentence: [X]\nGive every word, in order, as <format>: [Y]",
    ),
    labels=dict(inventories.UNIVERSAL_TAGS.items()),
    metric="accuracy",
    max_tokens=480,
)
