"""BEAR statements a second of CPU time on one thread, from a cold cache, beside lm-pub-quiz and minicons.

pip install '.[benchmarks]'
"""

import statistics
import time

import numpy as np
import torch
from common import DATA, GPT2, MODEL, paths, record_for_processor
from lm_pub_quiz import Evaluator
from minicons import scorer

import promptsearch as ps
from promptsearch.data.examples import ExampleReader, bear_metadata

FACTS = DATA / "bear/P177.jsonl"
LAST, FIRST = "The [X] crosses the [Y].", "The [Y] is intersected by the [X]."
CASES = {
    "gpt2, answer last": (GPT2, LAST, 12),
    "gpt2, answer first": (GPT2, FIRST, 12),
    "bert": (MODEL, LAST, 3),
}
BATCH, REPEATS = 32, 3
torch.set_num_threads(1)
MULTIPLICATIONS = (
    "aten::addmm",
    "aten::mm",
    "mkldnn::_linear_pointwise",
    "aten::bmm",
    "aten::_scaled_dot_product_flash_attention_for_cpu",
)
answers = bear_metadata(FACTS, "answer_space_labels")


def ways(name: str, template: str, subjects: list[str]) -> dict:
    masked = name == MODEL
    predictor = ps.Predictor.from_prompts(
        ps.load_model(name, device="cpu"), template, answers=answers, scoring="sentence"
    )
    quiz = Evaluator.from_model(name, model_type="MLM" if masked else "CLM", device="cpu")
    mini = (scorer.MaskedLMScorer if masked else scorer.IncrementalLMScorer)(name, "cpu")
    # minicons still calls the tokenizer by a name that transformers 5 dropped.
    mini.tokenizer.batch_encode_plus = mini.tokenizer.__call__
    options = {"PLL_metric": "within_word_l2r"} if masked else {"bos_token": True}

    def minicons_row(subject: str) -> list[float]:
        sentences = [template.replace("[X]", subject).replace("[Y]", answer) for answer in answers]
        return mini.sequence_score(sentences, reduction=lambda scores: scores.sum().item(), **options)

    def quiz_row(subject: str) -> list[float]:
        return quiz.score_answers(
            template=template, answers=answers, subject=subject, reduction="sum", batch_size=BATCH
        )

    def ours() -> list[list[float]]:
        return [list(row["scores"].values()) for row in predictor.predict(subjects, scores=True, cache_gb=0)]

    return paths(ours) | {
        "lm-pub-quiz": lambda: list(map(quiz_row, subjects)),
        "minicons": lambda: list(map(minicons_row, subjects)),
    }


def share_of_multiplication(work) -> float:
    with torch.profiler.profile() as profile:
        started = time.perf_counter()
        work()
        seconds = time.perf_counter() - started
    spent = sum(each.cpu_time_total for each in profile.key_averages() if each.key in MULTIPLICATIONS)
    return spent / 1e6 / seconds


def measure(name: str, template: str, rows: int) -> dict:
    subjects = [fact.input for fact in ExampleReader().labelled(FACTS)[:rows]]
    works, scores = ways(name, template, subjects), {}
    rates = {way: [] for way in works}
    for _ in range(REPEATS):
        for way, work in works.items():
            started = time.process_time()
            scores[way] = np.array(work())
            rates[way].append(scores[way].size / (time.process_time() - started))
    medians = {way: statistics.median(own) for way, own in rates.items()}
    peers = {way: medians.pop(way) for way in ("lm-pub-quiz", "minicons")}
    return {
        "statements": scores["ours"].size,
        "statements_per_second": rates,
        "ratio_to_the_faster_peer": {way: rate / max(peers.values()) for way, rate in medians.items()},
        "share_of_matrix_multiplication": share_of_multiplication(works["ours"]),
        "largest_score_difference": {way: float(np.abs(scores[way] - scores["ours"]).max()) for way in peers},
    }


record_for_processor({case: measure(*settings) for case, settings in CASES.items()})
