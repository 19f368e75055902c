"""The cache answers only for the very computation that filled it."""

import warnings
from contextlib import contextmanager

import pytest
import torch
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

import promptsearch as ps
from promptsearch.backends.huggingface.identity import foreign_code
from tests import tiny
from tests.plain import causal_scores, plain_scores
from tests.servers import serving
from tests.support import CITIES, facts, our_scores

TEMPLATE = "[X] is in [Y]"


def first_layer(model):
    return next(each for each in model.modules() if isinstance(each, torch.nn.LayerNorm))


@contextmanager
def hooked(model):
    with first_layer(model).register_forward_hook(lambda module, given, output: output * 0):
        yield


@contextmanager
def patched(model):
    layer = first_layer(model)
    layer.forward = lambda hidden: hidden * 2
    yield
    del layer.forward


@contextmanager
def patched_on_its_class(model):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.nn.LayerNorm, "forward", lambda layer, hidden: hidden)
        yield


@contextmanager
def edited_in_place(model):
    first_layer(model).weight.data *= -1
    yield
    first_layer(model).weight.data *= -1


@contextmanager
def with_another_setting(model):
    layer = first_layer(model)
    usual, layer.eps = layer.eps, 10.0
    yield
    layer.eps = usual


@contextmanager
def with_a_function_of_torch_replaced(model):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.nn.functional, "layer_norm", lambda hidden, *given: hidden / 2)
        yield


@contextmanager
def with_its_attention_replaced(model):
    usual = ALL_ATTENTION_FUNCTIONS["sdpa"]
    ALL_ATTENTION_FUNCTIONS["sdpa"] = lambda *given, **options: (usual(*given, **options)[0] * 0, None)
    yield
    del ALL_ATTENTION_FUNCTIONS["sdpa"]


@contextmanager
def without_its_last_block(model):
    blocks = next(module for module in model.modules() if isinstance(module, torch.nn.ModuleList))
    last = blocks.pop(-1)
    yield
    blocks.append(last)


class Adapter(torch.nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner, self.strength = inner, [1.0]

    def forward(self, hidden):
        return self.inner(hidden) * self.strength[0]


def plain(family, model, tokenizer):
    scores = plain_scores if family == "bert" else causal_scores
    return pytest.approx(scores(model, tokenizer, "Rome is in ", CITIES, ""), abs=1e-4)


@pytest.mark.parametrize("family", ["bert", "gpt2"])
@pytest.mark.parametrize(
    "change",
    [
        hooked,
        patched,
        patched_on_its_class,
        edited_in_place,
        with_another_setting,
        with_a_function_of_torch_replaced,
        with_its_attention_replaced,
        without_its_last_block,
    ],
)
def test_a_changed_model_and_the_clean_one_each_get_their_own_scores(family, change):
    parts = tiny.build(family)
    with change(parts[0]):
        changed = our_scores(loaded_changed := ps.load_model(*parts), TEMPLATE, "Rome", CITIES)
        assert changed == plain(family, *parts)
    for backend in (loaded_changed, loaded_clean := ps.load_model(*parts)):
        assert our_scores(backend, TEMPLATE, "Rome", CITIES) == plain(family, *parts) != changed
    with change(parts[0]):
        assert our_scores(loaded_clean, TEMPLATE, "Rome", CITIES) == pytest.approx(changed, abs=1e-4)


@pytest.mark.parametrize("family", [*tiny.FAMILIES, *tiny.CAUSAL, *tiny.SEQ2SEQ])
def test_a_model_as_transformers_builds_it_has_no_foreign_code(family):
    assert foreign_code(tiny.build(family)[0]) is None


def test_an_adapter_s_hidden_state_counts():
    model, tokenizer = tiny.build()
    model.bert.embeddings.LayerNorm = adapter = Adapter(model.bert.embeddings.LayerNorm)
    backend = ps.load_model(model, tokenizer)
    for adapter.strength[0] in (1.0, 0.1):
        assert our_scores(backend, TEMPLATE, "Rome", CITIES) == plain("bert", model, tokenizer)


def test_written_replies_follow_a_hook_too():
    parts = tiny.build("gpt2")
    backend = ps.load_model(*parts)

    def written():
        return next(ps.complete(backend, TEMPLATE, ["Rome"], max_tokens=3))["log_probabilities"]

    clean = written()
    with hooked(parts[0]):
        assert written() != pytest.approx(clean, abs=1e-3)
    assert written() == clean


def test_the_cache_says_once_that_it_stays_out_and_serves_a_clean_model():
    parts = tiny.build()
    backend = ps.load_model(*parts)

    def queries():
        return ps.evaluate(backend, TEMPLATE, test=facts(3), answers=CITIES, controls="none").cost.queries

    with hooked(parts[0]), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert [queries(), queries()] == [3, 3]
    assert ["cache is not used" in str(each.message) for each in caught] == [True]
    assert [queries(), queries()] == [3, 0]


def test_other_weights_under_a_server_s_name_miss_the_cache():
    with serving("echo") as server:
        our_scores(ps.load_model(server.name), TEMPLATE, "Rome", CITIES)
        with torch.no_grad():
            server.parts[0].transformer.ln_f.weight *= 1.2
        assert our_scores(ps.load_model(server.name), TEMPLATE, "Rome", CITIES) == plain(
            "gpt2", *server.parts
        )
