"""What the pull towards the baseline gains or costs, on every third relation and with no test fact.

    python benchmarks/stacking.py

The searches train on LPAQA's facts, and are judged on AutoPrompt's development facts.
"""

import numpy as np
from common import DATA, MODEL, VOCABULARY, facts, manual_template, record

import promptsearch as ps

THIRD = "P19 P37 P47 P463 P527 P27 P178 P1412 P17 P276 P1303 P190 P495 P740".split()  # noqa: SIM905
CAUTIONS = (0, 1, 3)


def gains(model: ps.Backend, relation: str) -> list[float]:
    plan = ps.plan(
        model,
        manual_template(relation),
        relation=relation,
        train=facts("lpaqa/trex_train", relation),
        test=facts("autoprompt/trex_dev", relation),
        corpus=DATA / "corpora",
        answers=VOCABULARY,
        limit=200,
        controls="none",
    )
    return [plan.run(ensemble={"caution": caution}).gain.value for caution in CAUTIONS]


if __name__ == "__main__":
    model = ps.load_model(MODEL)
    table = np.array([gains(model, relation) for relation in THIRD]).T
    record(
        {
            f"caution {caution}": {
                "mean": own.mean(),
                "worst": own.min(),
                "gains": dict(zip(THIRD, own, strict=True)),
            }
            for caution, own in zip(CAUTIONS, table, strict=True)
        }
    )
