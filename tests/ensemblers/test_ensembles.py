import numpy as np
import pytest
import torch

import promptsearch as ps
from promptsearch.records import Ranked
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.likelihood import log_linear_loss
from promptsearch.template import Template
from tests.support import CITIES, Simulated, facts, table_of, tagged

A, B, C = map(Template, tagged("a", "b", "c"))


def test_the_two_combinations_on_a_worked_example():
    # Among these two answers, the second template's probabilities are 0.2 and 0.8.
    scores = np.log([[0.9, 0.1], [0.1, 0.4]])
    weights = {A: 0.25, B: 0.75}
    assert np.exp(Ensemble(weights, "linear").merge(scores)) == pytest.approx([0.375, 0.625])
    assert np.exp(Ensemble(weights).merge(scores)) == pytest.approx(
        [0.9**0.25 * 0.1**0.75, 0.1**0.25 * 0.4**0.75]
    )


def test_top_k_weighs_equally():
    finalists = [Ranked(A, 0.9, 10), Ranked(B, 0.1, 10)]
    assert ps.TopK(2, combine="linear").fit(None, finalists) == Ensemble({A: 0.5, B: 0.5}, "linear")


class Noisy(Simulated):
    """Three templates that see the truth through noise of their own, over a common long-tailed prior."""

    def logits(self, text, answers):
        subject, tag = text.split()[:2]
        noise = np.random.default_rng([int(subject[1:]), ord(tag)]).normal(size=len(answers))
        scores = {"a": 1.5, "b": 2.0, "c": 3.0}[tag] * noise - 0.7 * np.log1p(np.arange(len(answers)))
        scores[int(subject[1:]) % len(CITIES)] += 2
        return scores.astype(np.float32)


@pytest.mark.parametrize(
    ("combine", "free_scale"), [("log-linear", True), ("log-linear", False), ("linear", False)]
)
@pytest.mark.parametrize(
    ("extra_answers", "pull", "balance"), [(0, 0, 0), (6000, 0, 0), (0, 5, 0), (0, 0, 1)]
)
def test_learned_weights_are_those_of_a_dense_fit_in_torch(combine, free_scale, extra_answers, pull, balance):
    answers, backend = [*CITIES, *map(str, range(extra_answers))], Noisy({})
    rows = facts(30) + facts(180, 30)[:: len(CITIES)]
    dense = [[backend.logits(each.fill(row["subject"]).text, answers) for each in (A, B, C)] for row in rows]
    scores = torch.tensor(np.array(dense)).double().log_softmax(-1)
    truth = torch.tensor([answers.index(row["object"]) for row in rows])
    by_class = torch.bincount(truth, minlength=len(answers)).clamp(min=1).double() ** -balance
    theta = torch.full((3, 1), -1.0, dtype=torch.double, requires_grad=True)
    optimiser = torch.optim.LBFGS([theta], max_iter=200, line_search_fn="strong_wolfe")

    def loss():
        optimiser.zero_grad()
        weights = theta.exp() if free_scale else theta.softmax(0)
        merged = (
            (weights * scores).sum(1) if combine == "log-linear" else (weights * scores.exp()).sum(1).log()
        )
        value = torch.nn.functional.cross_entropy(merged, truth, weight=by_class)
        value = value + pull * 3 * (weights - 1 / 3).square().sum() / len(rows)
        value.backward()
        return value

    optimiser.step(loss)
    learned = ps.Learned(
        combine=combine, regularisation=pull, sparsity=0, balance=balance, free_scale=free_scale
    )
    fitted = learned.fit(table_of(backend, rows, answers), [Ranked(each, 0, 60) for each in (A, B, C)])
    assert [fitted.weights.get(each, 0) for each in (A, B, C)] == pytest.approx(
        theta.softmax(0).flatten().tolist(), abs=0.01
    )


def test_templates_that_are_all_worse_than_chance_still_get_weights():
    class Contrary(Noisy):
        def logits(self, text, answers):
            return -20 * np.eye(len(answers), dtype="f")[int(text.split()[0][1:]) % len(CITIES)]

    finalists = [Ranked(each, 0, 60) for each in (A, B)]
    fitted = ps.Learned(sparsity=0).fit(table_of(Contrary({}), facts(60)), finalists)
    assert fitted.weights == {A: 0.5, B: 0.5}


@pytest.mark.parametrize("combine", ["log-linear", "linear"])
def test_a_useless_template_is_dropped(combine):
    table = table_of(Simulated({"a": 0.0, "b": 0.95}), facts(100))
    assert ps.Learned(combine=combine).fit(table, [Ranked(A, 0, 100), Ranked(B, 0, 100)]).weights == {B: 1}


@pytest.mark.parametrize("ensembler", [ps.TopK, ps.Learned])
def test_bad_settings_are_refused(ensembler):
    with pytest.raises(ps.InputError, match="cannot be 0"):
        ensembler(0)
    with pytest.raises(ps.InputError, match="It should be 'log-linear' or 'linear'"):
        ensembler(combine="median")


@pytest.mark.parametrize("setting", [{"balance": 2}, {"sparsity": -1}, {"regularisation": float("nan")}])
def test_a_learned_fit_refuses_strengths_out_of_range(setting):
    with pytest.raises(ps.InputError, match=f"{next(iter(setting))}.* should be"):
        ps.Learned(**setting)


def test_a_member_that_only_repeats_another_is_dropped_unless_sparsity_is_off():
    class Echo(Noisy):
        def logits(self, text, answers):
            return super().logits(text.replace(" c ", " a ").replace(" b ", " a "), answers)

    table, finalists = table_of(Echo({}), facts(60)), [Ranked(each, 0, 60) for each in (A, B, C)]
    assert [len(ps.Learned(sparsity=each).fit(table, finalists).weights) for each in (0, 0.5)] == [3, 1]


def test_the_loss_keeps_the_few_answers_that_stand_above_many_tied_ones():
    answers = [*CITIES, *map(str, range(4000))]
    scores = np.zeros(len(answers), np.float32)
    scores[-3:] = 9

    class Bounded(Simulated):
        def logits(self, text, answers):
            return scores

    loss = log_linear_loss(table_of(Bounded({}), facts(1), answers), [A], np.ones(1))
    assert loss(np.ones(1))[0] == pytest.approx(np.log(np.exp(scores).sum()), abs=0.01)
