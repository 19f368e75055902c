"""Lenient parsing of replies that list texts with their tags, as JSON or as "text: tag; text: tag"."""

import re
from collections.abc import Container, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

_NOTHING = re.compile(
    r"\W*(?:none|nothing|n/a|no (?:named )?entit\w+[\w ]*|there (?:are|is) no\b.*)\W*", re.I | re.S
)
_TEXT_KEYS = ("entity", "text", "word", "token", "name", "mention")
_TAG_KEYS = ("type", "tag", "label", "pos", "entity_group")
_ITEM = re.compile(r"(.+?)\s*(?::(?=[^:]*$)|\s[-–=]\s|/(?=[^/]*$)|\((?=[^(]*\)$))\s*([^()]+?)\)?", re.DOTALL)
_NUMBERING = re.compile(r"^\s*(?:\d+[.)]|[-*•])\s+(?=\S+.*[:(/])")


class Item(NamedTuple):
    text: str
    tag: str
    more: Mapping[str, Any] = {}
    """Such as an explanation, a confidence or a position."""


def parse_items(reply: str, tags: Container[str]) -> list[Item] | None:
    """None if nothing can be read. `tags`, in lower case, tell which side of a pair is the tag.

    >>> [each[:2] for each in parse_items('Sure: [{"entity": "Reno", "type": "city"},', ())]
    [('Reno', 'city')]
    >>> [each[:2] for each in parse_items("Reno (city); city: Elko, Ely", {"city"})]
    [('Reno', 'city'), ('Elko', 'city'), ('Ely', 'city')]
    """
    if start := re.search(r"""\[\s*[\]{\["']|\{\s*["'}\w]""", reply):
        from json_repair import loads

        with suppress(ValueError, RecursionError):
            if (items := items_of(loads(reply[start.start() :]), tags)) is not None:
                return items
    if _NOTHING.fullmatch(reply):
        return []
    entries = (_NUMBERING.sub("", part).strip() for part in re.split(r";(?:\s|$)|；|\n", reply))
    return [item for entry in entries for item in _from_line(entry, tags)] or None


def items_of(value: Any, tags: Container[str]) -> list[Item] | None:
    """From a list of objects or pairs, a mapping of texts to tags, or one of tags to lists of texts."""
    if isinstance(value, Mapping):
        # A sentence may have the words "name" and "type".
        tags_words = len(value) > 2 and all(str(tag).lower() in tags for tag in value.values())
        if not tags_words and (item := _from_object(value)):
            return [item]
        if len(value) == 1 and isinstance(only := next(iter(value.values())), list) and not _are_texts(only):
            return items_of(only, tags)
        value = [
            (key, item)
            for key, listed in value.items()
            for item in (listed if isinstance(listed, list) else [listed])
        ]
    if not isinstance(value, list | tuple):
        return None
    found = [
        _from_object(item) if isinstance(item, Mapping) else _pair(item[0], item[1], tags)
        for item in value
        if isinstance(item, Mapping) or _is_pair(item)
    ]
    return [item for item in found if item] or (None if value else [])


def _are_texts(value: Any) -> bool:
    return bool(value) and all(isinstance(item, str) for item in value)


def _is_pair(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) == 2 and _are_texts(value)


def _from_object(value: Mapping[Any, Any]) -> Item | None:
    fields = {str(key).lower(): inner for key, inner in value.items()}
    # A transformers pipeline calls the tag "entity" and the text "word".
    text_keys = ("word", *_TEXT_KEYS) if "word" in fields else _TEXT_KEYS
    text, tag = (
        next((fields[key] for key in keys if key in fields), None) for keys in (text_keys, _TAG_KEYS)
    )
    is_whole = isinstance(text, str | int) and isinstance(tag, str) and str(text).strip() and tag.strip()
    return Item(str(text).strip(), str(tag).strip(), fields) if is_whole else None


def _pair(one: str, other: str, tags: Container[str]) -> Item:
    is_reversed = one.strip().lower() in tags and other.strip().lower() not in tags
    return Item(other.strip(), one.strip()) if is_reversed else Item(one.strip(), other.strip())


def _from_line(entry: str, tags: Container[str]) -> list[Item]:
    pair, *rest = re.split(r"\s\|\s", entry.replace("：", ":"))
    if not (found := _ITEM.fullmatch(pair if pair.endswith(": .") else pair.rstrip("."))):
        return []
    item = _pair(found[1], found[2], tags)
    if item.text != found[1].strip():
        return [Item(name, item.tag) for name in item.text.split(", ")]
    return [item._replace(more=dict(zip(("explanation", "confidence"), rest, strict=False)))]
