"""Instructions from the package gepa (Agrawal et al. 2025), as candidates like any others."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from types import SimpleNamespace
from typing import Any

from pydantic import PositiveInt

from promptsearch.declarations import Settings
from promptsearch.errors import InputError, warn
from promptsearch.generators.base import SearchState
from promptsearch.generators.instructions.anatomy import Anatomy, with_new_instruction
from promptsearch.generators.instructions.trials import TrialsWithWriter
from promptsearch.records import Candidate

_PART = "instruction"
_SHARE_OF_THE_BUDGET, _MINIBATCH = 0.4, 3


@dataclass(frozen=True)
class Gepa(Settings):
    """GEPA evolves the instruction on the first `rows` training rows, and asks `model` up to `samples` times.

    Its queries pass through the cache and the budget. It needs the extra `gepa`.
    """

    model: str | None = None
    _: KW_ONLY
    samples: PositiveInt = 16
    rows: PositiveInt = 24

    def __post_init__(self) -> None:
        super().__post_init__()
        _package()  # Before a model loads.

    def generate(self, state: SearchState) -> list[Candidate]:
        state.searching("gepa", with_labels=True)
        trials = TrialsWithWriter(state, "gepa", _SHARE_OF_THE_BUDGET, self.model)
        parent = next(iter(state.pool))
        if (anatomy := Anatomy.of(parent)) is None:
            raise InputError("The generator gepa needs a template whose slot follows its inputs.")
        rows = list(range(min(self.rows, trials.affordable(parent))))
        if len(rows) < _MINIBATCH:
            warn("The budget leaves the generator gepa too little. Raise --budget.")
            return []
        adapter = _Adapter(trials, anatomy, state.protected)
        # Its own limit on calls is soft, so it is stopped while one more step still fits.
        step = (len(rows) + 2 * _MINIBATCH) * trials.table.price(parent) + 1
        found = _package().optimize(
            {_PART: anatomy.instruction},
            trainset=rows,
            adapter=adapter,
            reflection_lm=adapter.write,
            reflection_minibatch_size=_MINIBATCH,
            max_metric_calls=len(rows) + self.samples * (len(rows) + 4 * _MINIBATCH),
            stop_callbacks=lambda _: trials.written >= self.samples or trials.left < step or adapter.failures,
            logger=SimpleNamespace(log=lambda message: None),
            seed=state.seed,
        )
        if adapter.failures:
            raise adapter.failures[0]
        state.counts["replies"] = trials.written
        best_first = sorted(
            range(1, len(found.candidates)), key=lambda place: -found.val_aggregate_scores[place]
        )
        children = (
            with_new_instruction(anatomy, found.candidates[place][_PART], state.protected)
            for place in best_first
        )
        return [
            replace(state.derive(parent, child.text, "gepa"), names_answers=True)
            for child in children
            if child
        ]


@dataclass
class _Adapter:
    """What GEPA calls. Its rows are places in the table."""

    trials: TrialsWithWriter
    anatomy: Anatomy
    protected: Sequence[str]
    failures: list[Exception] = field(default_factory=list)
    """GEPA would log a writer's error and go on."""

    propose_new_texts = None

    def evaluate(
        self, batch: Sequence[int], candidate: Mapping[str, str], capture_traces: bool = False
    ) -> Any:
        is_start = candidate[_PART] == self.anatomy.instruction
        template = (
            self.anatomy.template
            if is_start
            else with_new_instruction(self.anatomy, candidate[_PART], self.protected)
        )
        if template is None:
            return _package().EvaluationBatch([None] * len(batch), [0.0] * len(batch), [{}] * len(batch))
        answers, rows = self.trials.judged(template, batch), self.trials.table.examples
        reports = [self.trials.report(rows[row], answer) for row, answer in zip(batch, answers, strict=True)]
        return _package().EvaluationBatch(answers.outputs, [answer.share for answer in answers], reports)

    def make_reflective_dataset(self, candidate: object, judged: Any, parts: Sequence[str]) -> dict[str, Any]:
        return {_PART: judged.trajectories}

    def write(self, prompt: str) -> str:
        try:
            reply = self.trials.write("", prompt, "", 0.9, like=self.anatomy.instruction)
        except Exception as failure:
            self.failures.append(failure)
            raise
        return reply.text if reply.finish == "stop" else ""


def _package() -> Any:
    try:
        import gepa
    except ImportError as error:
        raise InputError("The generator gepa needs its package: pip install gepa") from error
    return gepa
