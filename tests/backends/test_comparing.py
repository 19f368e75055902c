import numpy as np
import pytest
import torch
import transformers
from scipy.special import log_softmax

import promptsearch as ps
from promptsearch import testing
from tests import tiny

TEXTS = ["It was great", "Rome lies near the town of Oslo", "awful </s> [SEP] football"]
LABELS = ["foot ball", "town", "great"]


def scores(model, template, texts=TEXTS, labels=LABELS):
    rows = ps.Predictor.from_prompts(model, template, labels=labels).predict(texts, scores=True)
    return np.array([list(row["scores"].values()) for row in rows])


def plain_vectors(folder, texts, first=False):
    model = transformers.AutoModel.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    with torch.no_grad():
        states = [model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0] for text in texts]
    vectors = np.stack([own[0] if first else own.mean(dim=0) for own in states])
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@pytest.mark.parametrize("family", ["bert", "bart"])
def test_an_entailment_model_starts_from_the_scores_of_the_zero_shot_pipeline(tmp_path, family):
    folder = tiny.save_entailment(tmp_path / "model", family)
    replies = transformers.pipeline("zero-shot-classification", str(folder))(TEXTS[:2], LABELS)
    expected = [[reply["scores"][reply["labels"].index(label)] for label in LABELS] for reply in replies]
    assert np.exp(scores(folder, None)[:2]) == pytest.approx(np.array(expected), abs=1e-6)
    assert np.ptp(expected) > 1e-4


@pytest.mark.parametrize("pooling", ["pooling_mode_mean_tokens", "pooling_mode_cls_token"])
@pytest.mark.parametrize("template", ["[X] . It was [Y] .", "It was [Y] . [X]"])
def test_an_embedding_model_scores_by_the_cosine_with_the_labels_sentence(tmp_path, pooling, template):
    folder = tiny.save_embedder(tmp_path / "model", pooling)
    sentences = [f"It was {label} ." for label in LABELS]
    texts, labels = (plain_vectors(folder, own, "cls" in pooling) for own in (TEXTS[:2], sentences))
    assert scores(folder, template)[:2] == pytest.approx(log_softmax(10 * texts @ labels.T, axis=1), abs=1e-4)


def test_a_description_is_part_of_the_labels_sentence(tmp_path):
    model = ps.load_model(tiny.save_embedder(tmp_path / "model"))
    described = scores(model, None, labels=["town -- Rome", "great"])
    assert described == pytest.approx(scores(model, None, labels=["town (Rome)", "great"]))
    assert described != pytest.approx(scores(model, None, labels=["town", "great"]))


def test_an_embedding_model_runs_a_text_once_for_all_templates(tmp_path):
    rows = [{"text": text, "label": "town"} for text in TEXTS]
    folder, prompts = tiny.save_embedder(tmp_path / "model"), ["[X] near [Y]", "[X] the [Y]"]
    result = ps.evaluate(folder, prompts=prompts, labels=LABELS, test=rows, controls="none")
    assert result.cost.queries == len(TEXTS) + len(prompts) * len(LABELS)


@pytest.mark.parametrize("save", [tiny.save_embedder, tiny.save_entailment])
def test_the_contract_holds_and_a_long_text_is_cut_and_counted(tmp_path, save):
    model = ps.load_model(save(tmp_path / "model"))
    testing.check_backend(model)
    rows = [{"text": "Rome " * count, "label": "town"} for count in (3, 500)]
    assert ps.evaluate(model, labels=LABELS, test=rows).rows.truncated == 1
    with pytest.raises(ps.ModelError, match="learns nothing from demonstrations"):
        ps.evaluate(model, labels=LABELS, test=rows[:1], train=[{"text": "Oslo", "label": "town"}], shots=1)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"steps": ("Transformer", "Pooling", "Dense")}, "Dense"),
        ({"pooling": "pooling_mode_lasttoken"}, "last"),
    ],
)
def test_an_embedding_that_we_would_compute_wrongly_is_refused(tmp_path, settings, named):
    with pytest.raises(ps.ModelError, match=named):
        ps.load_model(tiny.save_embedder(tmp_path / "model", **settings))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("kind", ["entailment", "embedding"])
def test_cuda_gives_the_scores_of_the_cpu(tmp_path, kind):
    folder = tiny.save_embedder(tmp_path) if kind == "embedding" else tiny.save_entailment(tmp_path, "bart")
    on_cpu, on_gpu = (
        ps.Predictor.from_prompts(ps.load_model(folder, device=device), labels=LABELS).predict(
            TEXTS, scores=True, cache_gb=0
        )
        for device in ("cpu", "cuda")
    )
    for expected, row in zip(on_cpu, on_gpu, strict=True):
        assert row["scores"] == pytest.approx(expected["scores"], abs=1e-3)
