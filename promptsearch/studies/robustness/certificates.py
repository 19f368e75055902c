"""Certificates by random masking, with optional self-denoising (Zhang et al. 2023)."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations
from math import comb
from random import Random
from typing import Any, Unpack

from promptsearch.backends.base import Backend
from promptsearch.backends.loading import DEFAULT_MODEL_FOR_LABELS
from promptsearch.calls import entry_point
from promptsearch.config.options import checked
from promptsearch.config.recipe import Recipe
from promptsearch.data.tables import Data
from promptsearch.errors import InputError, counted, warn
from promptsearch.idle import warn_of_idle
from promptsearch.metrics.certificates import lower_bound, radius
from promptsearch.perturbations.perturber import require_input_asked
from promptsearch.prediction.losses import require_an_answer, warn_of_losses
from promptsearch.prediction.predictor import Predictor
from promptsearch.problem.models import open_model
from promptsearch.records import no_progress
from promptsearch.runs.context import RunOptions, open_run
from promptsearch.runs.estimates import measured
from promptsearch.scoring.answers import Answers, Judged
from promptsearch.scoring.scorer import Scorer
from promptsearch.studies.measures import ACCURACY
from promptsearch.studies.record import Rows
from promptsearch.studies.robustness.certificate_record import Certificates, Masking
from promptsearch.studies.robustness.comparer import is_constant
from promptsearch.studies.systems import (
    RESULT,
    Called,
    Function,
    Prompts,
    System,
    with_inputs,
)
from promptsearch.tasks.grading import GradedRows
from promptsearch.text.matching import question_key

MOST_WORDS = 200
_FEWEST_CHOOSING_SAMPLES = 10
_BLANKS_AT_ONCE = 1000
_PERCENTS = range(51)
Kept = tuple[int, ...]


@entry_point
def certify(
    system: Predictor | Function,
    test: Data,
    *,
    keep: float = 0.2,
    samples: int = 100,
    alpha: float = 0.05,
    mask: str = "",
    denoise: bool = False,
    word_model: Backend | str | None = None,
    limit: int | None = None,
    seed: int = 0,
    relation: str | None = None,
    input_column: str | None = None,
    answer_column: str | None = None,
    **run_options: Unpack[RunOptions],
) -> Certificates:
    """For each row, how many words may be replaced by any others before the smoothed answer can change.

    That answer is the majority over maskings that `keep` a share of the words, with `mask` for each of the
    rest, or with `denoise` the word model's guess. A certificate from `samples` maskings is wrong with a
    probability of at most `alpha`.
    """
    masking = checked(
        Masking, {"keep": keep, "samples": samples, "alpha": alpha, "mask": mask, "denoise": denoise}
    )
    if lower_bound(samples, samples, alpha) <= 0.5:
        raise InputError(
            f"{counted(samples, 'sample')} cannot show a majority at this --alpha. Raise --samples."
        )
    if mask and denoise:
        raise InputError("Denoising fills the masks in. Give --mask or --denoise, not both.")
    columns = {"input_column": input_column, "answer_column": answer_column, "relation": relation}
    recipe = checked(Recipe, {"test": test, "limit": limit, "seed": seed, **columns})
    with open_run(**run_options) as run:
        tested: System
        scorer = None
        if isinstance(system, Predictor):
            if system.space.task.writes or system.space.task.multi_label:
                raise InputError(
                    "A certificate is for one choice among labels or answers, not for written ones or lists."
                )
            tested = Prompts(system, recipe, run, parts=False, progress=no_progress, word_model=word_model)
            scorer = tested.scorer
        else:
            tested = Called(system, recipe, ACCURACY)
        rows = _short_enough(tested.rows(test))
        shown = system.shown if isinstance(system, Predictor) else None
        if shown and not set(map(question_key, shown.pool)).isdisjoint(map(question_key, rows.examples)):
            raise InputError("A test row is among the demonstrations, which gives it away. Use other rows.")
        if denoise:
            scorer = scorer or run.scorer(
                open_model(word_model or DEFAULT_MODEL_FOR_LABELS), progress=no_progress
            )
        else:
            warn_of_idle({"word_model": word_model})
        voter, records = _Voter(tested, rows, masking, seed, scorer), []
        require_an_answer("test row", plain := tested.answer(rows)[RESULT])
        references = {name: own.ratio.value for name, own in tested.references(rows).items()}
        for place in range(len(rows.examples)):
            records.append(voter.certificate(place))
            run.progress("Certifying", place + 1, len(rows.examples))
        if limit is None and all(record["exact"] for record in records):
            warn_of_idle({"seed": seed})
        warn_of_losses("test row", truncated=(truncated := sum(record["truncated"] for record in records)))
    voted = Answers(Judged(record["prediction"], 0) for record in records)
    abstained = sum(record["prediction"] is None for record in records)
    right = [record for record in records if record["correct"]]
    recorded = tested.recorded(word_model=scorer.helpers.word_model.name if denoise and scorer else None)
    return Certificates(
        recipe=recorded,
        starter_data=recorded.starter_data,
        prompts=system.prompts if isinstance(system, Predictor) else {},
        masking=masking,
        rows=Rows(scored=len(records), skipped=len(rows.skipped), truncated=truncated, unanswered=abstained),
        clean=plain.correct.mean(),
        constant=is_constant(rows.examples, voted),
        certified={
            percent: sum(100 * record["radius"] >= percent * record["words"] for record in right)
            / len(records)
            for percent in _PERCENTS
        },
        estimates=measured({}, references),
        predictions=records,
        **run.report(),
    )


@dataclass(frozen=True)
class _Voter:
    system: System
    rows: GradedRows
    masking: Masking
    seed: int
    scorer: Scorer | None

    def certificate(self, place: int) -> dict[str, Any]:
        example, samples = self.rows.examples[place], self.masking.samples
        require_input_asked(example, self.system.parts[RESULT])
        words = example.input.split()
        kept = max(1, int(self.masking.keep * len(words) + 0.5))
        choosing = max(_FEWEST_CHOOSING_SAMPLES, samples // 10)
        draws: list[Kept]
        if exact := comb(len(words), kept) <= choosing + samples:
            draws = list(combinations(range(len(words)), kept))
        else:
            random = Random(f"{self.seed} {example.input}")
            draws = [tuple(sorted(random.sample(range(len(words)), kept))) for _ in range(choosing + samples)]
        answers = self._answers(place, words, draws)
        votes = list(map(str, answers.outputs))
        # The samples that chose the answer would overstate its share.
        [(winner, _)] = Counter(votes if exact else votes[:choosing]).most_common(1)
        share = (
            Fraction(votes.count(winner), len(votes))
            if exact
            else lower_bound(votes[choosing:].count(winner), samples, self.masking.alpha)
        )
        output = answers.outputs[first := votes.index(winner)]
        safe = None if output is None else radius(share, len(words), kept)
        return {
            "row": example.row,
            "input": example.input,
            "answers": list(example.answers),
            "prediction": None if safe is None else output if isinstance(output, int) else winner,
            "correct": safe is not None and answers[first].correct,
            "words": len(words),
            "kept": kept,
            "share": float(share),
            "exact": exact,
            "radius": safe,
            "truncated": bool(answers.count_of("truncated")),
        }

    def _answers(self, place: int, words: Sequence[str], draws: Sequence[Kept]) -> Answers:
        distinct = {draw: number for number, draw in enumerate(dict.fromkeys(draws))}
        shown = [[word if at in draw else None for at, word in enumerate(words)] for draw in distinct]
        if self.masking.denoise and self.scorer and len(draws[0]) < len(words):
            step = max(1, _BLANKS_AT_ONCE // len(words))
            texts = [
                text
                for at in range(0, len(shown), step)
                for text in _denoised(self.scorer, shown[at : at + step])
            ]
        else:
            texts = [" ".join(filter(None, (word or self.masking.mask for word in words))) for words in shown]
        return self.system.answer(with_inputs(self.rows, place, texts))[RESULT].part(
            map(distinct.__getitem__, draws)
        )


def _denoised(scorer: Scorer, shown: Sequence[Sequence[str | None]]) -> list[str]:
    """Every blank gets its likeliest word, in one pass."""
    # No word holds a line break, since words are what white space parts.
    pieces = [" ".join(word or "\n" for word in words).split("\n") for words in shown]
    vocabulary, texts = scorer.helpers.word_model.vocabulary(), []
    for words, best in zip(shown, scorer.helpers.fill_blanks(pieces).argmax(axis=-1), strict=True):
        guesses = iter(best.tolist())
        texts.append(" ".join(word or vocabulary[next(guesses)] for word in words))
    return texts


def _short_enough(rows: GradedRows) -> GradedRows:
    reason = f"an input of over {MOST_WORDS} words"
    kept = rows.skipping(lambda row: len(row.input.split()) > MOST_WORDS, reason)
    if not kept.examples:
        raise InputError(f"Every row has {reason}, which is too long to certify.")
    if too_long := len(rows.examples) - len(kept.examples):
        warn(f"Skipped {counted(too_long, 'test row')} for {reason}.")
    return kept
