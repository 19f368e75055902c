"""Synonyms from WordNet, through NLTK, which is imported on first use."""

from collections import Counter
from functools import cache, lru_cache
from typing import Any, NamedTuple

from promptsearch.errors import InputError
from promptsearch.text.inflection import inflected, tags_of

_PARTS = {"n": "NOUN", "v": "VERB", "a": "ADJ", "s": "ADJ", "r": "ADV"}
_SHARE_OF_A_PART, _SHARE_OF_A_SENSE = 0.8, 0.3
# What a sense counts for beside its tagged uses, of which most have none.
_UNSEEN = 0.5
_WORDS_KEPT = 100_000


def require_wordnet() -> None:
    _senses("word")


def synonyms(word: str) -> list[str]:
    """Single words that share a sense with `word`, commonest senses first, then those of similar senses."""
    senses = _senses(word)
    related = [*senses, *(other for sense in senses for other in sense.similar_tos())]
    names = dict.fromkeys(name for sense in related for name in sense.lemma_names())
    return [name for name in names if name.isalpha() and name.lower() != word.lower()]


def are_akin(one: str, other: str) -> bool:
    """Whether two words are forms of one word, or have the same or a similar sense."""
    senses = set(_senses(one))
    return not senses.isdisjoint(
        related for sense in _senses(other) for related in (sense, *sense.similar_tos())
    )


def are_synonyms(word: str, other: str, part: str) -> bool:
    """Whether `other` has one of the two main senses of `word` as a NOUN, VERB or ADJ, in its form."""
    mine, theirs = (
        [reading for reading in _readings(form) if reading.part == part] for form in (word, other)
    )
    return any(
        one.lemma.synset() == two.lemma.synset()
        and one.lemma.name() != two.lemma.name()
        and bool(set(one.tags) & set(two.tags))
        for one in sorted(mine, key=lambda reading: -reading.uses)[:2]
        for two in theirs
    )


def antonym(word: str, part: str) -> str | None:
    """Of a base form's commonest sense as a NOUN or ADJ. It must be in real use, unlike "unfree"."""
    readings = [
        reading for reading in _readings(word) if reading.part == part and reading.lemma.name() == word
    ]
    opposites = max(readings, key=lambda reading: reading.uses).lemma.antonyms() if readings else []
    return next(
        (
            opposite.name()
            for opposite in opposites
            if opposite.name().isalpha() and opposite.name() in lemma_uses(part)
        ),
        None,
    )


@cache
def lemma_uses(part: str) -> Counter[str]:
    """How often each base form is a NOUN, VERB, ADJ or ADV in WordNet's tagged corpus."""
    require_wordnet()
    uses: Counter[str] = Counter()
    for key, count in _uses().items():
        lemma, _, code = key.partition("%")
        if _PARTS["nvars"[int(code[0]) - 1]] == part:
            uses[lemma] += count
    return uses


@lru_cache(_WORDS_KEPT)
def substitutes(word: str) -> tuple[str, ...]:
    """Words that can stand for a lower-case one without a look at its sentence, in the same form.

    They share its commonest sense, and that is a main one of both. A word that is often of another part
    of speech has none.
    """
    readings = _readings(word)
    if not (best := max(readings, key=lambda reading: reading.uses, default=None)):
        return ()
    lemma, tags, uses = best.lemma, best.tags, sum(reading.uses + _UNSEEN for reading in readings)
    of_its_part = sum(reading.uses + _UNSEEN for reading in readings if reading.part == best.part)
    if of_its_part < _SHARE_OF_A_PART * uses or best.uses + _UNSEEN < _SHARE_OF_A_SENSE * uses:
        return ()
    names = [
        synonym.name()
        for synonym in lemma.synset().lemmas()
        if synonym.name() != lemma.name()
        and (senses := _readings(synonym.name()))
        and _uses()[synonym.key()] + _UNSEEN
        >= _SHARE_OF_A_SENSE * sum(other.uses + _UNSEEN for other in senses)
        # Where the word is attested in this sense, its substitutes must be so too.
        and (_uses()[synonym.key()] or not best.uses)
    ]
    if word == lemma.name():
        return tuple(names)
    # "Played" may be either of two forms, and "took" can stand for only one.
    forms = [{inflected(name, tag) for tag in tags} for name in names]
    return tuple(form for group in forms if len(group) == 1 for form in group if form and form != word)


class _Reading(NamedTuple):
    lemma: Any
    part: str
    tags: list[str]
    uses: int


@lru_cache(_WORDS_KEPT)
def _readings(word: str) -> list[_Reading]:
    """A plain lower-case word's senses, each with its uses in WordNet's tagged corpus."""
    if not (word.isascii() and word.isalpha() and word.islower()):
        return []
    return [
        _Reading(lemma, _PARTS[sense.pos()], tags, _uses()[lemma.key()])
        for sense in _senses(word)
        for lemma in sense.lemmas()
        if lemma.name()[0] == word[0]
        and ((tags := tags_of(word, lemma.name(), _PARTS[sense.pos()])) or lemma.name() == word)
    ]


@cache
def _uses() -> Counter[str]:
    """By sense key. NLTK's own `count` searches the file at each call."""
    from nltk.corpus import wordnet

    with wordnet.open("cntlist.rev") as file:
        return Counter({key: int(uses) for key, _, uses in map(str.split, file.read().splitlines())})


def _senses(word: str) -> list[Any]:
    from nltk.corpus import wordnet

    try:
        return list(wordnet.synsets(word.replace(" ", "_")))
    except LookupError as error:
        raise InputError("This needs WordNet: python -m nltk.downloader wordnet") from error
