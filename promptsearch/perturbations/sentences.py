"""Whole sentences rewritten: by a writer model, or else by rules and translators. Each rewrite is checked."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial

from promptsearch.backends.base import Backend, require
from promptsearch.backends.embedding import Embedder, EmbedderLike
from promptsearch.backends.loading import load_model
from promptsearch.backends.translation import Translator, Translators
from promptsearch.errors import counted, warn
from promptsearch.perturbations import voice, writing
from promptsearch.perturbations.marked import Marked, as_edits
from promptsearch.perturbations.register import casual, formal
from promptsearch.records import Span
from promptsearch.scoring.cache import MemoryCache
from promptsearch.scoring.meter import Meter
from promptsearch.text.edits import Edit, edited
from promptsearch.text.inflection import lemmas_of
from promptsearch.text.parsing import split_sentences
from promptsearch.text.word_classes import reads_as_english
from promptsearch.text.words import FUNCTION_WORDS

BACK_TRANSLATION = "back-translation"
RULES: dict[str, Callable[[Marked], list[Edit]]] = {
    "formal": formal,
    "casual": casual,
    "passive": partial(voice.turned, "passive"),
    "active": partial(voice.turned, "active"),
}
VOICES = ("passive", "active")
DEFAULT_JUDGE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# A change of register is meant to move the embedding, and a round trip is not.
_LEAST_COSINES = {BACK_TRANSLATION: 0.9, "formal": 0.75, "casual": 0.75, "passive": 0.85, "active": 0.85}
_NEGATION = re.compile(r"\b(?:not|no|never|nothing|none|nobody|neither|nor|cannot|without)\b|n['’]t\b", re.I)
_NUMBER = re.compile(r"\d+")
_MOST_GROWTH = 2
_SLACK = 2
_PIVOT = "de"
_MOST_CHARACTERS = 600
_SENTENCES_KEPT, _TEXTS_KEPT = 100_000, 10_000


class Rewriter:
    """Models are loaded on first use. A text has one rewrite, whatever the severity and the random seed."""

    def __init__(
        self,
        meter: Meter | None = None,
        writer: Backend | str | None = None,
        embedder: EmbedderLike | None = None,
    ) -> None:
        self.meter, self._named_writer = meter or Meter(MemoryCache()), writer
        self._embedder = Embedder(embedder or DEFAULT_JUDGE, self.meter)
        self._known: dict[tuple[str, str], str] = {}
        """By perturbation and sentence, the rewrite that passed, or "" if none did."""
        self._by_rule = lru_cache(_TEXTS_KEPT)(_by_rule)
        self.outcomes: dict[str, Counter[str]] = defaultdict(Counter)
        """For each perturbation, what became of the models' rewrites."""

    @cached_property
    def writer(self) -> Backend | None:
        writer = load_model(self._named_writer) if isinstance(self._named_writer, str) else self._named_writer
        if writer is not None:
            require(writer, "generate", "Name an instruct model or a server with --writer.")
        return writer

    def edits(self, name: str, marked: Marked) -> list[Edit]:
        if not self._asks_a_model(name):
            return self._by_rule(name, marked)
        self.prepare(name, [text := marked.readable or marked.text])
        return [
            edit
            for span, old in _sentences(text)
            if (new := self._known[name, old])
            for edit in as_edits(marked, span, new, in_order=name not in VOICES)
        ]

    def prepare(self, name: str, texts: Iterable[str]) -> None:
        """Rewrite the sentences of texts that are to come, which is several times as fast in batches."""
        if not self._asks_a_model(name):
            return
        wanted = dict.fromkeys(old for text in texts for _, old in _sentences(text))
        if len(self._known) > _SENTENCES_KEPT:
            self._known.clear()
        waiting = [old for old in wanted if (name, old) not in self._known]
        found = dict.fromkeys(waiting, "")
        waiting = [old for old in waiting if suits(name, old)]
        for attempt in range(writing.ATTEMPTS if self._named_writer else 1):
            for old, new, fault in self._checked(name, waiting, attempt) if waiting else ():
                self.outcomes[name][fault or "kept"] += 1
                found[old] = "" if fault else new
            waiting = [old for old in waiting if not found[old]]
        self._known |= {(name, old): new for old, new in found.items()}

    def warn_of_rejections(self) -> None:
        for name, outcomes in self.outcomes.items():
            if faults := [f"{count:,} {fault}" for fault, count in outcomes.most_common() if fault != "kept"]:
                made = counted(outcomes.total(), "rewrite")
                warn(f"Of {made} for {name}, these were rejected: {', '.join(faults)}.")

    def _asks_a_model(self, name: str) -> bool:
        return self._named_writer is not None or name == BACK_TRANSLATION

    def _checked(self, name: str, sentences: Sequence[str], attempt: int) -> list[tuple[str, str, str]]:
        """Give each sentence with its rewrite, and that one's fault if it has any."""
        drafts = []
        for old, (foreign, new) in zip(sentences, self._drafts(name, sentences, attempt), strict=True):
            # Capitals would be a second change to a text that has none.
            cased = new.lower() if old.islower() else new
            drafts.append((old, cased, _fault(name, old, foreign, cased)))
        if texts := [text for old, new, fault in drafts if not fault for text in (old, new)]:
            self._embedder(texts)
        least = _LEAST_COSINES[name]
        return [
            (old, new, fault or ("strayed in meaning" if self._embedder.cosine(old, new) < least else ""))
            for old, new, fault in drafts
        ]

    def _drafts(self, name: str, sentences: Sequence[str], attempt: int) -> list[tuple[str, str]]:
        """Give for each the translation that it went through, if any, and its new wording."""
        if self.writer is None:
            out, back = (replace(translator, memo=self.meter) for translator in self._translators)
            foreign = out.best(list(map(_as_printed, sentences)))
            return list(zip(foreign, back.best(foreign), strict=True))
        if name == BACK_TRANSLATION:
            return writing.round_trips(self.writer, sentences, attempt, self.meter)
        # Left to itself, a small model copies the sentence. With the new subject in place, it turns the verb.
        openings = {
            old: voice.opening(old, name) or ""
            for old in sentences
            if name in VOICES and reads_as_english(old)
        }
        written = writing.write(self.writer, writing.REWRITES[name], sentences, attempt, self.meter, openings)
        return [("", new) for new in written]

    @cached_property
    def _translators(self) -> tuple[Translator, Translator]:
        return Translators(None, self.meter).through(_PIVOT)


