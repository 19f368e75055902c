"""Tuning vectors on the best templates, and mixing them in as far as the validation rows support."""

from dataclasses import replace

from promptsearch.backends.soft import Lesson, SoftTemplate
from promptsearch.declarations import declared
from promptsearch.errors import warn
from promptsearch.optimize.evidence import supported_share
from promptsearch.optimize.members import by_merit
from promptsearch.optimize.validation import FEWEST_TRAINING_ROWS, Choice, Validator
from promptsearch.runs.record import SoftPrompt
from promptsearch.scoring.ensemble import Ensemble, System
from promptsearch.scoring.scorer import Scorer
from promptsearch.scoring.table import ScoreTable
from promptsearch.template import Template

_MOST_ROWS = 1000
# The lower layers' states of all rows are held in memory: about 250 MB for a base model.
_MOST_CHARACTERS = 300_000
_SHARES = (0, 0.25, 0.5, 0.75, 1)
_STAGE = "Tuning a soft prompt"


def softened(validator: Validator, choice: Choice, baseline: Template) -> Choice:
    scorer, held = validator.scorer, choice.validated_on
    # The budget seldom covers all validation rows, and the others can teach.
    unread = validator.rows.validation.part(range(len(held or ()), len(validator.rows.validation.examples)))
    ranking = validator.table.of(validator.rows.ranking + unread)
    parents = by_merit(choice, baseline)[: validator.method.effort.soft_prompts]
    # Each is scored on the validation rows, and perhaps calibrated, once it is tuned.
    afterwards = (len(held or ()) + ranking.calibration_rows) * max(map(ranking.price, parents))
    rows = int(
        min(len(ranking), _MOST_ROWS, scorer.meter.left / len(parents) - len(held or ()) - afterwards - 1)
    )
    if held is None or rows < FEWEST_TRAINING_ROWS:
        warn("No soft prompt was tuned: that takes 40 usable training rows or more, and budget for them.")
        return choice
    soft, epochs = [], 0
    for done, parent in enumerate(parents):
        scorer.meter.progress(_STAGE, done, len(parents))
        lessons = _lessons(scorer, ranking, parent, rows)
        tuned = scorer.helpers.tune(
            lessons, _lessons(scorer, held, parent, len(held)), validator.method.recipe.seed
        )
        soft += [SoftTemplate(parent.text, tuned.vectors)] if tuned.epochs else []
        rows, epochs = len(lessons), max(epochs, tuned.epochs)
    scorer.meter.progress(_STAGE, len(parents), len(parents))
    if not soft:
        return replace(choice, soft_prompt=SoftPrompt(rows=rows, epochs=0, share=0))
    choice = replace(choice, biases=choice.biases | ranking.fit_biases(soft, ranking.calibration_rows))
    table = validator.calibrated(held.first(), choice)
    proposal = Ensemble(dict.fromkeys(soft, 1 / len(soft)), choice.ensemble.combine)
    ensembler = validator.method.ensembler
    shares = _SHARES if ensembler.top_k > 1 else (0, 1)
    share = supported_share(table, choice.ensemble, proposal, shares, declared(ensembler).caution)
    mixed = choice.ensemble.towards(proposal, share)
    helped, plain = table.answers_of([System(mixed if share else proposal), System(choice.ensemble)])
    accuracies = {"accuracy": helped.ratio.value, "accuracy_without": plain.ratio.value}
    trial = SoftPrompt(rows=rows, epochs=epochs, share=share, **accuracies)
    biases = {template: bias for template, bias in choice.biases.items() if share or template not in soft}
    return replace(choice, biases=biases, ensemble=mixed, soft_prompt=trial, validated_on=table)


def _lessons(scorer: Scorer, table: ScoreTable, template: Template, rows: int) -> list[Lesson]:
    space, lessons, characters = table.space, list[Lesson](), 0
    clozes = scorer.clozes([template], table.examples[:rows], space.written, space.words)
    for cloze, right in zip(clozes, table.right, strict=False):
        if (characters := characters + len(cloze.text)) <= _MOST_CHARACTERS or not lessons:
            answer = str(space.answers[right[0]])
            lessons.append((cloze, space.written(answer) or answer))
    return lessons
