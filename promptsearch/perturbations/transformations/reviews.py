"""Transformations of reviews that leave their sentiment as it is."""

import re
from random import Random

from ahocorasick_rs import AhoCorasick, MatchKind

from promptsearch.perturbations.sources import Sources, kind_key
from promptsearch.records import Example, Span
from promptsearch.tasks.marks import replaced

_OPPOSITES = {
    **dict.fromkeys(("good", "great", "excellent", "wonderful", "fine", "superb", "brilliant"), "bad"),
    **dict.fromkeys(("bad", "terrible", "awful", "horrible", "poor", "dreadful"), "good"),
    "boring": "interesting",
    "dull": "exciting",
    "interesting": "boring",
    "entertaining": "dull",
    "beautiful": "ugly",
    "ugly": "beautiful",
    "stupid": "clever",
    "clever": "stupid",
    "weak": "strong",
    "enjoyable": "unpleasant",
    "predictable": "surprising",
    "convincing": "implausible",
}
_VERBS = {"love": "don't hate", "loved": "didn't hate", "hate": "don't like", "hated": "didn't like"}
_DEGREE = "(?:very |really |so |just |simply |truly )?"
_JUDGEMENT = re.compile(
    rf"(?:\b(?:is|are|was|were)|(?<=it)\s?'s) ({_DEGREE}({'|'.join(_OPPOSITES)}))"
    rf"(?= ?[.,!;]| but\b|$)|\b(?:I|i|[Ww]e) ({'|'.join(_VERBS)})(?= (?:it|this|the)\b)"
)


def deny_opposite(example: Example, sources: Sources, random: Random) -> Example | None:
    """Only where the word is the whole of a judgement, as in "it was dull."."""
    changes = [
        (*match.span(3), _VERBS[match[3]]) if match[3] else (*match.span(1), f"not {_OPPOSITES[match[2]]}")
        for match in _JUDGEMENT.finditer(example.input)
    ]
    return replaced(example, changes)


def describe(kind: str, example: Example, sources: Sources, random: Random) -> Example | None:
    """After a name's first mention."""
    firsts = {
        example.input[slice(*span)]: span[1] for span in reversed(_mentions(example.input, sources, kind))
    }
    ends = {name: end + bool(re.match(r"[\"'](?!\w)", example.input[end:])) for name, end in firsts.items()}
    changes = [
        (end, end, f" ({description.rstrip('.')})")
        for name, end in ends.items()
        if (description := sources.description(name)) and not example.input.startswith(("'s", "’s", "-"), end)
    ]
    return replaced(example, changes)


def rename(kind: str, example: Example, sources: Sources, random: Random) -> Example | None:
    """All mentions of one name get the same new one."""
    text, (names, _) = example.input, sources.derived(_known, kind, example.input.islower())
    spans = _mentions(text, sources, kind)
    new = {old: random.choice(names) for old in sorted({text[slice(*span)] for span in spans})}
    return replaced(example, [(*span, new[text[slice(*span)]]) for span in spans])


def _mentions(text: str, sources: Sources, kind: str) -> list[Span]:
    """A name of one word could be any word, so it counts only in quotes."""
    _, finder = sources.derived(_known, kind, text.islower())
    return [
        (start, end)
        for _, start, end in finder.find_matches_as_indexes(text)
        if not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum())
        and not re.match(r" [A-Z]", text[end : end + 2])
        and (text.islower() or not text[start:end].islower())
        and (" " in text[start:end] or text[start - 1 : start] + text[end : end + 1] == '""')
    ]


def _known(sources: Sources, kind: str, is_lower: bool) -> tuple[list[str], AhoCorasick]:
    names = sorted(
        {
            name.text.lower() if is_lower else name.text
            for name in sources.names
            if kind_key(name.kind) == kind
        }
    )
    return names, AhoCorasick(names, matchkind=MatchKind.LeftmostLongest)
