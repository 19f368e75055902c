"""The default search for facts: write other sentences for the relation, and combine those that know most."""

from promptsearch.generators.base import PILOT_ROWS
from promptsearch.generators.blanks import SAMPLES
from promptsearch.optimize import stages
from promptsearch.optimize.plans.context import Context
from promptsearch.optimize.pool import optional
from promptsearch.optimize.stages.base import Stage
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
        # A corpus puts the generator mining before these.
        stages.Generate(generators=generators, checks_wording=is_sentence),
        stages.Race(
            ranker="accuracy",
            cells=round(for_the_race * effort.cells),
            cells_per_template=round(for_the_race * effort.cells_per_template),
            for_one_winner=effort.for_one_winner,
            rounds=effort.rounds,
            refiners=refiners,
        ),
        stages.Combine(ensemble={"name": "learned", "top_k": effort.top_k}),
        stages.Calibrate(calibrate="none"),
        stages.Validate(validation=0.25, rows=effort.validation_rows),
        stages.TuneSoftPrompt(soft_prompt=False, templates=effort.soft_prompts),
        stages.FitPrior(prior=False),
    ]
