"""Formal and casual wordings, by rule. A word is listed only if its substitute suits its common senses."""

import re
from collections.abc import Mapping

from promptsearch.perturbations.marked import Marked, reworded
from promptsearch.text.edits import Edit

# With the space that tokenised corpora put before it.
_MARK = " ?['’]"
_AUXILIARY = "do|does|did|is|are|was|were|has|have|had|could|would|should"
_NO_QUESTION = r"(?![^.!?]{0,200}\?)(?! (?:i|you|he|she|it|we|they|there)\b)"
# "It is" cannot be shortened at the end of a clause.
_GOES_ON = r"(?= \w)(?! (?:not|n['’]t|and|but|or)\b)"
# Before a participle, "it's" may be "it is" or "it has".
_PARTICIPLE = r"\w+e[dn]|made|done|had|lost|won|gone|become|come|known|shown|grown|left|kept"
_NO_PARTICIPLE = rf"(?! (?:\w+ly |never |also )?(?:{_PARTICIPLE})\b)"
_NO_VERB = "".join(f"(?<!\\b{word} )" for word in ("i", "you", "we", "they", "he", "she", "to", "who"))
# A short adjective takes no "more".
_PLAIN = "(?<!more )(?<!most )"

_TO_FORMAL = {
    rf"ca ?n['’]t{_NO_QUESTION}": "cannot",
    rf"wo ?n['’]t{_NO_QUESTION}": "will not",
    rf"({_AUXILIARY}) ?n['’]t{_NO_QUESTION}": r"\1 not",
    rf"(i){_MARK}m": r"\1 am",
    rf"(you|we|they){_MARK}re": r"\1 are",
    rf"(i|you|we|they|could|would|should|might){_MARK}ve": r"\1 have",
    rf"(i|you|he|she|it|we|they){_MARK}ll": r"\1 will",
    rf"(it|that|there|he|she){_MARK}s(?= (?:been|got)\b)": r"\1 has",
    rf"(it|that|there|here|he|she){_MARK}s{_NO_PARTICIPLE}": r"\1 is",
    r"(?<=, )but(?! also)": "yet",
    r"(?:movie|flick)(s?)": r"film\1",
    r"(?<!quite )a lot of|lots of": "an abundance of",
    r"(?<!quite )(?<!little )a bit(?= (?!of|more|less|too)\w)": "somewhat",
    r"try(?= to\b)": "attempt",
    r"tries(?= to\b)": "attempts",
    r"trying(?= to\b)": "attempting",
    r"seem(s|ed|)(?= to\b)": r"appear\1",
    r"pretty(?= (?:good|bad|well|funny|sure|big)\b)": "rather",
    "kids": "children",
    "guy": "man",
    "guys": "men",
    "dad": "father",
    "mom": "mother",
    "tv": "television",
    "gonna": "going to",
    "wanna": "want to",
    "kinda": "somewhat",
    "yeah": "yes",
    "maybe": "perhaps",
    "really": "truly",
    "totally": "entirely",
    "mostly": "largely",
    "often": "frequently",
    "funny": "amusing",
    "boring": "tedious",
    "smart": "intelligent",
    "dumb": "foolish",
    "huge": "enormous",
    "weird": "peculiar",
    "scary": "frightening",
    "awesome": "impressive",
    "lousy": "poor",
    "bought": "purchased",
    "anyway": "in any case",
    "cop": "police officer",
    "cops": "police officers",
}
_TO_CASUAL = {
    "cannot|can not(?! only)": "can't",
    "will not(?! only)": "won't",
    rf"({_AUXILIARY}) not(?! only)": r"\1n't",
    rf"(i) am{_GOES_ON}": r"\1'm",
    rf"(you|we|they) are{_GOES_ON}": r"\1're",
    r"(i|you|we|they) have(?= (?:been|seen|never|ever|\w+ed)\b)": r"\1've",
    rf"(i|you|he|she|we|they) will{_GOES_ON}": r"\1'll",
    rf"(?<!of )(?<!in )(it|that|there|he|she) is{_GOES_ON}": r"\1's",
    rf"{_NO_VERB}(?:film|motion picture)(s?)(?! noir| ?maker| (?:it|him|her|them)\b)": r"movie\1",
    r"(?<!the )(?<!this )(?<!that )(?<!so )(?<!too )(?<!how )(?<!as )(?<!not )very": "really",
    r"(?<!the )(?:a great deal of|numerous)": "lots of",
    r"(?:somewhat|slightly)(?= \w)(?<!a somewhat)(?<!a slightly)": "kind of",
    r"(?<!would )(?<!but )rather(?= (?!than|a\b|an\b|the\b)\w)": "pretty",
    r"(?<!an )(?<!the )attempts(?= to\b)": "tries",
    r"appear(s|ed|)(?= to\b)": r"seem\1",
    "children(?! ?['’]s)": "kids",
    "child": "kid",
    "father": "dad",
    "mother": "mom",
    "television": "TV",
    "perhaps": "maybe",
    "truly": "really",
    "extremely": "super",
    "remarkably": "really",
    "entirely": "totally",
    "completely": "totally",
    "utterly": "totally",
    "largely": "mostly",
    "frequently": "often",
    "occasionally": "sometimes",
    "although": "though",
    "amusing": "funny",
    "tedious": "boring",
    rf"{_PLAIN}intelligent": "smart",
    rf"{_PLAIN}foolish": "dumb",
    rf"{_PLAIN}difficult": "hard",
    "enormous": "huge",
    "peculiar": "weird",
    "frightening": "scary",
    "excellent": "awesome",
    "purchased": "bought",
    "approximately": "about",
    "certainly": "definitely",
    "(?<!just )merely": "just",
}


class _Rules:
    def __init__(self, rules: Mapping[str, str]) -> None:
        self._rules = [
            (re.compile(rf"(?<![\w'’-])(?:{old})(?![\w-])", re.IGNORECASE), new) for old, new in rules.items()
        ]

    def __call__(self, marked: Marked) -> list[Edit]:
        return [
            edit
            for pattern, new in self._rules
            for found in pattern.finditer(marked.text)
            if marked.is_free(*found.span()) and not _is_in_a_name(found)
            for edit in reworded(marked, found.span(), found.expand(new))
        ]


def _is_in_a_name(found: re.Match[str]) -> bool:
    """As in "Guy Ritchie" and "the Lego Movie"."""
    before, after = (
        found.string[max(0, found.start() - 2) : found.start()],
        found.string[found.end() : found.end() + 2],
    )
    is_one_word = found[0].isalpha() and found[0][0].isupper()
    return is_one_word and bool(re.fullmatch(r"[\w,] ", before) or re.fullmatch(" [A-Z]", after))


formal, casual = _Rules(_TO_FORMAL), _Rules(_TO_CASUAL)
