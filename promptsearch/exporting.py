"""A run's best prompt as messages or text for use elsewhere, and what that loses."""

import json
import os
from collections.abc import Iterator
from typing import Any, Literal, get_args

from promptsearch.backends.instructions import as_request, dangles
from promptsearch.cloze import Cloze
from promptsearch.data.files import as_path, read_json
from promptsearch.errors import InputError, counted, some, unknown, warn
from promptsearch.evaluation.result import Result
from promptsearch.messages import PLACEHOLDER_ROLE, Message, message
from promptsearch.prediction.predictor import Predictor
from promptsearch.prediction.predictor_file import StoredPredictor, StoredPrompt, read_stored
from promptsearch.records import Example
from promptsearch.redaction import json_without_keys
from promptsearch.report.cells import percent
from promptsearch.runs.folder import RESULT_FILE, validated
from promptsearch.runs.record import RESULT_FORMAT, Record
from promptsearch.syntax import INPUT, INPUT_NAME
from promptsearch.tasks.labels import Label, LabelSpace
from promptsearch.template import MORE_THAN_WORDS, Template, columns_of, turns_column
from promptsearch.variables import Variables, written_in

_FORMATS = ("messages", "text")


# No text of a user's holds half of a surrogate pair.
_AROUND_A_NAME = "\ud800"


def export(
    run: str | os.PathLike[str] | Result | Predictor,
    format: Literal["messages", "text"] = "messages",  # noqa: A002
    *,
    variables: Variables | None = None,
) -> list[Message] | dict[str, Any] | str:
    """Give the best prompt of a run folder, a result or a predictor, for `str.format` or Jinja to fill.

    Its `variables` are by default in the style that came in, and `[X]` becomes the variable input. A prompt
    with tools is a request's body. A warning names each part of the result that the prompt alone lacks. No
    model is loaded.
    """
    if format not in _FORMATS:
        raise unknown("format", format, _FORMATS)
    if variables not in (None, *get_args(Variables)):
        raise unknown("style of variables", variables, get_args(Variables))
    stored, record = _opened(run)
    worded = [prompt for prompt in stored.prompts if prompt.weight and not prompt.vectors] or stored.prompts
    best = record.best_prompt.template if record and record.best_prompt else None
    if best and best not in (prompt.template for prompt in stored.prompts):
        worded = [StoredPrompt(template=best, weight=0)]  # The best prompt for facts need be no member.
    scores = {prompt.template: prompt.score or 0 for prompt in record.prompts} if record else {}
    chosen = max(worded, key=lambda own: (own.template == best, own.weight, scores.get(own.template, 0)))
    template = Template(MORE_THAN_WORDS.sub("", chosen.template))
    cloze = _filled(template, stored)
    if cloze.answer_first and format == "text":
        raise InputError(
            "The slot comes before an input, so no model can go on from it. Use --format=messages."
        )
    if lost := list(_lost_parts(stored, chosen)):
        warn(f"The exported prompt lacks {', '.join(lost)}.{_scores(record, chosen.template)} See --plain.")
    for note in _notes(stored, cloze, format, chosen.model):
        warn(note)
    messages, style = cloze.messages or [message("user", as_request(cloze))], variables or stored.variables
    if cloze.reply_start:
        messages[-1]["content"] = cloze.reply_start.rstrip(" ")
    tools = json.loads(messages.pop(0)["content"]) if cloze.has_tools else {}
    if format == "messages":
        written = [_written_message(turn, style) for turn in messages]
        return {"messages": written, **tools} if tools else written
    if not template.takes_demonstrations:
        raise InputError("Tools and a row's earlier turns have no place in one text. Use --format=messages.")
    text = "\n\n".join(turn["content"] for turn in messages) if cloze.is_chat else cloze.before.rstrip(" ")
    return written_in(text.split(_AROUND_A_NAME), style)


def _written_message(turn: Message, style: Variables) -> Message:
    pieces = turn["content"].split(_AROUND_A_NAME)
    if len(pieces) > 1 and (column := turns_column(pieces[1])):
        return message(PLACEHOLDER_ROLE, f"{{{column}}}")  # LangChain wants it so in either style.
    return message(turn["role"], written_in(pieces, style))


