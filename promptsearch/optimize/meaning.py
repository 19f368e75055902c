"""Whether a template for facts states the baseline's relation, and whether it reads as a sentence."""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import chain
from typing import Protocol, cast

import numpy as np

from promptsearch.backends.base import FillingBackend
from promptsearch.backends.loading import DEFAULT_MODEL_FOR_ENTAILMENT, load_model
from promptsearch.backends.recall import Memo
from promptsearch.choices import Meaning
from promptsearch.errors import ModelError, warn
from promptsearch.records import Floats
from promptsearch.scoring.scorer import Scorer
from promptsearch.template import ANSWER, INPUT, Template
from promptsearch.text.word_classes import ARTICLES, classes_of, has_verb, is_english

Fact = tuple[str, str]
# The model mends a swapped or a neighbouring relation from what it knows of real names. Letters tell it
# nothing, but nor do they tell what kind of thing is meant, so they only count clearly against a template.
_LETTERS: Fact = ("X", "Y")
_LEAST_LOG_ODDS_ON_LETTERS = -2.0
_MOST_LESS_LIKELY = 2.0
# A set phrase such as "was born in" is all but certain, and no fair measure of other sentences.
_LIKELIEST_REFERENCE = -2.0
_MOST_CHARACTERS_OF_A_NAME = 80


class Judge(Protocol):
    def entailment_log_odds(self, pairs: Sequence[tuple[str, str]], memo: Memo) -> Floats: ...


@lru_cache(1)
def load_judge() -> Judge:
    """Keep it, since a study or a sweep runs many searches."""
    return cast("Judge", load_model(DEFAULT_MODEL_FOR_ENTAILMENT))


