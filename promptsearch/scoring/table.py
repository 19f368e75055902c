"""The score table: template by row by answer, filled only where it is read and never held whole."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from promptsearch.backends.base import Backend
from promptsearch.backends.completions import Completion, Decoding
from promptsearch.choices import Calibrate
from promptsearch.cloze import Cloze
from promptsearch.errors import InputError
from promptsearch.metrics.ranks import NO_RANK, best_rank
from promptsearch.metrics.ratios import Ratio
from promptsearch.records import Bools, Example, Floats, Ints
from promptsearch.scoring.answers import (
    LOGPROB_DIGITS,
    UNLISTED_BY_SERVER,
    Answers,
    Judged,
    top_answers,
    why_unread,
)
from promptsearch.scoring.calibration import (
    ON_INPUTS,
    OWN_INPUTS,
    as_rows,
    balanced_bias,
    batch_bias,
    content_free,
    null_bias,
)
from promptsearch.scoring.confidence import Confidence
from promptsearch.scoring.ensemble import Ensemble, System
from promptsearch.scoring.members import Scope, as_member, backend_of
from promptsearch.scoring.scorer import RowScores, Scorer, held_to, is_undecided
from promptsearch.scoring.votes import voting_form
from promptsearch.spending import Tokens
from promptsearch.tasks.base import Space
from promptsearch.tasks.grading import GradedRows, ungraded
from promptsearch.tasks.labels import LabelSpace
from promptsearch.template import Template

# The bias's standard error is then a fourteenth of the scores' own spread.
CALIBRATION_ROWS = 200
_TOP_KEPT = 5


@dataclass(frozen=True)
class TemplateOutcomes:
    """One line per template, one column per row."""

    ranks: Ints
    log_probabilities: Floats
    """Of the right answers, among all answers. They break ties."""
    gained: Floats
    possible: Floats

    @property
    def scores(self) -> Floats:
        """Each template's, under the task's metric."""
        return np.array([Ratio(*pair).value for pair in zip(self.gained, self.possible, strict=True)])

    @property
    def correct(self) -> Bools:
        correct: Bools = self.ranks == 1
        return correct


class ScoreTable:
    """Callers name the first so many rows. Training rows are shuffled, so those are a fair sample.

    Scores are calibrated: by a method, fitted on the rows that are read, or by each template's known bias.
    """

    def __init__(
        self,
        scorer: Scorer,
        space: Space,
        graded: GradedRows,
        calibrate: Calibrate | Mapping[Template, Floats] = "none",
    ) -> None:
        if calibrate in ("balanced", "background") and not isinstance(space, LabelSpace):
            raise InputError(f"--calibrate={calibrate} is for labels. For facts, use --calibrate=batch.")
        self.space = space
        self.examples = graded.examples
        self.calibrate = calibrate
        self.truncated: set[int] = set()
        self.with_unknown_tokens: set[int] = set()
        self.dropped_shots: set[int] = set()
        self.bounded: dict[int, dict[Template, Bools]] = defaultdict(dict)
        """For each row that has any, the scores that are only upper bounds."""
        self.voted: dict[int, dict[Template, Completion]] = defaultdict(dict)
        """For each row, any replies that its scores were read from."""
        self._withheld: dict[tuple[int, Template], Completion] = {}
        self._usages: dict[tuple[int, Template], Tokens] = {}
        self.counts: dict[str, int] = {}
        """What the ranker made and left out. It goes into the result."""
        self._scorer, self._graded = scorer, graded
        self.meter, self.is_labelled = scorer.meter, bool(graded.right)
        self._right = graded.right
        self._outcomes: dict[Template, list[tuple[float, ...]]] = defaultdict(list)
        null = space.task.null
        self._null = space.positions([null])[null] if null else None
        self._prices: dict[Template, int] = {}
        self._inexact: Bools | None = None
        """In the row that is being read, the scores that are no logprobs."""
        self.confidence = Confidence()
        self.baseline: Template | None = None
        """In a search, the template that an ensembler may lean towards."""

    @property
    def backend(self) -> Backend:
        return self._scorer.backend

    def __len__(self) -> int:
        return len(self.examples)

    @cached_property
    def units(self) -> list[Hashable]:
        return [example.unit for example in self.examples]

    @property
    def right(self) -> list[tuple[int, ...]]:
        if self.examples and not self._right:
            raise InputError(
                "This ranker or ensemble needs labels, which a label-free search does not read. "
                "Use --ensemble=weighted, or --ranker=accuracy."
            )
        return self._right

    def on(self, examples: Sequence[Example]) -> "ScoreTable":
        """An uncalibrated table of other rows, under the same model and budget."""
        return type(self)(self._scorer, self.space, ungraded(examples))

    def of(self, graded: GradedRows, biases: Mapping[Template, Floats] | None = None) -> "ScoreTable":
        """A table of other rows, calibrated in the same way unless `biases` are given."""
        return type(self)(self._scorer, self.space, graded, biases or self.calibrate)

    def first(self, rows: int | None = None) -> GradedRows:
        return self._graded.part(range(len(self))[:rows])

    @property
    def rows_with_bounds(self) -> int:
        """A reply that names no answer leaves its scores open too, but it is counted as unparsed."""
        return len(self.bounded.keys() - self.voted.keys())

    def votes_under(self, template: Template) -> bool:
        return self._scorer.votes_under(template)

    def has_logprobs(self, template: Template) -> bool:
        """Tell whether the answers under a template are scored, and not written or read from replies."""
        return not self.votes_under(template)

    def request(self, template: Template, row: Example) -> tuple[Cloze, Decoding | None]:
        """Give what the model is sent for one cell, and how it is to write if it is."""
        [cloze] = self._scorer.clozes([template], [row], self.space.written, self.space.words)
        if self.has_logprobs(template):
            return cloze, None
        return held_to(voting_form(self.space), cloze, self._scorer.backend), Decoding(
            self.space.task.max_tokens
        )

    def exchange(self, template: Template, row: int) -> tuple[Tokens | None, Completion | None]:
        """Give the tokens that a server counted for a cell that was read, and any reply that it has."""
        return self._usages.get((row, template)), self.voted.get(row, {}).get(template)

    def price(self, template: Template) -> int:
        """The most texts that one row takes under this template: one for each length of answer."""
        if template not in self._prices:
            self._prices[template] = self._scorer.price(template, self.examples, self.space)
        return self._prices[template]

    def cost(self, members: Iterable[Template]) -> int:
        """The most queries that one prediction of these members takes."""
        own, prices = self._scorer.backend, dict[object, int]()
        for member in members:
            if "embed" in (backend := backend_of(member, own)).abilities:
                prices[backend.name] = 1  # One vector of the input serves all its templates.
            elif queries := as_member(member).queries:
                prices[backend.name, queries] = self.price(member)
        return sum(prices.values())

    def affordable(self, price: int, budget: float) -> int:
        """How many of the first rows."""
        return int(max(0, min(len(self), budget / price)))

    def stage(self, name: str, texts: int) -> AbstractContextManager[None]:
        """Report progress while about this many texts are asked about."""
        return self._scorer.meter.stage(name, texts)

    def reading(self, name: str, templates: Iterable[Template]) -> AbstractContextManager[None]:
        """The stage in which all rows are read under these templates."""
        return self.stage(name, len(self) * sum(map(self.price, templates)))

    @property
    def calibration_rows(self) -> int:
        """How many inputs each template is asked about, to calibrate it."""
        if self.calibrate not in ON_INPUTS:
            return len(OWN_INPUTS.get(self.calibrate, ())) if isinstance(self.calibrate, str) else 0
        if not len(self):
            raise InputError("This calibration is fitted on training inputs. Give some with --train.")
        return min(len(self), CALIBRATION_ROWS)

    def fit_biases(self, templates: Sequence[Template], rows: int) -> dict[Template, Floats]:
        if not rows or not (distinct := list(dict.fromkeys(templates))):
            return {}
        with self.stage("Calibrating", rows * sum(map(self.price, distinct))):
            biases = self.biases(distinct, rows)
        if biases is None:
            return {}
        # The scope has a threshold of its own, which no calibration may move.
        return {
            template: np.zeros_like(bias) if isinstance(template, Scope) else bias
            for template, bias in zip(distinct, biases, strict=True)
        }

    def biases(self, templates: Sequence[Template], rows: int) -> Floats | None:
        """What calibration subtracts, with a line per template."""
        if self.calibrate in ("none", "debias"):  # The back end does the latter, row by row.
            return None
        if self.calibrate == "batch":
            return batch_bias(self._uncalibrated(templates, 0, rows))
        if self.calibrate == "balanced":
            return balanced_bias(self._uncalibrated(templates, 0, rows))
        if self.calibrate == "background":
            texts = OWN_INPUTS["background"][: max(1, rows)]
            return batch_bias(row.scores for row in self._rows(templates, as_rows(texts, templates)))
        if self.calibrate == "null":
            return null_bias(row.scores for row in self._rows(templates, content_free(templates)))
        return np.stack([self.calibrate[template] for template in templates])

    def scores(self, templates: Sequence[Template], rows: int) -> Iterator[Floats]:
        """Row by row, the log scores with a line per template and a column per answer."""
        return self._scan(templates, 0, rows)

    def outcomes(self, templates: Sequence[Template], rows: int) -> TemplateOutcomes:
        rows = min(rows, len(self))
        if not self.right or self.calibrate in (*ON_INPUTS, "background"):  # The bias changes with the rows.
            self._outcomes.clear()
        behind: dict[int, list[Template]] = defaultdict(list)
        for template in dict.fromkeys(templates):
            behind[len(self._outcomes[template])].append(template)
        for start, waiting in behind.items():
            for _ in self._scan(waiting, start, rows):
                pass
        cells = np.array([self._outcomes[template][:rows] for template in templates]).reshape(
            len(templates), rows, 4
        )
        return TemplateOutcomes(cells[..., 0].astype(int), *cells.transpose(2, 0, 1)[1:])

    def answers(self, ensemble: Ensemble, rows: int | None = None, prior: Floats | None = None) -> Answers:
        """Give what the members answer together."""
        return self.answers_of([System(ensemble, prior)], rows)[0]

    def answers_of(self, systems: Sequence[System], rows: int | None = None) -> list[Answers]:
        """Give each system's answers, from one pass over the scores. Only the first's have logprobs."""
        templates = list(
            dict.fromkeys(template for system in systems for template in system.ensemble.templates)
        )
        lines = [[templates.index(template) for template in system.ensemble.templates] for system in systems]
        answers = [Answers() for _ in systems]
        for row, scores in enumerate(self.scores(templates, len(self) if rows is None else rows)):
            for system, its_lines, judged in zip(systems, lines, answers, strict=True):
                merged, is_first = system.merge(scores[its_lines]), judged is answers[0]
                answer = self._judged(row, system, merged, is_first=is_first)
                judged.append(self._with_logprobs(answer, row, merged, its_lines) if is_first else answer)
        return answers

    def always_the_commonest(self) -> Answers:
        """Judge one constant answer: the rows' commonest, other than a null label."""
        counts = Counter(right[0] for right in self.right if right[0] != self._null and right[0] >= 0)
        answer = max(counts, key=counts.__getitem__, default=0)
        marks = [answer in right for right in self.right]
        return Answers(
            Judged(self.space.answers[answer], *self._worth(row, answer, correct=mark), mark)
            for row, mark in enumerate(marks)
        )

    def _judged(self, row: int, system: System, scores: Floats, *, is_first: bool) -> Judged:
        weights, truncated = system.ensemble.weights, row in self.truncated
        members = sorted(filter(weights.get, weights), key=lambda member: -weights[member])
        reply = self.voted.get(row, {}).get(members[0])
        told: dict[str, Any] = {"truncated": truncated, "reply": reply and reply.text.strip()}
        told["unit"] = self.units[row]
        if self.is_undecided(row, members, scores):
            withheld = next(filter(None, (self._withheld.get((row, member)) for member in members)), None)
            cause = why_unread(unread, ()) if (unread := withheld or reply) else UNLISTED_BY_SERVER
            told |= {"unfinished": bool(reply and reply.finish == "length"), "cause": cause}
            told["withheld"] = withheld and withheld.finish
            return Judged(None, *self._worth(row, None, correct=False), **told)
        best, rank = int(scores.argmax()), self._rank(row, members, scores)
        gained, possible = self._worth(row, best, correct=rank == 1)
        if reply:
            if self._shows_the_bare_reply and isinstance(self.space, LabelSpace):
                told["lenient"] = told["reply"] not in self.space.labels[best].given
            return Judged(self.space.answers[best], gained, possible, rank == 1, **told)
        confidence = self.confidence.among(scores) if is_first else None
        return Judged(self.space.answers[best], gained, possible, rank == 1, confidence, **told, rank=rank)

    @cached_property
    def _shows_the_bare_reply(self) -> bool:
        """Whether replies are those of the prompt alone. Otherwise we ask a server for JSON."""
        return self.backend.settings().get("scoring") == "reply"

    def _rank(self, row: int, members: Sequence[Template], scores: Floats) -> int | None:
        """None if the true answer does not compete. Where scores tie for want of logprobs, it comes last."""
        if (right := self._right[row])[0] < 0:
            return None
        rank = best_rank(scores, right)
        is_guessed = row in self.voted or not self.bounded.get(row, {}).keys().isdisjoint(members)
        return int((scores >= scores[list(right)].max()).sum()) if is_guessed and rank > 1 else rank

    def _with_logprobs(self, answer: Judged, row: int, scores: Floats, lines: Sequence[int]) -> Judged:
        if answer.reply is not None or answer.output is None:
            return answer
        inexact: Any = None if self._inexact is None else self._inexact[lines].any(axis=0)
        gold = None if self._right[row][0] < 0 else max(self._right[row], key=scores.__getitem__)
        is_known = gold is not None and (inexact is None or not inexact[gold])
        logprob = round(float(scores[gold]), LOGPROB_DIGITS) if is_known else None
        return answer._replace(
            logprob=logprob, top=top_answers(self.space.answers, scores, _TOP_KEPT, inexact)
        )

    def _worth(self, row: int, given: int | None, *, correct: bool) -> tuple[float, float]:
        """Give what the row gains, and what it could. Under micro-F1, the null label counts for neither."""
        if (task := self.space.task).has_own_score:
            return task.judge(None if given is None else str(self.space.answers[given]), self.examples[row])
        if self._null is None:
            return float(correct), 1.0
        true, predicted = self._null not in self._right[row], given not in (None, self._null)
        return 2.0 * (correct and predicted), float(true + predicted)

    def is_undecided(self, row: int, templates: Sequence[Template], scores: Floats) -> bool:
        """`scores` are those of the templates together, in a row that has been read."""
        if not (marks := self.bounded.get(row)):
            return False
        bounded = (
            np.array([marks[template] for template in templates]) if marks.keys() >= set(templates) else None
        )
        return is_undecided(scores, bounded)

    def _scan(self, templates: Sequence[Template], start: int, stop: int) -> Iterator[Floats]:
        biases = self.biases(templates, stop)
        for row, raw in enumerate(self._uncalibrated(templates, start, stop), start):
            calibrated = raw if biases is None else raw - biases
            if self._right:
                self._note_outcomes(row, dict(zip(templates, calibrated, strict=True)))
            yield calibrated

    def _note_outcomes(self, row: int, scores: Mapping[Template, Floats]) -> None:
        if not (
            due := {
                template: line for template, line in scores.items() if len(self._outcomes[template]) == row
            }
        ):
            return
        right = [answer for answer in self._right[row] if answer >= 0]
        # By hand, since SciPy's checks take longer than the sums.
        shifted = (lines := np.array(list(due.values()))) - lines.max(axis=1, keepdims=True)
        of_right = np.logaddexp.reduce(shifted[:, right], axis=1) - np.log(np.exp(shifted).sum(axis=1))
        for (template, line), log_probability in zip(due.items(), of_right.tolist(), strict=True):
            given = None if self.is_undecided(row, [template], line) else int(line.argmax())
            rank = NO_RANK if given is None else self._rank(row, [template], line) or NO_RANK
            worth = self._worth(row, given, correct=rank == 1)
            self._outcomes[template].append((rank, log_probability, *worth))

    def _uncalibrated(self, templates: Sequence[Template], start: int, stop: int) -> Iterator[Floats]:
        for row, scored in enumerate(self._rows(templates, self.examples[start:stop]), start):
            if scored.truncated:
                self.truncated.add(row)
            if scored.dropped_shots:
                self.dropped_shots.add(row)
            if scored.has_unknown_tokens:
                self.with_unknown_tokens.add(row)
            if scored.bounded is not None:
                self.bounded[row] |= zip(templates, scored.bounded, strict=True)
            for template, reply in zip(templates, scored.replies, strict=False):
                self.voted[row] |= {template: reply} if reply else {}
            for template, reply in zip(templates, scored.withheld, strict=False):
                if reply:
                    self._withheld[row, template] = reply
            for template, usage in zip(templates, scored.usages, strict=False):
                if usage:
                    self._usages[row, template] = usage
            self._inexact = scored.inexact
            yield scored.scores

    def _rows(self, templates: Sequence[Template], examples: Sequence[Example]) -> Iterator[RowScores]:
        for row in self._scorer.rows(templates, examples, self.space, debias=self.calibrate == "debias"):
            if row.replies and self.calibrate != "none":
                raise InputError(
                    "Calibration needs logprobs, but answers are read from replies. Pass --calibrate=none."
                )
            if row.shortlisted is not None and self.calibrate != "none":
                raise InputError(
                    "Calibration needs every answer's exact score, but these are shortlisted. "
                    "Give fewer --answers, raise --shortlist to their number, or pass --calibrate=none."
                )
            yield row
