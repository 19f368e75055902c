"""What all layers cost beside one evaluation, and how far the lens is from plain transformers.

    python benchmarks/layers.py

The facts are 100 of P27, among their objects of one token; and then 25, among 30 objects of any length.
"""

import time
from typing import Any

import numpy as np
import pandas as pd
import torch
import transformers
from common import GPT2, MODEL, facts, record

import promptsearch as ps
from promptsearch.backends.base import as_read
from promptsearch.scoring.cache import MemoryCache
from promptsearch.scoring.meter import Meter

TEMPLATE = ps.Template("[X] is a citizen of [Y] .")
HEADS = {
    MODEL: lambda model: model.cls,
    GPT2: lambda model: torch.nn.Sequential(model.transformer.ln_f, model.lm_head),
    "HuggingFaceTB/SmolLM2-135M-Instruct": lambda model: torch.nn.Sequential(model.model.norm, model.lm_head),
}


def lens(backend: Any, subjects: list[str], answers: tuple[str, ...]) -> np.ndarray:
    clozes = [as_read(backend, TEMPLATE.fill(subject), answers) for subject in subjects]
    return np.stack([own.logprobs for own in backend.layers(clozes, answers, Meter(MemoryCache()))])


@torch.no_grad()
def plain_lens(name: str, subjects: list[str], answers: tuple[str, ...]) -> np.ndarray:
    kind = transformers.AutoModelForMaskedLM if name == MODEL else transformers.AutoModelForCausalLM
    model, tokenizer = (
        kind.from_pretrained(name, dtype="float32"),
        transformers.AutoTokenizer.from_pretrained(name),
    )
    tokens, rows = [tokenizer(f" {answer}", add_special_tokens=False).input_ids[0] for answer in answers], []
    for subject in subjects:
        text = f"{subject} is a citizen of" + (" [MASK] ." if name == MODEL else "")
        output = model(**tokenizer(text, return_tensors="pt"), output_hidden_states=True)
        slot = -3 if name == MODEL else -1
        # A causal model's last hidden state has been through its norm already.
        earlier = HEADS[name](model)(torch.cat(output.hidden_states[:-1])[:, slot])
        rows.append(torch.cat([earlier, output.logits[:, slot]])[:, tokens].log_softmax(dim=1))
    return torch.stack(rows).numpy()


def cost_ratio(backend: Any, rows: pd.DataFrame, answers: tuple[str, ...]) -> float:
    rows = rows[rows.obj_label.isin(answers)]
    start = time.process_time()
    ps.evaluate(backend, TEMPLATE, test=rows, answers=answers, controls="none", cache_gb=0)
    evaluated = time.process_time()
    lens(backend, list(rows.sub_label), answers)
    return (time.process_time() - evaluated) / (evaluated - start)


def measure(name: str, rows: pd.DataFrame) -> dict[str, float]:
    backend, subjects = (
        ps.load_model(name, style="cloze" if "Instruct" in name else None),
        list(rows.sub_label[:5]),
    )
    objects = tuple(dict.fromkeys(rows.obj_label))
    one_token = tuple(answer for answer in objects if answer in set(backend.vocabulary()))
    found = lens(backend, subjects, one_token)
    own = torch.tensor(np.asarray(ps.score(backend, TEMPLATE, subjects, answers=one_token, cache_gb=0))[0])
    return {
        "from_its_own_scores": float(np.abs(found[:, -1] - own.log_softmax(dim=1).numpy()).max()),
        "from_plain_transformers": float(np.abs(found - plain_lens(name, subjects, one_token)).max()),
        "largest_logprob": float(np.abs(found).max()),
        "cost_with_one_token_answers": cost_ratio(backend, rows, one_token),
        "cost_with_longer_answers": cost_ratio(backend, rows.head(25), objects[:30]),
    }


if __name__ == "__main__":
    sample = pd.read_json(facts("lama/trex", "P27"), lines=True).head(100)[["sub_label", "obj_label"]]
    record({"models": {name: measure(name, sample) for name in HEADS}})
