"""The form that a reply is held to: a JSON schema for a server, and a pattern for a local model."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

Schema = Mapping[str, Any]
# An empty line would end the reply.
_BLANKS = r"\n? {0,12}"
NUMBER = r"\d{1,4}(?:\.\d{1,4})?"


class Form(NamedTuple):
    pattern: str
    """A regular expression for the whole reply."""
    schema: str = ""
    """As JSON text, if the reply is JSON."""

    @classmethod
    def of(cls, schema: Schema) -> "Form":
        """
        >>> form = Form.of(record(answer=one_of(["yes", "no"])))
        >>> [bool(re.fullmatch(form.pattern, f'{{"answer": "{word}"}}')) for word in ("no", "maybe")]
        [True, False]
        """
        pattern = _BLANKS + _pattern(schema, schema.get("$defs", {}))
        return cls(pattern, json.dumps(schema, ensure_ascii=False))


def record(fields: Mapping[str, Schema] = {}, /, **more: Schema) -> dict[str, Any]:
    """An object with just these fields, as OpenAI's strict mode wants it."""
    properties = {**fields, **more}
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def one_of(texts: Iterable[str]) -> Schema:
    return {"type": "string", "enum": list(dict.fromkeys(texts))}


def any_of(texts: Iterable[str]) -> str:
    """Give the pattern of these texts."""
    return f"(?:{'|'.join(map(re.escape, dict.fromkeys(texts)))})"


def _pattern(schema: Schema, definitions: Mapping[str, Schema]) -> str:
    """It knows only the parts of JSON Schema that our tasks use."""
    if "$ref" in schema:
        return _pattern(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "enum" in schema:
        return any_of(map(_quoted, schema["enum"]))
    if schema["type"] == "object":
        fields = (
            f"{re.escape(_quoted(name))}: ?{_pattern(field, definitions)}"
            for name, field in schema["properties"].items()
        )
        return rf"\{{{_BLANKS}{f',{_BLANKS}'.join(fields)}{_BLANKS}\}}"
    if schema["type"] == "array":
        item = _pattern(schema["items"], definitions)
        return rf"\[{_BLANKS}(?:{item}(?:,{_BLANKS}{item})*{_BLANKS})?\]"
    times = f"{{{schema['minLength']},{schema['maxLength']}}}" if "maxLength" in schema else "*"
    return NUMBER if schema["type"] == "number" else rf'"[^"\\\x00-\x1f]{times}"'


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
