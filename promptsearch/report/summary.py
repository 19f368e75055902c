"""A run's settings and decisions, a line each."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from promptsearch.errors import counted
from promptsearch.metrics.intervals import wilson_interval
from promptsearch.report.cells import percent, points, without_demonstrations
from promptsearch.report.reply_lines import change_lines, judging_lines, price_line, token_line

if TYPE_CHECKING:
    from promptsearch.config.recorded import RecordedRecipe
    from promptsearch.runs.record import (
        Addition,
        Cost,
        Forecast,
        Prior,
        Record,
        Refit,
        RowCounts,
        SoftPrompt,
        Taught,
        Validation,
    )

STARTER_CAUTION = "The starter data is a model-written demonstration. Report no figure from it."
FAULTS = {"other_meaning": "with another meaning", "narrower": "narrower", "ungrammatical": "ungrammatical"}
METRIC_NAMES = {"accuracy": "accuracy", "f1": "F1", "exact_match": "exact match", "score": "score"}
_MOST_LABELS_LISTED = 12


def setting_lines(record: "Record") -> Iterator[str]:
    recipe = record.recipe
    yield f"Model: {recipe.model}"
    if recipe.task == "lama":
        yield "Protocol: LAMA's"
    elif recipe.task not in ("facts", "classification"):
        whose = "its own " * (recipe.metric == "score")
        metric = recipe.metric_name or whose + METRIC_NAMES[recipe.metric]
        yield f"Task: {recipe.task}, judged by {'a model' if metric == 'judge' else metric}"
    if recipe.rubric:
        yield f"Judge: {recipe.judge or 'the same model'}, by the rubric: {recipe.rubric}"
    if recipe.teacher:
        yield f"Teacher: {recipe.teacher}"
    if server := recipe.model_settings.get("server"):
        yield f"The server {server}"
    if recipe.scoring in ("sentence", "reply"):
        yield f"Scoring: {'whole sentences' if recipe.scoring == 'sentence' else 'by the reply'}"
    if recipe.shots:
        yield f"Shots: {recipe.shots['k']}, {recipe.shots['choice']}"
    yield from _answer_lines(recipe)
    if record.train_rows:
        yield f"Training rows: {_row_counts(record.train_rows)}"
    if record.rows:
        yield f"Test rows{'' if recipe.test else ' (held out)'}: {_row_counts(record.rows)}"


def _answer_lines(recipe: "RecordedRecipe") -> Iterator[str]:
    if recipe.labels and len(recipe.labels) > _MOST_LABELS_LISTED:
        yield f"Labels: {len(recipe.labels)}, such as {recipe.labels[1].label}: {recipe.labels[1].words[0]}"
    elif recipe.labels and all(label.words == [label.label] and not label.found for label in recipe.labels):
        yield f"Labels: {', '.join(str(label.label) for label in recipe.labels)}"
    elif recipe.labels:
        for label in recipe.labels:
            found = f"; found: {', '.join(label.found)}" if label.found else ""
            yield f"Label {label.label}: {', '.join(label.words)}{found}"
    elif recipe.answers:
        yield f"Answers: {recipe.answers.size:,}, from {recipe.answers.source}"


def method_lines(record: "Record") -> Iterator[str]:
    recipe = record.recipe
    if recipe.ranker and recipe.labels:
        probes = record.ranking or {}
        made = f", and {probes['probes_made']:,} made up" if probes.get("probes_made") else ""
        found = f"; probes: {probes['probes_found']:,} inputs with a label word{made}" if probes else ""
        yield f"Ranker: {recipe.ranker['name']}, {'with no' if recipe.label_free else 'on the'} labels{found}"
    if record.calibration:
        yield f"Calibration: {record.calibration}"
    for mining in (counts for counts in (record.generation or {}).values() if "sentences_matched" in counts):
        dropped = sum(count for reason, count in mining.items() if reason.startswith("dropped_"))
        yield (
            f"Mined: {counted(mining['proposed'] - dropped, 'template')} from "
            f"{counted(mining['sentences_matched'], 'sentence')}; "
            f"{mining['sentences_with_test_facts']:,} more left out for stating a test fact"
        )
    if record.dropped:
        faults = Counter(FAULTS[one.reason] for one in record.dropped)
        counts = ", ".join(f"{count} {fault}" for fault, count in faults.most_common())
        yield f"Templates dropped: {counts}; the page lists them"
    if record.meaning_unchecked:
        yield f"Meaning: not checked, since {record.meaning_unchecked}"
    if recipe.rounds > 1:
        later = sum(prompt.round > 1 for prompt in record.prompts)
        yield f"Rounds: {recipe.rounds}, of which the later ones made {counted(later, 'template')}"
    if len(record.prompts) == 1:
        yield f"Template: {record.prompts[0].template}"
    if record.train_rows or recipe.baseline:
        yield f"Baseline: {recipe.baseline or recipe.template}"
    if recipe.baseline_run:
        yield f"Baseline: the run {recipe.baseline_run}"
    if record.starting_template:
        yield f"Found to start from: {record.starting_template}"


def _row_counts(rows: "RowCounts") -> str:
    bounded = f", {rows.bounded:,} with a bounded score" if rows.bounded else ""
    undecided = f", {rows.undecided:,} undecided and so wrong" if rows.undecided else ""
    unlisted = f" ({rows.unlisted:,} with an answer outside the list)" if rows.unlisted else ""
    lost = f"{rows.skipped:,} skipped, {rows.truncated:,} truncated{bounded}{undecided}"
    if rows.dropped_shots:
        lost += f", {rows.dropped_shots:,} with fewer demonstrations"
    if rows.filtered:
        lost += f", {rows.filtered:,} filtered"
    if rows.unparsed is not None:
        lost += f", {rows.unparsed:,} unparsed, {rows.outside:,} outside the labels or the text"
    if rows.lenient:
        lost += f", {rows.lenient:,} read leniently"
    if rows.ungraded:
        lost += f", {rows.ungraded:,} without a verdict"
    return f"{rows.scored:,} scored{unlisted}, {lost}"


def finding_lines(record: "Record") -> Iterator[str]:
    """The figures behind the verdict."""
    yield from _best_prompt_lines(record)
    if record.changes:
        yield from change_lines(record.changes)
    if record.validation:
        yield _validation_line(record.validation)
    for member, trial in (record.demonstrations or {}).items():
        yield _addition_line(member, trial)
    if record.head:
        yield _addition_line("a head", record.head)
    if record.soft_prompt:
        yield _soft_line(record.soft_prompt)
    if record.refit:
        yield from _refit_lines(record, record.refit)
    if record.prior:
        yield _prior_line(record.prior)
    if record.metrics is None:
        yield "Nothing was tested. To measure the gain, give labelled rows with --test."
    elif (gain := record.gain) and gain.low != gain.high:
        interval = f"95% interval {100 * gain.low:+z.1f} to {100 * gain.high:+z.1f}"
        yield f"Gain over the baseline: {100 * gain.value:+z.1f} points ({interval})."
    yield from judging_lines(record)
    if record.taught:
        yield from _teacher_lines(record.taught, is_tested=record.metrics is not None)
    if record.per_thousand:
        yield price_line(record.per_thousand, record.baselines.per_thousand if record.baselines else None)
    yield from _labelling_lines(record)
    for key in ("calibration_error", "bias_gap"):
        if record.baselines and (flaw := getattr(record.metrics, key, None)) is not None:
            name, baseline = key.replace("_", " "), percent(getattr(record.baselines.seed, key))
            yield f"On the test rows, the {name} is {percent(flaw)}, and the baseline's {baseline}."


def _teacher_lines(taught: "Taught", *, is_tested: bool) -> Iterator[str]:
    answered = f"The teacher answered {counted(taught.rows, 'row')}"
    if taught.lead:
        yield (
            f"{answered}. It has {percent(taught.teacher_accuracy)}% of the test rows right, and the "
            f"result differs by {points(taught.lead)} points."
        )
    elif is_tested:
        yield f"{answered}, test rows among them, so the score is agreement with the teacher."
    if taught.milliseconds:
        ours, theirs = taught.milliseconds, taught.teacher_milliseconds
        yield f"One text takes {ours:,.0f} ms here, and {theirs:,.0f} ms under the teacher."


def _labelling_lines(record: "Record") -> Iterator[str]:
    if not (record.recipe.task == "classification" and record.train_rows):
        return
    if record.metrics and record.rows and record.recipe.test is None:
        accuracy, rows = record.metrics.accuracy, record.rows.scored
        low, high = map(percent, wilson_interval(accuracy, record.rows.effective or rows))
        interval = f"95% interval {low} to {high}"
        yield f"Of {counted(rows, 'held-out row')}, {percent(accuracy)}% are right ({interval})."
    if record.rows_to_label:
        yield (
            f"Next, label the first {counted(record.rows_to_label, 'row')} of the run's to_label.csv, "
            "and search again with that file as --train and your texts as --unlabelled."
        )
    elif record.rows_to_label is not None:
        yield "To learn which texts to label next, give some without labels as --unlabelled."


def _best_prompt_lines(record: "Record") -> Iterator[str]:
    if (best := record.best_prompt) and len(record.prompts) > 1:
        yield f"Best prompt: {without_demonstrations(best.template)}"
    if record.baselines and record.baselines.best_prompt:
        sides = record.baselines.best_prompt, record.metrics, record.baselines.seed
        alone, together, baseline = (percent(record.score_of(metrics)) for metrics in sides)
        yield f"On the test rows it scores {alone} alone, the ensemble {together}, the baseline {baseline}."


def _validation_line(validation: "Validation") -> str:
    rows = f"{validation.rows:,} {'validation rows' if validation.held_out else 'rows that chose it'}"
    scores = f"an MRR of {percent(validation.mrr)} and the baseline {percent(validation.seed_mrr)}"
    if validation.mrr is None:
        scores = f"{percent(validation.accuracy)} and the baseline {percent(validation.seed_accuracy)}"
    kept = "" if validation.beats_seed else ", so the baseline is kept"
    if 0 < (share := validation.share or 0) < 1:
        kept = f"; it gets {share:.0%} of the weight, and the baseline the rest"
    elif kept and (validation.mrr or 0) > (validation.seed_mrr or 0):
        kept = f". That is no clear lead{kept}"
    return f"On {rows}, what was found has {scores}{kept}."


def _addition_line(name: str, trial: "Addition") -> str:
    scores = f"{percent(trial.accuracy)} against {percent(trial.accuracy_without)}"
    outcome = f"that member has {trial.share:.0%} of the weight" if trial.share else "that member is not kept"
    return f"With {name}, {trial.rows:,} training rows score {scores}; {outcome}."


def _soft_line(soft: "SoftPrompt") -> str:
    if not soft.epochs:
        return f"No soft prompt: tuning on {soft.rows:,} rows made the validation rows' answers no likelier."
    tuned = f"tuned on {soft.rows:,} rows for {counted(soft.epochs, 'epoch')}"
    tried = f"{percent(soft.accuracy)} against {percent(soft.accuracy_without)} on the validation rows"
    if not soft.share:
        return f"No soft prompt: {tuned}, it scored {tried}, which is no clear lead."
    return f"A soft prompt, {tuned}, has {soft.share:.0%} of the weight: the result scored {tried}."


def _refit_lines(record: "Record", refit: "Refit") -> Iterator[str]:
    labelled = f"{refit.labelled:,}" if refit.labelled else "none"
    scores = f"{percent(refit.accuracy)}, and the prompts alone {percent(refit.accuracy_without)}"
    tried = f" Cross-validation gives {scores}." * bool(refit.labelled)
    yield f"Refit on {counted(refit.rows, 'text')}, {labelled} with a label.{tried}"
    if refit.naive_bayes is not None:
        yield f"Naive Bayes won the cross-validation with {percent(refit.naive_bayes)}, and joins the result."
    if lead := ((record.baselines and record.baselines.leads) or {}).get("without_refit"):
        yield f"On the test rows the refit adds {points(lead)} points to the prompts."
    if not refit.labelled and len(labels := record.recipe.labels or ()) <= _MOST_LABELS_LISTED:
        shares = (f"{label.label} {share:.0%}" for label, share in zip(labels, refit.shares, strict=True))
        yield f"Its predictions for the training texts: {', '.join(shares)}."


def _prior_line(prior: "Prior") -> str:
    if not prior.kept and not prior.rows:
        return "No answer prior: there are too few rows to validate one."
    tried = f"{percent(prior.accuracy)} against {percent(prior.accuracy_without)}"
    tried += (
        f" (MRR {percent(prior.mrr)} against {percent(prior.mrr_without)}) on {prior.rows:,} validation rows"
    )
    if not prior.kept:
        return f"No answer prior: it scored {tried}, which is no clear lead."
    share = "" if prior.share is None else f", or {prior.share:.0%} of the gain"
    adds = f" It adds {points(prior.gain)} points on the test rows{share}." if prior.gain else ""
    return f"An answer prior is used{f': it scored {tried}' if prior.rows else ''}.{adds}"


def cost_line(cost: "Cost") -> str:
    line = f"Cost: {cost.queries:,} queries run, {cost.cached:,} from the cache, {cost.seconds:.0f} s"
    if cost.requests:
        line += f"; {counted(cost.requests, 'request')}"
    return f"{line}, {tokens}" if (tokens := token_line(cost)) else line


def estimate_lines(estimate: "Forecast") -> Iterator[str]:
    seconds = estimate.seconds
    time = (
        f"{seconds:.0f} s"
        if seconds < 100
        else f"{seconds / 60:.0f} min"
        if seconds < 6000
        else f"{seconds / 3600:.1f} h"
    )
    yield f"Up to about {estimate.queries:,} queries, {estimate.choosing:,} of them to choose."
    yield f"About {time} from a cold cache, at {estimate.queries_per_second:.3g} queries a second."
    if spent := token_line(estimate):
        yield f"About {spent}."
    if estimate.test_rows:
        yield (
            f"On {counted(estimate.test_rows, 'test row')}, a gain of {percent(estimate.detectable_gain)} "
            "points would show four times in five, if the two sides differ on a fifth of the rows."
        )
