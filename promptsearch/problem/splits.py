"""The one split of a search's rows: those that rank, those that validate and those that test."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from promptsearch.config.recipe import Recipe
from promptsearch.data.cells import NO_LABEL
from promptsearch.data.examples import ExampleReader, Wanted
from promptsearch.data.labelling import TO_TEST, purpose_of
from promptsearch.data.sampling import hold_out, shuffled
from promptsearch.data.tables import describe
from promptsearch.errors import InputError
from promptsearch.records import Example
from promptsearch.tasks.grading import GradedRows
from promptsearch.text.matching import FactIndex, question_key

FEWEST_TRAINING_ROWS = 20
FEWEST_VALIDATION_ROWS = 10
_FEWEST_ROWS_LEFT = 30


@dataclass(frozen=True)
class Withheld:
    """In place of test rows: rows that a search must neither learn from nor score."""

    rows: list[Example]
    judging: Sequence[Example] = ()
    """Those of them on which the result will be judged."""


@dataclass(frozen=True)
class Splits:
    train: list[Example]
    """For a search, in a seeded order."""
    test: list[Example] | None
    leaked: Sequence[Example] = ()
    """The training rows that were left out for being test rows."""
    test_facts: FactIndex = field(default_factory=lambda: FactIndex(()))
    labelled: bool = True
    unlabelled: Sequence[Example] = ()
    """Beside labelled ones: the texts that only a refit reads."""

    @property
    def relation(self) -> str | None:
        """The one relation that the rows name, if they name just one."""
        named = {example.relation for example in [*self.train, *(self.test or ())]} - {""}
        return named.pop() if len(named) == 1 else None


class TrainingRows(NamedTuple):
    ranking: GradedRows
    validation: GradedRows
    spare: GradedRows
    """For demonstrations."""


def divide(train: GradedRows, share: float, spare: int) -> TrainingRows:
    """Set rows aside for validation, and for demonstrations, if enough are left to rank on."""
    spare = min(spare, len(train.right) // 2, max(0, len(train.examples) - FEWEST_TRAINING_ROWS))
    places = range(spare, len(train.examples))
    held = {place for place in places if int((place + 1) * share) > int(place * share)}
    if len(held) < FEWEST_VALIDATION_ROWS or len(places) - len(held) < _FEWEST_ROWS_LEFT:
        held = set()
    kept = (place for place in places if place not in held)
    return TrainingRows(train.part(kept), train.part(sorted(held)), train.part(range(spare)))


def split(reader: ExampleReader, recipe: Recipe, answers: Wanted) -> Splits:
    """Read a search's rows. Without test rows, labelled ones are held out; unlabelled ones cannot be."""
    train, test, texts, seed = recipe.train, recipe.test, recipe.unlabelled, recipe.seed
    train_rows = reader.all(train, answers)
    labelled = answers == "required" or any(
        example.answers not in ((), (NO_LABEL,)) for example in train_rows
    )
    further = [] if texts is None else replace(reader, answer_column=None).all(texts, "unread")
    if not labelled:
        train_rows, further = train_rows + further, []
    elif answers == "optional":
        further += [row for row in train_rows if row.input and not row.answers]
        train_rows = [row for row in train_rows if row.answers or not row.input]
    withheld = isinstance(test, Withheld)
    test_rows = test.rows if isinstance(test, Withheld) else None if test is None else reader.labelled(test)
    if test_rows is None and labelled:
        train_rows, test_rows = _held_out(train_rows, recipe.sampling_seed)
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


def _held_out(rows: list[Example], seed: int) -> tuple[list[Example], list[Example]]:
    """Where a search offered the rows, only those that it drew at random can give an honest test."""
    drawn = [row for row in rows if purpose_of(row) == TO_TEST]
    if 0 < len(drawn) < len(rows):
        return [row for row in rows if purpose_of(row) != TO_TEST], drawn
    return hold_out(rows, seed)
