"""Rows that are conversations, and cells that hold documents or a row's earlier turns."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from promptsearch.data.cells import cell_text
from promptsearch.data.columns import Column, Row
from promptsearch.errors import InputError, some
from promptsearch.messages import HISTORY, PLACEHOLDER_ROLE, Message, read_turn, tool_calls_as_text

MESSAGES = Column("messages", ("messages",))
SYSTEM = "system"
_TEXT_OF_A_DOCUMENT = Column("text", ("page_content", "text", "content"))


def with_its_conversation(row: Row) -> Row:
    """Give a row of OpenAI's `messages` the columns input, history and system, and answer if a reply ends it.

    A column that the row has already stays as it is.
    """
    listed = row.fields.get(MESSAGES.find(row.fields) or "")
    if not (isinstance(listed, list) and listed and isinstance(listed[-1], Mapping) and "role" in listed[-1]):
        return row
    calls = listed[-1].get("tool_calls")
    try:
        reply = [{"role": "assistant", "content": tool_calls_as_text(calls)}] if calls else listed[-1:]
    except (AttributeError, KeyError, TypeError):
        raise InputError(f"{row.where}: {some([calls])} are no calls of tools. Mend the row.") from None
    turns, made = _turns([*listed[:-1], *reply], row.where), dict[str, Any]()
    if turns[-1]["role"] == "assistant":
        made["answer"] = turns.pop()["content"]
    if not turns or turns[-1]["role"] != "user":
        raise InputError(f"{row.where}: the messages must end with the user's, or with the reply to that.")
    made["input"] = turns.pop()["content"]
    made[HISTORY] = [turn for turn in turns if turn["role"] in ("user", "assistant")]
    made[SYSTEM] = "\n\n".join(turn["content"] for turn in turns if turn not in made[HISTORY])
    return replace(row, fields={**row.fields, **{key: made[key] for key in made if key not in row.fields}})


def turns_text(cell: Any, where: str) -> str:
    """Give a cell's earlier turns as JSON, which a template fills in as messages. A CSV file has them so."""
    if not isinstance(cell, list):
        text = cell_text(cell, where)
        try:
            cell = json.loads(text or "[]")
        except (ValueError, RecursionError):
            cell = None
        if not isinstance(cell, list):
            raise InputError(f"{where}: {some([text])} is no list of turns. Write them as messages, in JSON.")
    return json.dumps(_turns(cell, where), ensure_ascii=False)


def documents_text(documents: Sequence[Any], where: str) -> str:
    """Join a list of documents by empty lines. A turn of a conversation follows its role.

    >>> documents_text(["One.", {"page_content": "Two."}, {"role": "user", "content": "Hi"}], "")
    'One.\\n\\nTwo.\\n\\nuser: Hi'
    """
    return "\n\n".join(filter(None, (_document_text(document, where) for document in documents)))


def _document_text(document: Any, where: str) -> str:
    if not isinstance(document, Mapping):
        return cell_text(document, where)
    if (name := _TEXT_OF_A_DOCUMENT.find(map(str, document))) is None:
        return json.dumps(document, ensure_ascii=False, default=str)
    text = cell_text(document[name], where)
    return f"{document['role']}: {text}" if "role" in document else text


def _turns(listed: Sequence[Any], where: str) -> list[Message]:
    turns = []
    for number, item in enumerate(listed, 1):
        if isinstance(item, Mapping):
            if item.get("tool_calls") or item.get("role") == "tool":
                raise InputError(
                    f"{where}: message {number} is of a tool, and only the last may be. Drop the row."
                )
            # Logs keep a name, a weight or a refusal beside these.
            item = {
                key: value for key, value in item.items() if str(key).lower() in ("role", "content")
            } or item
        try:
            turn = read_turn(item, number)
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        if turn["role"] == PLACEHOLDER_ROLE:
            raise InputError(f"{where}: message {number} is a placeholder, which only a prompt may have.")
        turns.append(turn | {"content": cell_text(turn["content"], where)})
    return turns
