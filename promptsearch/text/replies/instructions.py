"""The instruction in a writer's reply, without what the writer says about it."""

import re

from promptsearch.text.replies.values import fenced, json_in

_TAGGED = re.compile(r"(?is)<instruction>(.*?)(?:</instruction>|\Z)")
_NEW = r"(?:new|better|improved|revised|rewritten|updated)"
_PREAMBLE = re.compile(
    r"(?i)\A(?:(?:sure|certainly|of course|okay)\b[^\n:]*?[.!,]\s*)?\**"
    rf"(?:(?:(?:here|the)\b[^\n:]{{0,40}})?(?:{_NEW} )?instruction(?: is)?:\**\s*)?"
)
_ANNOUNCED = re.compile(rf"(?i)\b{_NEW} (?:instruction|prompt|version)(?: is)?\**(?::\**|(?=\n))\s*")
_QUOTED = re.compile(r'(?s)["“]([^"“”]*)["”](?:\s*\n.*)?')
_BEFORE_AN_EXAMPLE = re.compile(r"(?i)\b(?:as|like(?: this)?|format|form|examples?|e\.g|schema|with)\W*\Z")
_SENTENCE = re.compile(r"\w+\W+\w+[.!?](?:\s|\Z)|(?:\w+,? ){5}")


def instruction_in(reply: str) -> str:
    r"""Take off what a writer puts around it. A code block that shows the form of an answer stays inside.

    >>> instruction_in('Sure! Here is a better instruction:\n\n"Name the topic."')
    'Name the topic.'
    >>> instruction_in("It named no labels.\n```\nName the topic.\n```")
    'Name the topic.'
    >>> instruction_in("Obey this instruction: reply as\n```\n[1]\n```")
    'Obey this instruction: reply as\n```\n[1]\n```'
    """
    if tagged := _TAGGED.findall(reply):
        return str(tagged[-1]).strip()
    text = _ANNOUNCED.split(reply)[-1].strip()
    text = _PREAMBLE.sub("", text).removesuffix("</instruction>").strip()
    for block in reversed(fenced(text)):
        if not block.start() or _is_an_instruction(block):
            return block["text"].strip()
    return quoted[1].strip() if (quoted := _QUOTED.fullmatch(text)) else text


def _is_an_instruction(block: re.Match[str]) -> bool:
    text, lead = block["text"].strip(), block.string[: block.start()]
    is_json = text.startswith(("{", "[")) and (json_in(text) or json_in(text, list))
    return bool(_SENTENCE.search(text)) and not (is_json or _BEFORE_AN_EXAMPLE.search(lead))
