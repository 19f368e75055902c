"""Whether a generated template for facts reads as a sentence that states the relation."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from promptsearch.errors import ModelError, counted, warn
from promptsearch.generators.base import SearchState
from promptsearch.generators.blanks import BLANK, SAMPLES, Blanks, Draft, Sample, is_content
from promptsearch.scoring.scorer import Scorer
from promptsearch.template import ANSWER, INPUT, Template
from promptsearch.text.word_classes import ARTICLES, classes_of, has_loose_article, has_verb
from promptsearch.text.words import FUNCTION_WORDS, is_stray_letter

# The least logprob that a small word, and a word of content, may have in its place.
_LEAST_OF_GRAMMAR, _LEAST_OF_CONTENT = -2.5, -4.5
_NEGATIONS = {"not", "no", "never", "neither", "nor"}
_NEEDED = {"a", "an", "the", "is", "was", "of", "in", "by", "to", "as"}
_REACH = 3
Words = tuple[str, ...]
Place = tuple[Words, int]


class Wording:
    """The rules go by the baseline, so that they hold back where it is in another language or style."""

    def __init__(self, state: SearchState, scorer: Scorer) -> None:
        self._blanks = Blanks(scorer, state.samples(SAMPLES), state.seed_template)
        self._scorer, self._baseline = scorer, _words(state.seed_template)
        self._is_english = has_verb(self._baseline)
        self._sound_phrases, self._clipped = set[Words](), set[Words]()
        self._topical = set(filter(is_content, self._baseline))
        self._note_as_sound(self._baseline)

    def as_sentence(self, template: Template) -> Template:
        """Give "[X] is made by [Y]" for "[X] , made by [Y]": a corpus states many facts in passing."""
        aside = re.fullmatch(r"(\[[XY]\]) , (which |who )?((\w+) [^,]+)", template.text)
        if not (aside and self._is_english):
            return template
        slot, pronoun, clause, first = aside.groups()
        if first in ARTICLES or ("participle" in classes_of(first) and not pronoun):
            return Template(f"{slot} {'was' if first == 'born' else 'is'} {clause}")
        return Template(f"{slot} {clause}") if has_verb([first]) else template

    def faults(self, templates: Sequence[Template], *, attested: bool = False) -> dict[Template, str]:
        """Name what is wrong with each template that fails: ungrammatical, inverse or off_topic."""
        faults = {template: fault for template in templates if (fault := self._by_rule(_words(template)))}
        if self._blanks.samples and self._scorer.helpers.has_word_model and templates:
            try:
                passed = [template for template in templates if template not in faults]
                faults |= self._by_model(passed, attested=attested)
            except ModelError as error:
                warn(f"The wording of some templates could not be checked. {error}")
        for template in templates:
            if template not in faults:
                self._note_as_sound(_words(template))
        return faults

    def _note_as_sound(self, words: Words) -> None:
        self._sound_phrases.update(_phrases(words))
        # A model finds nothing amiss in "is capital of", since no word that is there is unlikely.
        small = (place for place, word in enumerate(words) if word in _NEEDED)
        self._clipped.update((*words[:place], *words[place + 1 :]) for place in small)

    def _by_rule(self, words: Words) -> str | None:
        new = set(words) - set(self._baseline)
        is_broken = any(map(is_stray_letter, new)) or has_loose_article(words) or words in self._clipped
        is_broken |= _is_fragment(words) and not _is_fragment(self._baseline)
        if self._is_english and (is_broken or not has_verb(words)):
            return "ungrammatical"
        # As "capital city of [X]" is against "capital of [Y]".
        is_turned = any(
            _leads_up_alike(_before(self._baseline, slot), _before(words, other))
            for slot, other in ((INPUT, ANSWER), (ANSWER, INPUT))
        )
        return "inverse" if is_turned or new & _NEGATIONS else None

    def _by_model(self, templates: Sequence[Template], *, attested: bool) -> dict[Template, str]:
        """The masked model guesses each word in its place, unless it has passed between these neighbours."""
        places = {
            template: [
                (_words(template), place)
                for place, phrase in enumerate(_phrases(_words(template)))
                if phrase not in self._sound_phrases and phrase[1] in self._vocabulary
            ]
            for template in templates
        }
        count = sum(map(len, places.values())) + len(self._baseline)
        if templates and count * 2 * len(self._blanks.samples) > self._scorer.meter.left:
            warn(f"The budget is too small to check the wording of {counted(len(templates), 'template')}.")
            return {}
        if not self._can_judge:
            return {}
        suspects = [place for own in places.values() for place in own]
        unlikely = self._out_of_place(
            [(words, at) for words, at in suspects if not (attested and is_content(words[at]))]
        )
        faults = {
            template: "ungrammatical" for template, own in places.items() if not unlikely.isdisjoint(own)
        }
        doubtful = [
            template
            for template in templates
            if template not in faults
            and not (_tells_a_place(self._baseline) and _tells_a_place(_words(template), attested=attested))
            and self._is_off_topic(template)
        ]
        self._note_topics([place for template in doubtful for place in places[template]])
        return faults | dict.fromkeys(filter(self._is_off_topic, doubtful), "off_topic")

    def _is_off_topic(self, template: Template) -> bool:
        """An adjective before the slot names no other relation."""
        words = _words(template)
        content = set(filter(is_content, words))
        modifiers = {
            word for word, after in pairwise(words) if after == ANSWER and "adjective" in classes_of(word)
        }
        if content <= modifiers:
            return False
        akin = self._blanks.is_on_topic(np.zeros(1))
        return not any(
            word in self._topical or akin[self._vocabulary.get(word, [])].any() for word in content
        )

    def _out_of_place(self, places: list[Place]) -> set[Place]:
        """Give those whose word is unlikely with every sample. Most pass with the first."""
        for sample in self._blanks.samples:
            scores = zip(places, self._logprobs(places, sample), strict=True)
            places = [
                (words, at)
                for (words, at), score in scores
                if score < (_LEAST_OF_CONTENT if is_content(words[at]) else _LEAST_OF_GRAMMAR)
            ]
        # A word of content may be likely only once the baseline has said what the sentence is about.
        content = [(words, at) for words, at in places if is_content(words[at])]
        return set(places) - {
            place for place, (led, _) in self._read(content).items() if led >= _LEAST_OF_CONTENT
        }

    def _note_topics(self, places: list[Place]) -> None:
        hopeful = self._blanks.is_on_topic(np.full(1, np.inf))
        asked = [
            (words, at)
            for words, at in places
            if is_content(words[at]) and hopeful[self._vocabulary[words[at]]]
        ]
        self._topical.update(words[at] for (words, at), (_, is_akin) in self._read(asked).items() if is_akin)

    def _read(self, places: list[Place]) -> dict[Place, tuple[float, bool]]:
        """Give each word's logprob after the baseline's sentence, and whether it is on that topic."""
        readings = self._blanks.read([Draft(words).with_word(at, BLANK) for words, at in places])
        return {
            (words, at): (
                led[self._vocabulary[words[at]]],
                self._blanks.is_on_topic(support)[self._vocabulary[words[at]]],
            )
            for (words, at), ([led], [support]) in zip(places, readings, strict=True)
        }

    def _logprobs(self, places: Sequence[Place], sample: Sample) -> list[float]:
        texts = [Draft(words).with_word(place, BLANK).pieces(sample) for words, place in places]
        lines = self._scorer.helpers.fill_blanks(texts) if texts else ()
        return [
            line[0, self._vocabulary[words[place]]]
            for line, (words, place) in zip(lines, places, strict=True)
        ]

    @cached_property
    def _can_judge(self) -> bool:
        """A model that finds every word of the baseline out of place is no judge of the others."""
        known = [
            (self._baseline, place) for place, word in enumerate(self._baseline) if word in self._vocabulary
        ]
        return len(self._out_of_place(known)) < len(known)

    @cached_property
    def _vocabulary(self) -> dict[str, int]:
        return {word: place for place, word in enumerate(self._scorer.helpers.word_model.vocabulary())}


def _is_fragment(words: Words) -> bool:
    """Whether it starts in the middle of a sentence or a list, or stutters."""
    starts_badly = words[0].islower() or words[1:2] in (("and",), ("-",))
    return starts_badly or any(word == after for word, after in pairwise(words))


def _phrases(words: Words) -> list[Words]:
    return list(zip(("", *words), words, (*words[1:], ""), strict=False))


def _tells_a_place(words: Words, *, attested: bool = False) -> bool:
    """As "is a lake in" and "is a lake in the state of" do, and "is a district of" if a corpus has it."""
    lead = _before(words, ANSWER)
    if words[:2] != (INPUT, "is") or not lead:
        return False
    return lead[-1] == "in" or (lead[-1] == "of" and ("in" in lead or (attested and lead[1] in ARTICLES)))


def _leads_up_alike(baseline: Words, other: Words) -> bool:
    """Whether both end in the same small word, shortly after the same word of content."""
    if len(baseline) < 2 or baseline[-2] in FUNCTION_WORDS:
        return False
    other = other[:-1] if other[-1:] == ("the",) else other
    return baseline[-2] in other[-_REACH:-1] and baseline[-1] == other[-1].replace("within", "in")


def _words(template: Template) -> Words:
    return tuple(re.findall(r"\[[XY]\]|(?:[A-Z]\.){2,}|['’]?[^\W_]+(?:-\w+)*|[^\s_]", template.text))


def _before(words: Words, slot: str) -> Words:
    """Give the words that lead up to a slot, from the other slot or the start."""
    lead = words[: words.index(slot)]
    start = max((place + 1 for place, word in enumerate(lead) if word in (INPUT, ANSWER)), default=0)
    return tuple(word.lower() for word in lead[start:])
