"""The logit lens, against hidden states and heads that are taken from plain transformers."""

import numpy as np
import pytest
import torch

import promptsearch as ps
from promptsearch.scoring.cache import MemoryCache
from promptsearch.scoring.meter import Meter
from tests import tiny

ONE_TOKEN, MIXED = ("Paris", "Rome", "Oslo"), ("Paris", "Rome", "New Delhi", "foot ball town")
SUBJECTS = ("town", "great town of the ball", "the town")
HEADS = {
    "bert": lambda model: model.cls,
    "gpt2": lambda model: torch.nn.Sequential(model.transformer.ln_f, model.lm_head),
    "llama": lambda model: torch.nn.Sequential(model.model.norm, model.lm_head),
}


def layers_of(backend, answers, template="[X] is in [Y] ."):
    clozes = [ps.Template(template).fill(subject) for subject in SUBJECTS]
    return clozes, list(backend.layers(clozes, answers, Meter(MemoryCache())))


def among_themselves(scores):
    return torch.tensor(np.array(scores)).log_softmax(dim=-1).numpy()


@torch.no_grad()
def plain_lens(family, model, tokenizer, subject, answer):
    """Give the answer's score at each layer, and the states at the slot."""
    targets = tokenizer(f" {answer}", add_special_tokens=False).input_ids
    if family == "bert":
        ids = tokenizer(f"{subject} is in {' '.join(['[MASK]'] * len(targets))} .").input_ids
        places = [place for place, token in enumerate(ids) if token == tokenizer.mask_token_id]
    else:
        ids = tokenizer(f"{subject} is in {answer}").input_ids
        targets = ids[len(tokenizer(f"{subject} is in").input_ids) :]
        places = list(range(len(ids) - len(targets) - 1, len(ids) - 1))
    output = model(torch.tensor([ids]), output_hidden_states=True)
    # A causal model's last hidden state has been through its norm already.
    logits = [*(HEADS[family](model)(states) for states in output.hidden_states[:-1]), output.logits]
    scores = torch.stack([own[0].log_softmax(dim=-1)[places, targets] for own in logits])
    states = torch.stack([own[0, places[0]] for own in output.hidden_states[:-1]])
    return (scores.mean(dim=1) if family == "bert" else scores.sum(dim=1)).numpy(), states.numpy()


@pytest.mark.parametrize("answers", [ONE_TOKEN, MIXED])
@pytest.mark.parametrize("family", HEADS)
def test_each_layer_is_as_in_plain_transformers(family, answers):
    model, tokenizer = tiny.build(family)
    for subject, found in zip(SUBJECTS, layers_of(ps.load_model(model, tokenizer), answers)[1], strict=True):
        plain = [plain_lens(family, model, tokenizer, subject, answer) for answer in answers]
        expected = among_themselves(np.stack([scores for scores, _ in plain], axis=1))
        assert found.logprobs == pytest.approx(expected, abs=1e-4)
        assert found.states[:-1] == pytest.approx(plain[0][1], abs=1e-4)


@pytest.mark.parametrize("answers", [ONE_TOKEN, MIXED, ("New", "New York", "Rome")])
@pytest.mark.parametrize(
    "family", ["bert", "roberta", "distilbert", "modernbert", "gpt2", "llama", "mistral", "gemma2", "bloom"]
)
def test_the_last_layer_gives_the_model_s_own_scores(family, answers):
    backend = ps.load_model(*tiny.build(family))
    clozes, _ = layers_of(backend, answers)
    if hasattr(backend, "as_read"):
        clozes = [backend.as_read(cloze, answers) for cloze in clozes]
    found = [own.logprobs[-1] for own in backend.layers(clozes, answers, Meter(MemoryCache()))]
    own = ps.score(backend, "[X] is in [Y] .", list(SUBJECTS), answers=answers)
    assert np.array(found) == pytest.approx(among_themselves(np.asarray(own)[0]), abs=1e-4)


def test_all_layers_take_one_query_a_row_and_are_cached():
    backend, meter = ps.load_model(*tiny.build("gpt2")), Meter(MemoryCache())
    clozes = layers_of(backend, ONE_TOKEN)[0]
    for _ in range(2):
        list(backend.layers(clozes, ONE_TOKEN, meter))
    assert meter.queries == len(SUBJECTS)


def test_what_has_no_layers_to_read_is_refused():
    with pytest.raises(ps.ModelError, match="cannot be read one by one"):
        layers_of(ps.load_model(*tiny.build("albert")), ONE_TOKEN)  # Its layers are one module.
    with pytest.raises(ps.InputError, match="slot comes before the input"):
        layers_of(ps.load_model(*tiny.build("gpt2")), ONE_TOKEN, "[Y] has [X] .")
    with pytest.raises(ps.InputError, match="read at the slot"):
        layers_of(ps.load_model(*tiny.build("bert")).scored_by("sentence"), ONE_TOKEN)
