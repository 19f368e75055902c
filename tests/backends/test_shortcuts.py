"""The faster routes through a model give what the plain one gives, or are not taken."""

import pytest
import torch
import transformers

import promptsearch as ps
from promptsearch.backends.huggingface import onednn, output_layer
from promptsearch.backends.huggingface.output_layer import OutputLayer
from tests import tiny
from tests.plain import causal_scores, plain_scores
from tests.support import our_scores, predict
from tests.tiny import CITIES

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
    calls, linear = [], onednn._linear
    monkeypatch.setattr(onednn, "_is_faster", lambda: True)
    monkeypatch.setattr(onednn, "_linear", lambda *given: calls.append(given) or linear(*given))
    parts, text = tiny.build(family), "great " * 40 + "town"
    found = our_scores(ps.load_model(*parts), "[X] in [Y]", text, CITIES)
    expected = (
        plain_scores(*parts, f"{text} in ", CITIES, "")
        if family == "bert"
        else causal_scores(*parts, f"{text} in ", CITIES)
    )
    assert len(calls) >= 8
    assert found == pytest.approx(expected, abs=1e-4)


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
