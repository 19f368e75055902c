"""Each transformation's share of applicable rows. It prints five outputs of each, to check their answers by.

The two that need a model are tried on a sample, and the others on whole files. The record keeps the counts
of `right` answers from the last check, which a model made by reading those outputs.

    python benchmarks/transformations.py [SET ...]
"""

import sys
from difflib import SequenceMatcher

from common import record, recorded
from task_sets import sets

from promptsearch.perturbations.sentences import Rewriter
from promptsearch.studies.robustness.protocol import Prepared, Settings

SHOWN, CONTEXT = 5, 12
SAMPLED = {"question-back-translation": 120, "question-mlm": 40}


def difference(old: str, new: str) -> str:
    """The words that changed, with a few around them."""
    before, after = old.split(), new.split()
    groups = SequenceMatcher(None, before, after, autojunk=False).get_grouped_opcodes(CONTEXT)
    return " … ".join(
        " ".join(
            " ".join(after[j:k]) if step == "equal" else f"[{' '.join(before[h:i])} → {' '.join(after[j:k])}]"
            for step, h, i, j, k in group
        )
        for group in groups
    )


shares = recorded().get("cases", {})
# The rules were developed on the rows of random seeds 0 and 1.
settings = Settings(
    sets=[each for each in sets() if each["name"] in sys.argv[1:] or not sys.argv[1:]], seed=2
)
for given in settings.sets:
    data = Prepared(given, settings, Rewriter())
    for perturber in data.perturbers:
        name = perturber.perturbation.name
        rows = data.rows.examples[: SAMPLED.get(name)]
        pairs = [(row, new) for row in perturber.prepared(rows) if (new := perturber.row(row, ()))]
        figures = {"rows": len(rows), "applicable": len(pairs), "share": len(pairs) / len(rows)}
        own = shares.setdefault(data.name, {})
        own[name] = own.get(name, {}) | figures
        print(f"## {data.name}, {name}: {figures}", file=sys.stderr)
        for old, new in pairs[:SHOWN]:
            texts = [
                difference(*each) or each[1][:150] for each in zip(old.question, new.question, strict=True)
            ]
            print(
                *texts,
                *([] if data.task.name in ("entities", "pos") else new.answers[:1]),
                sep=" | ",
                file=sys.stderr,
            )
record({"cases": shares})
