"""The two styles in which users write a prompt's variables: as in an f-string, and as in Jinja.

A text is parted into pieces, with its own words at the even places and its variables' names at the odd ones.
"""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

from promptsearch.errors import InputError, some

Variables = Literal["f-string", "jinja"]
NAME = r"[^\W\d]\w*"
_BRACES = re.compile(rf"\{{\{{{NAME}\}}\}}(?!\}})|\{{({NAME})\}}|[{{}}]")
# An attribute or a filter shows Jinja too, though it is then refused.
_OF_JINJA = re.compile(rf"(?<!\{{)\{{\{{-?\s*({NAME})\s*(?:[.|\[][^{{}}]*)?-?\}}\}}")
_FORMAT = r":(?:.?[<>^])?[-+]?#?\d*[,_]?(?:\.\d+)?[bdeEfFgGnosxX%]?(?<!:)|:%[^{}\n]+"
AFTER_A_NAME = rf"(?=[.\[!:])(?:\.{NAME}|\[[\w'\"-]+\])*(?:![rsa])?(?:{_FORMAT})?"
"""What makes an expression of an f-string's variable."""
_EXPRESSION = re.compile(rf"(?<!\{{)\{{({NAME}){AFTER_A_NAME}\}}")
# Jinja would read these as its own, or change them. A {name} would leave the style in doubt.
_ESCAPED_IN_JINJA = re.compile(rf"\{{(?=[{{%#\r]|{NAME}\}}|$)|\r")


def names_in(text: str, style: Variables) -> list[str]:
    """Give the variables that a text has if it is in this style.

    >>> names_in("{a} {{ b }}", "f-string"), names_in("{a} {{ b }}", "jinja")
    (['a'], ['b'])
    """
    return _OF_JINJA.findall(text) if style == "jinja" else _f_string_pieces(text)[1::2]


def expressions_in(text: str) -> dict[str, str]:
    """Give an f-string's fields that have an attribute, an index or a format, each with its variable.

    >>> expressions_in("{price:.2f} {doc.title} {{a.b}} {name: string}")
    {'{price:.2f}': 'price', '{doc.title}': 'doc'}
    """
    return {found[0]: found[1] for found in _EXPRESSION.finditer(text)}


def pieces_of(text: str, style: Variables) -> list[str]:
    return _jinja_pieces(text) if style == "jinja" else _f_string_pieces(text)


def written_in(pieces: Sequence[str], style: Variables) -> str:
    """Undo `pieces_of`, so that `str.format` or Jinja fills the text as we do.

    >>> written_in(['{"a": ', "b", "}"], "f-string"), written_in(['{"a": ', "b", "}"], "jinja")
    ('{{"a": {b}}}', '{"a": {{ b }}}')
    """
    text = ""
    for place, piece in enumerate(pieces):
        if style == "f-string":
            text += f"{{{piece}}}" if place % 2 else piece.replace("{", "{{").replace("}", "}}")
        elif place % 2:
            text += f"{{{{ {piece} }}}}"
        else:
            text += _ESCAPED_IN_JINJA.sub(lambda sign: _jinja_constant(sign[0]), piece)
    if style == "jinja" and text.endswith("\n"):  # By default, Jinja drops it.
        return text[:-1] + _jinja_constant("\n")
    return text


def _jinja_constant(text: str) -> str:
    return f"{{{{ {json.dumps(text)} }}}}"


def _f_string_pieces(text: str) -> list[str]:
    """Doubled braces are escapes, but not between single ones, where they are JSON as it is written.

    >>> _f_string_pieces('{{"a": {b}}} {"c": {"d": 1}}')
    ['{"a": ', 'b', '} {"c": {"d": 1}}']
    """
    pieces, words = list[str](), list[str]()
    place = depth = end_of_json = 0
    while found := _BRACES.search(text, place):
        start, sign = found.start(), found[0][0]
        words.append(text[place:start])
        place = found.end()
        if found[1]:
            pieces += ["".join(words), found[1]]
            words = []
        elif not depth and start >= end_of_json and text.startswith(2 * sign, start):
            words.append(sign)
            place = start + 2
        else:
            words.append(found[0])
            if found[0] == "{" and not depth and start >= end_of_json:
                end_of_json = _end_of_json(text, start)
            if start >= end_of_json:
                depth = max(0, depth + found[0].count("{") - found[0].count("}"))
    return [*pieces, "".join(words) + text[place:]]


def _end_of_json(text: str, start: int) -> int:
    """Give the end of the object that starts here, or the start if none does."""
    with suppress(ValueError, RecursionError):
        return json.JSONDecoder().raw_decode(text, start)[1]
    return start


def _jinja_pieces(text: str) -> list[str]:
    """Jinja only parses the text. Nothing in it is run."""
    from jinja2 import Environment, TemplateSyntaxError, nodes

    try:
        body = Environment(keep_trailing_newline=True).parse(text).body
    except (TemplateSyntaxError, RecursionError) as error:
        raise InputError(
            f"The prompt {some([text])} is not valid Jinja: {error}. Mend it, or give --variables=f-string."
        ) from None
    pieces = [""]
    for node in (inner for outer in body for inner in getattr(outer, "nodes", [outer])):
        if isinstance(node, nodes.Name):
            pieces += [node.name, ""]
        elif isinstance(node, nodes.TemplateData):
            pieces[-1] += node.data
        elif isinstance(node, nodes.Const):
            pieces[-1] += str(node.value)
        else:
            raise InputError(
                f"Line {node.lineno} of the prompt {some([text])} has a loop, a condition, a filter or an "
                "attribute. Only plain variables are filled, so put its result into a column."
            )
    return pieces
