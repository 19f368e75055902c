"""Files of prompts, as a table, LPAQA's JSON Lines or one a line; and files that hold a single prompt."""

import math
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from promptsearch.data.cells import cell_text, share_in
from promptsearch.data.columns import Column, Request, Row
from promptsearch.data.files import as_path, json_line, open_text, parse_json, parse_yaml
from promptsearch.data.relations import relation_column, relation_key
from promptsearch.data.tables import Data, describe, read_table
from promptsearch.errors import InputError, some, warn
from promptsearch.messages import ROLES, looks_like_messages, message
from promptsearch.template import Template, as_template, has_slot, text_of, unescaped

_TEMPLATE = Column(
    "template", ("template", "pattern", "prompt", "templates", "patterns", "prompts", "messages")
)
_WEIGHT = Column("weight", ("weight", "weights"))
_MOST_CHARACTERS = 1_000_000
_JSON_MESSAGES = re.compile(r'(?i)(?:\[\s*)?\{\s*"(?:role|content|messages)"\s*:')
_YAML_MESSAGES = re.compile(r"(?i)(?:---\s+)?(?:messages:\s+)?- role:")
_LIKE_A_WEIGHT = re.compile(r"weig|wieg|gewicht|^w$|^wt|coef", re.IGNORECASE)
_LIKE_A_SCORE = re.compile(r"score|prob|share", re.IGNORECASE)


class PromptFile(NamedTuple):
    weights: dict[Template, float]
    names_relations: bool


def read_prompts(data: Data | Mapping[str, float], relation: str | None = None) -> dict[Template, float]:
    """Templates with weights that sum to one: equal where none are given, added up for repeats."""
    return read_prompt_file(data, relation).weights


def read_prompt_file(data: Data | Mapping[str, float], relation: str | None) -> PromptFile:
    if isinstance(data, Mapping):
        data = [{"template": text_of(template), "weight": weight} for template, weight in data.items()]
    elif isinstance(data, list | tuple):
        data = list(map(text_of, data))
    request = Request([_TEMPLATE], [_WEIGHT, relation_column(relation)], may_be_bare=True)
    rows = _of_relation(read_table(data, request), relation, describe(data))
    weighted = any(_WEIGHT.find(row.fields) for row in rows)
    first = {} if weighted or not rows else rows[0].fields
    if alike := list(filter(_LIKE_A_WEIGHT.search, first)):
        raise InputError(
            f"The column {some(alike)} of {describe(data)} may hold weights. Name it weight, or remove it."
        )
    if alike := [name for name, cell in first.items() if share_in(str(cell)) or _LIKE_A_SCORE.search(name)]:
        warn(f"The column {some(alike)} of {describe(data)} is not read. If it has weights, name it weight.")
    weights: dict[Template, float] = {}
    for row in rows:
        cell = row.cell(_TEMPLATE)
        text = cell if looks_like_messages(cell) else cell_text(cell, row.where)
        try:
            template = as_template(unescaped(text) if row.is_line else text)
        except InputError as error:
            raise InputError(f"{row.where}: {error}") from None
        weights[template] = weights.get(template, 0.0) + _weight(row) if weighted else 1.0
    total = sum(weights.values())
    if not 0 < total < math.inf:
        raise InputError(f"{describe(data)} has no template with a weight above zero. Add one.")
    return PromptFile(
        {template: weight / total for template, weight in weights.items()},
        any(_relation_in(row, relation) for row in rows),
    )


def read_template(file: str | os.PathLike[str]) -> str:
    """Read one prompt: messages in JSON or YAML, or text. Text with no slot is a user's message."""
    with open_text(path := as_path(file)) as opened:
        text = opened.head(_MOST_CHARACTERS + 1).strip()
    if len(text) > _MOST_CHARACTERS:
        raise InputError(f"{path} is no prompt: it has over {_MOST_CHARACTERS:,} characters.")
    is_yaml = not {".yaml", ".yml"}.isdisjoint(map(str.lower, path.suffixes)) or _YAML_MESSAGES.match(text)
    is_json = not is_yaml and (".json" in map(str.lower, path.suffixes) or _JSON_MESSAGES.match(text))
    content = (
        parse_json(text, str(path))
        if is_json
        else parse_yaml(text, path, "a content with [X]")
        if is_yaml
        else text
    )
    if isinstance(content, dict):
        content = _messages_of(content, path)
    if isinstance(content, str) and not has_slot(content):
        content = [message("user", content)]
    if not (isinstance(content, str) or looks_like_messages(content)):
        raise InputError(f"{path} holds no list of messages, each with a role and a content.")
    try:
        return as_template(content).text
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def with_template_read(options: Mapping[str, Any]) -> dict[str, Any]:
    """Give the same options, with any `template_file` read into `template`."""
    options = dict(options)
    if (file := options.pop("template_file", None)) is not None:
        if options.get("template") is not None:
            raise InputError("Give --template or --template-file, not both.")
        options["template"] = read_template(file)
    return options


def _messages_of(table: Mapping[str, Any], path: Path) -> Any:
    """Take them from a request's body, from a table by role, or from a lone message."""
    fields = {key.lower(): value for key, value in table.items()}
    if "messages" not in fields:
        return [message(*pair) for pair in fields.items()] if fields.keys() <= set(ROLES) else [table]
    messages = fields.pop("messages")
    if isinstance(messages, list) and "system" in fields:  # Anthropic's requests have it apart.
        messages = [message("system", fields.pop("system")), *messages]
    if others := list(fields):
        warn(f"Only the messages of {path} are read, and not {some(others)}. See --request-fields.")
    return messages


def format_prompts(weights: Mapping[str, float]) -> str:
    return "".join(
        json_line({"template": template, "weight": weight}) for template, weight in weights.items()
    )


def _relation_in(row: Row, relation: str | None) -> str:
    return str(row.fields.get(relation_column(relation).find(row.fields) or "") or "").strip()


def _of_relation(rows: list[Row], relation: str | None, source: str) -> list[Row]:
    named = [_relation_in(row, relation) for row in rows]
    relations = list(dict.fromkeys(filter(None, named)))
    if relation is None and len(relations) > 1:
        raise InputError(f"{source} has templates for {some(relations)}. Choose one with --relation.")
    if relation is None or not relations:
        return rows
    kept = [
        row for row, name in zip(rows, named, strict=True) if relation_key(name) == relation_key(relation)
    ]
    if not kept:
        raise InputError(f"{source} has no template for {relation}, only for {some(relations)}.")
    return kept


def _weight(row: Row) -> float:
    text = cell_text(row.cell(_WEIGHT), row.where)
    try:
        # A decimal comma, unless it could be one between thousands.
        weight = float(text if re.fullmatch(r"[1-9]\d*,\d{3}", text) else text.replace(",", "."))
    except ValueError:
        weight = math.nan
    if not 0 <= weight < math.inf:
        raise InputError(f"{row.where}: the weight {text!r} is not a number of 0 or more, such as 0.25.")
    return weight
