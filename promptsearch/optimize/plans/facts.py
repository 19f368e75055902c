"""The default search for facts: write other sentences for the relation, and combine those that know most."""

from promptsearch.generators.base import PILOT_ROWS
from promptsearch.generators.blanks import SAMPLES
from promptsearch.optimize.plans.context import Context
from promptsearch.optimize.pool import optional
from promptsearch.optimize.stages.base import Stage
from promptsearch.optimize.stages.calibrate import Calibrate
from promptsearch.optimize.stages.combine import Combine
from promptsearch.optimize.stages.fit_prior import FitPrior
from promptsearch.optimize.stages.generate import Generate
from promptsearch.optimize.stages.race import Race
from promptsearch.optimize.stages.tune_soft_prompt import TuneSoftPrompt
from promptsearch.optimize.stages.validate import Validate
from promptsearch.template import INPUT
from promptsearch.text.word_classes import is_english

_INFILLING = {"name": "infilling", "samples": SAMPLES, "most": 28}
_EDITS_OF_THE_BEST = {"name": "edits", "parents": 3, "most": 3, "pilot": PILOT_ROWS}


def plan_for_facts(context: Context) -> list[Stage]:
    effort, [baseline] = context.effort, context.problem.wording
    generators, refiners, for_the_race = [], optional("edits", "crossing"), 1.0
    # Only a plain sentence on [X] and [Y] can be written anew.
    if is_sentence := baseline.inputs == {INPUT}:
        writers = effort.writers if is_english(baseline) else ()
        generators = optional(_INFILLING, *writers, "type-words", _EDITS_OF_THE_BEST)
        refiners = optional("infilling", "edits", "crossing")
    if is_sentence and not context.problem.prompts:
        for_the_race = 0.6  # Writing and checking the templates takes the rest of the preset's texts.
    return [
        Generate(generators=generators, checks_wording=is_sentence),
        Race(
            cells=round(for_the_race * effort.cells),
            cells_per_template=round(for_the_race * effort.cells_per_template),
            for_one_winner=effort.for_one_winner,
            rounds=effort.rounds,
            refiners=refiners,
        ),
        Combine(ensemble={"name": "learned", "top_k": effort.top_k}),
        Calibrate(calibrate="none"),
        Validate(validation=0.25, rows=effort.validation_rows),
        TuneSoftPrompt(soft_prompt=False, templates=effort.soft_prompts),
        FitPrior(prior=False),
    ]
