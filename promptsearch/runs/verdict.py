"""One plain sentence on what a run's figures imply."""

from promptsearch.runs.record import Gain, Record

_WITHOUT_KNOWLEDGE = {
    "majority": "always giving the commonest training answer",
    "blanked_input": "the same prompts with no input",
    "naive_bayes": "naive Bayes on the input's words",
    "untrained_model": "the same search on an untrained model",
}


def verdict(record: Record) -> str | None:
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
        searched = record.train_rows is not None and any(each.rows for each in record.prompts)
        return f"{'Nothing beat the seed, so the' if searched else 'The'} result is the seed itself."
    if gain.high < 0:
        return "The seed is better on these test rows."
    if gain.low <= 0:
        return "These test rows show no gain, since its interval includes zero."
    return f"The gain is real{_source_of(gain, record)}{f'; the result is {level}' if level else ''}."


def _level_with(name: str, lead: Gain) -> str:
    return f"{'behind' if lead.high < 0 else 'not clearly ahead of'} {_WITHOUT_KNOWLEDGE[name]}"


def _source_of(gain: Gain, record: Record) -> str:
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
