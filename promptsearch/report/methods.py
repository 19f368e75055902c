"""A run's methods as a paragraph for a paper. Sources stand in it as keys, such as [@jiang2020]."""

from collections.abc import Iterable, Iterator

from promptsearch.errors import counted
from promptsearch.registry import stage_from
from promptsearch.report.summary import METRIC_NAMES
from promptsearch.runs.provenance import Provenance
from promptsearch.runs.record import Record

_SCORINGS = {
    "slot": "the logprob of their own tokens",
    "sentence": "the score of the whole filled sentence [@wiland2024]",
    "reply": "reading the model's reply",
}
# An evaluation has no plan, but its predictor may have come from these stages.
_OF_A_PREDICTOR = ({"stage": "find-label-words"}, {"stage": "calibrate"})
LAMA_SENTENCE = "We followed LAMA's protocol [@petroni2019]."


def run_methods(record: Record) -> str:
    recipe, sentences = record.recipe, []
    if record.rows:
        rows, metric = (
            counted(record.rows.scored, "test row"),
            recipe.metric_name or METRIC_NAMES[recipe.metric],
        )
        skipped = f", after {record.rows.skipped:,} were skipped" if record.rows.skipped else ""
        sentences.append(f"We measured the {metric} of {recipe.model} on {rows}{skipped}.")
    if recipe.task == "lama":
        sentences.append(LAMA_SENTENCE)
    if recipe.answers:
        sentences.append(scoring_sentence(scoring_of(record), f"The {recipe.answers.size:,} answers"))
    sentences += method_sentences(record)
    if record.gain:
        sentences.append(
            "The gain over the baseline template has a paired 95% confidence interval [@bonett2012]."
        )
    return " ".join([*sentences, software_sentence(record.provenance)])


def scoring_of(record: Record) -> str | None:
    """Give how answers were really chosen. A server without logprobs is read by its replies unasked."""
    if record.recipe.answers and record.rows and record.rows.unparsed is not None:
        return "reply"
    return record.recipe.scoring


def scoring_sentence(scoring: str | None, what: str = "Answers") -> str:
    return f"{what} were ranked by {_SCORINGS[scoring or 'slot']}."


def method_sentences(record: Record) -> Iterator[str]:
    """Say how the prompts were chosen and adjusted: what each stage that ran has to tell."""
    recipe = record.recipe
    stopped = {entry.stage for entry in record.stages or () if entry.left_out}
    for table in recipe.plan or _OF_A_PREDICTOR:
        stage = stage_from(table)
        if (
            stage.name not in stopped
            and (stage.is_on or not recipe.plan)
            and (sentence := stage.describe(record))
        ):
            yield sentence
    if recipe.shots and recipe.shots["k"]:
        yield f"Each row came after {counted(recipe.shots['k'], 'demonstration')}."


def software_sentence(provenance: Provenance | None) -> str:
    versions = provenance.versions if provenance else {"promptsearch": ""}
    named = (f"{name} {number}".strip() for name, number in versions.items() if name != "Python")
    return f"We used {in_words(named)}."


def in_words(items: Iterable[str]) -> str:
    """
    >>> in_words(["a", "b", "a", "c"])
    'a, b and c'
    """
    *others, last = dict.fromkeys(items)
    return f"{', '.join(others)} and {last}" if others else last