class MeaningCheck:
    """Holds templates against a `reference`. Its queries are cached and counted, but not against the budget.

    `facts` are a few subjects with their objects, the most typical first.
    """

    def __init__(self, reference: Template, facts: Sequence[Fact], scorer: Scorer) -> None:
        self.reference, self._scorer, self._meter = reference, scorer, scorer.meter.aside()
        self._facts = [(subject[:_MOST_CHARACTERS_OF_A_NAME], answer) for subject, answer in facts]
        self._fact = next(iter(self._facts), _LETTERS)

    @cached_property
    def why_unable(self) -> str | None:
        """Why meaning cannot be judged, if it cannot."""
        if not any(map(str.isalpha, self.reference.wording)):
            return "the baseline has no words"
        if not is_english(self.reference):
            return "the entailment model knows only English"
        try:
            load_judge()
        except ModelError as error:
            warn(f"The meaning of the templates is not checked. {error}")
            return "the entailment model did not load"
        return None

    def stating_the_relation(self, templates: Sequence[Template]) -> list[Template]:
        """Give those that entail the reference: the same in meaning, and the narrower ones."""
        return self._entailing(templates)

    def meanings(self, templates: Sequence[Template]) -> dict[Template, Meaning]:
        stating = self.stating_the_relation(templates)
        same = self._entailing(stating, converse=True)
        return {
            one: "same" if one in same else "narrower" if one in stating else "other" for one in templates
        }

    def ungrammatical(self, templates: Sequence[Template]) -> list[Template]:
        """Give those that are no sentence, or on every fact far less likely than the reference."""
        sentences = [one for one in templates if is_a_sentence(one) or not is_a_sentence(self.reference)]
        doubtful = sentences if self._facts else []
        for fact in self._facts:  # Most pass with the first.
            usual, *others = (part.mean() for part in self._word_logprobs([self.reference, *doubtful], fact))
            usual = min(usual, _LIKELIEST_REFERENCE)
            doubtful = [
                one for one, mean in zip(doubtful, others, strict=True) if mean < usual - _MOST_LESS_LIKELY
            ]
        return [template for template in templates if template in doubtful or template not in sentences]

    def likelihood(self, template: Template) -> float:
        """Give its pseudo-log-likelihood less the reference's, as the mean over the facts."""
        pairs = (self._word_logprobs([self.reference, template], fact) for fact in self._facts)
        return float(sum(own.sum() - usual.sum() for usual, own in pairs) / max(1, len(self._facts)))

    def _word_logprobs(self, templates: Sequence[Template], fact: Fact) -> list[Floats]:
        """Give the logprob of each template's words and of its answer, each masked in turn.

        They are all zero where there is nothing to compare, or a masked model would be loaded just for this.
        """
        can_compare = len(templates) > 1 and self._scorer.helpers.has_word_model
        masked = [self._masked(one, fact) if can_compare else [] for one in templates]
        if not any(masked):
            return [np.zeros(1)] * len(templates)
        texts, words = zip(*chain.from_iterable(masked), strict=True)
        model = cast("FillingBackend", self._scorer.helpers.word_model)
        logprobs = model.fill_blanks(texts, self._meter)[np.arange(len(words)), 0, words]
        parts = np.split(logprobs, np.cumsum(list(map(len, masked)))[:-1])
        return [part if len(part) else np.zeros(1) for part in parts]

    def _entailing(self, templates: Sequence[Template], *, converse: bool = False) -> list[Template]:
        """Give those that entail the reference, or with `converse` those that it entails."""
        others = [template for template in dict.fromkeys(templates) if template != self.reference]
        for fact, least_log_odds in ((self._fact, 0), (_LETTERS, _LEAST_LOG_ODDS_ON_LETTERS)):
            pairs = [(_filled(template, fact), _filled(self.reference, fact)) for template in others]
            if converse:
                pairs = [(second, first) for first, second in pairs]
            log_odds = load_judge().entailment_log_odds(pairs, self._meter) if pairs else ()
            others = [one for one, odds in zip(others, log_odds, strict=True) if odds > least_log_odds]
        return [template for template in templates if template in others or template == self.reference]

    def _masked(self, template: Template, fact: Fact) -> list[tuple[list[str], int]]:
        """Give the text around each word that is one token, with that word's place in the vocabulary."""
        masked, (subject, answer) = [], fact
        # The subject's own words tell nothing of the template, so it is put in afterwards.
        text = template.with_slots_as({INPUT: "\0", ANSWER: answer}.__getitem__)
        for word in re.finditer(r"[^\W\d_]+", text):
            place = self._vocabulary.get(word[0], self._vocabulary.get(word[0].lower()))
            pieces = text[: word.start()].rstrip(), text[word.end() :]
            if place is not None:
                masked.append(([piece.replace("\0", subject) for piece in pieces], place))
        return masked

    @cached_property
    def _vocabulary(self) -> dict[str, int]:
        return {word: place for place, word in enumerate(self._scorer.helpers.word_model.vocabulary())}


def as_sentence(template: Template) -> Template:
    """Give "[X] is made by [Y]" for "[X] , made by [Y]": a corpus states many facts in passing."""
    if not (aside := re.fullmatch(r"(\[[XY]\]) , (which |who )?((\w+) [^,]+)", template.text)):
        return template
    slot, pronoun, clause, first = aside.groups()
    if first in ARTICLES or ("participle" in classes_of(first) and not pronoun):
        return Template(f"{slot} {'was' if first == 'born' else 'is'} {clause}")
    return Template(f"{slot} {clause}") if has_verb([first]) else template


def is_a_sentence(template: Template) -> bool:
    """Tell whether it has a start and an English verb. No word of a fragment need be unlikely."""
    return not template.text[0].islower() and has_verb(template.wording.split())


def _filled(template: Template, fact: Fact) -> str:
    """Give the sentence as it would be printed, with no blank before its punctuation."""
    text = template.with_slots_as(lambda slot: fact[1] if slot == ANSWER else fact[0])
    return re.sub(r" (?=[.,?]|'s\b)", "", text)
