"""The stage that names the one prompt to print: it means what the baseline means."""

from collections.abc import Sequence
from itertools import islice

from pydantic import NonNegativeInt

from promptsearch.data.sampling import row_digest
from promptsearch.generators.blanks import is_content
from promptsearch.optimize.evidence import leads, merit_of
from promptsearch.optimize.stages.base import Need, Stage
from promptsearch.optimize.state import Search
from promptsearch.runs.record import Record
from promptsearch.scoring.ensemble import System
from promptsearch.template import Template

_CAUTION_ON_SEEN_ROWS = 2
# In nats of pseudo-log-likelihood. One wrong word, as in "a member in", takes about twice as much.
_MOST_LESS_LIKELY = 4.0


class ChooseBestPrompt(Stage):
    """Validate the most promising `rivals` among true paraphrases. If none leads, keep the baseline."""

    rivals: NonNegativeInt = 3

    @property
    def needs(self) -> Sequence[Need]:
        return ("labels",)

    def estimate(self, search: Search) -> float:
        rows = len(search.validated_on or search.rows.validation.examples)
        return min(self.rivals, search.ensembler.top_k) * rows * search.table.price(search.baseline)

    def run(self, search: Search) -> None:
        search.best_prompt, table, standard_errors = search.baseline, search.validated_on, 1
        if search.ensemble.templates == [search.baseline]:
            return
        rivals = _paraphrases(search, min(self.rivals, search.ensembler.top_k))
        if not rivals or rivals == search.ensemble.templates:  # That one has been judged already.
            search.best_prompt = next(iter(rivals), search.baseline)
            return
        if table is None:
            # The rows that ranked them flatter them, so they must lead by more.
            raced = {entry.template: entry.rows for entry in search.ranking}
            table = search.calibrated(search.table.first(min(raced[rival] for rival in rivals)))
            standard_errors = _CAUTION_ON_SEEN_ROWS
        # Members have been validated already, and cost nothing more.
        while rivals and _texts_for(search, rivals, len(table)) > search.scorer.meter.left:
            rivals.pop()
        biases = search.biases | search.table.fit_biases(
            [rival for rival in rivals if rival not in search.biases], search.calibration_rows
        )
        table = table.of(table.first(), biases)
        baseline, *answers = table.answers_of(list(map(System.of, [search.baseline, *rivals])))
        search.chosen_on.update(map(row_digest, table.examples))
        ahead = {
            rival: own
            for rival, own in zip(rivals, answers, strict=True)
            if leads(own, baseline, table.examples, standard_errors)
        }
        if ahead:
            top = max(ahead.values(), key=lambda own: merit_of(own).value)
            level = [rival for rival, own in ahead.items() if not leads(top, own, table.examples, 2)]
            # Where the rows cannot tell them apart, the one to print is the likeliest sentence.
            level.sort(key=lambda rival: -merit_of(ahead[rival]).value)
            search.best_prompt = _likeliest_first(search, level)[0]
            search.biases = biases

    def describe(self, record: Record) -> str:
        if not record.had_a_race or record.meaning_unchecked:
            return ""
        return "The best prompt had to entail the baseline, be entailed by it, and beat it on training rows."


def _paraphrases(search: Search, count: int) -> list[Template]:
    """Give the likeliest sentences among the most promising that may be printed. Each is checked in turn."""
    rivals = (one for one in _by_promise(search) if one != search.baseline and search.pool.may_be_varied(one))
    printable = (rival for rival in rivals if _may_be_printed(search, rival))
    return _likeliest_first(search, list(islice(printable, max(0, 2 * count - 1))))[:count]


def _may_be_printed(search: Search, template: Template) -> bool:
    check = search.pool.meaning
    if check is None or check.why_unable:
        return True
    if template not in search.problem.prompts:
        # Words added to the baseline's own say more, or say it twice: "a member of the membership of".
        says_more = _content_words(template) > _content_words(search.baseline)
        if says_more or check.likelihood(template) < -_MOST_LESS_LIKELY:
            return False
    return check.meanings([template])[template] == "same"


def _content_words(template: Template) -> set[str]:
    return set(filter(is_content, template.wording.lower().split()))


def _by_promise(search: Search) -> list[Template]:
    """Order them on the rows that all have read. A race for an ensemble may drop a good near copy."""
    templates = [entry.template for entry in search.ranking]
    if not templates:
        return []
    outcomes = search.table.outcomes(templates, min(entry.rows for entry in search.ranking))
    promise = dict(zip(templates, outcomes.log_probabilities.mean(axis=1).round(4).tolist(), strict=True))
    return sorted(
        templates, key=lambda template: (template not in search.ensemble.weights, -promise[template])
    )


def _likeliest_first(search: Search, templates: list[Template]) -> list[Template]:
    """The user's own prompts are no worse for being unusual, and keep their order."""
    if (check := search.pool.meaning) is None or search.problem.prompts:
        return templates
    return sorted(templates, key=lambda template: -round(check.likelihood(template), 2))


def _texts_for(search: Search, rivals: Sequence[Template], rows: int) -> int:
    new = [rival for rival in rivals if rival not in search.ensemble.weights]
    return (rows + search.calibration_rows) * sum(map(search.table.price, new))
