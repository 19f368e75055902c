"""Prompts in a table, in LPAQA's JSON Lines, one a line or one a file."""

import math
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from promptsearch.data.cells import cell_text, share_in
from promptsearch.data.columnar import is_columnar
from promptsearch.data.columns import Column, Request, Row
from promptsearch.data.files import as_path, json_line, open_text, parse_json, parse_yaml
from promptsearch.data.relations import relation_column, relation_key
from promptsearch.data.tables import Data, describe, is_path, read_table
from promptsearch.errors import InputError, some, warn
from promptsearch.messages import ROLES, TOOL_FIELDS, TOOLS, looks_like_messages, message
from promptsearch.template import Prompt, Template, as_template, has_slot, text_of, unescaped

_TEMPLATE = Column(
    "template", ("template", "pattern", "prompt", "templates", "patterns", "prompts", "messages")
)
_WEIGHT = Column("weight", ("weight", "weights"))
_MOST_CHARACTERS = 1_000_000
_JSON_MESSAGES = re.compile(r'(?i)(?:\[\s*)?\{\s*"(?:role|content|messages|tools)"\s*:')
_YAML_MESSAGES = re.compile(r"(?i)(?:---\s+)?(?:messages:\s+)?- role:")
_LIKE_A_WEIGHT = re.compile(r"weig|wieg|gewicht|^w$|^wt|coef", re.IGNORECASE)
_LIKE_A_SCORE = re.compile(r"score|prob|share", re.IGNORECASE)


class PromptFile(NamedTuple):
    weights: dict[Template, float]
    names_relations: bool = False
    names: Mapping[Template, str] = {}
    """Where each is a file of a folder."""


def read_prompts(data: Data | Mapping[str, float], relation: str | None = None) -> dict[Template, float]:
    """Templates with weights that sum to one: equal where none are given, added up for repeats."""
    return read_prompt_file(data, relation).weights


def read_prompt_file(
    data: Data | Mapping[str, float], relation: str | None, read: Callable[[Prompt], Template] = as_template
) -> PromptFile:
    if isinstance(data, Mapping):
        data = [{"template": text_of(template), "weight": weight} for template, weight in data.items()]
    elif isinstance(data, list | tuple):
        data = [prompt if isinstance(prompt, Mapping) else text_of(prompt) for prompt in data]
    elif is_path(data) and (folder := as_path(str(data))).is_dir() and not is_columnar(folder):
        return _of_a_folder(folder, read)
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
        if row.fields.get(TOOLS) and looks_like_messages(cell):
            text = {"messages": cell} | {key: row.fields[key] for key in TOOL_FIELDS if key in row.fields}
        try:
            template = read(unescaped(text) if row.is_line else text)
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


def _of_a_folder(folder: Path, read: Callable[[Prompt], Template]) -> PromptFile:
    """Each file is one prompt, in the order of their names."""
    files = sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))
    if not files:
        raise InputError(f"The folder {folder} has no files. Put each prompt into one.")
    stems, names = [path.stem for path in files], dict[Template, str]()
    for path in files:
        text = read_template(path)
        try:
            template = read(text)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        if template in names:
            warn(f"{path} holds the same prompt as {some([names[template]])}, and is left out.")
        names.setdefault(template, path.stem if stems.count(path.stem) == 1 else path.name)
    return PromptFile(dict.fromkeys(names, 1 / len(names)), names=names)


def read_template(file: str | os.PathLike[str]) -> str:
    """Read one prompt: messages in JSON or YAML, or text. Text with no slot is a user's message.

    Its variables stay as they are written, since the rows may have to tell their style.
    """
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
    if isinstance(content, dict) and not looks_like_messages(content):
        by_role = {str(key).lower(): text for key, text in content.items()}
        content = list(by_role.items()) if by_role.keys() <= set(ROLES) else [content]
    if isinstance(content, str) and not has_slot(content):
        content = [message("user", content)]
    if not (isinstance(content, str) or looks_like_messages(content)):
        raise InputError(f"{path} holds no list of messages, each with a role and a content.")
    try:
        return str(text_of(content))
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
