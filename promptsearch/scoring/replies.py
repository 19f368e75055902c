"""The table of a task whose answers are written: template by row, filled only where it is read."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from statistics import fmean

import numpy as np

from promptsearch.backends.base import require
from promptsearch.backends.completions import Completion, Decoding
from promptsearch.choices import Calibrate
from promptsearch.cloze import Cloze
from promptsearch.errors import InputError
from promptsearch.records import Example, Floats
from promptsearch.scoring.answers import Answers, Judged, why_unread
from promptsearch.scoring.ensemble import Ensemble, System
from promptsearch.scoring.multi_label import MultiLabelTable
from promptsearch.scoring.scorer import Scorer, held_to
from promptsearch.scoring.table import ScoreTable, TemplateOutcomes
from promptsearch.spending import Tokens
from promptsearch.tasks.base import ReplySpace, Space
from promptsearch.tasks.grading import GradedRows
from promptsearch.tasks.judge import Judge
from promptsearch.tasks.own_metric import OwnMetric
from promptsearch.tasks.task import Task, vote_key
from promptsearch.template import Template

Calibration = Calibrate | Mapping[Template, Floats]


def open_table(scorer: Scorer, space: Space, rows: GradedRows, calibrate: Calibration = "none") -> ScoreTable:
    if space.task.multi_label:
        return MultiLabelTable(scorer, space, rows, calibrate)
    return (ReplyTable if isinstance(space, ReplySpace) else ScoreTable)(scorer, space, rows, calibrate)


class ReplyTable(ScoreTable):
    space: ReplySpace

    def __init__(
        self, scorer: Scorer, space: Space, graded: GradedRows, calibrate: Calibration = "none"
    ) -> None:
        if calibrate != "none":
            raise InputError("Written answers have no scores to calibrate. Drop --calibrate.")
        require(scorer.backend, "generate", "This task needs a causal or sequence-to-sequence model.")
        super().__init__(scorer, space, graded)
        self._replies: dict[Template, list[Completion]] = defaultdict(list)

    def has_logprobs(self, template: Template) -> bool:
        return False

    def request(self, template: Template, row: Example) -> tuple[Cloze, Decoding]:
        task, [cloze] = self.space.task, self._scorer.clozes([template], [row], self.space.written)
        return held_to(task.form_for(row), cloze, self._scorer.backend), Decoding(
            task.tokens_for(row), stop=tuple(task.stop)
        )

    def exchange(self, template: Template, row: int) -> tuple[Tokens | None, Completion | None]:
        return self._replies[template][row].usage, self._replies[template][row]

    def price(self, template: Template) -> int:
        return 1

    def scores(self, templates: Sequence[Template], rows: int) -> Iterator[Floats]:
        raise InputError(
            f"The answers of the task {self.space.task.name} are written, and have no scores for a learned "
            "ensemble, a prior or gradients. Use --ensemble=weighted, and other generators."
        )

    def outcomes(self, templates: Sequence[Template], rows: int) -> TemplateOutcomes:
        answers = [self.answers(Ensemble({template: 1.0}), rows) for template in templates]
        gained, possible = np.array([[answer[1:3] for answer in answered] for answered in answers]).transpose(
            2, 0, 1
        )
        # Of templates with one score, the one whose replies can be read goes first.
        parsed = np.array([[answer.output is not None for answer in answered] for answered in answers], float)
        return TemplateOutcomes(
            2 - np.array([answered.correct for answered in answers], int), parsed, gained, possible
        )

    def answers_of(self, systems: Sequence[System], rows: int | None = None) -> list[Answers]:
        return [self.judged_as(self.space.task, system.ensemble, rows) for system in systems]

    def judged_as(self, task: Task, ensemble: Ensemble, rows: int | None = None) -> Answers:
        """Give the members' vote under the metric of this task, which is otherwise the table's own."""
        examples = self.examples[:rows]
        members = sorted(ensemble.weights.items(), key=lambda member: -member[1])
        replies = [self._written(template, len(examples)) for template, weight in members if weight]
        weights = [weight for _, weight in members if weight]
        voted = judged_rows(self._scorer, task, examples, list(zip(*replies, strict=True)), weights)
        return Answers(
            answer._replace(confidence=self.confidence.of_reply(answer.confidence)) for answer in voted
        )

    def _written(self, template: Template, rows: int) -> list[Completion]:
        task, known = self.space.task, self._replies[template]
        by_length: dict[int, list[int]] = defaultdict(list)
        for row in range(len(known), rows):
            by_length[task.tokens_for(self.examples[row])].append(row)
        fresh: dict[int, Completion] = {}
        for most, places in by_length.items():
            asked, decoding = [self.examples[row] for row in places], Decoding(most, stop=tuple(task.stop))
            replies = self._scorer.complete(template, asked, decoding, self.space.written, task.form_for)
            fresh |= zip(places, replies, strict=True)
        known += [fresh[row] for row in sorted(fresh)]
        self.truncated |= {row for row, reply in fresh.items() if reply.truncated}
        self.dropped_shots |= {row for row, reply in fresh.items() if reply.dropped_shots}
        self.with_unknown_tokens |= {
            row for row in fresh if not self._scorer.can_spell(self.examples[row].input)
        }
        return known[:rows]


def judged_rows(
    scorer: Scorer,
    task: Task,
    examples: Sequence[Example],
    replies: Sequence[Sequence[Completion]],
    weights: Sequence[float],
) -> Answers:
    """Judge each row's replies. A model or a function that may judge several at once is asked so."""
    if isinstance(task.metric, OwnMetric) and task.metric.concurrency > 1:
        context = copy_context()
        with ThreadPoolExecutor(task.metric.concurrency) as threads:
            return Answers(
                threads.map(
                    lambda row, own: context.copy().run(judged, task, row, own, weights), examples, replies
                )
            )
    if not isinstance(task.metric, Judge):
        return Answers(judged(task, row, own, weights) for row, own in zip(examples, replies, strict=True))
    answers = Answers(
        judged(task, replace(row, answers=()), own, weights)._replace(possible=float(bool(row.answers)))
        for row, own in zip(examples, replies, strict=True)
    )
    places = [place for place, answer in enumerate(answers) if answer.possible and answer.output is not None]
    verdicts = scorer.helpers.verdicts(
        task.metric, [(str(answers[at].output), examples[at]) for at in places]
    )
    for place, verdict in zip(places, verdicts, strict=True):
        answers[place] = (
            answers[place]._replace(possible=0.0, ungraded=True)
            if verdict is None
            else answers[place]._replace(
                gained=verdict.score, correct=verdict.score == 1, feedback=verdict.feedback
            )
        )
    return answers


