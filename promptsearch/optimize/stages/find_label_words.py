"""The stage that finds more words for each label, from the user's own and from no built-in list."""

from collections.abc import Sequence

import numpy as np
from pydantic import PositiveInt

from promptsearch.backends.base import Backend
from promptsearch.choices import WordSource
from promptsearch.errors import some, warn
from promptsearch.optimize.stages.base import Need, Stage
from promptsearch.optimize.state import Search
from promptsearch.rankers.probes import labels_of
from promptsearch.records import Example, Floats
from promptsearch.runs.record import Record
from promptsearch.scoring.replies import open_table
from promptsearch.scoring.scorer import Scorer
from promptsearch.tasks.labels import Label, LabelSpace
from promptsearch.template import ANSWER, Template
from promptsearch.text import wordnet
from promptsearch.text.words import FUNCTION_WORDS

_NEIGHBOURS = 300
_SAMPLE_INPUTS = 4
_CANDIDATES_PER_WORD = 3
_ROWS_OF_A_PROFILE, _FEWEST_ROWS_OF_A_PROFILE, _LEAST_LIKENESS = 64, 12, 0.3
_CONJUNCTIONS = (f"{{_word}} and {ANSWER}", f"{ANSWER} and {{_word}}")
# A poor baseline gives poor adjectives: a "sentence" that is "terrible" is also "long" and "harsh".
_PLAIN_FRAME = Template("[X] This is [Y]!")
_IN_A_PAPER = {
    "model": "a masked model",
    "embeddings": "neighbouring word embeddings",
    "wordnet": "WordNet",
}


class FindLabelWords(Stage):
    """Top each label up to `words`. They are one token each, so they add no queries to a search."""

    words: PositiveInt = 1
    word_source: WordSource = "model"

    @property
    def is_on(self) -> bool:
        return self.words > 1

    @property
    def needs(self) -> Sequence[Need]:
        return "scores", "label words"

    def run(self, search: Search) -> None:
        table, rows = search.table, search.problem.train.examples
        space = _with_more_words(
            search.scorer, labels_of(table), search.baseline, rows, self.words, self.word_source
        )
        search.table = open_table(search.scorer, space, search.rows.ranking, table.calibrate)

    def describe(self, record: Record) -> str:
        if not any(label.found for label in record.recipe.labels or ()):
            return ""
        return f"Further label words came from {_IN_A_PAPER[record.recipe.word_source]}."


def _with_more_words(
    scorer: Scorer,
    space: LabelSpace,
    template: Template,
    examples: Sequence[Example],
    words: int,
    source: WordSource,
) -> LabelSpace:
    if all(len(label.given) >= words for label in space.labels):
        return space
    backend = scorer.helpers.word_model
    samples = examples[:_SAMPLE_INPUTS]
    if source == "wordnet":
        proposals = _from_wordnet(backend, space)
    elif (
        source == "model"
        and (len(samples) + 1) * len(_CONJUNCTIONS) * len(space.words) > scorer.meter.left / 4
    ):
        warn("The budget is too small to look for more label words. Raise --budget.")
        return space
    elif source == "model" and _are_adjectives(scorer, space):
        template = _PLAIN_FRAME if template.inputs == _PLAIN_FRAME.inputs else template
        proposals = _from_conjunctions(scorer, space, template, samples)
    else:
        similarities = _similarities(backend, space)
        proposals = _best_first(backend, np.where(_lead(similarities) > 0, similarities, -np.inf))
    spell = scorer.backend.spell
    one_token = set((scorer.backend if "list words" in scorer.backend.abilities else backend).vocabulary())
    taken, candidates = set(spell(space.words)), []
    for proposed in proposals:
        kept: list[str] = []
        for word, spelling in zip(proposed, spell(proposed), strict=True):
            usable = word.isalpha() and word.lower() not in FUNCTION_WORDS and spelling not in taken
            if usable and word in one_token and len(kept) < _CANDIDATES_PER_WORD * words:
                kept.append(word)
                taken.add(spelling)
        candidates.append(kept)
    supported = _supported(scorer, space, template, examples, candidates)
    found = [
        own[: max(0, words - len(label.given))] for label, own in zip(space.labels, supported, strict=True)
    ]
    if short := [
        label.value
        for label, added in zip(space.labels, found, strict=True)
        if len(label.given + tuple(added)) < words
    ]:
        warn(f"Found fewer than {words} words for {some(short)} that the texts support.")
    return space.with_found(found)


