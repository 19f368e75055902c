"""How a template is parted into the text and the label's sentence."""

import re
from typing import NamedTuple

from promptsearch.cloze import Cloze
from promptsearch.errors import ModelError


class Parts(NamedTuple):
    text: str
    before: str
    after: str

    def sentence(self, answer: str) -> str:
        return self.before + answer + self.after


def parted(cloze: Cloze) -> Parts:
    """The label's sentence is the template's own wording around the slot, and the text is the rest.

    >>> from promptsearch.template import Template
    >>> parted(Template("Review: [X] . It was [Y] .").fill("Dull"))
    Parts(text='Review: Dull', before='It was ', after=' .')
    """
    if cloze.shots:
        raise ModelError("An entailment or embedding model learns nothing from demonstrations. Drop --shots.")
    start = max((end for _, end in cloze.inputs if end <= cloze.slot), default=0)
    stop = min((begin for begin, end in cloze.inputs if end > cloze.slot), default=len(cloze.text))
    text = f"{cloze.text[:start]} {cloze.text[stop:]}".strip()
    before = re.sub(r"^\W+", "", cloze.text[start : cloze.slot])
    return Parts(text, before, cloze.text[cloze.slot : stop].rstrip())
