"""The strict metric for JSON: the whole reply must parse, and hold to a JSON Schema."""

import json
import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from promptsearch.data.files import as_path, read_json
from promptsearch.errors import InputError
from promptsearch.records import Example
from promptsearch.tasks.reply_metrics import Marked, RowMetric

JSON_SCHEMA = "json-schema"


@dataclass(frozen=True)
class JsonSchema(RowMetric):
    schema: str
    """As JSON text."""

    @classmethod
    def of(cls, given: Any) -> "JsonSchema":
        """Take a schema, or its file. With none, any JSON will do."""
        schema = read_json(as_path(given)) if isinstance(given, str | os.PathLike) else given
        if isinstance(schema, dict):  # OpenAI's response_format wraps it.
            schema = schema.get("json_schema", schema)
            schema = schema["schema"] if schema.keys() >= {"name", "schema"} else schema
        metric = cls(json.dumps({} if schema is None else schema, default=str))
        _ = metric._validator
        return metric

    def __str__(self) -> str:
        return JSON_SCHEMA

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.schema,)

    def record(self) -> dict[str, Any]:
        return {"name": JSON_SCHEMA, "schema": json.loads(self.schema)}

    def __call__(self, reply: str, row: Example) -> Marked:
        from jsonschema.exceptions import best_match
        from referencing.exceptions import Unresolvable

        if (cause := why_not_json(reply)) is not None:
            return Marked(0.0, f"The whole reply must be JSON, and it is not: {cause}.")
        try:
            error = best_match(self._validator.iter_errors(json.loads(reply)))
        except Unresolvable as failure:
            raise InputError(
                f"The schema refers to {failure.ref!r}, which it lacks. Write that in."
            ) from None
        return Marked(1.0) if error is None else Marked(0.0, f"At {error.json_path}, {error.message}.")

    @cached_property
    def _validator(self) -> Any:
        import jsonschema  # The import takes a while.
        from referencing import Registry

        schema = json.loads(self.schema)
        if not isinstance(schema, dict):
            raise InputError("--json-schema must be a JSON object. Check the file.")
        kind = jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator)
        try:
            kind.check_schema(schema)
        except jsonschema.SchemaError as error:
            raise InputError(
                f"--json-schema is no JSON Schema: at {error.json_path}, {error.message}."
            ) from None
        return kind(schema, registry=Registry())  # With an empty registry, no reference is fetched.


def why_not_json(text: str) -> str | None:
    """
    >>> why_not_json("[1]"), why_not_json("[NaN]")
    (None, 'NaN is no JSON')
    """

    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is no JSON")

    try:
        json.loads(text, parse_constant=refuse)
    except (ValueError, RecursionError) as error:
        return str(error)
    return None
