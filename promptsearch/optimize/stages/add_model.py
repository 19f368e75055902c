"""The stage that searches a classifier's next model, and adds its members to the ensemble."""

from collections.abc import Sequence
from typing import Any

from promptsearch.optimize.stages.base import Stage, run_stages
from promptsearch.optimize.starting import start_search
from promptsearch.optimize.state import Search
from promptsearch.runs.record import Record
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.members import on_model


class AddModel(Stage):
    """Run `stages` on it, with the label words of the first. Each model gets an equal part of the weight."""

    stages: Sequence[Stage] = ()

    def run(self, search: Search) -> None:
        model = search.problem.models[len(search.others) + 1]
        search.log[-1].settings = f"model={model.name}"
        other = start_search(search.problem, self.stages, search.scorer.on(model), search.table.space)
        search.log += [
            entry.model_copy(update={"model": model.name}) for entry in run_stages(other, self.stages).log
        ]
        members = {on_model(template, model): weight for template, weight in other.ensemble.weights.items()}
        search.others.append(other)
        search.by_model = [*search.prompts_by_model, Ensemble(members)]
        search.biases |= {
            on_model(template, model): bias
            for template, bias in other.biases.items()
            if template in other.ensemble.weights
        }
        search.chosen_on |= other.chosen_on
        weights = {
            member: weight / len(search.by_model)
            for own in search.by_model
            for member, weight in own.weights.items()
        }
        search.ensemble = Ensemble(weights, search.ensemble.combine)

    def describe(self, record: Record) -> str:
        return "A further model was searched in the same way, and its prompts joined the ensemble."

    def as_table(self) -> dict[str, Any]:
        return {
            "stage": self.name,
            "share": self.share,
            "stages": [stage.as_table() for stage in self.stages],
        }