def judged(task: Task, example: Example, replies: Sequence[Completion], weights: Sequence[float]) -> Judged:
    """The weighted vote of the replies that can be read. The heaviest comes first."""
    outputs = [None if reply.finish == "filtered" else task.read(reply.text, example) for reply in replies]
    voters = [place for place, read in enumerate(outputs) if read is not None]
    output = task.vote([outputs[at] for at in voters], [weights[at] for at in voters]) if voters else None
    gained, possible = task.judge(output, example) if example.answers else (0.0, 0.0)
    shares = [
        (weights[at], likelihood(replies[at])) for at in voters if vote_key(outputs[at]) == vote_key(output)
    ]
    known = bool(voters) and all(chance is not None for _, chance in shares)
    return Judged(
        None if output is None else task.shown(output, example),
        gained,
        possible,
        correct=output is not None and bool(example.answers) and task.is_exact(output, example),
        confidence=sum(weight * (chance or 0) for weight, chance in shares) if known else None,
        truncated=any(reply.truncated for reply in replies),
        outside=output is not None and task.is_outside(output, example),
        unfinished=any(reply.finish == "length" for reply in replies),
        reply=replies[0].text.strip(),
        dropped_shots=max(reply.dropped_shots for reply in replies),
        cause=None if voters else why_unread(replies[0], task.stop),
        feedback=task.feedback(output, example) if example.answers else "",
        unit=example.unit,
        lenient=gained > 0 and task.is_lenient(replies[0].text),
        withheld=None if voters else next((reply.finish for reply in replies if reply.is_withheld), None),
    )


def likelihood(reply: Completion) -> float | None:
    """The geometric mean of its tokens' probabilities."""
    return math.exp(fmean(reply.log_probabilities)) if reply.log_probabilities else None
