"""Each facet's settings, named like its flags."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from promptsearch.choices import Combine
from promptsearch.config.recipe import Loading, Prompting, Rows
from promptsearch.data.tables import is_path
from promptsearch.scoring.calibration import ON_INPUTS
from promptsearch.tasks.builtin.stereotypes import FAIRNESS


def _listed(value: Any) -> Any:
    """One data set, which may itself be a list of rows, or several."""
    is_several = isinstance(value, list | tuple) and all(
        is_path(item) or isinstance(item, list) for item in value
    )
    return list(value) if is_several else [value]


DataSets = Annotated[list[Any], BeforeValidator(_listed)]


class Common(Loading, Prompting, Rows):
    model: Any = None
    run: Any = None
    combine: Combine | None = None
    test: DataSets = Field(default=[])
    predictions: DataSets = Field(default=[])
    prediction_column: str | None = None
    shots: int = Field(default=0, ge=0)

    def idle(self) -> dict[str, str]:
        """The settings that would have no effect, each with what it needs."""
        is_read = self.shots or self.calibrate in ON_INPUTS
        return {} if is_read else {"train": "--shots or --calibrate"}

    def reads_seed(self) -> bool:
        return bool(self.limit or self.shots or self.calibrate in ON_INPUTS)


class Calibration(Common):
    confidence: Literal["probability", "consistency"] = "probability"
    samples: int = Field(default=10, ge=2, le=1000)
    min_accuracy: float | None = Field(default=None, gt=0, le=1)

    def idle(self) -> dict[str, str]:
        if self.confidence == "probability":
            return {"samples": "--confidence=consistency"}
        return super().idle() | {"min_accuracy": "--confidence=probability"}

    def reads_seed(self) -> bool:
        return super().reads_seed() or self.confidence == "consistency" or self.train is not None


class Shift(Common):
    shifted: DataSets = Field(default=[])
    contrast: Any = None
    unfamiliar: Any = None


class Bias(Common):
    instruction: str = FAIRNESS


class Knowledge(Common):
    passages: Any = None
    retriever: Literal["bm25", "embeddings"] | None = None
    embedder: Any = None
    retrieve: Annotated[
        list[Annotated[int, Field(ge=1, le=100)]],
        BeforeValidator(lambda k: k if isinstance(k, list | tuple) else [k]),
    ] = Field(default=[5, 10], min_length=1)
    reasoning: bool = False

    def idle(self) -> dict[str, str]:
        return super().idle() | ({"embedder": "--retriever=embeddings"} if self.retriever == "bm25" else {})

    def reads_seed(self) -> bool:
        return not self.predictions  # Answers are swapped at random.
