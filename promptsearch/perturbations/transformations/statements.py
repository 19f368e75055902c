"""A distractor: a question about something else, restated with a false answer (Jia and Liang 2017)."""

import re
from collections.abc import Sequence
from itertools import groupby
from random import Random
from typing import Any

from promptsearch.text.inflection import inflected
from promptsearch.text.parsing import annotated
from promptsearch.text.wordnet import antonym

Word = Any
_NAMES = ("Harlow", "Brennick", "Valdora", "Kestrel", "Ormond", "Tavish", "Lindqvist", "Marlowe")
_PEOPLE, _PLACES = ("Marta Oakes", "Henry Calloway"), ("Eldham", "Port Sorrel")
_THINGS = ("copper lanterns", "river trade")
_LEADS = {"when": "in", "where": "in", "why": "because of", "how": "through"}
_VAGUE = {"many", "much", "other", "same", "more", "most", "long", "old", "first", "last"}


def distractor(question: str, answers: Sequence[str], passage: str, random: Random) -> str | None:
    """None unless a name, a number or an adjective can be changed, so that it answers another question."""
    parsed = [token for token in annotated(question.strip()) if token.text != "?"]
    asking = next((token for token in parsed if token.tag_ in ("WP", "WDT", "WRB")), None)
    if asking is None or asking.i > 1:
        return None
    verb = next((token for token in parsed[asking.i :] if token.pos_ in ("AUX", "VERB")), None)
    if verb is None or (texts := _altered(parsed, verb.i, passage, random)) is None:
        return None
    false = _false_answer(parsed[asking.i : verb.i], answers, random)
    lead = parsed[0].lower_ if asking.i else _LEADS.get(asking.lower_, "") if verb.i == 1 else ""
    words = _restated(parsed, texts, verb, f"{lead} {false}".strip() + " ", is_object=not lead)
    text = " ".join("".join(words or ()).split())
    return text[0].upper() + text[1:] + "." if text else None


def _altered(parsed: Sequence[Word], start: int, passage: str, random: Random) -> list[str] | None:
    """Each word with its space. Names and numbers all change; an adjective only if there are none."""
    texts = [token.text + (token.whitespace_ or " " * (token is parsed[-1])) for token in parsed]
    old, unused = list(texts), [name for name in random.sample(_NAMES, len(_NAMES)) if name not in passage]
    for is_name, run in groupby(parsed[start:], lambda token: token.pos_ == "PROPN" and not token.is_lower):
        if is_name and unused:
            *before, last = run
            texts[last.i - len(before) : last.i + 1] = [""] * len(before) + [
                texts[last.i].replace(last.text, unused.pop())
            ]
    for word in parsed[start:]:
        if word.text.isdecimal() and len(word) < 10:
            texts[word.i] = texts[word.i].replace(word.text, str(int(word.text) + random.randint(3, 9)))
    for word in parsed[start:]:
        if (
            texts == old
            and word.tag_ == "JJ"
            and word.lower_ not in _VAGUE
            and (other := antonym(word.lower_, "ADJ"))
        ):
            texts[word.i] = texts[word.i].replace(word.text, other)
    return None if texts == old else texts


def _false_answer(asking: Sequence[Word], answers: Sequence[str], random: Random) -> str:
    first = asking[0].lower_
    if [token.lower_ for token in asking[:2]] == ["how", "many"]:
        options = [" ".join([number, *(token.text for token in asking[2:])]) for number in ("37", "214")]
    elif first == "when" or re.fullmatch(r"\d{4}", answers[0]):
        options = ["1743", "1921"]
    elif re.search(r"\d", answers[0]):
        options = ["37", "214"]
    else:
        options = list(
            _PEOPLE
            if first in ("who", "whom")
            else _PLACES
            if first == "where" or answers[0][0].isupper()
            else _THINGS
        )
    return random.choice(
        [option for option in options if not any(option.split()[0] in answer for answer in answers)]
        or options
    )


def _restated(
    parsed: Sequence[Word], texts: list[str], first: Word, false: str, *, is_object: bool
) -> list[str] | None:
    """`first` is the first verb. If its subject follows it, the two change places."""
    main = first.head if first.dep_ in ("aux", "auxpass") else first
    roles = ("nsubj", "nsubjpass", "attr")
    subject = next((child for child in main.children if child.dep_ in roles and child.i > first.i), None)
    if subject is None or first.pos_ != "AUX":
        is_inverted = first.lower_ in ("do", "does", "did") or not is_object
        return None if is_inverted else [false, *texts[first.i :]]
    if main == first:
        end = min(subject.right_edge.i + 1, len(texts))
        if parsed[-1].tag_ in ("IN", "VBN", "RP"):
            return None
        return [*texts[first.i + 1 : end], " ", texts[first.i], *texts[end:], " ", false]
    verbs = [texts[first.i], *texts[subject.right_edge.i + 1 : main.i + 1]]
    if first.lower_ in ("do", "does", "did") and main.i < len(texts):
        form = inflected(main.lower_, {"do": "VBP", "does": "VBZ", "did": "VBD"}[first.lower_])
        verbs = [*verbs[1:-1], f"{form} "] if form else []
    if not verbs or subject.right_edge.i >= main.i:
        return None
    rest = texts[main.i + 1 :]
    is_last = not is_object or parsed[-1].tag_ in ("IN", "TO", "RP", "VB")
    return [
        *texts[first.i + 1 : subject.right_edge.i + 1],
        " ",
        *verbs,
        *([*rest, false] if is_last else [false, *rest]),
    ]
