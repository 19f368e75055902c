"""Prompt files: LPAQA's JSON Lines with weights, a table with a `template` column, or one per line."""

import math
import re
from collections.abc import Mapping

from promptsearch.data.cells import cell_text, share_in
from promptsearch.data.columns import Column, Request, Row
from promptsearch.data.files import json_line
from promptsearch.data.relations import relation_column, relation_key
from promptsearch.data.tables import Data, describe, read_rows
from promptsearch.errors import InputError, some, warn
from promptsearch.template import Template, text_of, unescaped
from promptsearch.usage import used

_TEMPLATE = Column("template", ("template", "pattern", "prompt", "templates", "patterns", "prompts"))
_WEIGHT = Column("weight", ("weight", "weights"))
_LIKE_A_WEIGHT = re.compile(r"wei|wie|^w$|^wt|score|prob|share|coef", re.IGNORECASE)


def read_prompts(data: Data | Mapping[str, float], relation: str | None = None) -> dict[Template, float]:
    """Templates with weights that sum to one: equal where none are given, added up for repeats."""
    if isinstance(data, Mapping):
        data = [{"template": text_of(template), "weight": weight} for template, weight in data.items()]
    elif isinstance(data, list | tuple):
        data = list(map(text_of, data))
    rows = _of_relation(
        list(read_rows(data, Request([_TEMPLATE], [_WEIGHT], may_be_bare=True))), relation, describe(data)
    )
    weighted = any(_WEIGHT.find(row.fields) for row in rows)
    first = {} if weighted or not rows else rows[0].fields
    if alike := [name for name, cell in first.items() if share_in(str(cell)) or _LIKE_A_WEIGHT.search(name)]:
        warn(f"The column {some(alike)} of {describe(data)} is not read. If it has weights, name it weight.")
    weights: dict[Template, float] = {}
    for row in rows:
        text = cell_text(row.fields[_TEMPLATE.require(row.fields, row.where)], row.where)
        try:
            template = Template(unescaped(text) if row.is_line else text)
        except InputError as error:
            raise InputError(f"{row.where}: {error}") from None
        weights[template] = weights.get(template, 0.0) + _weight(row) if weighted else 1.0
    total = sum(weights.values())
    if not 0 < total < math.inf:
        raise InputError(f"{describe(data)} has no template with a weight above zero. Add one.")
    return {template: weight / total for template, weight in weights.items()}


def format_prompts(weights: Mapping[str, float]) -> str:
    return "".join(
        json_line({"template": template, "weight": weight}) for template, weight in weights.items()
    )


def _of_relation(rows: list[Row], relation: str | None, source: str) -> list[Row]:
    named = [
        str(row.fields.get(relation_column(relation).find(row.fields) or "") or "").strip() for row in rows
    ]
    relations = list(dict.fromkeys(filter(None, named)))
    if relation is None and len(relations) > 1:
        raise InputError(f"{source} has templates for {some(relations)}. Choose one with --relation.")
    if relation is None or not relations:
        return rows
    used("relation")
    kept = [
        row for row, name in zip(rows, named, strict=True) if relation_key(name) == relation_key(relation)
    ]
    if not kept:
        raise InputError(f"{source} has no template for {relation}, only for {some(relations)}.")
    return kept


def _weight(row: Row) -> float:
    text = cell_text(row.fields[_WEIGHT.require(row.fields, row.where)], row.where)
    try:
        # A decimal comma, unless it could be one between thousands.
        weight = float(text if re.fullmatch(r"[1-9]\d*,\d{3}", text) else text.replace(",", "."))
    except ValueError:
        weight = math.nan
    if not 0 <= weight < math.inf:
        raise InputError(f"{row.where}: the weight {text!r} is not a number of 0 or more, such as 0.25.")
    return weight
