"""The stage that tunes a soft prompt, and mixes it in as far as the validation rows support."""

from collections.abc import Sequence

from pydantic import PositiveInt

from promptsearch.backends.soft import Lesson
from promptsearch.data.sampling import row_digest
from promptsearch.declarations import declared
from promptsearch.errors import warn
from promptsearch.optimize.mixing import mix_in
from promptsearch.optimize.roles import by_merit
from promptsearch.optimize.stages.base import Need, Share, Stage
from promptsearch.optimize.state import Search
from promptsearch.problem.splits import FEWEST_TRAINING_ROWS
from promptsearch.runs.record import Record, SoftPrompt
from promptsearch.scoring.members import SoftTemplate, as_member
from promptsearch.scoring.scorer import Scorer
from promptsearch.scoring.table import ScoreTable
from promptsearch.template import Template

_MOST_ROWS = 1000
# The lower layers' states of all rows are held in memory: about 250 MB for a base model.
_MOST_CHARACTERS = 300_000
_STAGE = "Tuning a soft prompt"


class TuneSoftPrompt(Stage):
    """Tune vectors on the best `templates` of the ensemble, with the model frozen."""

    share: Share = 0.5
    soft_prompt: bool = False
    templates: PositiveInt = 1
    rung = "soft prompt"

    @property
    def is_on(self) -> bool:
        return self.soft_prompt

    @property
    def needs(self) -> Sequence[Need]:
        return "labels", "scores", "a tunable model"

    def run(self, search: Search) -> None:
        scorer, held, validation = search.scorer, search.validated_on, search.rows.validation
        # The budget seldom covers all validation rows, and the others can teach.
        unread = validation.part(range(len(held or ()), len(validation.examples)))
        ranking = search.table.of(search.rows.ranking + unread)
        parents = [one for one in by_merit(search) if not as_member(one).kind][: self.templates] or [
            search.baseline
        ]
        # Each is scored on the validation rows, and perhaps calibrated, once it is tuned.
        afterwards = (len(held or ()) + ranking.calibration_rows) * max(map(ranking.price, parents))
        rows = int(
            min(len(ranking), _MOST_ROWS, scorer.meter.left / len(parents) - len(held or ()) - afterwards - 1)
        )
        if held is None or rows < FEWEST_TRAINING_ROWS:
            warn("No soft prompt was tuned: that takes 40 usable training rows or more, and budget for them.")
            return
        search.chosen_on.update(map(row_digest, search.problem.train.examples))
        soft, epochs = [], 0
        for done, parent in enumerate(parents):
            scorer.meter.progress(_STAGE, done, len(parents))
            lessons = _lessons(scorer, ranking, parent, rows)
            tuned = scorer.helpers.tune(
                lessons, _lessons(scorer, held, parent, len(held)), search.problem.recipe.seed
            )
            soft += [SoftTemplate(parent.text, tuned.vectors)] if tuned.epochs else []
            rows, epochs = len(lessons), max(epochs, tuned.epochs)
        scorer.meter.progress(_STAGE, len(parents), len(parents))
        search.findings["soft_prompt"] = trial = SoftPrompt(rows=rows, epochs=epochs, share=0)
        if not soft:
            return
        mixed = mix_in(search, soft, held, declared(search.ensembler).caution)
        trial.share, trial.accuracy, trial.accuracy_without = (
            mixed.share,
            mixed.accuracy,
            mixed.accuracy_without,
        )

    def describe(self, record: Record) -> str:
        if not record.soft_prompt:
            return ""
        kept = "kept" if record.soft_prompt.share else "not kept"
        return f"A soft prompt [@zhong2021] was tuned in the top layers, with the model frozen, and {kept}."


def _lessons(scorer: Scorer, table: ScoreTable, template: Template, rows: int) -> list[Lesson]:
    space, lessons, characters = table.space, list[Lesson](), 0
    clozes = scorer.clozes([template], table.examples[:rows], space.written, space.words)
    for cloze, right in zip(clozes, table.right, strict=False):
        if (characters := characters + len(cloze.text)) <= _MOST_CHARACTERS or not lessons:
            answer = str(space.answers[right[0]])
            lessons.append((cloze, space.written(answer) or answer))
    return lessons
