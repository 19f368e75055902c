"""The stage that gathers the candidates: the baseline, the given prompts and the generators' proposals."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

from promptsearch.backends.loading import DEFAULT_MODEL_FOR_ENTAILMENT
from promptsearch.backends.remote import copies_of
from promptsearch.choices import Wording
from promptsearch.errors import InputError
from promptsearch.generators.base import SearchState
from promptsearch.optimize.meaning import MeaningCheck
from promptsearch.optimize.pool import Pool, generator_record
from promptsearch.optimize.stages.base import Stage
from promptsearch.optimize.stages.combine import Combine
from promptsearch.optimize.stages.race import Race
from promptsearch.optimize.stages.weigh_cost import WeighCost
from promptsearch.optimize.state import Search
from promptsearch.report.methods import in_words
from promptsearch.runs.record import Record
from promptsearch.scoring.tokens import prompt_length
from promptsearch.tasks.labels import LabelSpace

_IN_A_PAPER = {
    "mining": "mining a corpus [@jiang2020]",
    "back-translation": "back-translation [@jiang2020]",
    **dict.fromkeys(
        ("synonyms", "positioning", "subordination"), "varying words and clauses [@chakraborty2023]"
    ),
    "starters": "a fixed set of starting templates",
    "infilling": "masked infilling",
    "type-words": "adding a word for the answer's type",
    "questions": "putting the baseline as a question",
    "spans": "span infilling",
    "edits": "word edits",
    "crossing": "crossing the best templates",
    "gradient": "a gradient-guided search [@shin2020]",
    "format": "changes of format [@sclar2023]",
    "rewriting": "a writer model's reflection on failures [@agrawal2025]",
    "gepa": "GEPA [@agrawal2025]",
    "shortening": "dropping sentences that made no difference",
    "demonstrations": "adding demonstrations",
    "fairness": "contrasts with a blank input, a fairness instruction and demonstrations [@si2023]",
}
_FACTS_OF_THE_CHECK = 2


class Generate(Stage):
    """Run the generators in order. Each sees the templates so far, and no validation row."""

    generators: Sequence[Any] = ()
    wording: Wording | None = None
    """What a generated sentence for facts must mean, beside the baseline. None judges no meaning."""
    may_name_answers: bool = False
    """Whether a template may hold an answer, as an instruction that lists the labels does."""
    without_seed: bool = False
    protect: Sequence[str] | None = None

    def run(self, search: Search) -> None:
        search.pool = self.filled_pool(search)
        search.candidates = search.pool.entrants
        if (most := search.stage(WeighCost).max_prompt_tokens) and not search.candidates:
            raise InputError(
                f"The prompt has {prompt_length(search.scorer, search.table, search.baseline):,} tokens, and "
                f"none was found with at most {most:,}. Raise --max-prompt-tokens or --budget, protect less, "
                "or add the generator shortening."
            )

    def filled_pool(self, search: Search) -> Pool:
        problem, scorer, race = search.problem, search.scorer, search.stage(Race)
        # A template that was made from a row would flatter itself on that row.
        held = {(row.row, row.question) for row in search.rows.validation.examples}
        copies, most = copies_of(scorer.backend), search.stage(WeighCost).max_prompt_tokens
        state = SearchState(
            search.baseline,
            [row for row in problem.rows.train if (row.row, row.question) not in held],
            problem.rows.test_facts,
            problem.recipe.relation or problem.rows.relation,
            problem.recipe.seed,
            scorer.meter.progress,
            labels=search.table.space if isinstance(search.table.space, LabelSpace) else None,
            scorer=scorer,
            best=partial(race.best_of, search),
            table=search.table,
            spare=search.rows.spare.examples,
            workers=copies.workers if copies else None,
            protected=self.protect or (),
            fits=cache(
                lambda template: most is None or prompt_length(scorer, search.table, template) <= most
            ),
        )
        facts = (
            [(row.input, answer) for row, answer in state.samples(_FACTS_OF_THE_CHECK)]
            if self.wording
            else []
        )
        pool = Pool(
            state,
            [*(template for template in search.candidates if template != search.baseline), *problem.prompts],
            meaning=MeaningCheck(search.baseline, facts, scorer) if self.wording else None,
            wording=self.wording or "any",
            training_rows=problem.rows.train,
            may_name_answers=self.may_name_answers,
            without_baseline=self.without_seed,
            is_affordable=lambda template: search.stage(Combine).affords(search, [template]),
        )
        pool.fill(self.generators)
        return pool

    def describe(self, record: Record) -> str:
        if not record.had_a_race:
            return ""
        generation = record.generation or {}
        sources = [
            _IN_A_PAPER.get(name, f"the generator {name}")
            for name, counts in generation.items()
            if counts["proposed"]
        ]
        if record.recipe.prompts or not sources:
            sources.insert(0, "a given list" if record.recipe.prompts else "the task's own list")
        sentence = f"Templates came from {in_words(sources)}."
        if (
            self.wording in ("same", "narrower")
            and record.dropped is not None
            and not record.meaning_unchecked
        ):
            both_ways = ", and be entailed by it" if self.wording == "same" else ""
            sentence += f" By {DEFAULT_MODEL_FOR_ENTAILMENT}, a generated one had to entail the baseline"
            sentence += f"{both_ways}."
        return sentence

    def as_table(self) -> dict[str, Any]:
        return super().as_table() | {"generators": list(map(generator_record, self.generators))}
