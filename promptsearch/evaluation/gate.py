"""Whether a prompt may ship: it is no worse than its baseline, and reaches a least score."""

from typing import Literal

from promptsearch.errors import counted
from promptsearch.metrics.intervals import Estimate
from promptsearch.metrics.ratios import interval
from promptsearch.report.cells import percent
from promptsearch.runs.pairing import Tested, as_ratio
from promptsearch.runs.record import Check, Record

LOSS_THAT_MATTERS = 0.1
_WORST_FIRST = ("failed", "undecided", "passed")


def gate_of(record: Record) -> dict[Literal["baseline", "floor"], Check] | None:
    """Where each prompt is compared, the worst of them decides."""
    assert record.rows
    rows = counted(record.rows.scored, "test row")
    checks: dict[Literal["baseline", "floor"], Check] = {}
    gains = [(prompt.name, prompt.gain) for prompt in record.compared] or [(None, record.gain)]
    if found := [(_against_the_baseline(gain, rows, name), gain.low) for name, gain in gains if gain]:
        checks["baseline"] = min(found, key=lambda pair: (_WORST_FIRST.index(pair[0].outcome), pair[1]))[0]
    if record.recipe.min_score is not None:
        checks["floor"] = _against_the_floor(record, rows, record.recipe.min_score)
    return checks or None


def _against_the_baseline(gain: Estimate, rows: str, name: str | None) -> Check:
    which = "" if name is None else f" That is the prompt {name}."
    if gain.high < 0:
        return Check(
            outcome="failed", reason=f"worse than the baseline, by more than chance would explain.{which}"
        )
    if gain.low >= 0:
        return Check(outcome="passed", reason="no worse than the baseline.")
    behind, most = percent(-gain.value), percent(-gain.low)
    if gain.value < 0 and gain.low < -LOSS_THAT_MATTERS:
        return Check(
            outcome="undecided",
            reason=f"{rows} cannot decide. On them it is {behind} points behind the baseline, and the true "
            f"loss may be none or up to {most}. Give more rows.{which}",
        )
    return Check(
        outcome="passed", reason=f"{rows} show no clear loss, but cannot rule out one of {most} points."
    )


def _against_the_floor(record: Record, rows: str, floor: float) -> Check:
    score = record.score_of(record.metrics) or 0
    low, high = interval(as_ratio(Tested.of(record)))
    reaches = score >= floor - 1e-9
    reason = (
        f"the score of {percent(score)} {'reaches' if reaches else 'is below'} the floor of {percent(floor)}."
    )
    if low < floor < high:
        reason += (
            f" Its 95% interval is {percent(low)} to {percent(high)}, so {rows} cannot decide on which "
            "side the true score lies."
        )
    return Check(outcome="passed" if reaches else "failed", reason=reason)
