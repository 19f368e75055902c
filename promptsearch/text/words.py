"""English words that say nothing by themselves, and scripts that put no spaces between words."""

import regex

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"

FUNCTION_WORDS = frozenset(
    """a an the this that these those some any each every all both either neither no other another such
    i you he she it we they him her them his hers its our their who whom whose which what where when while
    am is are was were be been being has have had having do does did will would shall should can could may
    might must and or but nor so yet if than then as because although though not also there here now too
    of in on at to for from by with within into onto upon about over under between among through during after
    before since until off out up down per via 's s""".split()  # noqa: SIM905
)


def is_unspaced(word: str) -> bool:
    return regex.fullmatch(f"{_UNSPACED}+", word) is not None


def has_unspaced(text: str) -> bool:
    return regex.search(_UNSPACED, text) is not None


def spaced_out(text: str) -> str:
    """With spaces around each character of such a script, so that it counts as a word.

    >>> spaced_out("去Oslo吧").split()
    ['去', 'Oslo', '吧']
    """
    return text if text.isascii() else str(regex.sub(_UNSPACED, r" \g<0> ", text))


def is_stray_letter(word: str) -> bool:
    """Whether it is a letter that is no word, such as the s that is left of 's."""
    return len(word) == 1 and word.isascii() and word.isalpha() and word not in "aAI"