def _opened(run: str | os.PathLike[str] | Result | Predictor) -> tuple[StoredPredictor, Record | None]:
    if isinstance(run, Result):
        return run.predictor.stored(), run
    if isinstance(run, Predictor):
        return run.stored(), None
    stored, file = read_stored(as_path(run)), as_path(run) / RESULT_FILE
    content = read_json(file) if file.is_file() else None
    return stored, content and validated(Record, content, str(file), "a result", RESULT_FORMAT)


def _filled(template: Template, stored: StoredPredictor) -> Cloze:
    """Fill in each variable's name, between marks. Demonstrations that every row gets are written in."""

    def named(name: str) -> str:
        marked = f"{_AROUND_A_NAME}{name}{_AROUND_A_NAME}"
        return json.dumps([message("user", marked)]) if turns_column(name) else marked

    names = columns_of([template])
    if INPUT in template.inputs and INPUT_NAME in names:
        warn("The column input and [X] are both exported as the variable input. Rename one of them.")
    row = Example(named(INPUT_NAME), columns={name: named(name) for name in names})
    if not stored.shots or _vary_by_row(stored):
        return template.fill(row.input, row.columns)
    labels = tuple(Label.of(label.label, label.words) for label in stored.labels or ())
    return stored.shots.opened().fill(template, row, LabelSpace(labels).written if labels else str)


def _vary_by_row(stored: StoredPredictor) -> bool:
    return stored.shots is not None and (
        stored.shots.choice in ("nearest", "similar") or "nearest" in str(stored.shots.order)
    )


def _lost_parts(stored: StoredPredictor, chosen: StoredPrompt) -> Iterator[str]:
    members = [prompt for prompt in stored.prompts if prompt.weight]
    others = sum(not (prompt.vectors or prompt.shots) for prompt in members if prompt is not chosen)
    has = {
        f"the ensemble's {counted(others, 'other member')}": others > 0,
        "the vectors of a soft prompt or a refit": any(prompt.vectors for prompt in members),
        "the contrast with a blank input": any(prompt.contrast for prompt in members),
        f"the {stored.calibrate} calibration": stored.calibrate != "none",
        "the answer prior": stored.prior is not None,
        "the label words that were found": any(label.found for label in stored.labels or ()),
        "the demonstrations, which are chosen for each row": _vary_by_row(stored),
        "the members with demonstrations": any(prompt.shots for prompt in members),
        "the threshold for abstaining": stored.threshold is not None,
    }
    return (part for part, present in has.items() if present)


def _scores(record: Record | None, template: str) -> str:
    members = (
        {prompt.template: prompt.test_accuracy for prompt in record.prompts if prompt.weight or prompt.role}
        if record
        else {}
    )
    if record is None or len(members) < 2 or members.get(template) is None:
        return ""
    alone, together = percent(members[template]), percent(record.score_of(record.metrics))
    return f" Without the other members it scored {alone}, and with them {together}."


def _notes(stored: StoredPredictor, cloze: Cloze, form: str, model: str | None) -> Iterator[str]:
    """Tell where the prompt was used otherwise than a plain request would use it."""
    if stored.answers and stored.scoring != "reply":
        yield (
            "Answers were chosen among the listed ones, and a free reply may be another. "
            "To test the replies themselves, evaluate with --scoring=reply."
        )
    if cloze.is_chat and form == "text":
        yield "As one text, the messages lose their roles."
    if not cloze.is_chat and form == "messages" and (dangles(cloze) or cloze.answer_first):
        yield f"The prompt was found as a sentence for {model or stored.model} to fill in, not as a message."
    if cloze.reply_start:
        start, end = some([cloze.reply_start.strip()]), cloze.after.strip()[:1]
        ending = f" The answer ends at {end!r}." * bool(end and not end.isalnum())
        yield f"The last message, {start}, starts the reply, so the server must go on from it.{ending}"
    if stored.request_fields:
        yield f"Every request also had the fields {json_without_keys(stored.request_fields)}."
