"""The baseline as a question, for a model that was trained to answer."""

import re
from dataclasses import dataclass

from promptsearch.declarations import Settings
from promptsearch.generators.base import SearchState
from promptsearch.records import Candidate
from promptsearch.template import ANSWER, INPUT
from promptsearch.text.word_classes import is_english

_BRIEFLY = "Answer with only the name or the word."


@dataclass(frozen=True)
class Questions(Settings):
    """Use it on an instruct model. It asks for the answer in the first template's own words, in English."""

    reads_rows = reads_seed = False

    def generate(self, state: SearchState) -> list[Candidate]:
        parent = next(iter(state.pool))
        if parent.is_chat or not is_english(parent):
            return []
        texts = [
            text
            for question in questions_for(parent.text)
            for text in (f"{question} {_BRIEFLY} {ANSWER}", f"{question} {ANSWER}")
        ]
        return [state.derive(parent, text, "questions") for text in texts]


def questions_for(statement: str) -> list[str]:
    """Put a question word first where "is" or "was" allows that, and else in the slot's place.

    >>> questions_for("The author of [X] is [Y] .")
    ['What is the author of [X]?', 'Who is the author of [X]?']
    >>> questions_for("[X] was born in [Y].")
    ['What was [X] born in?', 'Who was [X] born in?', 'Where was [X] born?']
    >>> questions_for("[X] plays [Y] music .")
    ['[X] plays what music?']
    """
    sentence = statement.rstrip(". ")
    if "?" in sentence:
        return []
    if named := re.fullmatch(r"(.*\[X\].*) (is|was) \[Y\]", sentence):
        subject = named[1] if named[1].startswith(INPUT) else named[1][0].lower() + named[1][1:]
        return [f"{word} {named[2]} {subject}?" for word in ("What", "Who")]
    if passive := re.fullmatch(
        r"\[X\] (is|was) (.+) (by|of|to|for|after|with|on|from|in|at) \[Y\]", sentence
    ):
        verb, words, preposition = passive.groups()
        places = [f"Where {verb} {INPUT} {words}?"] if preposition in ("in", "at") else []
        return [*(f"{word} {verb} {INPUT} {words} {preposition}?" for word in ("What", "Who")), *places]
    return [sentence.replace(ANSWER, "What" if sentence.startswith(ANSWER) else "what") + "?"]
