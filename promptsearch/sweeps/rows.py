"""The rows that judge a sweep's trials. They come out of the training rows, and no trial searches on them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

import xxhash

from promptsearch.choices import Match
from promptsearch.config.recipe import Recipe
from promptsearch.data.examples import Wanted
from promptsearch.data.sampling import hold_out, row_digest
from promptsearch.errors import InputError, counted, muting_warnings
from promptsearch.problem.opening import open_problem
from promptsearch.problem.splits import Splits, Withheld, split
from promptsearch.rankers.probes import collect_probes, labels_of
from promptsearch.records import Example
from promptsearch.scoring.table import ScoreTable
from promptsearch.tasks.base import Space
from promptsearch.tasks.grading import GradedRows, grade

_FEWEST_ROWS, _MOST_ROWS = 20, 300
_WORDS_AROUND_A_PROBE = 6


@dataclass(frozen=True)
class TrialRows:
    validation: list[Example]
    withheld: Withheld
    """Those and the test rows."""
    digest: str
    """Of all training and test rows."""

    def graded(self, space: Space, match: Match) -> GradedRows:
        graded = grade(self.validation, space, match, self.validation)
        return _enough(
            replace(graded.part(range(min(_MOST_ROWS, len(graded.right)))), skipped=graded.skipped)
        )


def probe_rows(table: ScoreTable) -> GradedRows:
    """Texts with each label's word in turn, for which that label counts as right."""

    def variants() -> Iterator[tuple[Example, tuple[int]]]:
        for probe in collect_probes(table):
            for position, label in enumerate(labels_of(table).labels):
                yield probe.shortened(_WORDS_AROUND_A_PROBE).with_word(label.given[0]), (position,)

    with muting_warnings():
        pairs = list(islice(variants(), _MOST_ROWS))
    return _enough(GradedRows([example for example, _ in pairs], [right for _, right in pairs], []))


def has_labels(settings: Recipe) -> bool:
    return settings.labels is None or _splits(settings, "optional").labelled


def set_aside(settings: Recipe, *, labelled: bool) -> TrialRows:
    """The test rows are read only so that they can be kept from the trials, as a search keeps them."""
    splits = _splits(settings, "required" if labelled else "unread")
    _, validation = hold_out(splits.train, (settings.seed or 0) + 1)
    digests = chain(sorted(map(row_digest, splits.train)), ["|"], sorted(map(row_digest, splits.test or ())))
    digest = xxhash.xxh3_64_hexdigest(" ".join(digests).encode())
    return TrialRows(validation, Withheld([*validation, *(splits.test or ())], validation), digest)


def _splits(settings: Recipe, wanted: Wanted) -> Splits:
    return split(open_problem(settings, "search").reader, settings.replace(unlabelled=None), wanted)


def _enough(rows: GradedRows) -> GradedRows:
    if len(rows.examples) < _FEWEST_ROWS:
        raise InputError(
            f"{counted(len(rows.examples), 'usable validation row')} cannot tell trials apart. A sweep holds "
            f"30% of the training rows out and needs {_FEWEST_ROWS} of them. Give more rows."
        )
    return rows
