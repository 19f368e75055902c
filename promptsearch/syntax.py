"""From a prompt as its user wrote it to a template's own text.

That text has one syntax: `[X]`, `[Y]` and `{name}` are placeholders, and all else is words. Where words would
pass for a placeholder or an escape, `BREAK` stands inside them until the template is filled. So a template's
text may be given back as a prompt, and means the same.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import get_args

from promptsearch import messages as chat
from promptsearch.errors import InputError, some
from promptsearch.variables import AFTER_A_NAME, NAME, Variables, names_in, pieces_of

INPUT, ANSWER = "[X]", "[Y]"
INPUT_NAME = "input"
"""In messages, the variable of this name stands for the input."""
BREAK = "⟨\\⟩"
PLACEHOLDER = re.compile(rf"(\[X\]|\[Y\]|\[(?:Y|turns) in \w+\]|\{{{NAME}\}})")
_LIKE_A_VARIABLE = re.compile(rf"\{{(?=\{{|{NAME}(?:{AFTER_A_NAME})?\}})")
_LIKE_A_SLOT = re.compile(r"\[(?=(?:X|Y|MASK|(?:Y|turns) in \w+)\])")
_LIKE_AN_ANSWER_SLOT = re.compile(r"\[(?=(?:Y|MASK|Y in \w+)\])")


def as_words(text: str) -> str:
    """Give a text so that it stays as it is inside a template. It must hold no mark of a role."""
    return _joined([_LIKE_A_SLOT.sub(_broken, text)])


def unbroken(text: str) -> str:
    return text.replace(BREAK, "")


def missing_from(text: str, phrases: Iterable[str]) -> list[str]:
    """Give the phrases that a template's text lacks. Their spacing does not count."""
    spaced = " ".join(unbroken(text).split())
    return [phrase for phrase in phrases if " ".join(phrase.split()) not in spaced]


def variables_by_style(text: str) -> dict[Variables, set[str]]:
    """Give the variables that a prompt has in each style. Demonstrations count only if nothing else tells."""
    messages = chat.messages_or_request(text)
    shown = chat.filled_in_already(messages)
    own = [turn for place, turn in enumerate(messages) if place not in shown]
    for turns in (own, messages):
        contents = [turn["content"] for turn in turns if turn["role"] != chat.TOOLS]
        found = {
            style: {name for content in contents for name in names_in(content, style)}
            for style in get_args(Variables)
        }
        if any(found.values()):
            break
    return found


def style_of(text: str, columns: Collection[str] | None = None) -> Variables:
    """Tell the style of a prompt's variables. Where it could be either, those that are `columns` decide."""
    single, doubled = variables_by_style(text).values()
    if single and doubled and columns is not None:
        single, doubled = single.intersection(columns), doubled.intersection(columns)
    if single and doubled:
        raise InputError(
            f"The prompt has {some([f'{{{min(single)}}}'])} as in an f-string, and "
            f"{some([f'{{{{{min(doubled)}}}}}'])} as in Jinja. Only one style is filled, and the other is "
            "text. Name it with --variables=jinja or --variables f-string."
        )
    return "jinja" if doubled else "f-string"


def template_text(text: str, style: Variables, *, has_input_slot: bool | None = None) -> str:
    """Give a template's own text. Unless told, `[X]` is a slot in any prompt that lacks the variable input.

    >>> template_text('Say {"a": "{{ b }}"} of [X]: [Y]', "jinja")
    'Say {"a": "{b}"} of [X]: [Y]'
    """
    if not (messages := chat.split(text)):
        return _joined(pieces_of(text, style))
    if has_input_slot is None:
        has_input_slot = INPUT_NAME not in variables_by_style(text)[style]
    shown = chat.filled_in_already(messages)
    for place, turn in enumerate(messages):
        if turn["role"] == chat.TOOLS:
            continue
        content = _joined(pieces_of(turn["content"], style))
        if place in shown:
            content = _LIKE_AN_ANSWER_SLOT.sub(_broken, content)
        if not has_input_slot:
            content = content.replace(INPUT, f"[{BREAK}X]")
        if not has_input_slot or INPUT not in text:
            content = content.replace(f"{{{INPUT_NAME}}}", INPUT)
        turn["content"] = content
    return chat.joined(messages)


def _joined(pieces: Sequence[str]) -> str:
    """Join words and variables, with a break wherever the whole would be read as other pieces."""
    text = ""
    for place, piece in enumerate(pieces):
        if place % 2:
            text += f"{BREAK if text.endswith('{') else ''}{{{piece}}}"
        else:
            text += _LIKE_A_VARIABLE.sub(_broken, piece)
    if list(map(unbroken, pieces_of(text, "f-string"))) != list(map(unbroken, pieces)):
        return re.sub(r"\}(?=\})", _broken, text)
    return text


def _broken(sign: re.Match[str]) -> str:
    return sign[0] + BREAK
