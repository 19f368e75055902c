"""The faster routes through a model give what the plain one gives, or are not taken."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers

import promptsearch as ps
from promptsearch.backends.huggingface import kernels, output_layer
from promptsearch.backends.huggingface.output_layer import OutputLayer
from tests import tiny
from tests.plain import causal_scores, plain_scores
from tests.support import CITIES, our_scores, predict

ANSWERS = [*CITIES, "New York", "great ball", "It town"]


def test_a_vocabulary_read_in_tiles_gives_the_same_scores(monkeypatch):
    monkeypatch.setattr(output_layer, "_VECTORS_PER_TILE", 3)
    monkeypatch.setattr(output_layer, "_WORDS_PER_TILE", 50)
    parts = tiny.build("gpt2")
    found = our_scores(ps.load_model(*parts), "[X] is in [Y]", "Oslo", ANSWERS)
    assert found == pytest.approx(causal_scores(*parts, "Oslo is in ", ANSWERS), abs=1e-4)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs a torch with oneDNN")
@pytest.mark.parametrize("family", ["bert", "gpt2", "llama"])
def test_layers_run_through_onednn_give_the_same_scores(monkeypatch, family):
    calls, linear = [], kernels._linear
    monkeypatch.setattr(kernels, "_is_faster", lambda: True)
    monkeypatch.setattr(kernels, "_linear", lambda *given: calls.append(given) or linear(*given))
    parts, text = tiny.build(family), "great " * 40 + "town"
    found = our_scores(ps.load_model(*parts), "[X] in [Y]", text, CITIES)
    expected = (
        plain_scores(*parts, f"{text} in ", CITIES, "")
        if family == "bert"
        else causal_scores(*parts, f"{text} in ", CITIES)
    )
    assert len(calls) >= 8
    assert found == pytest.approx(expected, abs=1e-4)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs a torch with oneDNN")
def test_onednn_does_not_keep_the_code_for_every_shape_of_batch():
    program = """
import torch
torch.cpu.get_capabilities = lambda: {"cpu_name": "AMD", "avx512_f": True}
from promptsearch.backends.huggingface.kernels import _linear
for lines in (*range(32, 132), 32):
    _linear(torch.ones(lines, 8), torch.ones(8, 8), None)
