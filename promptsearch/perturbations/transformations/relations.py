"""Transformations of a sentence that states a relation."""

import re
from random import Random

from promptsearch.perturbations.sources import Sources, kind_key
from promptsearch.perturbations.transformations.wording import PRONOUNS, sentence_end
from promptsearch.records import Example, Mark
from promptsearch.tasks.marks import rearranged, replaced
from promptsearch.text.edits import Part
from promptsearch.text.parsing import annotated

_TITLE = (
    r"(?:(?:vice[ -])?president|chair(?:man|woman)?|chief(?: \w+ officer| executive)?|ceo|director|manager"
    r"|spokes(?:man|woman|person)|analyst|economist|engineer|editor|executive|officer|professor|researcher"
    r"|head|scientist|secretary|lawyer|reporter|coach|designer|partner|official|lecturer|correspondent)"
)
_TITLE_BEFORE_NAME = re.compile(rf"(?: ?'s)? (?:[\w-]+ ){{0,3}}{_TITLE}(?: ?,)? ", re.IGNORECASE)
_TITLE_AFTER_NAME = re.compile(
    rf" ?, (?:an? |the )?(?:[\w-]+ ){{0,3}}{_TITLE} (?:of|at|for|with) (?=(?:the )?$)", re.IGNORECASE
)
_PAST = "grew|is|was|has|became|went|spent|took|came|began|left|won|wrote"
_BORN_ASIDE = re.compile(
    r" ?(?:\( ?born (?P<one>[^()]+?) ?\)|, (?:who was )?born (?P<other>.+?) ?,(?= (?!\d)[a-z]))"
)
_BORN_FIRST = re.compile(
    rf" was born (?P<born>.+?)(?: ?,)? and (?P<rest>(?!raised|educated)(?:[a-z]+ed|{_PAST})\b.*)"
)


def insert_clause(example: Example, sources: Sources, random: Random) -> Example | None:
    """After an argument that ends its phrase, and that has a description."""
    text, changes = example.input, []
    described = [
        (mark, text) for mark in example.marks if (text := sources.description(example.text_of(mark)))
    ]
    nouns = (
        {token.idx for token in annotated(text) if token.pos_ in ("NOUN", "PROPN", "PART")}
        if described
        else set()
    )
    for mark, description in described:
        following = len(text) - len(text[mark.end :].lstrip())
        if following not in nouns and not re.match(r"[-'’]|of\b", text[following:]):
            pronoun = "who" if kind_key(mark.kind) == "person" else "which"
            closing = "," if text[following : following + 1].isalnum() else ""
            changes.append((mark.end, mark.end, f", {pronoun} is {description.rstrip('.')}{closing}"))
    return replaced(example, changes)


def move_age(example: Example, sources: Sources, random: Random) -> Example | None:
    """The name is repeated, since a pronoun would have to guess a gender."""
    if not (pair := _arguments(example, r"(?<![a-z])age\b")):
        return None
    text, (person, age) = example.input, pair
    closing, end = re.match(r" ?,", text[age.end :]), sentence_end(text)
    if not (
        closing and re.fullmatch(r" ?, ", text[person.end : age.start]) and age.end + closing.end() < end
    ):
        return None
    parts = (0, person.end), (age.end + closing.end(), end), f"; {example.text_of(person)} is ", age.span
    return rearranged(example, [*parts, " years old", (end, len(text))])


def move_birth(example: Example, sources: Sources, random: Random) -> Example | None:
    if not (pair := _arguments(example, "birth|born")) or pair[0].start:
        return None
    text, (person, fact) = example.input, pair
    end = sentence_end(text)
    if found := _BORN_ASIDE.match(text, person.end):
        start, stop = found.span("one" if found["one"] else "other")
        parts: list[Part] = ["Born ", (start, stop), ", ", person.span, (found.end(), len(text))]
    elif found := _BORN_FIRST.fullmatch(text, person.end, end):
        start, stop = found.span("born")
        parts = [person.span, " ", found.span("rest"), " and was born ", (start, stop), (end, len(text))]
    return rearranged(example, parts) if found and start <= fact.start and fact.end <= stop else None


def drop_title(example: Example, sources: Sources, random: Random) -> Example | None:
    """A possessive or "of" keeps the relation that the title gave."""
    if not (pair := _arguments(example, "employ")):
        return None
    first, second = sorted(pair)
    between = example.input[first.end : second.start]
    if re.search(r"(?i)\b(?:and|with|said|told|met|to|that|former)\b.*" + _TITLE, between):
        return None
    if kind_key(second.kind) == "person" and _TITLE_BEFORE_NAME.fullmatch(between):
        return replaced(example, [(first.end, second.start, "'s ")])
    if kind_key(first.kind) == "person" and (found := _TITLE_AFTER_NAME.match(between)):
        comma = re.match(r" ?,(?= [a-z])", example.input[second.end :])
        closing = [(second.end, second.end + comma.end(), "")] if comma else []
        return replaced(example, [(first.end, first.end + found.end(), " of "), *closing])
    return None


def _arguments(example: Example, relation: str) -> tuple[Mark, Mark] | None:
    """The subject and the object, if the row's relation is of this kind and its subject is named."""
    found = [*example.marked("subject"), *example.marked("object")]
    is_wanted = any(re.search(relation, answer, re.IGNORECASE) for answer in example.answers)
    if not is_wanted or len(found) != 2 or example.text_of(found[0]).lower() in PRONOUNS:
        return None
    return found[0], found[1]
