"""From a stretch of one sentence to a template that could suit other facts. The rules are for English."""

import re

from promptsearch.records import Span
from promptsearch.template import ANSWER, INPUT
from promptsearch.text.words import FUNCTION_WORDS

MOST_WORDS = 10
_TOKEN = re.compile(r"(?:[^\W\d]\.){2,}|'s\b|\w+|\S")
# Any other sign, as in markup, WikiText's <unk> or a template's own slots, rules the stretch out.
_PROSE = re.compile(r"[\w\s.,;:()'\"/&–—-]*")
_QUOTES = str.maketrans({"’": "'", "‘": "'", "“": '"', "”": '"'})
_MONTH = "(?:January|February|March|April|May|June|July|August|September|October|November|December)"
_DATE = rf"(?:(?:(?:on|in) )?(?:\d\d? )?{_MONTH} (?:\d\d? (?:, )?)?|(?:in|since) )\d{{4}} (?:, )?"
_NAME = r"(?:[A-ZÀ-ÖØ-ÞČŁŚŠŻŽ][\w.]* (?:(?:-|of|de|upon) )?)+"
_ASIDE = r"\( [^()\[]*\) "
_ADDRESS = rf"(?:{_NAME}, )+(?=\[[XY]\] $)"
_PRUNED = re.compile(rf"""(?<![^ ])(?:{_ASIDE}|{_DATE}|{_ADDRESS}|["'] )""")
_MOST_CHARACTERS_BEFORE_PRUNING = 250


def cut_template(text: str, stretch: Span, subject: Span, target: Span) -> str | None:
    """The stretch with slots for the two mentions, or None if it is too long or says nothing.

    Asides in brackets, dates, and the names in an address before the last slot are pruned:

    >>> cut_template("Deal (pop. 30,000) is a town in Dover District, Kent", (0, 52), (0, 4), (48, 52))
    '[X] is a town in [Y] .'
    """
    (first, first_slot), (second, second_slot) = sorted([(subject, INPUT), (target, ANSWER)])
    pieces = [text[stretch[0] : first[0]], text[first[1] : second[0]], text[second[1] : stretch[1]]]
    if sum(map(len, pieces)) > _MOST_CHARACTERS_BEFORE_PRUNING:
        return None
    before, between, after = (_TOKEN.findall(piece.translate(_QUOTES)) for piece in pieces)
    spaced = _PRUNED.sub("", " ".join([*before, first_slot, *between, second_slot, *after, ""]))
    tokens = _balanced(spaced.split())
    literal = [token for token in tokens if token not in (INPUT, ANSWER)]
    if len(tokens) - len(literal) != 2 or not _PROSE.fullmatch("".join(literal)) or "." in literal:
        return None
    words = [token for token in literal if any(map(str.isalnum, token))]
    if len(words) > MOST_WORDS or all(word.lower() in FUNCTION_WORDS for word in words):
        return None
    # Tokenised corpora split hyphenated words and plain text does not; both must give one template.
    return re.sub(r"(?<=[^\W\d]) - (?=[a-z])", "-", " ".join([*tokens, "."]))


def has_particulars(template: str) -> bool:
    """Whether it holds a name or a number, which may belong to just one sentence."""
    wording = template.replace(INPUT, "").replace(ANSWER, "")
    return any(character.isupper() or character.isdigit() for character in wording)


def _balanced(tokens: list[str]) -> list[str]:
    """Close the brackets that the stretch opens, and drop those that it only closes."""
    kept, depth = [], 0
    for token in tokens:
        if token == ")" and depth == 0:
            continue
        depth += (token == "(") - (token == ")")
        kept.append(token)
    return kept + [")"] * depth
