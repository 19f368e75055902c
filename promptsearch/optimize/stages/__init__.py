"""The steps of a search. `base.py` says what a stage is.

A stage is found by its name, with no list to keep: `stages.FitPrior` is the class in `fit_prior.py`.
"""

import re
from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    if not name[0].isupper():
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{re.sub('(?<=.)(?=[A-Z])', '_', name).lower()}"), name)
