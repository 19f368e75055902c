"""A cloze as a message to a model that follows instructions."""

import re

from promptsearch.cloze import Cloze

_BLANK = "___"
_FILL_IN = f"Reply with only the words that belong in place of {_BLANK}."
_END_OF_QUESTION = re.compile(r"(?:[.?!:]\s+|\n\s*)$")


def as_instruction(cloze: Cloze) -> str:
    """The text before the slot, if only punctuation follows it.

    >>> as_instruction(Cloze("Is it good? .", 12, ()))
    'Is it good?'
    >>> as_instruction(Cloze(" lies in Peru.", 0, ())).splitlines()[0]
    '___ lies in Peru.'
    """
    return cloze.before.strip() if _ends_at_slot(cloze) else as_blank(cloze)


def as_blank(cloze: Cloze) -> str:
    return f"{cloze.before}{_BLANK}{cloze.after}\n\n{_FILL_IN}"


def as_request(cloze: Cloze) -> str:
    """Put it so that a chat model fills the slot. Given half a sentence, one would answer and not go on.

    >>> as_request(Cloze("Lima lies in  .", 13, ((0, 4),))).splitlines()[0]
    'Lima lies in ___ .'
    """
    return as_blank(cloze) if dangles(cloze) else as_instruction(cloze)


def dangles(cloze: Cloze) -> bool:
    """Whether the template's own words break off before the slot, in mid-sentence."""
    last_input = max((end for _, end in cloze.inputs), default=0)
    lead = cloze.text[last_input : cloze.slot]
    return _ends_at_slot(cloze) and any(map(str.isalnum, lead)) and not invites_reply(cloze)


def as_asked(cloze: Cloze) -> Cloze:
    """Without the punctuation after the slot, which an instruction leaves out."""
    return cloze.up_to_slot() if _ends_at_slot(cloze) else cloze


def invites_reply(cloze: Cloze) -> bool:
    """Whether the slot ends the template and opens a sentence or a line, as after a question.

    Only the template's own wording counts, so that all rows are put alike.
    """
    last_input = max((end for _, end in cloze.inputs), default=0)
    return _ends_at_slot(cloze) and bool(_END_OF_QUESTION.search(cloze.text[last_input : cloze.slot]))


def _ends_at_slot(cloze: Cloze) -> bool:
    return not cloze.answer_first and not any(character.isalnum() for character in cloze.after)
