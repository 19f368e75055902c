"""One facet of a system's reliability."""

import os
from typing import Any

from promptsearch.calls import entry_point
from promptsearch.config.options import checked
from promptsearch.config.recorded import plain_settings
from promptsearch.data.locate import is_starter
from promptsearch.errors import InputError, counted, unknown, warn
from promptsearch.idle import warn_of_idle
from promptsearch.prediction.losses import require_an_answer, warn_of_losses
from promptsearch.prediction.predictor import Predictor
from promptsearch.problem.models import Model
from promptsearch.runs.context import open_run, take_run_options
from promptsearch.runs.estimates import measured
from promptsearch.studies.audits import bias, calibration, knowledge, settings, shift
from promptsearch.studies.audits.record import Audit, Facet
from promptsearch.studies.audits.subject import Subject
from promptsearch.studies.recipes import study_settings
from promptsearch.studies.record import Rows

_FACETS: dict[str, tuple[type[settings.Common], Any]] = {
    "shift": (settings.Shift, shift),
    "bias": (settings.Bias, bias),
    "calibration": (settings.Calibration, calibration),
    "knowledge": (settings.Knowledge, knowledge),
}
_OF_RECORDS = {"predictions", "prediction_column", "answer_column", "seed"}


@entry_point
def audit(
    facet: Facet,
    system: Predictor | Model | None = None,
    *,
    recipe: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Audit:
    """Measure "shift", "bias", "calibration" or "knowledge", with intervals.

    `system` is a predictor, or a model with a `template`, `prompts` or its task's first template. Without
    one, recorded `predictions` are scored. The `options` are named like the flags, and override a recipe.
    """
    if facet not in _FACETS:
        raise unknown("facet", facet, _FACETS)
    run_options, (layout, module) = take_run_options(options), _FACETS[facet]
    predictor = system if isinstance(system, Predictor) else None
    model = {} if predictor or system is None else {"model": system}
    chosen = study_settings(recipe, f"audit {facet}", options | model)
    for key in chosen.keys() - layout.model_fields.keys():
        if owners := [name for name, (other, _) in _FACETS.items() if key in other.model_fields]:
            raise InputError(
                f"--{key.replace('_', '-')} is for the audit of {owners[0]}, not of {facet}. Drop it."
            )
    given = checked(layout, chosen)
    _check(given, facet, has_system=predictor is not None)
    with open_run(**run_options) as run:
        if not given.reads_seed():
            warn_of_idle({"seed": given.seed})
        if given.predictions:
            recorded, found = module.of_recorded(given)
            recorded.warn_of_doubts()
            scored = len(recorded.rows) - recorded.skipped
            if recorded.unanswered == scored:
                raise InputError(f"No row of {recorded.name} has a prediction, so there is no score.")
            rows = Rows(scored=scored, skipped=recorded.skipped, unanswered=recorded.unanswered)
            name, predictions, references = recorded.name, [], {}
        else:
            subject = Subject(predictor, given, run)
            found = module.of_subject(subject, given)
            require_an_answer("row", subject.answers)
            name, rows, predictions = subject.name, subject.counts, subject.predictions
            references = subject.references
        warn_of_losses("row", truncated=rows.truncated)
        if rows.unanswered:
            warn(f"There is no answer in {counted(rows.unanswered, 'row')}. They count as wrong.")
    return Audit(
        facet=facet,
        settings={"system": name} | plain_settings(given),
        starter_data=any(is_starter(data) for data in given.test),
        rows=rows,
        estimates=measured({}, references),
        predictions=predictions,
        **vars(found),
        **run.report(),
    )


def _check(given: settings.Common, facet: str, *, has_system: bool) -> None:
    if given.predictions:
        for key in sorted(given.model_fields_set - _OF_RECORDS) + ["model"] * has_system:
            raise InputError(
                f"Recorded predictions are scored as they are, with no --{key.replace('_', '-')}."
            )
    elif given.prediction_column:
        raise InputError("--prediction-column is for recorded --predictions. Give those, or drop it.")
    elif not given.test:
        raise InputError(f"Give --test rows, recorded --predictions, or a recipe such as {facet}.")
    elif len(given.test) > 1 and facet != "bias":
        raise InputError("Only the audit of bias takes several --test files.")
    for key, needs in given.idle().items():
        if key in given.model_fields_set:
            raise InputError(f"--{key.replace('_', '-')} has no effect here without {needs}. Drop it.")
