"""Transformations of opinions on aspects (Xing et al. 2020)."""

import re
from collections.abc import Sequence
from dataclasses import replace
from random import Random

from promptsearch.perturbations.sources import Sources
from promptsearch.perturbations.transformations.wording import put, sentence_end
from promptsearch.records import Example, Mark
from promptsearch.tasks.marks import Replacement, replaced
from promptsearch.text.parsing import annotated
from promptsearch.text.spans import overlap

_OPPOSITE = {"positive": "negative", "negative": "positive"}
_DEGREE = r"(?:(?:very|so|really|quite|pretty|too|extremely|always|also|just|simply|super|absolutely) )*"
_NEGATED = re.compile(rf"(?P<not>\bnot |(?<=is|re|as) ?n't(?= )) ?{_DEGREE}(?:an? |that )?$", re.IGNORECASE)
_COPULA = re.compile(rf"\b(?:is|are|was|were) (?P<degree>{_DEGREE})$", re.IGNORECASE)
_UNSURE = re.compile(
    r"\b(?:not|no|never|nothing|without|if|could|would|should|than|cannot)\b|n't", re.IGNORECASE
)
_CLAUSE_END = re.compile(r"[,;:.!?()]|\bbut\b| - ")
# Only words that judge. WordNet would also turn a thin tart into a thick one, which is no worse.
_PAIRS = """good bad, excellent terrible, delicious disgusting, friendly rude, nice unpleasant, fresh stale,
tasty bland, attentive inattentive, helpful unhelpful, comfortable uncomfortable, clean dirty, beautiful ugly,
reasonable unreasonable, fast slow, bright dull,
 polite impolite, professional unprofessional, inexpensive overpriced"""
_OPPOSITE_WORDS = {
    **{one: other for pair in map(str.split, _PAIRS.split(",")) for one, other in (pair, pair[::-1])},
    **dict.fromkeys(
        ("great", "amazing", "awesome", "fantastic", "wonderful", "superb", "perfect"), "terrible"
    ),
    **dict.fromkeys(("horrible", "awful", "poor", "lousy"), "excellent"),
}
# More praise after a word that has turned would leave the opinion mixed.
_SAYS_MORE = re.compile(
    r",? (?:and|but|yet) (?!(?:the|their|our|my|we|i|they)\b)|, (?:very|so|really) ", re.I
)
_MOST_WORDS_OF_A_SENTENCE = 25
_MOST_WORDS_OF_A_CLAUSE, _MOST_CLAUSES = 8, 3


def add_other_opinions(example: Example, sources: Sources, random: Random) -> Example | None:
    polarity = example.answers[0] if example.answers else ""
    wanted = _OPPOSITE.get(polarity, polarity)
    known, text = sources.derived(_clauses, wanted), example.input.lower()
    drawn = {
        aspect: clause
        for aspect, clause in random.sample(known, min(len(known), 4 * _MOST_CLAUSES))
        if not any(word.removesuffix("s") in text for word in aspect.split())
    }
    if not (clauses := list(drawn.values())[: random.randint(1, _MOST_CLAUSES)]):
        return None
    joined = f"{', '.join(clauses[:-1])} and {clauses[-1]}" if len(clauses) > 1 else clauses[0]
    end = sentence_end(example.input)
    return replaced(example, [(end, end, ("; " if wanted == polarity else ", but ") + joined)])


def reverse_target(example: Example, sources: Sources, random: Random) -> Example | None:
    """Every opinion on the target must turn, and none may be another aspect's too."""
    opinions, others = example.marked("opinion"), example.marked("other opinion")
    if not opinions or example.answers[0] not in _OPPOSITE or _shared(opinions, others):
        return None
    turned, label = [_reversed(example.input, mark) for mark in opinions], _OPPOSITE[example.answers[0]]
    if any(_are_apart(example, mark) for mark in opinions):
        return None
    last = max(mark.end for mark in opinions)
    if (
        not all(turned)
        or _SAYS_MORE.match(example.input, last)
        or len(example.input.split()) > _MOST_WORDS_OF_A_SENTENCE
    ):
        return None
    links = _links(example, opinions, label, [(mark, mark.kind) for mark in others])
    new = replaced(example, [*(part for opinion in turned for part in opinion), *links])
    return new and replace(_with_kinds(new, {"aspect", "opinion"}, example.answers[0]), answers=(label,))


