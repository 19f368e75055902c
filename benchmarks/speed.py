"""Our speed from a cold cache against plain transformers, in CPU time on one thread, as medians of three.

The matrix rate is that of one large multiplication. Our share of it counts only the multiplications by
weights that the real tokens need.
"""

import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sst2
import torch
from classification_sets import held_out
from common import MODEL, VOCABULARY, facts, manual_template, paths, record_for_processor
from transformers import AutoModelForMaskedLM, AutoTokenizer

import promptsearch as ps
from promptsearch.backends.huggingface.kernels import fast_layers
from promptsearch.data.answer_lists import read_answers
from promptsearch.data.examples import ExampleReader
from promptsearch.data.sampling import sample

BATCH, REPEATS, LONE_ROWS = 32, 3, 30
torch.set_num_threads(1)
backend = ps.load_model(MODEL, device="cpu")
model, tokenizer = AutoModelForMaskedLM.from_pretrained(MODEL), AutoTokenizer.from_pretrained(MODEL)


def inputs(data: Any, count: int) -> list[str]:
    return [row.input for row in sample(ExampleReader(either_kind=True).labelled(data), count, 0)]


def masked(template: str, texts: Sequence[str]) -> list[str]:
    return [template.replace("[Y]", tokenizer.mask_token).replace("[X]", text) for text in texts]


def plain(template: str, texts: Sequence[str], answers: Sequence[str]) -> np.ndarray:
    columns, scores = tokenizer.convert_tokens_to_ids(list(answers)), []
    for start in range(0, len(texts), BATCH):
        batch = tokenizer(masked(template, texts[start : start + BATCH]), padding=True, return_tensors="pt")
        with torch.inference_mode():
            at_masks = model(**batch).logits[batch["input_ids"] == tokenizer.mask_token_id]
            scores.append(at_masks.log_softmax(-1)[:, columns])
    return torch.cat(scores).numpy()


def ours(template: str, texts: Sequence[str], answers: Sequence[str]) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        return np.asarray(ps.score(backend, [template], texts, answers=answers, cache_dir=folder))[0]


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    started, outcome = time.process_time(), work(*arguments, **options)
    return time.process_time() - started, outcome


def matrix_rate() -> float:
    layer = torch.randn(1024, 768), torch.randn(3072, 768), torch.randn(3072)
    with fast_layers(model):
        seconds = statistics.median(timed(torch.nn.functional.linear, *layer)[0] for _ in range(15))
    return 2 * layer[0].numel() * len(layer[1]) / seconds


def operations(template: str, texts: Sequence[str]) -> int:
    """The last layer, after its attention, and the head are needed only at the slot."""
    size, layers = model.config.hidden_size, model.config.num_hidden_layers
    tokens = sum(map(len, tokenizer(masked(template, texts))["input_ids"]))
    at_slots = len(texts) * size * (10 * size + model.config.vocab_size)
    return 2 * (tokens * size**2 * (12 * layers - 9) + at_slots)


def in_batches(template: str, texts: Sequence[str], answers: Sequence[str]) -> dict[str, dict[str, float]]:
    ways = {"plain": plain} | paths(ours)
    runs = [
        {name: timed(way, template, texts, answers) for name, way in ways.items()} for _ in range(REPEATS)
    ]
    seconds = {name: statistics.median(run[name][0] for run in runs) for name in ways}
    rates = {name: measure() for name, measure in paths(matrix_rate).items()}
    return {
        name: {
            "queries": len(texts),
            "queries_per_second": len(texts) / seconds[name],
            "ratio": seconds["plain"] / seconds[name],
            "matrix_rate": rate / 1e9,
            "share_of_the_matrix_rate": operations(template, texts) / seconds[name] / rate,
            "largest_score_difference": float(np.abs(runs[0]["plain"][1] - runs[0][name][1]).max()),
        }
        for name, rate in rates.items()
    }


def one_at_a_time(template: str, texts: Sequence[str], answers: Sequence[str]) -> dict[str, float]:
    predictor = ps.Predictor.from_prompts(backend, template, labels=list(answers))
    with tempfile.TemporaryDirectory() as folder:
        predictor.predict(["warm"], cache_dir=folder)
        times = [
            (
                timed(plain, template, [text], answers)[0],
                timed(predictor.predict, [text], cache_dir=folder)[0],
            )
            for text in texts
        ]
    theirs, own = np.mean(times, axis=0)
    return {"rows": len(texts), "milliseconds": 1000 * own, "time_against_plain": own / theirs}


REVIEW, WORDS = sst2.SEED["template"], ["terrible", "great"]
record_for_processor(
    {
        "P131": in_batches(
            manual_template("P131"), inputs(facts("lama/trex", "P131"), 512), read_answers(VOCABULARY)
        ),
        "sst2": in_batches(REVIEW, inputs(sst2.TEST, 128), WORDS),
        "agnews": in_batches(
            "[X] This is about [Y] .", list(held_out("agnews").text[:96]), ["sports", "business"]
        ),
        "one_prediction": one_at_a_time(REVIEW, inputs(sst2.TEST, LONE_ROWS), WORDS),
    }
)
