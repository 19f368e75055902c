"""Whole words replaced, added, moved or removed."""

from itertools import pairwise
from random import Random

import regex

from promptsearch.perturbations.base import chosen
from promptsearch.perturbations.marked import WORD, Marked, reworded
from promptsearch.text.edits import Edit
from promptsearch.text.wordnet import substitutes
from promptsearch.text.words import FUNCTION_WORDS

_TOKEN = regex.compile(rf"{WORD.pattern}|(?=\S)\X")
# WordNet has no prepositions, so it takes these for the rarer words that are spelled alike.
_KEPT = FUNCTION_WORDS | {"like", "unlike", "despite", "instead", "very", "just", "rather", "even", "one"}
# These mostly stand in set phrases.
_KEPT |= {"lot", "lots", "make", "makes", "making", "made", "doing", "fun", "away"}
_PUNCTUATION = ".,;:!?"


def replace_synonyms(marked: Marked, severity: int, random: Random) -> list[Edit]:
    return [
        edit
        for word in chosen(_with_synonyms(marked), severity, random)
        for edit in reworded(marked, word.span(), random.choice(substitutes(word[0].lower())))
    ]


def insert_synonyms(marked: Marked, severity: int, random: Random) -> list[Edit]:
    """Each goes after any free word, as in Wei and Zou 2019."""
    ends = [word.end() for word in marked.words()]
    return [
        Edit(at := random.choice(ends), at, (" " + random.choice(substitutes(word[0].lower())),))
        for word in chosen(_with_synonyms(marked), severity, random)
    ]


def swap(marked: Marked, severity: int, random: Random) -> list[Edit]:
    pairs = [
        (one, other)
        for one, other in pairwise(marked.words())
        if one[0] != other[0] and marked.text[one.end() : other.start()].isspace()
    ]
    moved: set[int] = set()
    edits = []
    for one, other in chosen(pairs, severity, random):
        if moved.isdisjoint(starts := (one.start(), other.start())):
            moved.update(starts)
            edits += [_moved(other, one), _moved(one, other)]
    return edits


def delete(marked: Marked, severity: int, random: Random, pattern: regex.Pattern = WORD) -> list[Edit]:
    """Each takes a space with it. A text's only word stays."""
    words = marked.words(pattern)
    if len(words) < 2 and not marked.protected:
        return []

    def is_spare_space(at: int) -> bool:
        return at >= done and marked.text[at : at + 1] == " " and marked.is_free(at, at + 1)

    edits, done = [], 0
    for start, end in sorted(word.span() for word in chosen(words, severity, random)):
        # Only a word between two spaces, or at an end, can take one without joining its neighbours.
        if is_spare_space(end) and not marked.text[start - 1 : start].strip():
            end += 1
        elif is_spare_space(start - 1) and not marked.text[end : end + 1].strip(" " + _PUNCTUATION):
            start -= 1
        joins = marked.text[start - 1 : start].isalnum() and marked.text[end : end + 1].isalnum()
        edits.append(Edit(start, done := end, (" " if joins else "",)))
    return edits


def punctuate(marked: Marked, severity: int, random: Random) -> list[Edit]:
    return [
        Edit(word.end(), word.end(), (" " + random.choice(_PUNCTUATION),))
        for word in chosen(marked.words(), severity, random)
    ]


def delete_tokens(marked: Marked, severity: int, random: Random) -> list[Edit]:
    return delete(marked, severity, random, _TOKEN)


def reorder_tokens(marked: Marked, severity: int, random: Random) -> list[Edit]:
    """Each chosen token takes the place of the next one chosen, however far away that is."""
    distinct = list({token[0]: token for token in marked.words(_TOKEN)}.values())
    tokens = chosen(distinct, severity, random, fewest=2)
    return [_moved(token, place) for token, place in pairwise(tokens + tokens[:1])]


def _moved(word: regex.Match, place: regex.Match) -> Edit:
    """With a space where it would join a neighbour, as in the place of a comma."""
    start, end = place.span()
    before, after = (" " if place.string[at : at + 1].isalnum() else "" for at in (start - 1, end))
    return Edit(start, end, (before, word.span(), after))


def _with_synonyms(marked: Marked) -> list[regex.Match]:
    """A capital marks a name, except at the start."""
    return [
        word
        for word in marked.words()
        if (word[0].islower() or word.start() == 0)
        and word[0].lower() not in _KEPT
        and substitutes(word[0].lower())
    ]
