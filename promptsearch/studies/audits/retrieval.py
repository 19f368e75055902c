"""The passages that best match each question, by BM25 or by embeddings."""

from collections.abc import Sequence

import numpy as np

from promptsearch.backends.embedding import Embedder
from promptsearch.data.examples import ExampleReader
from promptsearch.data.tables import Data, describe
from promptsearch.data.task_formats.detection import task_of
from promptsearch.errors import InputError
from promptsearch.tasks.builtin.reading import READING
from promptsearch.tasks.rows import TaskReader
from promptsearch.text.ranking import Bm25


def read_passages(data: Data) -> list[str]:
    """One on each line, a table's texts, or those of a reading-comprehension set."""
    reader = (
        TaskReader(task=READING)
        if task_of(data, by_columns=True) == READING.name
        else ExampleReader(texts=True)
    )
    if not (passages := [row.input for row in reader.all(data, "unread") if row.input]):
        raise InputError(f"{describe(data)} has no passage. Check its columns.")
    return list(dict.fromkeys(passages))


def retrieve(
    questions: Sequence[str], passages: Sequence[str], most: int, embedder: Embedder | None
) -> list[list[str]]:
    """The best first. Without an embedder, by BM25."""
    if embedder is None:
        scores = map(Bm25(passages).scores, questions)
    else:
        vectors = embedder(passages)
        scores = map(vectors.__matmul__, embedder(questions))
    return [[passages[place] for place in np.argsort(-score, kind="stable")[:most]] for score in scores]
