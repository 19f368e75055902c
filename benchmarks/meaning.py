"""How often the check of meaning takes ParaRel's patterns for the same as LAMA's manual template.

The patterns are a relation's own, those of its neighbours, and its own with the slots swapped.
"""

import json
import random
from collections import Counter, defaultdict

from common import facts, manual_template, record
from trex_search import SETTLED_ON

import promptsearch as ps
from promptsearch.data.examples import ExampleReader
from promptsearch.optimize.meaning import MeaningCheck
from promptsearch.scoring.cache import ScoreCache
from promptsearch.scoring.scorer import Scorer
from promptsearch.tasks.grading import holds_its_answer
from promptsearch.template import Template

# Model-written: for each relation, others that a search could mistake for it. Some are its inverse.
NEIGHBOURS = """
P17:P47,P1376 P19:P20,P937 P20:P19,P937 P27:P19,P937 P30:P47,P1376 P36:P1376,P159 P37:P103,P364
P39:P108,P463 P47:P530,P131 P101:P108,P1303 P103:P1412,P37 P106:P101,P108 P108:P463,P937 P127:P176,P178
P131:P47,P1376 P136:P1303,P264 P138:P361,P127 P140:P463,P101 P159:P740,P36 P176:P127,P178 P178:P127,P449
P190:P47,P530 P264:P108,P136 P276:P47,P740 P279:P361 P361:P279,P127 P364:P37,P495 P407:P495,P37
P413:P1303,P463 P449:P127,P178 P463:P108,P127 P495:P407,P449 P530:P47,P190 P740:P159,P937 P937:P19,P20
P1001:P131,P495 P1303:P136,P413 P1376:P36,P131 P1412:P103,P37
"""
SYMMETRIC = ("P47", "P190", "P530")


def patterns(relation: str) -> list[str]:
    lines = facts("pararel/patterns", relation).read_text().splitlines()
    return [json.loads(line)["pattern"] for line in lines if line.strip()]


def cases(relation: str, neighbours: list[str]) -> dict[str, list[str]]:
    """All of its own patterns, and a seeded sample of the others."""
    own, draw = patterns(relation), random.Random(0)

    def some(listed: list[str], count: int) -> list[str]:
        return draw.sample(listed, min(count, len(listed)))

    swapped = [text.replace("[X]", "\0").replace("[Y]", "[X]").replace("\0", "[Y]") for text in own]
    return {
        "own": [
            text for text in own if text.replace(" .", ".") != manual_template(relation).replace(" .", ".")
        ],
        "neighbouring": [
            text for other in neighbours for text in some(patterns(other), 4) if text not in own
        ],
        "inverse": [] if relation in SYMMETRIC else some(swapped, 3),
    }


def typical_fact(relation: str) -> tuple[str, str]:
    rows = [
        row
        for row in ExampleReader().labelled(facts("autoprompt/trex_train", relation))
        if not holds_its_answer(row)
    ]
    [(answer, _)] = Counter(row.answers[0] for row in rows).most_common(1)
    return next(row.input for row in rows if row.answers[0] == answer), answer


tallies: dict[str, dict[str, Counter]] = defaultdict(lambda: defaultdict(Counter))
scorer = Scorer(ps.load_model(), ScoreCache())
for relation, _, neighbours in (entry.partition(":") for entry in NEIGHBOURS.split()):
    check = MeaningCheck(Template(manual_template(relation)), [typical_fact(relation)], scorer)
    for kind, texts in cases(relation, neighbours.split(",")).items():
        meanings = check.meanings(list(map(Template, texts))).values()
        for group in ("all", "settled" if relation in SETTLED_ON else "others"):
            tallies[group][kind].update(meanings)
record(
    {
        group: {
            kind: {"patterns": tally.total()}
            | {name: tally[name] / tally.total() for name in ("same", "narrower")}
            for kind, tally in kinds.items()
        }
        for group, kinds in tallies.items()
    }
)
