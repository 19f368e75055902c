"""The default search for facts: write other sentences that state the relation, and combine the best."""

from dataclasses import replace

from promptsearch.backends.base import MOST_ANSWERS_ONE_BY_ONE
from promptsearch.optimize import stages
from promptsearch.optimize.plans.context import Context
from promptsearch.optimize.pool import optional
from promptsearch.optimize.stages.base import Stage
from promptsearch.rankers.successive_halving import FEWEST_ROWS_PER_ROUND
from promptsearch.template import BARE_PAIR, INPUT
from promptsearch.text.word_classes import is_english

_ROWS_THAT_CALIBRATE = 40


def plan_for_facts(context: Context) -> list[Stage]:
    problem, effort, [baseline] = context.problem, context.effort, context.problem.wording
    # Only a plain sentence on [X] and [Y] can be written anew, and checked for its meaning.
    is_sentence = baseline.inputs == {INPUT}
    if is_sentence and not problem.prompts:  # That takes the rest of the preset's texts.
        effort = replace(
            effort, cells=effort.cells * 3 // 5, cells_per_template=effort.cells_per_template * 3 // 5
        )
    has_long_answers = bool(context.abilities) and problem.answers_are_open
    if has_long_answers:  # Each cell takes a text for each length of answer, or for each answer.
        effort = replace(
            effort,
            cells=effort.cells // (6 if "fill masks" in context.abilities else 12),
            cells_per_template=effort.cells_per_template // 2,
            validation_rows=effort.validation_rows // 2,
            top_k=3,
        )
    # Among answers of several tokens, a model leans to a few. The prior gives common ones their due again.
    is_calibrated = has_long_answers and _has_exact_scores(context)
    best_prompt = stages.ChooseBestPrompt(
        share=0 if problem.prompts else 0.05, rivals=1 if has_long_answers else 3
    )
    return [
        *([stages.FindTemplate()] if baseline.text == BARE_PAIR else []),
        _generate(context, has_long_answers=has_long_answers) if is_sentence else stages.Generate(),
        stages.Race(
            ranker="accuracy",
            cells=effort.cells,
            cells_per_template=effort.cells_per_template,
            for_one_winner=effort.for_one_winner,
            rounds=effort.rounds,
            refiners=optional(*(["infilling"] if is_sentence else []), "edits", "crossing"),
        ),
        stages.Combine(ensemble={"name": "learned", "top_k": effort.top_k}),
        stages.Calibrate(calibrate="batch", rows=_ROWS_THAT_CALIBRATE)
        if is_calibrated
        else stages.Calibrate(),
        stages.Validate(validation=0.25, rows=effort.validation_rows),
        *([best_prompt] if is_sentence and not problem.recipe.plain else []),
        _demonstrations(context, effort.validation_rows, has_long_answers=has_long_answers),
        stages.FitHead(refit=False),
        stages.TuneSoftPrompt(soft_prompt=False, templates=effort.soft_prompts),
        stages.FitPrior(prior=is_calibrated),
    ]


def _generate(context: Context, *, has_long_answers: bool) -> Stage:
    """A corpus puts the generator mining before these."""
    problem, writers = context.problem, context.effort.writers
    if writers and not is_english(problem.wording[0]):
        writers = ()
    questions = ["questions"] if context.takes_instructions else []
    infilling = {"name": "infilling", "most": 18 if has_long_answers or problem.recipe.corpus else 36}
    # The race reads the rows of its pilot anyway.
    type_words = [] if has_long_answers else [{"name": "type-words", "pilot": FEWEST_ROWS_PER_ROUND}]
    stage: Stage = stages.Generate(
        generators=optional(*questions, infilling, *writers, *type_words),
        wording="same" if problem.recipe.plain else "narrower",
    )
    return stage


def _demonstrations(context: Context, rows: int, *, has_long_answers: bool) -> Stage:
    """Leave them out beside the user's own prompts or shots, and where each would be read many times."""
    problem, abilities = context.problem, context.abilities
    has_its_own = problem.prompts or problem.shots.are_shown
    is_unfit = problem.recipe.scoring in ("sentence", "reply") or "compare sentences" in abilities
    if "fill masks" in abilities and problem.answers_are_open:  # Once for each length of answer.
        is_unfit = True
    # A model that reads from left to right computes a fixed set once.
    settings = {"demonstrations": 8, "choices": ("random", "similar")}
    if has_long_answers:  # A trial reads every answer of every row, so there is only one.
        settings = {"demonstrations": 4}
    if "fill masks" in abilities:  # Two templates with four each gain more than one with eight.
        settings = {"demonstrations": 4, "templates": 2}
    # Demonstrations show which answers are common, and debiasing is there to take that out.
    if has_its_own or is_unfit or problem.recipe.calibrate == "debias":
        settings["demonstrations"] = 0
    stage: Stage = stages.AddDemonstrations(rows=rows, **settings)
    return stage


def _has_exact_scores(context: Context) -> bool:
    """Tell whether every answer gets its logprob, as it does not from a server or with a shortlist."""
    is_short = (
        len(context.problem.test_space.answers) <= MOST_ANSWERS_ONE_BY_ONE
        and not context.problem.recipe.shortlist
    )
    return "fill masks" in context.abilities or ("list words" in context.abilities and is_short)
