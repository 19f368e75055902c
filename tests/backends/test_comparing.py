from functools import partial

import numpy as np
import pytest
import torch
import transformers
from scipy.special import log_softmax
from sentence_transformers import SentenceTransformer

import promptsearch as ps
from promptsearch import testing
from promptsearch.migrations import was_misread
from promptsearch.template import Template
from tests import tiny

TEXTS = ["It was great", "Rome lies near the town of Oslo", "awful </s> [SEP] football"]
LABELS = ["foot ball", "town", "great"]


def scores(model, template, texts=TEXTS, labels=LABELS):
    rows = ps.Predictor.from_prompts(model, template, labels=labels).predict(texts, scores=True)
    return np.array([list(row["scores"].values()) for row in rows])


def pipeline_probabilities(folder):
    replies = transformers.pipeline("zero-shot-classification", str(folder))(TEXTS[:2], LABELS)
    return np.array(
        [[reply["scores"][reply["labels"].index(label)] for label in LABELS] for reply in replies]
    )


@pytest.mark.parametrize("family", ["bert", "bart"])
def test_an_entailment_model_starts_from_the_scores_of_the_zero_shot_pipeline(tmp_path, family):
    folder = tiny.save_entailment(tmp_path / "model", family)
    expected = pipeline_probabilities(folder)
    assert np.exp(scores(folder, None)[:2]) == pytest.approx(expected, abs=1e-6)
    assert np.ptp(expected) > 1e-4


@pytest.mark.parametrize(
    ("family", "pad_id"), [("llama", 2), ("llama", None), ("gpt2", 4), ("gpt2", None), ("xlnet", 1)]
)
def test_an_entailment_decoder_equals_the_pipeline_whatever_its_pad_id(tmp_path, family, pad_id):
    folder = tiny.save_entailment(tmp_path / "model", family, pad_token_id=pad_id)
    expected = pipeline_probabilities(folder)
    assert np.exp(scores(folder, None)[:2]) == pytest.approx(expected, abs=1e-5)
    assert np.ptp(expected) > 1e-4


@pytest.mark.parametrize(("pad_id", "expected"), [(1, False), (2, True)])
def test_an_entailment_model_knows_whether_the_tokenizer_s_padding_misled_it(tmp_path, pad_id, expected):
    backend = ps.load_model(tiny.save_entailment(tmp_path / "model", "llama", pad_token_id=pad_id))
    assert was_misread(backend, Template("[X] [Y]").fill("a")) == expected


@pytest.mark.parametrize("template", ["[X] . It was [Y] .", "It was [Y] . [X]"])
def test_an_embedding_model_scores_by_the_cosine_with_the_labels_sentence(tmp_path, template):
    folder = tiny.save_embedder(tmp_path / "model")
    encode = partial(SentenceTransformer(str(folder)).encode, normalize_embeddings=True)
    texts, labels = encode(TEXTS), encode([f"It was {label} ." for label in LABELS])
    assert scores(folder, template) == pytest.approx(log_softmax(10 * texts @ labels.T, axis=1), abs=1e-4)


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


@pytest.mark.parametrize(("buckets", "shares_keys"), [(256, True), (8, True), (-1, False)])
def test_a_deberta_that_is_shown_only_near_positions_equals_the_pipeline(tmp_path, buckets, shares_keys):
    folder = tiny.save_entailment(tmp_path / "model")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    bert = transformers.AutoConfig.from_pretrained(folder)
    config = transformers.DebertaV2Config(
        vocab_size=bert.vocab_size,
        id2label=bert.id2label,
        label2id=bert.label2id,
        relative_attention=True,
        position_buckets=buckets,
        share_att_key=shares_keys,
        pos_att_type=["c2p", "p2c"],
        norm_rel_ebd="layer_norm",
        initializer_range=0.5,
        **sizes,
    )
    transformers.DebertaV2ForSequenceClassification(config).save_pretrained(folder)
    expected = pipeline_probabilities(folder)
    assert np.exp(scores(folder, None)[:2]) == pytest.approx(expected, abs=1e-5)
    assert np.ptp(expected) > 1e-4
