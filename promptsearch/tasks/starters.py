"""Templates to start from where the user names only the labels, for the usual kinds of label."""

from collections.abc import Sequence

from promptsearch.backends.base import Backend
from promptsearch.template import Template, is_literal

MOST_LABELS_LISTED = 20
"""An instruction that lists more would be longer than most texts."""
_BARE, _OF_THE_PIPELINE, _ABOUT = "[X] [Y]", "[X] This example is [Y].", "[X] This is about [Y]."
_STATEMENTS = {
    "any": (_ABOUT, _OF_THE_PIPELINE, "[X] This text is [Y]."),
    "sentiment": (
        "[X] It was [Y].",
        "[X] The sentiment is [Y].",
        "[X] This is [Y]!",
        "[X] All in all, it is [Y].",
        "[X] A [Y] experience.",
    ),
    "topic": (
        "[X] The topic is [Y].",
        "[X] This is a news story about [Y].",
        "[X] This article describes a [Y].",
    ),
    "intent": ("[X] I want to [Y].", "[X] Please [Y].", "[X] I have a question about [Y]."),
    "emotion": ("[X] I feel [Y].", "[X] The writer feels [Y]."),
    "kind of question": ("[X] The question asks for a [Y].", "[X] The answer is a [Y]."),
}
_QUESTIONS = {
    "any": "Which of these describes the text best",
    "sentiment": "What is the sentiment of this text",
    "topic": "What is the topic of this text",
    "intent": "What is this request about",
    "emotion": "Which emotion does the writer feel",
    "kind of question": "What kind of answer does this question ask for",
}


def takes_instructions(backend: Backend) -> bool:
    """A back end of the user's own need not say."""
    return getattr(backend, "takes_instructions", False)


def starting_templates(backend: Backend, names: Sequence[str]) -> list[Template]:
    """The first is the baseline: what people use today on that kind of model."""
    if takes_instructions(backend):
        is_listed = len(names) <= MOST_LABELS_LISTED and all(map(is_literal, names))
        options = f": {', '.join(names)}" * is_listed
        return [Template(f"[X]\n\n{question}{options}? [Y]") for question in _QUESTIONS.values()]
    first = (
        _BARE
        if "embed" in backend.abilities
        else _OF_THE_PIPELINE
        if "compare sentences" in backend.abilities
        else _ABOUT
    )
    texts = [first, *(text for of_a_kind in _STATEMENTS.values() for text in of_a_kind)]
    return list(map(Template, dict.fromkeys(texts)))
