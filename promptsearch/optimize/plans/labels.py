"""The default search for a classifier from a template: vary it, add label words, calibrate, and refit."""

from promptsearch.optimize import stages
from promptsearch.optimize.plans.context import Context
from promptsearch.optimize.plans.names import calibration_for_labels, sizes_for_starters
from promptsearch.optimize.pool import optional
from promptsearch.optimize.stages.base import Stage

_VARIATIONS = ({"name": "synonyms", "samples": 8, "most": 8}, "positioning", "subordination", "starters")


def plan_for_labels(context: Context) -> list[Stage]:
    effort = context.effort
    ensemble = {"name": "learned", "top_k": effort.top_k, "caution": 0}
    if context.label_free:
        ensemble = {"name": "weighted", "top_k": 5, "combine": "log-linear"}
    generators, calibrate = (
        optional(*_VARIATIONS),
        stages.Calibrate(calibrate=calibration_for_labels(context)),
    )
    race = stages.Race(cells=effort.cells, cells_per_template=effort.cells_per_template)
    if "compare sentences" in context.abilities:
        # Such a model fills no slot, so it gets our own sentences, as it does for label names.
        ensemble["top_k"], cells, rows = sizes_for_starters(context)
        generators, race, calibrate = (
            optional("starters"),
            stages.Race(cells_per_template=cells),
            calibrate.replace(rows=rows),
        )
    return [
        # On a server, each further word takes a request or is missing from a list.
        stages.FindLabelWords(words=8 if "list words" in context.abilities else 1),
        stages.Generate(generators=generators),
        race.replace(
            for_one_winner=effort.for_one_winner, rounds=effort.rounds, refiners=optional("edits", "crossing")
        ),
        stages.Combine(ensemble=ensemble),
        calibrate,
        stages.Validate(validation=0.25, rows=2 * effort.validation_rows),
        stages.TuneSoftPrompt(soft_prompt=False, templates=effort.soft_prompts),
        stages.FitPrior(prior=False),
        stages.Refit(refit=True),
    ]
