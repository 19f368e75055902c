"""Words replaced by others that have the same tag, whatever they mean."""

import re
from collections.abc import Callable
from functools import cache
from random import Random

from promptsearch.perturbations.sources import Sources
from promptsearch.perturbations.transformations.wording import put
from promptsearch.records import Example, Mark
from promptsearch.tasks.marks import TAG, replaced
from promptsearch.text.wordnet import lemma_uses
from promptsearch.text.words import FUNCTION_WORDS

PARTS = {"JJ": "ADJ", "NN": "NOUN", "RB": "ADV", "VB": "VERB"}
_COARSE = {**{part: tag for tag, part in PARTS.items()}, "A": "JJ", "N": "NN", "R": "RB", "V": "VB"}
# These would read as another form, with another tag.
_OTHER_FORMS = {"JJ": ("er", "est", "ed", "ing"), "NN": ("s", "ing"), "RB": ("er", "est"), "VB": ("ed",)}
_KEPT = FUNCTION_WORDS | {
    "never",
    "more",
    "most",
    "less",
    "much",
    "many",
    "few",
    "please",
    "very",
    "let",
    "get",
}
# WordNet has these in a class that they take only in set phrases, or that treebanks do not give them.
_KEPT |= {"else", "own", "worth", "least", "dozen", "enough", "today", "tonight", "tomorrow", "yesterday"}
_KEPT |= {"above", "behind", "inside", "outside", "back", "abroad", "half", "zero", "worse", "worst", "pilot"}
_NOUN = r"NNP?S?|NOUN|PROPN|N|\^"
# By class, the next word's tags with which the place tells the class of an ambiguous word.
_FOLLOWED_BY = {
    "JJ": _NOUN,
    "NN": f"(?!(?:{_NOUN})$).*",
    "RB": "VB.?|VERB|V|JJ.?|ADJ|A",
    "VB": "(?!PUNCT|HYPH).*",
}
# WordNet has numbers as adjectives and nouns.
_NUMBER = re.compile(
    r"(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|hundred|thousand)"
    r"|.*(?:teen|[nrfxh]ty|illion)"
)
_PREFIXES = (
    *("un", "in", "im", "dis", "non", "re", "pre", "mis", "de", "con", "com", "pro", "per", "sub", "ex"),
    *("over", "under", "inter", "trans", "out"),
)
_MOST_WORDS, _FEWEST_USES, _MOST_OTHER_USES, _SHORTEST_STEM = 2, 5, 2, 4


def ambiguous(wanted: str, word: str, tag: str, following: str) -> list[str]:
    is_told = re.fullmatch(_FOLLOWED_BY[wanted], following)
    return _ambiguous(tag) if tag == wanted and is_told else []


def with_other_prefix(word: str, tag: str, following: str) -> list[str]:
    stems = [word.removeprefix(prefix) for prefix in _PREFIXES if word.startswith(prefix)]
    others = (prefix + stem for stem in stems if len(stem) >= _SHORTEST_STEM for prefix in _PREFIXES)
    return [other for other in others if other in lemma_uses(PARTS[tag])]


def swap(
    candidates: Callable[[str, str, str], list[str]], example: Example, sources: Sources, random: Random
) -> Example | None:
    """`candidates` takes a word, its class and the next word's tag."""
    marks = example.marked(TAG)
    options = [
        (mark, words)
        for mark, following in zip(marks, [*(mark.kind for mark in marks[1:]), ""], strict=False)
        if (tag := _base_tag(word := example.text_of(mark).lower(), mark))
        and (words := [candidate for candidate in candidates(word, tag, following) if candidate != word])
    ]
    drawn = random.sample(options, min(len(options), _MOST_WORDS))
    return replaced(
        example,
        [edit for mark, words in drawn for edit in put(example.input, mark.span, random.choice(words))],
    )


def _base_tag(word: str, mark: Mark) -> str | None:
    """JJ, NN, RB or VB. Where the tags are coarser, the word must be in its base form."""
    fine = mark.detail if mark.detail not in ("", "_") else mark.kind
    tag = fine if fine in PARTS else _COARSE.get(fine)
    is_base = tag and (fine in PARTS or word in lemma_uses(PARTS[tag]))
    return (
        tag
        if is_base and word.isalpha() and word not in _KEPT and mark.kind not in ("AUX", "PRON", "PART")
        else None
    )


@cache
def _ambiguous(tag: str) -> list[str]:
    """Common in this class, and attested in another."""
    others = [lemma_uses(part) for name, part in PARTS.items() if name != tag]
    return sorted(
        word
        for word, uses in lemma_uses(PARTS[tag]).items()
        if uses >= _FEWEST_USES and 0 < sum(other[word] for other in others) <= _MOST_OTHER_USES * uses
        if not _NUMBER.fullmatch(word)
        if word.isalpha() and len(word) > 2 and word not in _KEPT and not word.endswith(_OTHER_FORMS[tag])
    )
