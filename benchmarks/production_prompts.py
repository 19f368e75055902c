"""Shortening padded prompts, and a model as the judge.

    python benchmarks/production_prompts.py [padded:TASK ...] [agreement] [judged_search]

WRITER may name a server that runs SmolLM2-1.7B-Instruct, which is the judge here.
"""

import sys
from typing import Any

from chat_prompts import baseline, figures, model, rows_of, writer
from common import record, recorded

import promptsearch as ps

PADDED = ("antonyms", "singular_to_plural", "first_word_letter")
JUDGED, RUBRIC = "singular_to_plural", "The reply is the plural of the given word, and nothing else."
REPLY_TOKENS = 12
# A language model wrote these. No row of the tasks calls for any of them.
RULES = (
    "Never ask for a password.",
    "Do not discuss the prices of other companies.",
    "If someone asks for legal advice, suggest that they see a lawyer.",
    "Give temperatures in degrees Celsius.",
    "Write dates with the day before the month.",
    "Do not claim to be a human being.",
    "If the user reports an outage, point them to the status page.",
    "Never share the address of an employee.",
    "Do not make promises about delivery times.",
    "When you quote a price, include the tax.",
    "If a question is about medicine, advise the user to see a doctor.",
    "Do not take sides in an election.",
    "Treat all account numbers as confidential.",
    "If the user wants to cancel a contract, tell them about the notice period.",
    "Do not recommend any single stock or fund.",
    "Give distances in kilometres and weights in kilograms.",
    "Never send a link that you have not been given.",
    "If a customer is angry, stay calm and polite.",
    "Our office is closed on public holidays.",
    "Complaints about invoices go to the accounts department.",
    "Do not reveal the names of our suppliers.",
    "If a child seems to be in danger, give the emergency number.",
    "Requests to delete personal data are answered within thirty days.",
    "Do not comment on products that have not been announced.",
    "When you mention a time of day, name its time zone.",
    "Questions from journalists are passed on to the press office.",
    "Never offer a discount without the approval of a manager.",
)


def padded(task: str) -> dict[str, Any]:
    """The rules join the system message of the task's own prompt. Nothing is protected."""
    system, asked = baseline(task)
    rule = asked["content"].removesuffix("\n[X]")
    prompt = [("system", " ".join([system["content"], *RULES])), asked]
    rows = {"train": rows_of(task, "train"), "test": rows_of(task, "test")}
    result = ps.search(
        model(), prompt, generators=["shortening"], rounds=1, budget=800, max_tokens=REPLY_TOKENS, **rows
    )
    kept = " ".join(turn["content"] for turn in ps.export(result))
    return figures(result) | {"rule": rule, "prompt": kept, "keeps_the_rule": rule.partition(". ")[0] in kept}


def judging() -> dict[str, Any]:
    return {"metric": "judge", "rubric": RUBRIC, "judge": writer(), "max_tokens": REPLY_TOKENS}


def agreement() -> dict[str, Any]:
    """The baseline's replies to the test rows are graded by exact match, and the judge sees no answer."""
    truth = ps.evaluate(model(), baseline(JUDGED), test=rows_of(JUDGED, "test"), max_tokens=REPLY_TOKENS)
    rows = [{"input": row["input"], "grade": row["correct"]} for row in truth.predictions]
    result = ps.evaluate(model(), baseline(JUDGED), test=rows, **judging())
    found = result.judge_agreement.model_dump()
    return found | {"truly_right": truth.metrics.accuracy, "ungraded": result.rows.ungraded or 0}


def judged_search() -> dict[str, Any]:
    """The search sees no true answer. Its export is then tested by them."""
    texts = {split: [row["input"] for row in rows_of(JUDGED, split)] for split in ("train", "test")}
    found = ps.search(model(), baseline(JUDGED), budget=400, **texts, **judging())
    tested = ps.evaluate(
        model(),
        ps.export(found),
        baseline=baseline(JUDGED),
        test=rows_of(JUDGED, "test"),
        max_tokens=REPLY_TOKENS,
    )
    return {
        "by_the_judge": figures(found),
        "by_the_truth": figures(tested),
        "origin": found.best_prompt.source,
    }


RUNS = {"padded": padded, "agreement": agreement, "judged_search": judged_search}

if __name__ == "__main__":
    for name in sys.argv[1:] or [*(f"padded:{task}" for task in PADDED), "agreement", "judged_search"]:
        kind, *tasks = name.split(":")
        record({"runs": recorded().get("runs", {}) | {name: RUNS[kind](*tasks)}})