"""
    settings = {name: value for name, value in os.environ.items() if not name.endswith("CACHE_CAPACITY")}
    log = subprocess.check_output(
        [sys.executable, "-c", program], env=settings | {"ONEDNN_VERBOSE": "profile_create"}, text=True
    )
    assert sum("create:cache_miss" in line and "reorder" not in line for line in log.splitlines()) == 101


def test_half_precision_does_not_excuse_a_skipped_cap_on_the_logits(monkeypatch):
    model, tokenizer = tiny.build("gemma2")
    model.config.final_logit_softcapping = 12.0
    monkeypatch.setattr(OutputLayer, "_rescaled", lambda self, logits: logits)
    backend = ps.load_model(model.bfloat16(), tokenizer)
    assert backend._output.name == "logits"


def test_half_precision_does_not_put_a_model_that_ignores_positions_on_a_tree():
    tokenizer = tiny.like_gpt2()
    config = transformers.MptConfig(
        vocab_size=len(tokenizer), d_model=16, n_heads=2, n_layers=1, max_seq_len=64
    )
    torch.manual_seed(0)
    alibi = ps.load_model(transformers.MptForCausalLM(config).bfloat16(), tokenizer)
    model, tokenizer = tiny.build("llama")
    rotary = ps.load_model(model.bfloat16(), tokenizer)
    assert (alibi._forward.shares_prefixes, rotary._forward.shares_prefixes) == (False, True)
    assert predict(alibi, "[X] in [Y]", ["Oslo"], ANSWERS)[0]["prediction"] in ANSWERS


def tokens_read(model):
    """Give a list that gets the shape of each pass."""
    shapes = []
    model.register_forward_pre_hook(
        lambda _, __, given: shapes.append(tuple(given["input_ids"].shape)), with_kwargs=True
    )
    return shapes


@pytest.mark.usefixtures("unseen_hooks")
def test_texts_of_near_lengths_share_a_batch_and_keep_their_scores():
    model, tokenizer = tiny.build("bert")
    backend, texts = ps.load_model(model, tokenizer), ["great " * count + "town" for count in (0, 1, 3, 50)]
    expected = [plain_scores(model, tokenizer, f"{text} in ", CITIES, "") for text in texts]
    shapes = tokens_read(model)
    found = [list(row["scores"].values()) for row in predict(backend, "[X] in [Y]", texts, CITIES)]
    assert shapes == [(1, 55), (3, 8)]
    assert np.array(found) == pytest.approx(np.array(expected), abs=1e-4)


def test_a_model_that_reads_its_padding_gets_none():
    tokenizer = tiny.word_piece()
    config = transformers.ConvBertConfig(
        vocab_size=len(tokenizer),
        hidden_size=16,
        embedding_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=16,
        initializer_range=0.5,
    )
    torch.manual_seed(0)
    model, texts = transformers.ConvBertForMaskedLM(config).eval(), ["town", "great great town"]
    found = predict(ps.load_model(model, tokenizer), "[X] in [Y]", texts, CITIES)
    for text, row in zip(texts, found, strict=True):
        expected = plain_scores(model, tokenizer, f"{text} in ", CITIES, "")
        assert list(row["scores"].values()) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("family", ["bert", "convbert"])
def test_in_half_precision_a_score_does_not_depend_on_its_batch(family, monkeypatch):
    monkeypatch.setitem(tiny.FAMILIES, "convbert", (tiny.word_piece, {"embedding_size": 16}))
    model, tokenizer = tiny.build(family)
    backend, texts = ps.load_model(model.bfloat16(), tokenizer), ["town", "town near the town of Rome lies"]
    alone, batched = (
        predict(backend, "[X] in [Y]", own, CITIES, cache_gb=0)[0] for own in (texts[:1], texts)
    )
    assert batched["scores"] == pytest.approx(alone["scores"], abs=1e-3)


def test_a_prefix_of_a_long_text_is_not_reused_where_positions_depend_on_the_length(monkeypatch):
    length = {"original_max_position_embeddings": 24}
    rope = {"rope_type": "longrope", "rope_theta": 1e4, "short_factor": [1.0] * 4, "long_factor": [8.0] * 4}
    settings = {"num_key_value_heads": 2, "rope_parameters": rope | length, **length}
    monkeypatch.setitem(tiny.CAUSAL, "phi3", (tiny.like_llama, settings))
    parts, lead = tiny.build("phi3"), "It was great in the town of Rome near "
    backend = ps.load_model(*parts)
    for text in ("great " * 25, "town " * 25, "town"):
        found = our_scores(backend, lead + "[X] in [Y]", text, CITIES)
    assert found == pytest.approx(causal_scores(*parts, lead + "town in ", CITIES), abs=1e-4)


@pytest.mark.usefixtures("unseen_hooks")
def test_a_fixed_prefix_is_read_once_until_the_weights_change():
    model, tokenizer = tiny.build("llama")
    backend, lead = ps.load_model(model, tokenizer), "It was great " * 8
    shapes = tokens_read(model)

    def read(city):
        shapes.clear()
        found, tokens = (
            our_scores(backend, f"{lead}[X] in [Y]", city, CITIES),
            sum(size for _, size in shapes),
        )
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(model, "_forward_pre_hooks", {})
            assert found == pytest.approx(
                causal_scores(model, tokenizer, f"{lead}{city} in ", CITIES), abs=1e-4
            )
        return tokens

    assert read("Oslo") > 24 > 4 > read("Rome")
    model.model.layers[0].self_attn.v_proj.weight.data *= 3
    assert read("Paris") > 24


@pytest.mark.usefixtures("unseen_hooks")
def test_a_reply_after_a_kept_prefix_is_the_same():
    parts, template = tiny.build("llama"), "It was great " * 4 + "[X] in [Y]"
    kept = ps.load_model(*parts)
    for city in ("Oslo", "Rome", "Rome town"):
        warm, cold = (
            next(ps.complete(backend, template, [city], max_tokens=4, cache_gb=0))
            for backend in (kept, ps.load_model(*parts))
        )
        assert warm["log_probabilities"] == pytest.approx(cold["log_probabilities"], abs=1e-4)
