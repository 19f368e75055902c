"""The default race against exhaustive ranking: 30 templates on 300 facts, winners compared on test."""

import statistics

from common import DATA, MODEL, VOCABULARY, facts, manual_template, record

import promptsearch as ps
from promptsearch.data.answer_lists import read_answers
from promptsearch.data.examples import ExampleReader
from promptsearch.data.sampling import shuffled

# The five lowest-numbered relations with 300 training facts inside the common vocabulary.
RELATIONS = ("P17", "P19", "P20", "P27", "P30")
FACTS, SEEDS = 300, range(3)
model, vocabulary = ps.load_model(MODEL), read_answers(VOCABULARY)


def compare(relation: str) -> dict[str, object]:
    listed = set(vocabulary)
    examples = shuffled(ExampleReader().labelled(facts("lpaqa/trex_train", relation)), 0)
    train = [each.fields for each in examples if each.answers[0] in listed][:FACTS]
    test = facts("lama/trex", relation)

    def winner(**options: object) -> dict[str, object]:
        # LPAQA's 29 mined templates and the manual one; the default ensembler sets the race's last round.
        prompts = DATA / f"lpaqa/prompts/mine/{relation}.jsonl"
        found = ps.search(
            model,
            manual_template(relation),
            prompts=prompts,
            train=train,
            test=test,
            limit=20,
            answers=vocabulary,
            ranker=ps.Accuracy(teamwork=False),
            validation=0,
            **options,
        )
        best = found.prompts[0].template
        accuracy = ps.evaluate(model, best, test=test, answers=vocabulary).metrics.accuracy
        return {"winner": best, "queries": found.cost.choosing, "test_accuracy": accuracy}

    return {"exhaustive": winner(exhaustive=True), "raced": [winner(seed=seed) for seed in SEEDS]}


results = {relation: compare(relation) for relation in RELATIONS}
pairs = [[(each["raced"][seed], each["exhaustive"]) for each in results.values()] for seed in SEEDS]
record(
    {
        "largest_share_of_queries": max(
            raced["queries"] / full["queries"] for each in pairs for raced, full in each
        ),
        "mean_accuracy_lost_by_seed": [
            statistics.mean(full["test_accuracy"] - raced["test_accuracy"] for raced, full in each)
            for each in pairs
        ],
        "relations": results,
    }
)
