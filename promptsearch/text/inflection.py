"""English word forms, from LemmInflect's dictionary, which is imported on first use."""

from functools import lru_cache


def inflected(lemma: str, tag: str) -> str | None:
    """The form for a Penn Treebank tag, if the dictionary has it."""
    from lemminflect import getInflection

    return next(iter(getInflection(lemma, tag, inflect_oov=False)), None)


def lemma_of(verb: str, tag: str) -> str | None:
    """The tag tells "found" as the past of "find" from the verb "found"."""
    from lemminflect import getAllLemmas, getInflection

    lemmas = getAllLemmas(verb, "VERB").get("VERB", ())
    return next((lemma for lemma in lemmas if verb in getInflection(lemma, tag, inflect_oov=False)), None)


@lru_cache(100_000)
def lemmas_of(word: str) -> frozenset[str]:
    """In any part of speech."""
    from lemminflect import getAllLemmas

    return frozenset(lemma for lemmas in getAllLemmas(word).values() for lemma in lemmas)


def tags_of(word: str, lemma: str, part: str) -> list[str]:
    """The tags under which `word` is a form of `lemma`, as a NOUN, VERB, ADJ or ADV."""
    return [tag for tag, forms in _forms(lemma, part).items() if word in forms]


@lru_cache(100_000)
def _forms(lemma: str, part: str) -> dict[str, tuple[str, ...]]:
    from lemminflect import getAllInflections

    return dict(getAllInflections(lemma, part))
