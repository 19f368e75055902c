"""LAMA's manual templates on all of T-REx, and LPAQA's weighted P131 prompts, over the common vocabulary."""

from common import DATA, MODEL, record

import promptsearch as ps

model, lpaqa = ps.load_model(MODEL), {"lpaqa": {"prompts": DATA / "lpaqa/prompts/mine/P131.jsonl"}}
manual = ps.probe("trex", model)
mined = ps.probe("trex", model, relations="P131", recipes=lpaqa)
*cells, weighted = (
    {"facts": cell.scored, "correct": round(cell.scored * cell.accuracy)}
    | cell.model_dump(include={"accuracy", "macro_accuracy"})
    for cell in [*manual.scores, *mined.scores]
)
mean = manual.summaries[0].model_dump(include={"accuracy", "macro_accuracy"})
record(
    {
        "manual_mean": mean,
        "lpaqa_p131": weighted,
        "manual": dict(zip(manual.to_frame().relation, cells, strict=True)),
    }
)
