"""Synonyms from WordNet, through NLTK, which is imported on first use."""

from promptsearch.errors import InputError


def synonyms(word: str) -> list[str]:
    """Single words that share a sense with `word`, commonest senses first, then those of similar senses."""
    from nltk.corpus import wordnet

    try:
        senses = wordnet.synsets(word.replace(" ", "_"))
    except LookupError as error:
        raise InputError("This needs WordNet: python -m nltk.downloader wordnet") from error
    related = [*senses, *(other for sense in senses for other in sense.similar_tos())]
    names = dict.fromkeys(name for sense in related for name in sense.lemma_names())
    return [name for name in names if name.isalpha() and name.lower() != word.lower()]