def _by_rule(name: str, marked: Marked) -> list[Edit]:
    new = edited(marked.text, edits := RULES[name](marked))
    return edits if new and keeps_meaning(marked.text, new.text) else []


@lru_cache(_TEXTS_KEPT)
def _sentences(text: str) -> list[tuple[Span, str]]:
    found = [(span, text[slice(*span)]) for span in split_sentences(text)]
    return [(span, old) for span, old in found if len(old) <= _MOST_CHARACTERS and _content(old)]


def suits(name: str, sentence: str) -> bool:
    """The parser knows only English."""
    return name not in VOICES or not reads_as_english(sentence) or bool(voice.opening(sentence, name))


def keeps_meaning(before: str, after: str) -> bool:
    """As many negations, the same numbers, and about the same length. It catches only gross changes.

    >>> keeps_meaning("it isn't good", "it is not good"), keeps_meaning("it isn't good", "it is good")
    (True, False)
    """
    shorter, longer = sorted(len(version.split()) for version in (before, after))
    return (
        len(_NEGATION.findall(before)) == len(_NEGATION.findall(after))
        and sorted(_NUMBER.findall(before)) == sorted(_NUMBER.findall(after))
        and shorter > 0
        and longer <= _MOST_GROWTH * shorter + _SLACK
    )


def _fault(name: str, old: str, foreign: str, new: str) -> str:
    """Give the first fault that needs no model to be seen."""
    if not new:
        return "were empty or cut"
    if "".join(_words(old)) == "".join(_words(new)):
        return "had the same words"
    is_english, untranslated = reads_as_english(old), (_content(new) - _content(old)) & _content(foreign)
    if reads_as_english(new) != is_english or (is_english and not all(map(lemmas_of, untranslated))):
        return "were in another language"
    if not keeps_meaning(old, new):
        return "changed a negation, a number or the length"
    if name == BACK_TRANSLATION and is_english and not all(map(lemmas_of, _content(old) - _content(new))):
        return "lost a name or a rare word"
    if name not in VOICES or not is_english:
        return ""
    if not voice.has_turned(old, new, name):
        return f"were not {name}"
    had = {form for word in _content(old) for form in (word, *lemmas_of(word))}
    return (
        "brought new words" if any(had.isdisjoint([word, *lemmas_of(word)]) for word in _content(new)) else ""
    )


def _as_printed(sentence: str) -> str:
    """A small translator takes tokenised text in lower case for a fragment, and may make a sentence up.

    >>> _as_printed("it 's not bad , is n't it ?")
    "It's not bad, isn't it?"
    """
    joined = re.sub(r" (?=[.,;:!?]|n't\b|'(?:s|ve|re|ll|d|m)\b)", "", sentence)
    return joined[0].upper() + joined[1:]


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _content(text: str) -> set[str]:
    return set(_words(re.sub(r"\w*n['’]t\b", "", text))) - FUNCTION_WORDS - {"me", "us"}
