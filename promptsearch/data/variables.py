"""Reading a user's prompts beside the rows that will fill them, whose columns settle what is in doubt."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from promptsearch import messages as chat
from promptsearch.data.columns import Column, Request, Row
from promptsearch.data.conversations import MESSAGES, SYSTEM
from promptsearch.data.examples import TEXT_NAMES
from promptsearch.data.tables import Data, can_read_again, is_path, read_rows
from promptsearch.errors import InputError, muting_warnings, some, warn
from promptsearch.syntax import INPUT, INPUT_NAME, style_of, template_text, variables_by_style
from promptsearch.template import Prompt, Template, as_template, column_named, columns_of, text_of
from promptsearch.variables import Variables, expressions_in

_USUAL_INPUT = Column("input", (*TEXT_NAMES, "query", "user_input", "user_message"))


@dataclass
class PromptReader:
    """`sets` are the run's rows. They are looked at only where a prompt leaves something open."""

    sets: Sequence[Any] = ()
    named_style: Variables | None = None
    input_column: str | None = None
    as_written: dict[Template, tuple[str, Variables]] = field(default_factory=dict)
    """Each prompt that it has read, with its style."""

    @property
    def has_met_braces(self) -> bool:
        return any("{" in text for text, _ in self.as_written.values())

    def template(self, prompt: Prompt) -> Template:
        text = text_of(prompt)
        if isinstance(prompt, Template) or not isinstance(text, str):
            return as_template(prompt)
        variables = variables_by_style(text)
        style = self.named_style or self._style_of(text, variables)
        if style == "f-string":
            self._refuse_expressions(text)
        has_input_slot = self._has_input_slot(text, variables[style])
        template = Template(template_text(text, style, has_input_slot=has_input_slot))
        if template.is_chat:
            template = self._for_conversations(template)
        self.as_written[template] = text, style
        return template

    def _style_of(self, text: str, variables: Mapping[Variables, set[str]]) -> Variables:
        names = sorted(set().union(*variables.values()))
        if not all(variables.values()) or (columns := self._columns([*names, *TEXT_NAMES])) is None:
            return style_of(text)
        return style_of(text, [INPUT_NAME, *(name for name in names if Column(name, (name,)).find(columns))])

    def _refuse_expressions(self, text: str) -> None:
        """Refuse a field such as `{price:.2f}` if the rows have that column, or it would be sent unfilled."""
        for expression, name in expressions_in(text).items():
            if self._columns([name]):
                raise InputError(
                    f"The prompt has {some([expression])}, but only plain variables are filled. Put its "
                    "result into a column, or double its braces if it is text."
                )

    def _has_input_slot(self, text: str, variables: set[str]) -> bool:
        """Tell whether `[X]` is a slot in messages. Where a variable gives the input, it may be mere text."""
        messages = chat.split(text)
        if not (messages and variables and INPUT in text):
            return True
        if INPUT_NAME in variables:
            return self.input_column is not None and self._columns([INPUT_NAME]) is not None
        shown = chat.filled_in_already(messages)
        if self.input_column or any(
            INPUT in turn["content"] for at, turn in enumerate(messages) if at not in shown
        ):
            return True
        columns = self._columns(sorted(variables))
        others = [name for name in columns or () if not Column("", tuple(variables)).find([name])]
        return columns is None or _USUAL_INPUT.find(others) is not None

    def _for_conversations(self, template: Template) -> Template:
        """Give each row's earlier turns a place before its last message, if the prompt has none."""
        named = set(map(column_named, columns_of([template])))
        has_turns, systems = self._conversations
        if systems > 1 and SYSTEM not in named:
            warn("The rows' system messages differ, but the prompt's is sent. To keep them, use {system}.")
        if not has_turns or chat.HISTORY in named:
            return template
        messages = template.messages
        last = max(place for place, turn in enumerate(messages) if turn["role"] == "user")
        messages.insert(last, chat.turns_of(chat.HISTORY))
        return Template(chat.joined(messages))

    @cached_property
    def _conversations(self) -> tuple[bool, int]:
        """Whether any row is a conversation with earlier turns, and how many system messages those have."""
        has_turns, systems = False, set[str]()
        for data in self._readable:
            with suppress(InputError), muting_warnings():  # The run's own reading tells of those.
                for row in _rows(data, TEXT_NAMES):
                    if not (MESSAGES.find(row.fields) and row.fields.keys() >= {chat.HISTORY, SYSTEM}):
                        break
                    has_turns = has_turns or bool(row.fields[chat.HISTORY])
                    systems.add(str(row.fields[SYSTEM]))
        return has_turns, len(systems)

    def _columns(self, names: Sequence[str]) -> list[str] | None:
        """Give the columns of the first rows that have one of these names."""
        for data in self._readable:
            with suppress(InputError, StopIteration), muting_warnings():
                fields = next(_rows(data, names)).fields
                if Column("", tuple(names)).find(fields):
                    return list(fields)
        return None

    @property
    def _readable(self) -> list[Data]:
        """A pipe or a generator is left for its one reading."""
        return [
            data
            for data in self.sets
            if (can_read_again(data) if is_path(data) else hasattr(data, "__len__"))
        ]


def _rows(data: Data, names: Sequence[str]) -> Iterator[Row]:
    return read_rows(data, Request([Column("input", tuple(names))]))


def input_variable(templates: Sequence[Template]) -> str | None:
    """Where messages have no `[X]`, give the variable that is the row's input: a usual one, or the last."""
    if not templates or not all(template.is_chat and INPUT not in template.inputs for template in templates):
        return None
    names = [part[1:-1] for part in templates[0].parts[1::2] if part.startswith("{")]
    return _USUAL_INPUT.find(names) or next(reversed(names), None)