def reverse_others(example: Example, sources: Sources, random: Random) -> Example | None:
    """Those that agree with the target turn, and the others grow stronger."""
    opinions, others = (
        example.marked("opinion"),
        list({mark.span: mark for mark in example.marked("other opinion")}.values()),
    )
    if not opinions or (label := example.answers[0]) not in _OPPOSITE or _shared(opinions, others):
        return None
    if not all(_are_apart(example, mark) for mark in others):
        return None
    turned = [_reversed(example.input, mark) for mark in others if mark.kind == label]
    stronger = [
        (mark.start, mark.start, "very ")
        for mark in others
        if mark.kind == _OPPOSITE[label]
        and (found := _COPULA.search(example.input[: mark.start]))
        and not found["degree"]
    ]
    if not all(turned) or not (turned or stronger):
        return None
    links = _links(
        example, opinions, label, [(mark, _OPPOSITE[label]) for mark in others if mark.kind == label]
    )
    new = replaced(example, [*(part for opinion in turned for part in opinion), *stronger, *links])
    return new and _with_kinds(new, {"other", "other opinion"}, label)


def _are_apart(example: Example, opinion: Mark) -> bool:
    """Whether a clause ends between the target and an opinion word."""
    pairs = (sorted([aspect, opinion]) for aspect in example.marked("aspect"))
    between = [example.input[first.end : second.start] for first, second in pairs]
    return all(_CLAUSE_END.search(text) or " and " in text for text in between)


def _reversed(text: str, opinion: Mark) -> list[Replacement]:
    """By dropping a negation, by an antonym, or by "not" after a form of "be". Empty if none is safe."""
    before, word = text[: opinion.start], text[opinion.start : opinion.end]
    if negated := _NEGATED.search(before):
        return [(*negated.span("not"), "")]
    if _UNSURE.search(_CLAUSE_END.split(before)[-1] + word) or before.lower().endswith("too "):
        return []
    is_adjective = any(token.idx == opinion.start and token.tag_ == "JJ" for token in annotated(text))
    if is_adjective and (other := _OPPOSITE_WORDS.get(word.lower())):
        return put(text, opinion.span, other)
    # What is "not bland" is not yet good.
    copula = _COPULA.search(before) if opinion.kind != "negative" else None
    return [(*copula.span("degree"), "not ")] if copula else []


def _links(
    example: Example, opinions: Sequence[Mark], polarity: str, others: Sequence[tuple[Mark, str]]
) -> list[Replacement]:
    """The one conjunction between the target's opinion and another, made to suit their polarities."""
    links = []
    for other, kind in others:
        first, second = sorted([other, min(opinions, key=lambda mark: abs(mark.start - other.start))])
        found = list(re.compile(r"\b(?:and|but)\b").finditer(example.input, first.end, second.start))
        if len(found) == 1 and kind in _OPPOSITE:
            links.append((*found[0].span(), "and" if kind == polarity else "but"))
    return links


def _shared(opinions: Sequence[Mark], others: Sequence[Mark]) -> bool:
    return any(overlap(one.span, other.span) for one in opinions for other in others)


def _with_kinds(example: Example, roles: set[str], old: str) -> Example:
    marks = (
        mark._replace(kind=_OPPOSITE[old]) if mark.role in roles and mark.kind == old else mark
        for mark in example.marks
    )
    return replace(example, marks=tuple(marks))


def _clauses(sources: Sources, polarity: str) -> list[tuple[str, str]]:
    """Short training clauses that open with their one aspect, each with that aspect."""
    found = set()
    for row in sources.train:
        for aspect in row.marked("aspect") if row.answers == (polarity,) else ():
            lead = _CLAUSE_END.split(row.input[: aspect.start])[-1]
            rest = _CLAUSE_END.split(row.input[aspect.end :])[0]
            start, end = aspect.start - len(lead), aspect.end + len(rest)
            inside = {mark.role for mark in row.marks if start <= mark.start and mark.end <= end}
            # Without opinion words, only a whole sentence is sure to hold the opinion.
            has_opinion = "opinion" in inside or (not start and end >= sentence_end(row.input))
            opens = lead.strip().lower() in ("", "the", "their", "its") and re.match(
                r" (?:is|are|was|were) ", rest
            )
            if (
                has_opinion
                and opens
                and "other" not in inside
                and len(row.input[start:end].split()) <= _MOST_WORDS_OF_A_CLAUSE
            ):
                name = row.text_of(aspect)
                found.add(
                    (name.lower(), f"the {name if name[1:2].isupper() else name.lower()}{rest.rstrip()}")
                )
    return sorted(found)
