"""Chat messages as one text, in which a mark such as ⟨user⟩ opens each. That text can be a template."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from promptsearch.errors import InputError, some, unknown, warn

Message = dict[str, str]
"""Its `role` and its `content`."""
Messages = Sequence[Mapping[str, Any] | Sequence[Any]] | Mapping[str, Any]
"""Messages, pairs of a role and a text, or a request's body that has them."""
ROLES = ("system", "developer", "user", "assistant")
TOOLS = "tools"
"""The role of a first message that holds, as JSON, the fields of a request that offer tools."""
PLACEHOLDER_ROLE = "placeholder"
"""LangChain's, for a variable that holds a row's earlier turns."""
HISTORY = "history"
"""The column of those turns, where rows are conversations."""
MARK = re.compile(rf"(?:\A|\n)⟨({'|'.join([*ROLES, TOOLS])})⟩ ")
LIKE_A_MARK = re.compile(rf"⟨(?:{'|'.join([*ROLES, TOOLS])})⟩")
_LANGCHAIN_ROLES = {"human": "user", "ai": "assistant"}
TOOL_FIELDS = ("tools", "tool_choice", "parallel_tool_calls")
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
_EXAMPLE = '{"role": "user", "content": "Translate: {text}"}'


def message(role: str, content: str) -> Message:
    return {"role": role, "content": content}


def developer_as_system(messages: Iterable[Message]) -> list[Message]:
    """Few chat templates know the role developer, and those that do take a system message for one."""
    return [message("system", turn["content"]) if turn["role"] == "developer" else turn for turn in messages]


def joined(messages: Iterable[Message]) -> str:
    r"""
    >>> joined([message("system", "Be brief."), message("user", "Hi")])
    '⟨system⟩ Be brief.\n⟨user⟩ Hi'
    """
    return "\n".join(f"⟨{turn['role']}⟩ {turn['content']}" for turn in messages)


def marks_in(text: str, inputs: Sequence[tuple[int, int]] = ()) -> list[re.Match[str]]:
    """Find the marks, if the text opens with one. What looks like one in the `inputs` is a row's text."""
    if not text.startswith("⟨"):
        return []
    marks = [
        mark
        for mark in MARK.finditer(text)
        if not any(start < mark.end() and mark.start() < end for start, end in inputs)
    ]
    return marks if marks and marks[0].start() == 0 else []


def split(text: str, inputs: Sequence[tuple[int, int]] = ()) -> list[Message]:
    """Undo `joined`. Any other text has no messages."""
    marks = marks_in(text, inputs)
    ends = [*(mark.start() for mark in marks[1:]), len(text)]
    return [message(mark[1], text[mark.end() : end]) for mark, end in zip(marks, ends, strict=False)]


def messages_or_request(text: str) -> list[Message]:
    """Give a text's messages, where plain text counts as one of the user."""
    return split(text) or [message("user", text)]


def demonstrations_in(messages: Sequence[Message]) -> list[int]:
    """Give the places of the turns before the last message of the user."""
    last = max((place for place, turn in enumerate(messages) if turn["role"] == "user"), default=0)
    return [place for place in range(last) if messages[place]["role"] in ("user", "assistant")]


def filled_in_already(messages: Sequence[Message]) -> list[int]:
    """Give the places of the demonstrations, with the system message of any that has one of its own."""
    shown = demonstrations_in(messages)
    opens_anew = shown and messages[shown[-1] + 1]["role"] in ("system", "developer")
    return list(range(shown[-1] + 1)) if opens_anew else shown


def turns_of(column: str) -> Message:
    """Give the message of a template that a row's earlier turns take the place of."""
    return message("user", f"[turns in {column}]")


def tool_calls_as_text(calls: Sequence[Mapping[str, Any]]) -> str:
    """Write OpenAI's calls as JSON that a metric can read: an object for one, and a list for several.

    >>> tool_calls_as_text([{"id": "1", "function": {"name": "refund", "arguments": '{"order": 7}'}}])
    '{"name": "refund", "arguments": {"order": 7}}'
    """
    written = []
    for call in (call.get("function", call) for call in calls):
        try:
            arguments = json.loads(call.get("arguments") or "{}")
        except (TypeError, ValueError, RecursionError):  # They are an object already, or broken.
            arguments = call["arguments"]
        written.append({"name": call["name"], "arguments": arguments})
    return json.dumps(written[0] if len(written) == 1 else written, ensure_ascii=False)


