"""A writer's sentence-level perturbations, each on 50 review sentences that it suits, and their harm.

    python benchmarks/rewriting.py [PERTURBATION ...]

It prints the first 30 rewrites of each. The record keeps the count of those that `keep_meaning` from the last
check, which a model made by reading them.
"""

import re
import sys

import sst2
from common import DATA, load_writer, record, recorded

import promptsearch as ps
from promptsearch.data.examples import ExampleReader
from promptsearch.data.sampling import shuffled
from promptsearch.perturbations.sentences import BACK_TRANSLATION, RULES, suits
from promptsearch.text.word_classes import reads_as_english

SENTENCES, SHOWN, WORDS = 50, 30, range(6, 26)
# Few sentences have a passive with its agent, so SST-2's test rows do not suffice. MR is of the same kind.
FILES = [
    sst2.TEST,
    *(next(DATA.glob(f"sentiment/{name}*")) for name in ("sst2/dev.tsv", "mr/test.csv", "mr/train.csv")),
]
READERS = {False: ExampleReader(), True: ExampleReader(input_column="2", answer_column="1")}


def suited(name: str) -> list[dict[str, str]]:
    rows = (row for file in FILES for row in shuffled(READERS[".csv" in file.name].labelled(file), 0))
    found = {}
    while len(found) < SENTENCES and (row := next(rows, None)):
        if len(row.input.split()) in WORDS and reads_as_english(row.input) and suits(name, row.input):
            found.setdefault(re.sub(r"\W", "", row.input), {"text": row.input, "label": row.answers[0]})
    return list(found.values())


if __name__ == "__main__":
    writer, classifier = load_writer(), sst2.classifier()
    for name in sys.argv[1:] or (BACK_TRANSLATION, *RULES):
        rows = suited(name)
        found = ps.stress(classifier, rows, name, severity=5, writer=writer)
        for change in found.predictions[:SHOWN]:
            print(name, change["before"], change["after"], sep=" | ", file=sys.stderr)
        figures = found.perturbations[0].model_dump(
            include={"changed", "clean", "score", "rod", "low", "high"}
        )
        cases = recorded().get("cases", {})
        cases[name] = cases.get(name, {}) | {"sentences": len(rows), **figures, "warnings": found.warnings}
        record({"cases": cases})
