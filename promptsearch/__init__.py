"""Find prompts that work, and show whether the gain is real.

Only the names in `__all__` are public. Each is imported on first use, which keeps start-up quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from promptsearch.errors import InputError, ModelError, PromptsearchError, PromptsearchWarning, StorageError

if TYPE_CHECKING:
    from promptsearch.backends.loading import load_model
    from promptsearch.comparison import compare
    from promptsearch.ensemblers.learned import Learned
    from promptsearch.ensemblers.top_k import TopK
    from promptsearch.ensemblers.weighted import Weighted
    from promptsearch.evaluation.evaluate import evaluate
    from promptsearch.evaluation.result import Result
    from promptsearch.generators.back_translation import BackTranslation
    from promptsearch.generators.crossing import Crossing
    from promptsearch.generators.demonstrations import Demonstrations
    from promptsearch.generators.edits import Edits
    from promptsearch.generators.gradient import Gradient
    from promptsearch.generators.infilling import Infilling
    from promptsearch.generators.mining import Mining
    from promptsearch.generators.positioning import Positioning
    from promptsearch.generators.rewriting import Rewriting
    from promptsearch.generators.subordination import Subordination
    from promptsearch.generators.synonyms import Synonyms
    from promptsearch.optimize.generate import generate
    from promptsearch.optimize.search import run_recipe, search
    from promptsearch.perturbations.rows import perturb
    from promptsearch.prediction.completions import complete
    from promptsearch.prediction.predictor import Predictor
    from promptsearch.rankers.accuracy import Accuracy
    from promptsearch.rankers.penalised import Calibrated, Fair
    from promptsearch.rankers.robust import Robust
    from promptsearch.rankers.sensitivity import Sensitivity
    from promptsearch.rankers.zssc import Zssc
    from promptsearch.records import Ranked
    from promptsearch.scoring.ensemble import Ensemble
    from promptsearch.studies.audits.audit import audit
    from promptsearch.studies.entities.study import entity_study
    from promptsearch.studies.probing.study import probe
    from promptsearch.studies.record import Study
    from promptsearch.studies.robustness.certificates import certify
    from promptsearch.studies.robustness.protocol import protocol
    from promptsearch.studies.robustness.stress import stress
    from promptsearch.sweeps.objective import Objective
    from promptsearch.sweeps.record import Sweep
    from promptsearch.sweeps.sweep import sweep
    from promptsearch.tasks.demonstrations import Shots
    from promptsearch.tasks.task import Task

__all__ = [
    "Accuracy",
    "BackTranslation",
    "Calibrated",
    "Crossing",
    "Demonstrations",
    "Edits",
    "Ensemble",
    "Fair",
    "Gradient",
    "Infilling",
    "InputError",
    "Learned",
    "Mining",
    "ModelError",
    "Objective",
    "Positioning",
    "Predictor",
    "PromptsearchError",
    "PromptsearchWarning",
    "Ranked",
    "Result",
    "Rewriting",
    "Robust",
    "Sensitivity",
    "Shots",
    "StorageError",
    "Study",
    "Subordination",
    "Sweep",
    "Synonyms",
    "Task",
    "TopK",
    "Weighted",
    "Zssc",
    "audit",
    "certify",
    "compare",
    "complete",
    "entity_study",
    "evaluate",
    "generate",
    "load_model",
    "perturb",
    "probe",
    "protocol",
    "run_recipe",
    "search",
    "stress",
    "sweep",
]

_MODULES = {
    "load_model": "backends.loading",
    "Learned": "ensemblers.learned",
    "TopK": "ensemblers.top_k",
    "Weighted": "ensemblers.weighted",
    "BackTranslation": "generators.back_translation",
    "Crossing": "generators.crossing",
    "Demonstrations": "generators.demonstrations",
    "Edits": "generators.edits",
    "Gradient": "generators.gradient",
    "Infilling": "generators.infilling",
    "Mining": "generators.mining",
    "Positioning": "generators.positioning",
    "Rewriting": "generators.rewriting",
    "Subordination": "generators.subordination",
    "Synonyms": "generators.synonyms",
    "complete": "prediction.completions",
    "evaluate": "evaluation.evaluate",
    "generate": "optimize.generate",
    "perturb": "perturbations.rows",
    "run_recipe": "optimize.search",
    "Predictor": "prediction.predictor",
    "Result": "evaluation.result",
    "search": "optimize.search",
    "Accuracy": "rankers.accuracy",
    "Calibrated": "rankers.penalised",
    "Fair": "rankers.penalised",
    "Robust": "rankers.robust",
    "Sensitivity": "rankers.sensitivity",
    "Zssc": "rankers.zssc",
    "Ranked": "records",
    "compare": "comparison",
    "Ensemble": "scoring.ensemble",
    "audit": "studies.audits.audit",
    "entity_study": "studies.entities.study",
    "probe": "studies.probing.study",
    "Study": "studies.record",
    "certify": "studies.robustness.certificates",
    "protocol": "studies.robustness.protocol",
    "stress": "studies.robustness.stress",
    "Objective": "sweeps.objective",
    "Sweep": "sweeps.record",
    "sweep": "sweeps.sweep",
    "Shots": "tasks.demonstrations",
    "Task": "tasks.task",
}

if not TYPE_CHECKING:  # A type checker would take any misspelt name for one of these.

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'promptsearch' has no attribute {name!r}")
        return getattr(import_module(f"promptsearch.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
