"""LAMA's manual templates on all of T-REx, and LPAQA's weighted P131 prompts, over the common vocabulary."""

import statistics

from common import DATA, MODEL, VOCABULARY, facts, manual_template, record

import promptsearch as ps
from promptsearch.data.relations import RELATIONS

model = ps.load_model(MODEL)


def summary(relation: str, **prompting: object) -> dict[str, float]:
    result = ps.evaluate(model, test=facts("lama/trex", relation), answers=VOCABULARY, **prompting)
    return {
        "facts": result.rows.scored,
        "correct": sum(row["correct"] for row in result.predictions),
        "accuracy": result.metrics.accuracy,
        "macro_accuracy": result.metrics.macro_accuracy,
    }


manual = {relation: summary(relation, template=manual_template(relation)) for relation in RELATIONS}
record(
    {
        "manual_mean": {
            key: statistics.mean(each[key] for each in manual.values())
            for key in ("accuracy", "macro_accuracy")
        },
        "lpaqa_p131": summary("P131", prompts=DATA / "lpaqa/prompts/mine/P131.jsonl"),
        "manual": manual,
    }
)
