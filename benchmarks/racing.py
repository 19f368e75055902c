"""The default race against exhaustive ranking: 30 templates on 300 facts, winners compared on test."""

from common import DATA, MODEL, VOCABULARY, facts, manual_template, record, searched

import promptsearch as ps
from promptsearch.data.answer_lists import read_answers
from promptsearch.data.examples import ExampleReader
from promptsearch.data.sampling import shuffled

# The five lowest-numbered relations with 300 training facts inside the common vocabulary.
RELATIONS = ("P17", "P19", "P20", "P27", "P30")
FACTS, SEEDS = 300, range(3)
model, listed = ps.load_model(MODEL), set(read_answers(VOCABULARY))
data = {
    relation: {"test": facts("lama/trex", relation), "template": manual_template(relation)}
    for relation in RELATIONS
}
for relation, rows in data.items():
    examples = shuffled(ExampleReader().labelled(facts("lpaqa/trex_train", relation)), 0)
    rows["train"] = [each.fields for each in examples if each.answers[0] in listed][:FACTS]
# LPAQA's 29 mined templates and the manual one; the default ensembler sets the race's last round.
race = {"prompts": f"{DATA}/lpaqa/prompts/mine/{{relation}}.jsonl", "ranker": ps.Accuracy(teamwork=False)}
shared = {"recipes": {"race": race}, "answers": VOCABULARY, "validation": 0, "limit": 20}
results = {relation: {"raced": []} for relation in RELATIONS}
for name, options in {"exhaustive": {"exhaustive": True}, "raced": {"seeds": SEEDS}}.items():
    for relation, _, found in searched(name, data, model, **shared, **options):
        best = found.prompts[0].template
        tested = ps.evaluate(model, best, test=data[relation]["test"], answers=VOCABULARY)
        winner = {"winner": best, "queries": found.cost.choosing, "test_accuracy": tested.metrics.accuracy}
        results[relation][name] = [*results[relation][name], winner] if name == "raced" else winner
shares = [
    raced["queries"] / each["exhaustive"]["queries"] for each in results.values() for raced in each["raced"]
]
record({"largest_share_of_queries": max(shares), "relations": results})
