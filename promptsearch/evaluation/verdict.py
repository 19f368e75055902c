"""One plain sentence on what a run's figures imply.

The rule: it names every baseline or control that is ahead of the result, and it calls a gain real only if
the result is clearly ahead of both the baseline and every constant answer.
"""

from collections.abc import Mapping, Sequence

from promptsearch.errors import counted
from promptsearch.metrics.intervals import Estimate
from promptsearch.runs.record import Record

_CONSTANT = {
    "majority": "always giving the commonest training answer",
    "test_majority": "always giving the commonest test answer",
    "blanked_input": "the same prompts with no input",
}
_WITHOUT_KNOWLEDGE = _CONSTANT | {
    "naive_bayes": "naive Bayes on the input's words",
    "untrained_model": "the same search on an untrained model",
}
_RIVALS = _WITHOUT_KNOWLEDGE | {
    "random_candidate": "a random candidate",
    "seed_adjusted": "the baseline with the same {adjustments}",
    "without_refit": "the same prompts without the refit",
    "without_prior": "the same prompts without the prior",
}
# Below this, agreement is called slight (Landis and Koch 1977).
_LEAST_KAPPA = 0.2


def verdict(record: Record) -> str | None:
    sentence, agreement = _on_the_scores(record), record.judge_agreement
    if record.recipe.metric_name != "judge" or not agreement or agreement.kappa is None:
        return sentence
    if agreement.kappa > _LEAST_KAPPA:
        return sentence
    doubt = "The judge agrees with your grades hardly better than chance, so trust no figure here."
    return f"{doubt} Name a stronger --judge."


def _on_the_scores(record: Record) -> str | None:
    if record.metrics is None:
        return None
    if record.compared:
        return _on_each([prompt.gain for prompt in record.compared if prompt.gain])
    leads = {name: control.lead for name, control in (record.controls or {}).items() if control.lead}
    leads |= (record.baselines and record.baselines.leads) or {}
    standing = _standing(leads).format(adjustments=record.adjustments())
    if record.gain is None:
        ahead = "ahead of every control that lacks the model or the input" * bool(record.controls)
        return f"The result is {standing or ahead}." if standing or ahead else None
    sentence = _against_the_baseline(record.gain, record, leads)
    return (f"{sentence}; the result is {standing}." if standing else f"{sentence}.") + _on_its_tokens(record)


def _on_its_tokens(record: Record) -> str:
    ours, theirs = record.per_thousand, record.baselines and record.baselines.per_thousand
    times = ours.tokens / theirs.tokens if ours and theirs else 1
    if times >= 1.2:
        return f" It takes {times:.1f} times the baseline's tokens."
    return f" It takes {1 - times:.0%} fewer tokens than the baseline." if times <= 0.9 else ""


def _on_each(gains: Sequence[Estimate]) -> str:
    better, worse = sum(gain.low > 0 for gain in gains), sum(gain.high < 0 for gain in gains)
    return (
        f"Of {counted(len(gains), 'prompt')} against the baseline: {better} better, {worse} worse, and "
        f"{len(gains) - better - worse} that these rows cannot tell from it."
    )


def _standing(leads: Mapping[str, Estimate]) -> str:
    """All rivals that are ahead; else the closest that needs no knowledge, unless it is clearly behind."""
    if ahead := [text for name, text in _RIVALS.items() if name in leads and leads[name].value < 0]:
        return f"behind {', '.join(ahead[:-1])}{' and ' * (len(ahead) > 1)}{ahead[-1]}"
    level = [name for name in _WITHOUT_KNOWLEDGE if name in leads and leads[name].low <= 0]
    closest = min(level, key=lambda name: leads[name].low, default=None)
    return f"not clearly ahead of {_RIVALS[closest]}" if closest else ""


def _against_the_baseline(gain: Estimate, record: Record, leads: Mapping[str, Estimate]) -> str:
    sentence = _on_the_test_rows(gain, record, leads)
    members = [prompt.template for prompt in record.prompts if prompt.weight]
    if not (record.train_rows and members == [record.recipe.template]):
        return sentence
    raced = any(prompt.rows for prompt in record.prompts)
    if adjusted := record.adjustments():
        kept = "No template beat the baseline" if raced else "The baseline is kept"
        return f"{kept}; with the {adjusted}, {sentence[0].lower()}{sentence[1:]}"
    return "Nothing beat the baseline, so the result is the baseline itself" if raced else sentence


def _on_the_test_rows(gain: Estimate, record: Record, leads: Mapping[str, Estimate]) -> str:
    if gain.low == gain.high:
        return "The result is the baseline itself"
    if gain.high < 0:
        return "The baseline is better on these test rows"
    if gain.low <= 0:
        return "These test rows show no gain, since its interval includes zero"
    over_constants = [leads[name] for name in _CONSTANT if name in leads]
    prior = f", and {share}" if (share := _share_of_prior(record)) else ""
    if any(lead.value <= 0 for lead in over_constants):
        return f"The gain over the baseline could be had with one constant answer{prior}"
    if any(lead.low <= 0 for lead in over_constants):
        return f"The gain over the baseline is clear{prior}"
    return f"The gain is real{_source_of(gain, record)}"


def _share_of_prior(record: Record) -> str:
    if not record.prior or (share := record.prior.share or 0) < 0.5:
        return ""
    return f"{'all' if share >= 1 else f'{share:.0%}'} of it is the answer prior's"


def _source_of(gain: Estimate, record: Record) -> str:
    if share := _share_of_prior(record):
        return f", but {share}"
    uniform = (record.controls or {}).get("uniform_answers")
    if uniform is None or uniform.gain is None:
        return ""
    if uniform.gain.low > 0 and uniform.gain.value >= gain.value / 2:
        return ", and holds where all answers are equally common"
    if uniform.gain.value < gain.value / 2 and uniform.gain.high < gain.value:
        return ", but comes mostly from favouring common answers"
    return ", though these rows cannot tell how much comes from favouring common answers"
