"""What the test rows would score with no model: by chance, and by always giving the commonest answer."""

from collections import Counter

from promptsearch.backends.completions import Completion
from promptsearch.evaluation.controls import constant
from promptsearch.evaluation.outcomes import Outcomes
from promptsearch.runs.estimates import CHANCE, COMMONEST
from promptsearch.scoring.answers import Answers, Judged
from promptsearch.scoring.replies import judged
from promptsearch.tasks.grading import GradedRows
from promptsearch.tasks.judge import Judge


def references_of(test: GradedRows, outcomes: Outcomes) -> dict[str, Answers]:
    """Give each one's outcome on each row. Only a choice of one among listed answers has a chance level."""
    space = outcomes.table.space
    if not space.task.judged_by_rank:
        reply = constant_answer(test, outcomes)
        return {COMMONEST: reply} if reply else {}
    shares = (sum(answer >= 0 for answer in right) / len(space.answers) for right in test.right)
    return {
        CHANCE: Answers(Judged(None, share) for share in shares),
        COMMONEST: constant(test, test.commonest_answer()),
    }


def constant_answer(test: GradedRows, outcomes: Outcomes) -> Answers | None:
    """Always give the commonest test answer, or of labels the commonest but for the null one."""
    task = outcomes.table.space.task
    if not task.writes:
        return outcomes.table.always_the_commonest()
    if isinstance(task.metric, Judge):  # It would cost a verdict for each row.
        return None
    [(commonest, times)] = Counter(row.answers[0] for row in test.examples).most_common(1)
    # A user's own parser need not read a gold answer, so a reply that was right stands for it.
    pairs = zip(test.examples, outcomes.result, strict=True)
    replies = (answer.reply for row, answer in pairs if answer.correct and row.answers[0] == commonest)
    is_ours = type(task).parse.__module__.startswith("promptsearch.")
    if times < 2 or not (text := task.written(commonest) if is_ours else next(replies, None)):
        return None
    return Answers(judged(task, row, [Completion(text, None, None, "stop")], [1]) for row in test.examples)