def looks_like_messages(value: object) -> bool:
    if isinstance(value, Mapping):
        return "messages" in map(str.lower, map(str, value))
    return isinstance(value, list | tuple) and any(
        isinstance(item, Mapping) or _is_pair(item) for item in value
    )


def _is_pair(item: object) -> bool:
    roles = (*ROLES, *_LANGCHAIN_ROLES, PLACEHOLDER_ROLE)
    return isinstance(item, list | tuple) and len(item) == 2 and str(item[0]).lower() in roles


def read_turn(item: Any, number: int) -> Message:
    """Read a message or a pair. Refuse whatever could not be sent as it was written."""
    if _is_pair(item):
        item = message(*item)
    fields = {str(key).lower(): value for key, value in item.items()} if isinstance(item, Mapping) else {}
    if fields.keys() != {"role", "content"}:
        has = f"has the keys {some(fields, 6)}" if fields else f"is {some([item])}"
        raise InputError(f"Message {number} {has}. Give it just a role and a content, as in {_EXAMPLE}.")
    role, content = str(fields["role"]).strip().lower(), fields["content"]
    role = _LANGCHAIN_ROLES.get(role, role)
    if role not in (*ROLES, PLACEHOLDER_ROLE):
        raise unknown("role", fields["role"], ROLES)
    if isinstance(content, list) and content and all(isinstance(part, Mapping) for part in content):
        if not all(isinstance(part.get("text"), str) for part in content):
            raise InputError(f"Message {number} has a part that is no text, such as an image. Remove it.")
        content = "\n".join(part["text"] for part in content)
    if not isinstance(content, str):
        raise InputError(
            f"The content of message {number} is a {type(content).__name__}. Write it as one string, "
            "in quotes."
        )
    return message(role, content)


def checked_messages(given: Messages) -> list[Message]:
    """Read the messages of a prompt, after any tools."""
    listed, messages = _of_a_request(given) if isinstance(given, Mapping) else (given, [])
    for number, item in enumerate(listed, 1):
        turn = read_turn(item, number)
        if mark := LIKE_A_MARK.search(turn["content"]):
            raise InputError(f"Message {number} holds {mark[0]}, which marks a role. Remove it.")
        if turn["role"] != PLACEHOLDER_ROLE:
            messages.append(turn)
        elif not (variable := re.fullmatch(r"\{\{?\s*(\w+)\s*\}?\}", turn["content"].strip())):
            raise InputError(f"Message {number} is a placeholder. Give it just a variable, as {{history}}.")
        elif variable[1] == "messages" and number == len(listed):  # The rows are whole conversations.
            messages += [turns_of(HISTORY), message("user", "[X]")]
        else:
            messages.append(turns_of(variable[1]))
    return messages


def _of_a_request(body: Mapping[str, Any]) -> tuple[Sequence[Any], list[Message]]:
    """Give a request's messages, and the one that holds its tools if it has any."""
    fields = {str(key).lower(): value for key, value in body.items()}
    listed = fields.pop("messages")
    if not isinstance(listed, list | tuple):
        raise InputError(f"The messages are a {type(listed).__name__}. Give a list, as of {_EXAMPLE}.")
    if "system" in fields:  # Anthropic's requests have it apart.
        listed = [message("system", fields.pop("system")), *listed]
    offered = {name: fields.pop(name) for name in TOOL_FIELDS if name in fields}
    if fields:
        warn(f"Only a prompt's messages and tools are read, and not {some(fields)}. See --request-fields.")
    if not offered.get("tools"):
        return listed, []
    # Nothing in a tool's description may pass for a placeholder.
    signs = str.maketrans({"{": r"\u007b", "[": r"\u005b"})
    text = _JSON_STRING.sub(lambda string: string[0].translate(signs), json.dumps(offered, default=str))
    return listed, [message(TOOLS, text)]
