"""The typed record of a sweep, which is also the layout of its `result.json`, with its tables and charts."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field

from promptsearch.data.files import write_atomically
from promptsearch.errors import counted
from promptsearch.report.caveats import run_caveats
from promptsearch.report.cells import Table, percent, points
from promptsearch.report.charts import Chart, Curve
from promptsearch.report.methods import run_methods
from promptsearch.report.page import tables_page
from promptsearch.report.reported import Reported
from promptsearch.report.summary import METRIC_NAMES, STARTER_CAUTION
from promptsearch.runs.folder import RESULT_FILE, claim_folder
from promptsearch.runs.record import Record
from promptsearch.sweeps.layout import OBJECTIVES, SWEEP_FORMAT, Lead, Trial, direction_of, is_fraction

if TYPE_CHECKING:
    import pandas as pd

_FLATTERED = "These figures are on the validation rows, where the best of many is partly the luckiest."


class Sweep(Reported):
    """What a sweep tried, and the test of its winner. Accuracies are fractions."""

    newest_format: ClassVar[int] = SWEEP_FORMAT

    format: int = SWEEP_FORMAT
    kind: Literal["sweep"] = "sweep"
    study: str
    storage: str
    """Without its password."""
    objectives: list[str] = Field(min_length=1)
    validation_rows: int
    validation_rows_skipped: int
    trials: list[Trial] = Field(repr=False)
    best: int
    """The winner's number."""
    lead: Lead | None = None
    front: list[int]
    """The trials that no other beats in one objective without losing in another."""
    importances: dict[str, float]
    """Each parameter's share in the first objective's spread."""
    winner: Record = Field(repr=False)
    """Its search on all training rows, which has the test figures."""
    folder: str
    warnings: list[str]

    def __str__(self) -> str:
        return f"Trial {self.best} won among {len(self.trials):,}: {self.winner}"

    def __repr__(self) -> str:
        return f"<Sweep {self.study}. {str(self).splitlines()[0]}>"

    def to_dict(self) -> dict[str, Any]:
        """Give the content of `result.json`."""
        return super().to_dict() | {"winner": self.winner.to_dict()}

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Copy its folder to one that is new or empty."""
        with claim_folder(folder) as claimed:
            self.copy_files(claimed)
            write_atomically(claimed / RESULT_FILE, json.dumps(self.to_dict(), indent=2) + "\n")

    def to_frame(self) -> "pd.DataFrame":
        """A line for each trial."""
        import pandas as pd

        return pd.DataFrame(
            trial.model_dump(include={"number", "state", "queries"})
            | dict(zip(self.objectives, trial.values or (), strict=False))
            | trial.params
            for trial in self.trials
        )

    # The rest is not public.

    def lines(self) -> Iterator[str]:
        states, winner = Counter(trial.state for trial in self.trials), self.winner
        yield f"Trials: {', '.join(f'{count:,} {state}' for state, count in sorted(states.items()))}"
        yield from winner.provenance.column_lines() if winner.provenance else ()
        truncated = max((trial.truncated for trial in self.trials), default=0)
        losses = f"up to {truncated:,} truncated" if truncated else "0 truncated"
        if unanswered := max((trial.unanswered for trial in self.trials), default=0):
            losses += f", up to {unanswered:,} with no answer"
        kind = "probes" if "probe_accuracy" in self.objectives else "rows"
        counts = f"{self.validation_rows:,} scored, {self.validation_rows_skipped:,} skipped"
        yield f"Validation {kind}: {counts}, {losses}"
        for best in (trial for trial in self.trials if trial.number == self.best):
            yield f"Winner: trial {best.number}, with {best.settings}"
        if lead := self.lead:
            by = (
                f"{points(lead)} points"
                if is_fraction(self.objectives[0])
                else f"{lead.value:+.4g} ({lead.low:+.4g} to {lead.high:+.4g})"
            )
            doubt = "" if lead.trial == self.best else ", which may be chance"
            yield f"On validation, trial {lead.trial} led the recipe's own settings by {by}{doubt}."
        if winner.metrics and winner.rows:
            gain = f" Gain over the baseline: {points(winner.gain)}." if winner.gain else ""
            rows = counted(winner.rows.scored, "test row")
            yield f"{self._heading('accuracy')} on {rows}: {percent(winner.score_of(winner.metrics))}.{gain}"
        yield winner.verdict or "Nothing was tested. To measure the gain, give labelled rows with --test."
        if winner.recipe.starter_data:
            yield STARTER_CAUTION
        trials = sum(trial.queries for trial in self.trials)
        yield f"Cost: {trials:,} queries run for the trials, and {winner.cost.queries:,} for the winner"

    def tables(self) -> list[Table]:
        """The trials come first: the winner, and then the others from the best down."""
        sign = 1 if direction_of(self.objectives[0]) == "minimize" else -1
        ranked = sorted(
            self.trials,
            key=lambda own: (own.number != self.best, not own.values, sign * (own.values or [0])[0]),
        )
        front = [trial for trial in ranked if trial.number in self.front and len(self.objectives) > 1]
        importances = [[name, percent(share)] for name, share in self.importances.items()]
        rough = "By PED-ANOVA on the first objective. With few complete trials, it is a rough guide."
        return [
            self._table_of("trials", "Trials", ranked),
            self._table_of("front", "Pareto front", front),
            Table("importances", "Importances", ["Parameter", "Share (%)"], importances, note=rough),
        ]

    def charts(self) -> Iterator[Chart]:
        first, done = self.objectives[0], [(trial, trial.values) for trial in self.trials if trial.values]
        # A chart shows its values in percent.
        heights = {trial.number: values[0] / (1 if is_fraction(first) else 100) for trial, values in done}
        label = f"{self._heading(first)} (%)" if is_fraction(first) else self._heading(first)
        best = accumulate(heights.values(), max if direction_of(first) == "maximize" else min)
        curves = [
            Curve("faint", trial.settings, [(trial.number, heights[trial.number])]) for trial, _ in done
        ]
        curves.append(Curve("result", "Best so far", list(zip(heights, best, strict=True))))
        yield Chart("History", "Trial", label, (), curves, "On the validation rows. The best so far is blue.")
        for second in self.objectives[1:2]:
            curves = [
                Curve(
                    "result" if trial.number in self.front else "faint",
                    f"Trial {trial.number}: {trial.settings}",
                    [
                        (
                            round(100 * values[1], 1) if is_fraction(second) else values[1],
                            heights[trial.number],
                        )
                    ],
                )
                for trial, values in done
            ]
            yield Chart(
                "Trade-off", self._heading(second), label, (), sorted(curves), "The Pareto front is blue."
            )

    def caveats(self) -> list[str]:
        return list(dict.fromkeys([*run_caveats({"": self.winner}), *self.warnings]))

    def methods(self) -> str:
        return run_methods(self.winner)

    def page(self) -> str:
        warnings = list(dict.fromkeys([*self.warnings, *self.winner.warnings]))
        parts = list(self.lines()), self.noted_tables(), warnings, list(self.charts())
        return tables_page(f"Sweep {self.study}", *parts, self.methods(), self.winner.provenance)

    def _table_of(self, name: str, title: str, trials: Sequence[Trial]) -> Table:
        def row(trial: Trial) -> list[str]:
            state = "winner" if trial.number == self.best else trial.state
            pairs = zip(self.objectives, trial.values or (), strict=False)
            values = [percent(value) if is_fraction(name) else f"{value:.4g}" for name, value in pairs]
            settings = f"{trial.settings}: {trial.error}" if trial.error else trial.settings
            return [
                str(trial.number),
                state,
                settings,
                *(values or [""] * len(self.objectives)),
                f"{trial.queries:,}",
            ]

        columns = ["Trial", "State", "Settings", *map(self._heading, self.objectives), "Queries"]
        return Table(name, title, columns, list(map(row, trials)), 3, _FLATTERED)

    def _heading(self, objective: str) -> str:
        """The objective named accuracy is the task's own metric."""
        metric = METRIC_NAMES[self.winner.recipe.metric]
        return (
            metric[0].upper() + metric[1:]
            if objective == "accuracy"
            else OBJECTIVES.get(objective, objective)
        )
