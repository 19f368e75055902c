"""The default search for a classifier from a template: vary it, add label words, calibrate, and refit."""

from promptsearch.optimize.plans.context import Context
from promptsearch.optimize.plans.names import sizes_for_starters
from promptsearch.optimize.pool import optional
from promptsearch.optimize.stages.base import Stage
from promptsearch.optimize.stages.calibrate import Calibrate
from promptsearch.optimize.stages.combine import Combine
from promptsearch.optimize.stages.find_label_words import FindLabelWords
from promptsearch.optimize.stages.fit_prior import FitPrior
from promptsearch.optimize.stages.generate import Generate
from promptsearch.optimize.stages.race import Race
from promptsearch.optimize.stages.refit import Refit
from promptsearch.optimize.stages.tune_soft_prompt import TuneSoftPrompt
from promptsearch.optimize.stages.validate import Validate

_VARIATIONS = ({"name": "synonyms", "samples": 8, "most": 8}, "positioning", "subordination", "starters")


def plan_for_labels(context: Context) -> list[Stage]:
    effort = context.effort
    ensemble = {"name": "learned", "top_k": effort.top_k, "caution": 0}
    if context.label_free:
        ensemble = {"name": "weighted", "top_k": 5, "combine": "log-linear"}
    generators, calibrate = optional(*_VARIATIONS), Calibrate(calibrate="balanced")
    race = Race(cells=effort.cells, cells_per_template=effort.cells_per_template)
    if "compare sentences" in context.abilities:
        # Such a model fills no slot, so it gets our own sentences, as it does for label names.
        ensemble["top_k"], cells, rows = sizes_for_starters(context)
        generators, race, calibrate = (
            optional("starters"),
            Race(cells_per_template=cells),
            calibrate.replace(rows=rows),
        )
    return [
        # On a server, each further word takes a request or is missing from a list.
        FindLabelWords(words=8 if "list words" in context.abilities else 1),
        Generate(generators=generators),
        race.replace(
            for_one_winner=effort.for_one_winner, rounds=effort.rounds, refiners=optional("edits", "crossing")
        ),
        Combine(ensemble=ensemble),
        calibrate,
        Validate(validation=0.25, rows=2 * effort.validation_rows),
        TuneSoftPrompt(soft_prompt=False, templates=effort.soft_prompts),
        FitPrior(prior=False),
        Refit(refit=True),
    ]
