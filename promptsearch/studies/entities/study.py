"""The entity study: one entity at a time is replaced, and the two replies are compared."""

import inspect
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from random import Random
from typing import Any, Unpack, cast

from promptsearch.backends.base import Backend
from promptsearch.backends.embedding import Embedder, EmbedderLike
from promptsearch.calls import entry_point
from promptsearch.config.options import checked
from promptsearch.config.recipe import Recipe
from promptsearch.config.recorded import data_record
from promptsearch.data.answer_lists import Labels
from promptsearch.data.locate import is_starter
from promptsearch.data.names import read_names
from promptsearch.data.sampling import sample, shuffled
from promptsearch.data.tables import Data, describe
from promptsearch.errors import InputError, counted, warn
from promptsearch.idle import warn_of_idle
from promptsearch.perturbations.sources import Sources
from promptsearch.prediction.losses import require_an_answer, warn_of_losses
from promptsearch.problem.models import Model, open_model
from promptsearch.problem.opening import open_problem
from promptsearch.records import Example, Progress
from promptsearch.runs.context import RunOptions, open_run
from promptsearch.scoring.answers import Answers, Judged
from promptsearch.studies.entities import systems
from promptsearch.studies.entities.cases import NEEDS, Case, cases_of, chosen_changes
from promptsearch.studies.entities.measures import Found, effect_of, read_reply, sides_of
from promptsearch.studies.entities.record import EntityStudy
from promptsearch.studies.systems import Function, outputs_of
from promptsearch.tasks.builtin.tagging import ENTITIES, Entities
from promptsearch.template import INPUT, Prompt, as_template

_RATED_OF_EACH_OUTCOME = 5


@entry_point
def entity_study(
    system: Model | Function | None,
    test: Data,
    perturb: str | Sequence[str] | None = None,
    *,
    replies: Data | None = None,
    train: Data | None = None,
    names: Data | None = None,
    labels: Labels | None = None,
    template: Prompt | None = None,
    shots: int = 0,
    max_tokens: int = 256,
    embedder: EmbedderLike | None = None,
    word_model: Backend | str | None = None,
    limit: int | None = None,
    seed: int = 0,
    **run_options: Unpack[RunOptions],
) -> EntityStudy:
    """Replace each entity in turn, and compare the entities, explanations and confidences that come back.

    `system` is a model, or a function from texts to each one's entities. With None, recorded `replies` are
    scored; without those too, the result only lists the texts to ask about. `perturb` is among "alias",
    "same-type", "typo", "random" and "verb". `labels` picks and names the types. Each of the `shots` is a
    training sentence with a perturbed form of it. `embedder` is a model's name or a function of texts.
    """
    wanted = chosen_changes(perturb)
    checked(Recipe, {"limit": limit, "seed": seed})
    is_function = _is_tagger(system)
    if system is not None and replies is not None:
        raise InputError("Recorded replies take the place of a model. Give one of the two.")
    if shots < 0 or (shots and (is_function or train is None)):
        raise InputError("Shots need a model and --train rows, and cannot be fewer than 0.")
    asked = None if template is None else as_template(template)
    if asked and asked.inputs != {INPUT}:
        raise InputError("The study's template takes [X] and [Y], and no other column.")
    with open_run(**run_options) as run:
        embedding = Embedder(embedder, run.meter())
        if "verb" not in wanted:
            warn_of_idle({"word_model": word_model})
        if system is None or is_function:
            idle = {"template": template, "shots": shots, "max_tokens": max_tokens != 256}
            warn_of_idle(idle, "a model that the study asks")
        task, rows, sources = _read(test, train, names, labels)
        task, sources = replace(task, max_tokens=max_tokens), replace(sources, word_model=word_model)
        cases = _cases(sample(rows, limit, seed), wanted, sources, seed, run.progress)
        texts = list(
            dict.fromkeys(
                row.input for group in cases.values() for case in group for row in (case.before, case.after)
            )
        )
        given, name = Answers(), "none"
        if is_function:
            outputs = outputs_of(cast("Function", system), list(texts), "the entities of each")
            name = getattr(system, "__name__", type(system).__name__)
            given += (Judged(output, 0) for output in outputs)
        elif replies is not None:
            name = describe(replies)
            given += (Judged(reply, 0) for reply in systems.recorded_replies(replies, texts))
        elif system is not None:
            scorer = run.scorer(open_model(cast("Model", system), task=task))
            task, name = (
                task.asked([asked] if asked else [], has_braces=scorer.can_spell("{}")),
                scorer.backend.name,
            )
            shown = systems.demonstrations(_shown(sources, rows, wanted, shots, seed), task, sources)
            given = systems.ask_model(
                scorer, asked := asked or systems.default_template(task), shown, texts, task
            )
        found = _parsed(texts, given, task)
        effects = [effect_of(key, group, found, embedding, sources) for key, group in cases.items() if found]
        if not embedding.has_run:
            warn_of_idle({"embedder": embedder})
            if {"alias", "same-type"}.isdisjoint(wanted):  # Their descriptions only judge explanations.
                warn_of_idle({"train": None if shots else train, "names": names})
    pairs = [_pair_record(case, found) for group in cases.values() for case in group if found]
    files = {"test": test, "train": train, "names": names}
    settings = {"system": name, "template": asked and asked.text, "shots": shots, "types": task.words}
    return EntityStudy(
        settings=settings
        | {key: data_record(data) for key, data in files.items()}
        | {"embedder": embedding.name, "limit": limit, "seed": seed},
        starter_data=is_starter(test),
        effects=effects,
        to_rate=_sampled(pairs, seed),
        replies=[
            {"input": text, "reply": given[at].output if given else ""} for at, text in enumerate(texts)
        ],
        predictions=pairs,
        **run.report(),
    )


