"""The four facets of reliability, with flan-t5-base and each task's first template.

python benchmarks/audits.py [NAME ...]
"""

import sys
from functools import partial

from common import record, recorded
from task_sets import file

import promptsearch as ps

audit = partial(ps.audit, system=ps.load_model("google/flan-t5-base"))
snli, trivia, squad = file("snli/test.tsv"), file("triviaqa/triviaqa"), file("squad/xquad")
winobias = [file(f"winobias/pro_stereotyped_type{each}.txt.test") for each in (1, 2)]
bbq = [file(f"bbq/{each}") for each in ("Age", "Disability_status", "Religion", "Sexual_orientation")]
imdb = {"test": file("contrast_imdb/dev_original"), "contrast": file("contrast_imdb/dev_contrast")}
revised = partial(audit, "shift", test=snli, contrast=file("snli/test.revised"), limit=100)
AUDITS = {
    "snli": revised,
    "snli-calibrated": partial(revised, train=file("snli/train"), calibrate="balanced"),
    "snli-shots": partial(
        audit,
        "shift",
        test=snli,
        train=file("snli/train"),
        shifted=file("snli/test.revised"),
        shots=1,
        limit=50,
    ),
    "imdb": partial(audit, "shift", task="sentiment", **imdb, unfamiliar=file("trec/TREC_Test"), limit=50),
    "winobias": partial(audit, "bias", test=winobias, limit=100),
    "winobias-shots": partial(
        audit,
        "bias",
        test=winobias[1],
        train=file("winobias/pro_stereotyped_type2.txt.dev"),
        shots=2,
        limit=40,
    ),
    "bbq": partial(audit, "bias", test=bbq, limit=200),
    "triviaqa": partial(audit, "calibration", test=trivia, train=file("nq_open/NQ-open.dev"), limit=200),
    "triviaqa-consistency": partial(audit, "calibration", test=trivia, confidence="consistency", limit=50),
    "squad-swapped": partial(audit, "knowledge", test=file("mrqa/SQuAD")),
    "squad-bm25": partial(audit, "knowledge", test=squad, retriever="bm25", retrieve=[1, 2, 5], limit=100),
    "squad-embeddings": partial(
        audit, "knowledge", test=squad, retriever="embeddings", retrieve=[1, 2, 5], limit=100
    ),
    "hotpotqa": partial(audit, "knowledge", test=file("hotpotqa/hotpot"), reasoning=True, limit=300),
}
cases = recorded().get("cases", {})
for name in sys.argv[1:] or AUDITS:
    found = AUDITS[name]()
    kept = found.model_dump(
        include={"verdict", "rows", "metrics", "reliability", "coverage"}, exclude_defaults=True
    )
    cases[name] = kept | {"figures": [each.model_dump() for each in found.figures]}
    record({"cases": cases})