def _supported(
    scorer: Scorer, space: LabelSpace, template: Template, examples: Sequence[Example], found: list[list[str]]
) -> list[list[str]]:
    """Keep the words whose scores on the task's texts follow their own label's most (KPT: Hu et al. 2022).

    Calibration reads the same texts under this template, so where words are read off one vector this is free.
    """
    rows = int(
        min(
            len(examples), _ROWS_OF_A_PROFILE, scorer.meter.left / 8 / scorer.price(template, examples, space)
        )
    )
    if rows < _FEWEST_ROWS_OF_A_PROFILE or "list words" not in scorer.backend.abilities or not any(found):
        return found
    words = [word for own in found for word in own]
    each = LabelSpace((*space.labels, *(Label(word, (word,)) for word in words)), space.task)
    scores = np.stack([row.scores[0] for row in scorer.rows([template], examples[:rows], each)])
    labels = len(space.labels)
    profiles = scores - scores[:, :labels].mean(axis=1, keepdims=True)
    profiles -= profiles.mean(axis=0)
    profiles /= np.linalg.norm(profiles, axis=0) + 1e-9
    likeness = dict(zip(words, profiles[:, labels:].T @ profiles[:, :labels], strict=True))
    return [
        [
            word
            for word in own
            if likeness[word].argmax() == label and likeness[word][label] >= _LEAST_LIKENESS
        ]
        for label, own in enumerate(found)
    ]


def _from_wordnet(backend: Backend, space: LabelSpace) -> list[list[str]]:
    """Synonyms of one label only. WordNet knows no context, so they come from every sense."""
    known = set(backend.vocabulary())
    lists = [
        [synonym for word in label.given for synonym in wordnet.synonyms(word) if synonym in known]
        for label in space.labels
    ]
    return [[word for word in words if sum(word in other for other in lists) == 1] for words in lists]


def _are_adjectives(scorer: Scorer, space: LabelSpace) -> bool:
    frame = Template("It was [X] [Y] .")
    very, the = space.from_words(scorer.helpers.fill([frame.fill("very"), frame.fill("the")], space.words))
    return bool((very > the).all())


def _from_conjunctions(
    scorer: Scorer, space: LabelSpace, template: Template, samples: Sequence[Example]
) -> list[list[str]]:
    """Neighbours in embedding that the model joins to this label's word, and not to another's, by "and".

    Embeddings alone put opposites side by side, and give every sense of a word. "And" joins adjectives
    that agree, and the inputs say which sense is meant. Nouns that it joins are merely of one kind.
    """
    frames = [Template(template.text.replace(ANSWER, conjunction)) for conjunction in _CONJUNCTIONS]
    joined = np.stack(
        [
            scorer.helpers.fill(
                [
                    frame.fill(example.input, {**example.columns, "_word": word})
                    for word in label.given
                    for example in samples
                    for frame in frames
                ]
            ).mean(axis=0)
            for label in space.labels
        ]
    )
    similarities, lead = _similarities(scorer.helpers.word_model, space), _lead(joined)
    near = similarities >= np.sort(similarities, axis=1)[:, -_NEIGHBOURS:][:, :1]
    # Words near all the label words are about what the labels are about.
    merit = _standardised(joined) + _standardised(similarities.mean(axis=0)) + lead
    return _best_first(scorer.helpers.word_model, np.where(near & (lead > 0), merit, -np.inf))


def _similarities(backend: Backend, space: LabelSpace) -> Floats:
    """For each label, its given words' mean cosine with every word of the model."""
    vectors = backend.word_vectors(backend.vocabulary())
    centre = vectors.mean(axis=0)

    def unit(rows: Floats) -> Floats:
        scaled: Floats = (rows - centre) / np.linalg.norm(rows - centre, axis=1, keepdims=True)
        return scaled

    labels = np.stack([unit(backend.word_vectors(label.given)).mean(axis=0) for label in space.labels])
    cosines: Floats = labels @ unit(vectors).T
    return cosines


def _lead(scores: Floats) -> Floats:
    """By how much each label's score for a word exceeds that of any other label."""
    return np.stack(
        [line - np.delete(scores, label, axis=0).max(axis=0) for label, line in enumerate(scores)]
    )


def _standardised(scores: Floats) -> Floats:
    standardised: Floats = (scores - scores.mean(axis=-1, keepdims=True)) / scores.std(axis=-1, keepdims=True)
    return standardised


def _best_first(backend: Backend, merits: Floats) -> list[list[str]]:
    vocabulary = backend.vocabulary()
    return [
        [
            vocabulary[index]
            for index in np.argsort(-merit, kind="stable")[:_NEIGHBOURS]
            if merit[index] > -np.inf
        ]
        for merit in merits
    ]