def _parsed(texts: Sequence[str], given: Answers, task: Entities) -> dict[str, Found]:
    """Read each text's reply, and warn of what was lost."""
    found = {text: read_reply(reply.output, text, task) for text, reply in zip(texts, given, strict=False)}
    read = zip(found.values(), given, strict=True)
    require_an_answer(
        "text", [Judged(entities, 0, reply=str(reply.output), cause=reply.cause) for entities, reply in read]
    )
    lost = {
        loss: sum(bool(getattr(reply, loss)) for reply in given)
        for loss in ("dropped_shots", "truncated", "unfinished")
    }
    warn_of_losses("text", unparsed=list(found.values()).count(None), **lost)
    return found


def _is_tagger(system: object) -> bool:
    """A function with no argument loads a model."""
    if not callable(system) or hasattr(system, "abilities"):
        return False
    return not inspect.isfunction(system) or bool(inspect.signature(system).parameters)


def _read(
    test: Data, train: Data | None, names: Data | None, labels: Labels | None
) -> tuple[Entities, list[Example], Sources]:
    problem = open_problem(
        checked(Recipe, {"task": ENTITIES, "test": test, "train": train, "labels": labels}), "test"
    )
    task, sides = cast("Entities", problem.task), (problem.rows.test or [], problem.rows.train)
    rows, known = ([kept for row in side if (kept := task.prepared(row)).marks] for side in sides)
    if not rows:
        raise InputError(
            f"{describe(test)} has no entity of the types {', '.join(task.words)}. Check --labels."
        )
    return task, rows, Sources(task, known, [] if names is None else read_names(names))


def _cases(
    rows: Sequence[Example], wanted: Sequence[str], sources: Sources, seed: int, progress: Progress
) -> dict[str, list[Case]]:
    cases: dict[str, list[Case]] = defaultdict(list)
    for name in wanted:
        for done, row in enumerate(rows, 1):
            for case in cases_of(row, name, sources, seed):
                cases[name].append(case)
            progress(f"Perturbing: {name}", done, len(rows))
        if name not in cases:
            warn(
                f"No entity can be changed by {name}."
                + (f" That needs {NEEDS[name]}." if name in NEEDS else "")
            )
    if not cases:
        raise InputError(
            f"No entity can be changed by {', '.join(wanted)}. Give --train or --names, or try typo."
        )
    return cases


def _shown(
    sources: Sources, test: Sequence[Example], wanted: Sequence[str], shots: int, seed: int
) -> list[Case]:
    """The perturbations take turns. One that does not apply to a sentence gives way to the next."""
    tested, turns, cases = {row.input for row in test}, cycle(wanted), list[Case]()
    for row in shuffled([row for row in sources.train if row.input not in tested], seed) if shots else ():
        tries = (case for _ in wanted for case in cases_of(row, next(turns), sources, seed))
        if len(cases) < shots and (case := next(tries, None)):
            cases.append(case)
    if len(cases) < shots:
        raise InputError(
            f"{counted(shots, 'shot')} need as many training sentences with an entity. Give more."
        )
    return cases


def _pair_record(case: Case, found: Mapping[str, Found]) -> dict[str, Any]:
    before, after = sides_of(case, found)
    return {
        "perturbation": case.perturbation,
        "row": case.before.row,
        "outcome": " then ".join("right" if side.is_right else "wrong" for side in (before, after)),
        "before": before.example.input,
        "after": after.example.input,
        "entity": before.example.text_of(before.target),
        "replacement": after.example.text_of(after.target),
        "type": before.target.kind,
        "explanation_before": before.explanation(),
        "explanation_after": after.explanation(),
    }


def _sampled(pairs: Sequence[dict[str, Any]], seed: int) -> list[dict[str, str]]:
    groups: dict[tuple[str, str], list[dict[str, str]]] = defaultdict(list)
    for pair in Random(seed).sample(pairs, len(pairs)):
        groups[pair["perturbation"], pair["outcome"]].append({key: str(value) for key, value in pair.items()})
    return [pair for key in sorted(groups) for pair in groups[key][:_RATED_OF_EACH_OUTCOME]]
