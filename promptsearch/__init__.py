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
    from promptsearch.generators.mining import Mining
    from promptsearch.pipeline.evaluate import evaluate
    from promptsearch.pipeline.predictor import Predictor
    from promptsearch.pipeline.result import Result
    from promptsearch.pipeline.search import search
    from promptsearch.rankers.accuracy import Accuracy

__all__ = [
    "Accuracy",
    "InputError",
    "Learned",
    "Mining",
    "ModelError",
    "Predictor",
    "PromptsearchError",
    "PromptsearchWarning",
    "Result",
    "StorageError",
    "TopK",
    "evaluate",
    "load_model",
    "search",
]

_MODULES = {
    "Accuracy": "rankers.accuracy",
    "Learned": "ensemblers.learned",
    "Mining": "generators.mining",
    "Predictor": "pipeline.predictor",
    "Result": "pipeline.result",
    "TopK": "ensemblers.top_k",
    "evaluate": "pipeline.evaluate",
    "load_model": "backends.loading",
    "search": "pipeline.search",
}

if not TYPE_CHECKING:  # A type checker would take any misspelt name for one of these.

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'promptsearch' has no attribute {name!r}")
        return getattr(import_module(f"promptsearch.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
