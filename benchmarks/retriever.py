"""A MiniLM retriever's RSUM on XQuAD, with its questions under the character and word perturbations."""

import numpy as np
import torch
from common import DATA, record
from transformers import AutoModel, AutoTokenizer

import promptsearch as ps
from promptsearch.data.files import read_json

NAME = "sentence-transformers/all-MiniLM-L6-v2"
QUESTIONS, BATCH, MOST_TOKENS = 300, 16, 256
tokenizer, model = AutoTokenizer.from_pretrained(NAME), AutoModel.from_pretrained(NAME)


@torch.inference_mode()
def embed(texts: list[str]) -> np.ndarray:
    means = []
    for start in range(0, len(texts), BATCH):
        batch = tokenizer(
            texts[start : start + BATCH],
            padding=True,
            truncation=True,
            max_length=MOST_TOKENS,
            return_tensors="pt",
        )
        means.append((model(**batch).last_hidden_state * batch["attention_mask"][..., None]).sum(dim=1))
    return torch.nn.functional.normalize(torch.cat(means)).numpy()


articles = read_json(DATA / "tasks/squad/xquad.en.json.gz")["data"]
paragraphs = [each for article in articles for each in article["paragraphs"]]
passages = embed([each["context"] for each in paragraphs])
rows = [
    {"question": asked["question"], "answer": number}
    for number, each in enumerate(paragraphs)
    for asked in each["qas"]
]
found = ps.stress(lambda texts: np.argsort(-embed(texts) @ passages.T), rows, metric="rsum", limit=QUESTIONS)
kept = {"rows", "clean", "score", "rod", "low", "high"}
record(
    {
        "passages": len(paragraphs),
        "questions": found.rows.scored,
        "clean": found.clean,
        "perturbations": {each.name: each.model_dump(include=kept) for each in found.perturbations},
    }
)
