"""Transformations of passages and their questions."""

import re
from collections.abc import Sequence
from itertools import pairwise
from random import Random

from promptsearch.perturbations.marked import Marked
from promptsearch.perturbations.sentences import BACK_TRANSLATION
from promptsearch.perturbations.sources import Sources
from promptsearch.perturbations.transformations.statements import distractor
from promptsearch.perturbations.transformations.wording import put, rewritten
from promptsearch.records import Example, Span
from promptsearch.tasks.marks import ANSWER, rearranged, replaced, with_column
from promptsearch.text.edits import edited
from promptsearch.text.parsing import annotated, split_sentences
from promptsearch.text.spans import occurrences
from promptsearch.text.wordnet import are_akin, are_synonyms, substitutes
from promptsearch.text.words import FUNCTION_WORDS

_ASKING = re.compile(r"\b(?:who|whom|whose|what|which|when|where|why|how(?: many| much| long)?)\b")
_LEANS_BACK = re.compile(r"(?:He|She|It|They|This|These|That|Those|His|Her|Its|Their|Such)\b")
_PROPOSALS, _WORDS_TRIED = 20, 3


def add_distractor(example: Example, sources: Sources, random: Random) -> Example | None:
    if not (sentence := _answer_sentence(example)):
        return None
    statement = distractor(example.columns["question"], example.answers, example.input, random)
    return replaced(example, [(sentence[0], sentence[0], statement + " ")]) if statement else None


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
        for place, (start, end) in enumerate(sentences)
        if not leans[place + 1] and not any(start < span[1] and span[0] < end for span in held)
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
