"""Sentence boundaries, tags and dependency parses, from spaCy, which is imported on first use."""

from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from typing import Any

from promptsearch.records import Span, Token

PARSER = "en_core_web_sm"
INSTALL_PARSER = f"python -m spacy download {PARSER}"
_UNNEEDED = ("lemmatizer", "ner", "senter")


def has_parser() -> bool:
    return find_spec(PARSER) is not None


def split_sentences(text: str) -> list[Span]:
    """Cut at punctuation, minding abbreviations. This needs no trained model."""
    splitter = _splitter()
    # Outside a memory zone, spaCy keeps every new word for good.
    with splitter.memory_zone():
        return [(sentence.start_char, sentence.end_char) for sentence in splitter(text).sents]


def parse(sentences: Sequence[str]) -> list[tuple[Token, ...]]:
    parser = _pipeline(exclude=("tagger", "attribute_ruler", *_UNNEEDED))
    with parser.memory_zone():
        return [
            tuple(Token(word.idx, word.idx + len(word), word.head.i) for word in document)
            for document in parser.pipe(sentences, batch_size=64)
        ]


def annotated(text: str) -> Any:
    """spaCy's own document, with tags and dependencies."""
    return _pipeline(exclude=_UNNEEDED)(text)


def tags_at(sentences: Sequence[str], offset: int) -> list[str]:
    """The universal part of speech of the word at one character offset in each sentence."""
    return [
        next(word.pos_ for word in document if word.idx + len(word) > offset)
        for document in _pipeline(exclude=_UNNEEDED).pipe(sentences)
    ]


def entity_types(mentions: Sequence[tuple[str, Span]]) -> list[str | None]:
    """For a span of each text, its type if the recogniser takes just that span for an entity."""
    documents = _pipeline(enable=("ner",)).pipe((text for text, _ in mentions), batch_size=64)
    return [
        next((ent.label_ for ent in document.ents if (ent.start_char, ent.end_char) == span), None)
        for document, (_, span) in zip(documents, mentions, strict=True)
    ]


@cache
def _pipeline(**components: Any) -> Any:
    """Load the trained model, with the components to `enable` or without those to `exclude`."""
    import spacy

    return spacy.load(PARSER, **components)


@cache
def _splitter() -> Any:
    import spacy

    splitter = spacy.blank("en")
    splitter.add_pipe("sentencizer")
    # spaCy's own limit guards the parser's memory; the tokenizer needs little.
    splitter.max_length = 2**30
    return splitter
