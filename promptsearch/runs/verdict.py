"""One plain sentence on what a run's figures imply."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from promptsearch.runs.record import Gain, Record

_WITHOUT_KNOWLEDGE = {
    "majority": "always giving the commonest training answer",
    "blanked_input": "the same prompts with no input",
    "naive_bayes": "naive Bayes on the input's words",
    "untrained_model": "the same search on an untrained model",
}


def adjustments(record: "Record") -> str:
    """What the result has that the plain seed lacks, besides its templates."""
    recipe = record.recipe
    has = {
        "words": any(each.found for each in recipe.labels or ()),
        "calibration": recipe.calibrate not in (None, "none"),
        "prior": bool(record.prior and record.prior.kept),
    }
    return " and ".join(name for name, present in has.items() if present)


def verdict(record: "Record") -> str | None:
    sentence = _on_the_test_rows(record)
    members = [each.template for each in record.prompts if each.weight]
    if not (sentence and record.train_rows and members == [record.recipe.template]):
        return sentence
    raced = any(each.rows for each in record.prompts)
    if adjusted := adjustments(record):
        kept = "No template beat the seed" if raced else "The seed is kept"
        return f"{kept}; with the {adjusted}, {sentence[0].lower()}{sentence[1:]}"
    return "Nothing beat the seed, so the result is the seed itself." if raced else sentence


def _on_the_test_rows(record: "Record") -> str | None:
    if record.metrics is None:
        return None
    controls, gain = record.controls or {}, record.gain
    leads = {name: lead for name in _WITHOUT_KNOWLEDGE if name in controls and (lead := controls[name].lead)}
    closest = min(leads, key=lambda name: leads[name].low, default=None)
    level = _level_with(closest, leads[closest]) if closest and leads[closest].low <= 0 else None
    if gain is None:
        ahead = "ahead of every control that lacks the model or the input"
        return f"The result is {level or ahead}." if leads else None
    if gain.low == gain.high:
        return "The result is the seed itself."
    if gain.high < 0:
        return "The seed is better on these test rows."
    if gain.low <= 0:
        return "These test rows show no gain, since its interval includes zero."
    return f"The gain is real{_source_of(gain, record)}{f'; the result is {level}' if level else ''}."


def _level_with(name: str, lead: "Gain") -> str:
    return f"{'behind' if lead.high < 0 else 'not clearly ahead of'} {_WITHOUT_KNOWLEDGE[name]}"


def _source_of(gain: "Gain", record: "Record") -> str:
    if record.prior and (share := record.prior.share or 0) >= 0.5:
        return f", but {'all' if share >= 1 else f'{share:.0%}'} of it is the answer prior's"
    uniform = (record.controls or {}).get("uniform_answers")
    if uniform is None or uniform.gain is None:
        return ""
    if uniform.gain.low > 0 and uniform.gain.value >= gain.value / 2:
        return ", and holds where all answers are equally common"
    if uniform.gain.value < gain.value / 2 and uniform.gain.high < gain.value:
        return ", but comes mostly from favouring common answers"
    return ", though these rows cannot tell how much comes from favouring common answers"
