"""A search's training and test rows, kept apart."""

from dataclasses import dataclass, replace

from promptsearch.choices import Match
from promptsearch.data.examples import ExampleReader, Wanted
from promptsearch.data.sampling import hold_out, shuffled
from promptsearch.data.tables import Data, describe
from promptsearch.errors import InputError
from promptsearch.evaluation.row_counts import reported
from promptsearch.records import Example
from promptsearch.tasks.base import Space
from promptsearch.tasks.grading import GradedRows, grade, ungraded
from promptsearch.text.matching import FactIndex, question_key


@dataclass(frozen=True)
class Withheld:
    """In place of test rows: rows that a search must neither learn from nor score."""

    rows: list[Example]


@dataclass(frozen=True)
class Splits:
    train: list[Example]
    """In a seeded order."""
    test: list[Example] | None
    leaked: list[Example]
    """The training rows that were left out for being test rows."""
    test_facts: FactIndex
    labelled: bool
    unlabelled: list[Example]
    """Beside labelled ones: the texts that only a refit reads."""

    @property
    def relation(self) -> str | None:
        """The one relation that the rows name, if they name just one."""
        named = {example.relation for example in [*self.train, *(self.test or ())]} - {""}
        return named.pop() if len(named) == 1 else None

    def graded_train(self, space: Space, match: Match, *, classifies: bool) -> GradedRows:
        """Give the rows that may decide. One whose answer is outside the list would mislead the search."""
        graded = grade(self.train, space, match, self.train) if self.labelled else ungraded(self.train)
        reason = "being a test row" if classifies else "being a test fact"
        graded.skipped.extend((example, reason) for example in self.leaked)
        return reported(graded, space, "training", "--train" if classifies else None)


def split(
    reader: ExampleReader,
    train: Data,
    test: Data | Withheld | None,
    answers: Wanted,
    seed: int,
    test_seed: int,
    texts: Data | None = None,
) -> Splits:
    """Without `test`, labelled rows are held out. Rows whose labels are not read cannot be.

    `texts` are further rows, whose labels are not read.
    """
    train_rows = reader.all(train, answers)
    labelled = answers == "required" or any(example.answers for example in train_rows)
    further = [] if texts is None else replace(reader, answer_column=None).all(texts, "unread")
    if not labelled:
        train_rows, further = train_rows + further, []
    elif answers == "optional":
        further += [row for row in train_rows if row.input and not row.answers]
        train_rows = [row for row in train_rows if row.answers or not row.input]
    withheld = isinstance(test, Withheld)
    test_rows = test.rows if isinstance(test, Withheld) else None if test is None else reader.labelled(test)
    if test_rows is None and labelled:
        train_rows, test_rows = hold_out(train_rows, test_seed)
    test_facts = FactIndex(() if reader.texts else test_rows or ())
    test_texts = {question_key(example) for example in test_rows or () if reader.texts and example.input}
    kept: list[Example] = []
    leaked: list[Example] = []
    for example in train_rows:
        (leaked if test_facts.holds(example) or question_key(example) in test_texts else kept).append(example)
    if not kept:
        raise InputError(
            f"No training row of {describe(train)} is left once the test rows are set aside. "
            "Give more rows, or a --test file with other rows."
        )
    known = test_texts | set(map(question_key, kept if further else ()))
    further = [row for row in further if row.input and question_key(row) not in known]
    return Splits(
        shuffled(kept, seed),
        None if withheld else test_rows,
        leaked,
        test_facts,
        labelled,
        shuffled(further, seed),
    )
