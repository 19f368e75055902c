"""Transformations of passages and their questions."""

import re
from collections.abc import Sequence
from itertools import groupby, pairwise
from random import Random
from typing import Any

from promptsearch.perturbations.marked import Marked
from promptsearch.perturbations.sentences import BACK_TRANSLATION
from promptsearch.perturbations.sources import Sources
from promptsearch.perturbations.transformations.wording import put, rewritten
from promptsearch.records import Example, Span
from promptsearch.tasks.marks import ANSWER, rearranged, replaced, with_column
from promptsearch.text.edits import edited
from promptsearch.text.inflection import inflected
from promptsearch.text.parsing import annotated, split_sentences
from promptsearch.text.spans import occurrences, overlap
from promptsearch.text.wordnet import antonym, are_akin, are_synonyms, substitutes
from promptsearch.text.words import FUNCTION_WORDS

_ASKING = re.compile(r"\b(?:who|whom|whose|what|which|when|where|why|how(?: many| much| long)?)\b")
_LEANS_BACK = re.compile(r"(?:He|She|It|They|This|These|That|Those|His|Her|Its|Their|Such)\b")
_PROPOSALS, _WORDS_TRIED = 20, 3
Word = Any
_NAMES = ("Harlow", "Brennick", "Valdora", "Kestrel", "Ormond", "Tavish", "Lindqvist", "Marlowe")
_PEOPLE, _PLACES = ("Marta Oakes", "Henry Calloway"), ("Eldham", "Port Sorrel")
_THINGS = ("copper lanterns", "river trade")
_LEADS = {"when": "in", "where": "in", "why": "because of", "how": "through"}
_VAGUE = {"many", "much", "other", "same", "more", "most", "long", "old", "first", "last"}


def add_distractor(example: Example, sources: Sources, random: Random) -> Example | None:
    """Add a question about something else, restated with a false answer (Jia and Liang 2017).

    None unless a name, a number or an adjective can be changed, so that it answers another question.
    """
    if not (sentence := _answer_sentence(example)):
        return None
    parsed = [token for token in annotated(example.columns["question"].strip()) if token.text != "?"]
    asking = next((token for token in parsed if token.tag_ in ("WP", "WDT", "WRB")), None)
    if asking is None or asking.i > 1:
        return None
    verb = next((token for token in parsed[asking.i :] if token.pos_ in ("AUX", "VERB")), None)
    if verb is None or (texts := _altered(parsed, verb.i, example.input, random)) is None:
        return None
    false = _false_answer(parsed[asking.i : verb.i], example.answers, random)
    lead = parsed[0].lower_ if asking.i else _LEADS.get(asking.lower_, "") if verb.i == 1 else ""
    words = _restated(parsed, texts, verb, f"{lead} {false}".strip() + " ", is_object=not lead)
    text = " ".join("".join(words or ()).split())
    return replaced(example, [(sentence[0], sentence[0], f"{text[0].upper()}{text[1:]}. ")]) if text else None


def _altered(parsed: Sequence[Word], start: int, passage: str, random: Random) -> list[str] | None:
    """Each word with its space. Names and numbers all change; an adjective only if there are none."""
    texts = [token.text + (token.whitespace_ or (" " if token is parsed[-1] else "")) for token in parsed]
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


def move_sentence(example: Example, sources: Sources, random: Random) -> Example | None:
    """Never one that the next sentence leans on with a pronoun."""
    text, sentences = example.input, split_sentences(example.input)
    # A cut with no space in it is one beside a quotation mark, which may belong to either side.
    if (
        len(sentences) < 2
        or not example.marked(ANSWER)
        or any(one[1] == other[0] for one, other in pairwise(sentences))
    ):
        return None
    held = _answer_spans(example)
    leans = [bool(_LEANS_BACK.match(text, start)) for start, _ in sentences] + [False]
    free = [
        place
        for place, sentence in enumerate(sentences)
        if not leans[place + 1] and not any(overlap(sentence, span) for span in held)
    ]
    if not free:
        return None
    moved = sentences.pop(place := random.choice(free))
    order = [moved, *sentences] if place else [*sentences, moved]
    return rearranged(example, [part for place in order for part in (" ", place)][1:])


def reword_answer_sentence(example: Example, sources: Sources, random: Random) -> Example | None:
    """Names stay, since a question may depend on them."""
    if not (sentence := _answer_sentence(example)):
        return None
    marked, changes = Marked(example.input, tuple(_answer_spans(example))), []
    for word in annotated(example.input[slice(*sentence)]):
        span = sentence[0] + word.idx, sentence[0] + word.idx + len(word)
        is_free = (
            marked.is_free(max(0, span[0] - 3), span[1])
            and "-" not in example.input[max(0, span[0] - 1) : span[1] + 1]
        )
        if word.tag_ in ("NN", "JJ") and word.is_lower and word.dep_ != "compound" and is_free:
            changes += (
                put(example.input, span, random.choice(synonyms))
                if (synonyms := substitutes(word.text))
                else []
            )
    return replaced(example, changes)


def prepare_questions(examples: Sequence[Example], sources: Sources) -> None:
    sources.rewriter.prepare(BACK_TRANSLATION, (row.columns["question"] for row in examples))


def translate_question(example: Example, sources: Sources, random: Random) -> Example | None:
    question = example.columns["question"]
    new = edited(question, sources.rewriter.edits(BACK_TRANSLATION, Marked(question)))
    if (
        new is None
        or new.text == question
        or _ASKING.findall(new.text.lower()) != _ASKING.findall(question.lower())
        or not asks_the_same(question, new.text)
    ):
        return None
    return with_column(example, "question", new.text)


def asks_the_same(old: str, new: str) -> bool:
    """Whether the content words pair off in order. An embedding misses a lost word, and turned roles."""
    before, after = (
        [word for word in re.findall(r"\w+", text.lower()) if word not in FUNCTION_WORDS]
        for text in (old, new)
    )
    pairs = zip(before, after, strict=False)
    return len(before) == len(after) and all(one == other or are_akin(one, other) for one, other in pairs)


def refill_question(example: Example, sources: Sources, random: Random) -> Example | None:
    """One word gives way to a masked model's proposal that WordNet has as its synonym."""
    question = example.columns["question"]
    words = [
        token
        for token in annotated(question)
        if token.pos_ in ("NOUN", "VERB", "ADJ")
        and token.is_lower
        and token.text not in {*FUNCTION_WORDS, "many", "much"}
    ]
    for word in random.sample(words, min(len(words), _WORDS_TRIED)):
        span = word.idx, word.idx + len(word)
        for proposal in sources.proposals(question, span, _PROPOSALS):
            if proposal not in FUNCTION_WORDS and are_synonyms(word.text, proposal, word.pos_):
                return with_column(example, "question", rewritten(question, put(question, span, proposal)))
    return None


def _answer_sentence(example: Example) -> Span | None:
    starts = [mark.start for mark in example.marked(ANSWER)]
    return next(
        (
            sentence
            for sentence in split_sentences(example.input)
            if starts and sentence[0] <= starts[0] < sentence[1]
        ),
        None,
    )


def _answer_spans(example: Example) -> list[Span]:
    found = [span for answer in example.answers for span in occurrences(example.input, answer)]
    return [*found, *(mark.span for mark in example.marks)]
