"""The facts and answers that all of a study's models can be asked about."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from promptsearch.choices import Scoring
from promptsearch.data.sampling import sample
from promptsearch.errors import InputError, counted, some, warn
from promptsearch.prediction.inputs import Model, open_model
from promptsearch.records import Example
from promptsearch.studies.probing.benchmarks import Relation

Spellings = dict[str, str | None]


@dataclass(frozen=True)
class Sample:
    """What every model is asked of a relation."""

    relation: Relation
    rows: list[Example]
    skipped: int


def common_samples(
    relations: Sequence[Relation], models: Sequence[Model], scoring: Scoring, limit: int | None, seed: int
) -> tuple[list[Sample], int]:
    """Also the count of skipped facts. All models are opened first, so that a bad one costs no work."""
    spellings = [_spellings(model, scoring, relations) for model in models]
    if unspelled := dict.fromkeys(
        answer for spelling in spellings for answer in spelling if not spelling[answer]
    ):
        warn(f"Left out {counted(len(unspelled), 'answer')} that a model cannot spell: {some(unspelled)}.")
    objects = {answer for relation in relations for fact in relation.facts for answer in fact.answers}

    @cache
    def told_apart(answers: tuple[str, ...]) -> dict[str, None]:
        spelled = [answer for answer in answers if answer not in unspelled]
        kept = _told_apart(sorted(spelled, key=lambda word: word not in objects), spellings)
        return dict.fromkeys(spelling for spelling in spelled if spelling in kept)

    samples, skipped = [], 0
    alike: dict[str, None] = {}
    for relation in relations:
        common = told_apart(relation.answers)
        alike |= {
            answer: None for answer in relation.answers if answer not in common and answer not in unspelled
        }
        drawn = sample(relation.facts, limit, seed)
        rows = [fact for fact in drawn if fact.input and fact.answers and fact.answers[0] in common]
        if rows and len(common) > 1:
            samples.append(Sample(replace(relation, answers=tuple(common)), rows, len(drawn) - len(rows)))
            skipped += len(drawn) - len(rows)
        else:
            warn(f"Left out {relation.name}, which has no fact to score or no two answers.")
            skipped += len(drawn)
    if alike:
        warn(
            f"Left out {counted(len(alike), 'answer')} that some models confuse with another: {some(alike)}."
        )
    if skipped:
        warn(f"Skipped {counted(skipped, 'fact')} with no subject, or with an object outside the answers.")
    if not samples:
        raise InputError("No fact can be scored under all the models. Try them one by one.")
    return samples, skipped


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


def _spellings(model: Model, scoring: Scoring, relations: Sequence[Relation]) -> Spellings:
    backend = open_model(model, scoring)
    if "list words" not in backend.abilities:  # A server may refuse a template or a list.
        for relation in relations:
            backend.count_texts([template.fill("a") for template in relation.templates], relation.answers)
    answers = list(dict.fromkeys(answer for relation in relations for answer in relation.answers))
    return dict(zip(answers, backend.spell(answers), strict=True))
