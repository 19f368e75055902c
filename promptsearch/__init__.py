"""Find prompts that work, and show whether the gain is real.

Only the names in `__all__` are public. Each is imported on first use, which keeps start-up quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from promptsearch.errors import InputError, ModelError, PromptsearchError, PromptsearchWarning, StorageError

if TYPE_CHECKING:
    from promptsearch.backends.loading import load_model
    from promptsearch.ensemblers.learned import Learned
    from promptsearch.ensemblers.top_k import TopK
    from promptsearch.ensemblers.weighted import Weighted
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
    from promptsearch.pipeline.complete import complete
    from promptsearch.pipeline.evaluate import evaluate
    from promptsearch.pipeline.generate import generate
    from promptsearch.pipeline.perturbing import perturb
    from promptsearch.pipeline.plan import run_recipe
    from promptsearch.pipeline.predictor import Predictor
    from promptsearch.pipeline.result import Result
    from promptsearch.pipeline.search import search
    from promptsearch.rankers.accuracy import Accuracy
    from promptsearch.rankers.reliable import Calibrated, Fair
    from promptsearch.rankers.robust import Robust
    from promptsearch.rankers.sensitivity import Sensitivity
    from promptsearch.rankers.zssc import Zssc
    from promptsearch.report.comparison import compare
    from promptsearch.studies.audits.auditing import audit
    from promptsearch.studies.audits.record import Audit
    from promptsearch.studies.entities.record import EntityStudy
    from promptsearch.studies.entities.study import entity_study
    from promptsearch.studies.probing import probe
    from promptsearch.studies.robustness.certificate_record import Certificates
    from promptsearch.studies.robustness.certifying import certify
    from promptsearch.studies.robustness.protocol import protocol
    from promptsearch.studies.robustness.protocol_record import Protocol
    from promptsearch.studies.robustness.stress_record import Stress
    from promptsearch.studies.robustness.stressing import stress
    from promptsearch.studies.study import Study
    from promptsearch.sweeps.objective import Objective
    from promptsearch.sweeps.record import Sweep
    from promptsearch.sweeps.sweeping import sweep
    from promptsearch.tasks.demonstrations import Shots
    from promptsearch.tasks.task import Task

__all__ = [
    "Accuracy",
    "Audit",
    "BackTranslation",
    "Calibrated",
    "Certificates",
    "Crossing",
    "Demonstrations",
    "Edits",
    "EntityStudy",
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
    "Protocol",
    "Result",
    "Rewriting",
    "Robust",
    "Sensitivity",
    "Shots",
    "StorageError",
    "Stress",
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
    "Calibrated": "rankers.reliable",
    "Fair": "rankers.reliable",
    "Audit": "studies.audits.record",
    "audit": "studies.audits.auditing",
    "EntityStudy": "studies.entities.record",
    "entity_study": "studies.entities.study",
    "Protocol": "studies.robustness.protocol_record",
    "protocol": "studies.robustness.protocol",
    "Accuracy": "rankers.accuracy",
    "BackTranslation": "generators.back_translation",
    "Crossing": "generators.crossing",
    "Infilling": "generators.infilling",
    "Demonstrations": "generators.demonstrations",
    "Edits": "generators.edits",
    "Gradient": "generators.gradient",
    "Rewriting": "generators.rewriting",
    "Learned": "ensemblers.learned",
    "Mining": "generators.mining",
    "Positioning": "generators.positioning",
    "Predictor": "pipeline.predictor",
    "Result": "pipeline.result",
    "Sensitivity": "rankers.sensitivity",
    "Shots": "tasks.demonstrations",
    "Study": "studies.study",
    "Subordination": "generators.subordination",
    "Synonyms": "generators.synonyms",
    "Task": "tasks.task",
    "TopK": "ensemblers.top_k",
    "Weighted": "ensemblers.weighted",
    "Zssc": "rankers.zssc",
    "compare": "report.comparison",
    "complete": "pipeline.complete",
    "evaluate": "pipeline.evaluate",
    "generate": "pipeline.generate",
    "load_model": "backends.loading",
    "perturb": "pipeline.perturbing",
    "probe": "studies.probing",
    "run_recipe": "pipeline.plan",
    "search": "pipeline.search",
    "Robust": "rankers.robust",
    "stress": "studies.robustness.stressing",
    "Stress": "studies.robustness.stress_record",
    "certify": "studies.robustness.certifying",
    "Certificates": "studies.robustness.certificate_record",
    "sweep": "sweeps.sweeping",
    "Sweep": "sweeps.record",
    "Objective": "sweeps.objective",
}

if not TYPE_CHECKING:  # A type checker would take any misspelt name for one of these.

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'promptsearch' has no attribute {name!r}")
        return getattr(import_module(f"promptsearch.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
