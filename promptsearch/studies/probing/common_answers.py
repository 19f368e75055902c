"""The answers that all of a study's models can be asked about."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from promptsearch.errors import counted, some, warn
from promptsearch.studies.probing.data_sets import DataSet
from promptsearch.tasks.base import Spell
from promptsearch.tasks.facts import Facts
from promptsearch.tasks.lama import Lama

Spellings = dict[str, str | None]


class Speller(NamedTuple):
    """What a model's tokenizer tells, for which its weights need not be loaded."""

    spell: Spell
    words: Callable[[], Sequence[str]]


def with_common_answers(data_sets: Sequence[DataSet], spellers: Sequence[Speller]) -> Iterator[DataSet]:
    """Where no answers are listed, the words compete that are one token for every model."""
    tasks = [data.task for data in data_sets if isinstance(data.task, Facts)]
    is_open = len(spellers) > 1 and any(task.answers is None for task in tasks)
    words = tuple(dict.fromkeys(word for speller in spellers for word in speller.words())) if is_open else ()
    listed = list(dict.fromkeys(answer for task in tasks for answer in task.answers or words))
    spellings = [dict(zip(listed, speller.spell(listed), strict=True)) for speller in spellers if listed]
    objects = {answer for data in data_sets for row in data.rows.values() for answer in row.answers}
    unspelled: dict[str, None] = {}
    alike: dict[str, None] = {}

    @cache
    def common(task: Facts) -> tuple[str, ...]:
        def is_spelled(tokens: str | None) -> bool:
            return tokens is not None and (task.allows(tokens) if task.answers else " " not in tokens)

        spelled = [word for word in task.answers or words if all(is_spelled(own[word]) for own in spellings)]
        kept = _told_apart(sorted(spelled, key=lambda word: word not in objects), spellings)
        if task.answers:
            unspelled.update(dict.fromkeys(sorted(set(task.answers) - set(spelled))))
            alike.update(dict.fromkeys(word for word in spelled if word not in kept))
        return tuple(word for word in spelled if word in kept)

    for data in data_sets:
        if isinstance(task := data.task, Facts) and (task.answers or words):
            task = replace(task, answers=common(task))
        yield replace(data, task=task)
    if unspelled:
        how = " as one token" * any(isinstance(task, Lama) for task in tasks)
        warn(
            f"Left out {counted(len(unspelled), 'answer')} that a model cannot spell{how}: {some(unspelled)}."
        )
    if alike:
        warn(
            f"Left out {counted(len(alike), 'answer')} that some models confuse with another: {some(alike)}."
        )


def _told_apart(answers: list[str], spellings: Sequence[Spellings]) -> set[str]:
    """Without the answers that only some models would merge into an earlier one, as uncased ones do.

    Such a model would have fewer rivals to beat than the others.
    """
    kept = set()
    firsts: list[dict[str | None, str]] = [{} for _ in spellings]
    for answer in answers:
        twins = {seen.get(spelled[answer]) for seen, spelled in zip(firsts, spellings, strict=True)}
        if len(twins) == 1:
            kept.add(answer)
            for seen, spelled in zip(firsts, spellings, strict=True):
                seen.setdefault(spelled[answer], answer)
    return kept
