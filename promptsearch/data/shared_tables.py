"""A table of many relations is read once, however many of a study's cells take their rows from it."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass

from promptsearch.calls import Call, columns_read, current_call, inputs, part_of_the_run
from promptsearch.data.relations import relation_key
from promptsearch.data.tables import Data, is_path, source_of
from promptsearch.errors import warn, withholding_warnings
from promptsearch.records import Example


@dataclass(frozen=True)
class _Read:
    data: Data
    """Held, so that no other table can take its id."""
    by_relation: dict[str, list[Example]]
    noted: Call
    warnings: list[str]

    def note(self) -> None:
        """Tell the run in progress what the reading would have told it."""
        inputs().update(self.noted.inputs)
        columns_read().update(self.noted.columns)
        for warning in self.warnings:
            warn(warning)


def rows_of_relation(
    relation: str, data: Data, way: Hashable, read: Callable[[], Iterable[Example]]
) -> Iterable[Example]:
    """Give the rows that `read` gives, or just the relation's where a study has read them in this `way`."""
    call, key = current_call(), (source_of(data) if is_path(data) else id(data), way)
    if call.tables is None:
        return read()
    if key not in call.tables:
        with part_of_the_run() as noted, withholding_warnings() as warnings:
            rows = list(read())
        by_relation = defaultdict(list)
        for row in rows:
            by_relation[relation_key(row.relation)].append(row)
        table = _Read(data, by_relation, noted, warnings)
        if len(by_relation) < 2 or "" in by_relation:  # A file for each relation would only fill the memory.
            table.note()
            return rows
        call.tables[key] = table
    table = call.tables[key]
    table.note()
    return table.by_relation.get(relation_key(relation)) or read()
