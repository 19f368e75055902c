"""One word of a template replaced by a masked model's proposal (ZS-SC: Chakraborty, Kulkarni and Li 2023)."""

import math
import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import islice

import numpy as np
from pydantic import PositiveInt

from promptsearch.cloze import Cloze
from promptsearch.data.sampling import in_turns
from promptsearch.declarations import Settings
from promptsearch.errors import InputError, warn
from promptsearch.generators.base import SearchState
from promptsearch.records import Candidate, Example, Span
from promptsearch.scoring.scorer import Scorer
from promptsearch.template import ANSWER, Template
from promptsearch.text import parsing
from promptsearch.text.words import FUNCTION_WORDS

# After mining, each of 40 templates would otherwise have some fifty variants.
_MOST_PARENTS = 8
_WORD = re.compile(r"(?<![\w'’-])[^\W\d_]+(?![\w'’-])")
# A tagger's labels for what takes one place in a sentence.
_SAME_PLACE = {"AUX": "VERB", "PROPN": "NOUN"}


@dataclass(frozen=True)
class Synonyms(Settings):
    """Each word is masked with `samples` training inputs in place, in each of the first templates so far.

    Of the model's `top` proposals for a word, those of its part of speech are kept, up to `most`.
    """

    _: KW_ONLY
    top: PositiveInt = 30
    most: PositiveInt = 30
    samples: PositiveInt = 1

    screened = True

    def generate(self, state: SearchState) -> list[Candidate]:
        if state.scorer is None or not (samples := state.samples(self.samples)):
            raise InputError(
                "Synonyms need inputs and a word for the slot: --train, with --labels or answers."
            )
        candidates = []
        for parent in islice(state.pool, _MOST_PARENTS):
            spans = word_spans(parent)
            if len(spans) * len(samples) > state.scorer.meter.left:
                warn("The budget is too small to look for every template's synonyms. Raise --budget.")
                break
            proposals = fillers(state.scorer, [(parent, span) for span in spans], samples, self.top)
            families = [
                _replacements(parent, span, likeliest, samples[0][1])[: self.most]
                for span, likeliest in zip(spans, proposals, strict=True)
            ]
            candidates += [
                state.derive(parent, text, "synonyms", score) for text, score in in_turns(families)
            ]
        return candidates


def _replacements(
    template: Template, span: Span, likeliest: Sequence[tuple[str, float]], answer: str
) -> list[tuple[str, float]]:
    """Give new templates with their new word's probability, the best first."""
    old = template.text[slice(*span)]
    proposed: dict[str, float] = {}
    for word, probability in likeliest:
        proposed.setdefault(_cased_like(old, word), probability)
    words = [word for word in proposed if word.isalpha() and word != old]
    return [
        (template.text[: span[0]] + word + template.text[span[1] :], proposed[word])
        for word in _same_part_of_speech(template, span, words, answer)
    ]


def word_spans(template: Template) -> list[Span]:
    text = template.text
    for start, end in template.fixed_spans:
        text = text[:start] + re.sub(r"\S", "0", text[start:end]) + text[end:]
    return [word.span() for word in _WORD.finditer(text)]


def fillers(
    scorer: Scorer, places: Sequence[tuple[Template, Span]], samples: Sequence[tuple[Example, str]], top: int
) -> list[list[tuple[str, float]]]:
    """Give the likeliest words for each span of a template, at a text for each sample."""
    vocabulary = scorer.helpers.word_model.vocabulary()
    clozes = [_masked(*place, *sample) for place in places for sample in samples]
    lines = np.split(scorer.helpers.fill(clozes), len(places)) if places else []
    return [
        [(vocabulary[index], math.exp(scores[index])) for index in np.argsort(-scores, kind="stable")[:top]]
        for scores in (line.mean(axis=0) for line in lines)
    ]


def _masked(template: Template, span: Span, example: Example, answer: str) -> Cloze:
    # The answer goes in as a column's text would, since the slot now belongs to the masked word.
    before, after = template.text[: span[0]], template.text[span[1] :]
    moved = Template(ANSWER.join(part.replace(ANSWER, "{_answer}") for part in (before, after)))
    return moved.fill(example.input, {**example.columns, "_answer": answer})


def _cased_like(old: str, new: str) -> str:
    if new.lower() == "i":
        return "I"
    return new.capitalize() if old.istitle() and old != "I" else new.lower() if old.islower() else new


def _same_part_of_speech(template: Template, span: Span, words: list[str], answer: str) -> list[str]:
    """Each word is tagged in its template, with a short stand-in for the input."""
    old = template.text[slice(*span)]
    if not parsing.has_parser():
        warn(f"Synonyms are told apart only as function or content words. For more: {parsing.INSTALL_PARSER}")
        return [word for word in words if (word.lower() in FUNCTION_WORDS) == (old.lower() in FUNCTION_WORDS)]
    marked = Template(template.text[: span[0]] + "\0" + template.text[span[1] :])
    before, _, after = marked.with_slots_as(lambda slot: answer if slot == ANSWER else "Sam").rpartition("\0")
    tags = parsing.tags_at([before + word + after for word in (old, *words)], len(before))
    wanted, *others = (_SAME_PLACE.get(tag, tag) for tag in tags)
    return [word for word, tag in zip(words, others, strict=True) if tag == wanted]
