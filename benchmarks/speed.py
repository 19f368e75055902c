"""Queries per second from a cold cache, beside padded batches of 32 in plain transformers."""

import statistics
import tempfile
import time

import numpy as np
import torch
from common import MODEL, VOCABULARY, facts, manual_template, record
from transformers import AutoModelForMaskedLM, AutoTokenizer

import promptsearch as ps
from promptsearch.data.answer_lists import read_answers
from promptsearch.data.examples import ExampleReader
from promptsearch.scoring.cache import ScoreCache
from promptsearch.scoring.scorer import Scorer
from promptsearch.tasks.facts import AnswerSpace
from promptsearch.template import Template

QUERIES, BATCH, REPEATS = 512, 32, 3
template, answers = manual_template("P131"), tuple(read_answers(VOCABULARY))
examples = ExampleReader().labelled(facts("lama/trex", "P131"))[:QUERIES]
backend = ps.load_model(MODEL, device="cpu")
space = AnswerSpace(answers, backend.spell)
model, tokenizer = AutoModelForMaskedLM.from_pretrained(MODEL), AutoTokenizer.from_pretrained(MODEL)


def plain() -> np.ndarray:
    columns, scores = tokenizer.convert_tokens_to_ids(list(answers)), []
    texts = [template.replace("[Y]", tokenizer.mask_token).replace("[X]", each.input) for each in examples]
    for start in range(0, len(texts), BATCH):
        batch = tokenizer(texts[start : start + BATCH], padding=True, return_tensors="pt")
        with torch.inference_mode():
            at_masks = model(**batch).logits[batch["input_ids"] == tokenizer.mask_token_id]
            scores.append(at_masks.log_softmax(-1)[:, columns])
    return torch.cat(scores).numpy()


def ours() -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder, ScoreCache(folder) as cache:
        rows = Scorer(backend, cache).rows([Template(template)], examples, space)
        return np.concatenate([row.scores for row in rows])


rates: dict[str, list[float]] = {"plain": [], "ours": []}
scores = {}
for _ in range(REPEATS):
    for way in (plain, ours):
        started = time.perf_counter()
        scores[way] = way()
        rates[way.__name__].append(QUERIES / (time.perf_counter() - started))
record(
    {
        "queries": QUERIES,
        "queries_per_second": rates,
        "ratio_of_medians": statistics.median(rates["ours"]) / statistics.median(rates["plain"]),
        "largest_score_difference": float(np.abs(scores[plain] - scores[ours]).max()),
    }
)
