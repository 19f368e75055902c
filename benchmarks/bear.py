"""GPT-2 on BEAR: 30 seeded facts of each relation, under its three templates."""

from common import GPT2, record

import promptsearch as ps

study = ps.probe("bear", GPT2, limit=30)
[summary] = study.summaries
record(
    {"summary": summary.model_dump(exclude={"fingerprint"}), "cost": study.cost.model_dump(exclude_none=True)}
)
