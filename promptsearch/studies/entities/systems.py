"""What lists the entities: a language model, recorded replies, or any function of texts."""

import json
from collections.abc import Sequence
from typing import Any

from promptsearch.backends.completions import Decoding
from promptsearch.data.cells import cell_text
from promptsearch.data.columns import Column, Request
from promptsearch.data.tables import Data, describe, read_table
from promptsearch.errors import InputError, counted, some
from promptsearch.perturbations.sources import Sources
from promptsearch.records import Example, Mark
from promptsearch.scoring.answers import Answers, Judged, why_unread
from promptsearch.scoring.scorer import Scorer, held_to
from promptsearch.studies.entities.cases import Case
from promptsearch.tasks.builtin.tagging import Entities
from promptsearch.tasks.marks import TAG
from promptsearch.template import Template

_WORDS_OF_CONTEXT = 3
# A demonstration is less sure of an entity that was replaced.
_SURE, _LESS_SURE = 0.9, 0.7
_INPUT = Column("input", ("input", "text", "sentence"))
_REPLY = Column("reply", ("reply", "response", "completion", "output", "entities"))


def default_template(task: Entities) -> Template:
    form = (
        'a JSON list of objects with the keys "entity", "type", "explanation" and "confidence"'
        if task.as_json
        else '"entity: type | explanation | confidence", separated by semicolons'
    )
    return Template(
        f"List the entities of the types {', '.join(task.words.values())} in the text. Explain why each "
        f"has its type, and give your confidence from 0 to 1. Reply with {form}.\n"
        "Text: [X]\nEntities: [Y]"
    )


def demonstrations(cases: Sequence[Case], task: Entities, sources: Sources) -> list[Example]:
    """Each training sentence, then its perturbed form. The explanations are made by rule."""

    def entry(row: Example, mark: Mark, known_as: str, confidence: float) -> tuple[Any, ...]:
        name, word = row.text_of(mark), task.words[mark.kind]
        before, after = (
            row.input[: mark.start].split()[-_WORDS_OF_CONTEXT:],
            row.input[mark.end :].split()[:_WORDS_OF_CONTEXT],
        )
        described = (
            f"{name} is {description.rstrip('.')}, and "
            if (description := sources.description(known_as))
            else ""
        )
        return (
            name,
            word,
            f"{described}'{' '.join([*before, name, *after])}' shows the type {word}".replace(";", ","),
            confidence,
        )

    def shown(row: Example, case: Case, changed: int | None) -> Example:
        names = [case.before.text_of(mark) for mark in case.before.marked(TAG)]
        entries = [
            entry(
                row,
                mark,
                names[place] if place != changed or case.perturbation in ("alias", "typo", "verb") else "",
                _LESS_SURE if place == changed else _SURE,
            )
            for place, mark in enumerate(row.marked(TAG))
        ]
        as_json = json.dumps(task.as_object(entries), ensure_ascii=False)
        return Example(
            row.input,
            (as_json if task.as_json else "; ".join("{}: {} | {} | {}".format(*entry) for entry in entries),),
        )

    return [
        row
        for case in cases
        for row in (shown(case.before, case, None), shown(case.after, case, case.target))
    ]


def ask_model(
    scorer: Scorer, template: Template, shown: Sequence[Example], texts: Sequence[str], task: Entities
) -> Answers:
    """Give each reply as an output, which is not yet read."""
    lead = [(template.fill(row.input), row.answers[0]) for row in shown]
    plain = scorer.clozes([template], list(map(Example, texts)), str)
    clozes = [
        held_to(task.form_for(Example(text), explained=True), cloze.following(lead, "\n\n"), scorer.backend)
        for text, cloze in zip(texts, plain, strict=True)
    ]
    with scorer.meter.stage("Asking", len(texts)):
        written = scorer.backend.generate(
            clozes, Decoding(task.max_tokens, stop=tuple(task.stop)), scorer.meter
        )
    return Answers(
        Judged(
            "" if reply.finish == "filtered" else reply.text.strip(),
            0,
            truncated=reply.truncated,
            unfinished=reply.finish == "length",
            dropped_shots=reply.dropped_shots,
            cause=why_unread(reply, task.stop),
        )
        for reply in written
    )


def recorded_replies(data: Data, texts: Sequence[str]) -> list[Any]:
    known = {}
    for row in read_table(data, Request([_INPUT, _REPLY])):
        text, reply = (row.fields[column.require(row.fields, row.where)] for column in (_INPUT, _REPLY))
        known[cell_text(text, row.where)] = reply
    if missing := [text for text in texts if text not in known]:
        raise InputError(
            f"{describe(data)} has no reply to {len(missing):,} of {counted(len(texts), 'text')}, such as "
            f"{some(missing[:1])}. Use the rows, names, limit and seed that it was recorded with."
        )
    return [known[text] for text in texts]
