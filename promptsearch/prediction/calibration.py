"""Calibration: fitted on training inputs, and kept with the predictor."""

from collections.abc import Sequence

from promptsearch.errors import InputError
from promptsearch.records import Floats
from promptsearch.scoring.calibration import CONTENT_FREE, ON_INPUTS
from promptsearch.scoring.table import ScoreTable
from promptsearch.template import Template

# The bias's standard error is then a fourteenth of the scores' own spread.
CALIBRATION_ROWS = 200


def calibration_rows(table: ScoreTable) -> int:
    """How many inputs each template is asked about."""
    if table.calibrate not in ON_INPUTS:
        return len(CONTENT_FREE) if table.calibrate == "null" else 0
    if not len(table):
        raise InputError("This calibration is fitted on training inputs. Give some with --train.")
    return min(len(table), CALIBRATION_ROWS)


def fit_biases(table: ScoreTable, templates: Sequence[Template], rows: int) -> dict[Template, Floats]:
    if not rows or not (distinct := list(dict.fromkeys(templates))):
        return {}
    with table.stage("Calibrating", rows * sum(map(table.price, distinct))):
        biases = table.biases(distinct, rows)
    return {} if biases is None else dict(zip(distinct, biases, strict=True))
