import numpy as np
import pytest
from sklearn.metrics import f1_score

from promptsearch.ensemblers.thresholds import fit_thresholds

SHARES = np.array([0.4, 0.2, 0.1, 0.05, 0.05, 0])


def simulated(skill):
    """Independent labels, whose scores each have a bias and a spread of their own."""
    draws = np.random.default_rng(0)
    truths = draws.random((600, 6)) < SHARES
    vectors = np.hstack([4 * truths, np.zeros((600, 14))]) + draws.normal(size=(600, 20))
    prompts = (skill * truths + draws.normal(size=truths.shape)) * np.linspace(0.2, 0.3, 6) + np.linspace(
        -2, -1.7, 6
    )
    return truths, vectors, prompts


def test_without_labels_each_label_is_given_about_as_often_as_it_occurs():
    truths, _, prompts = simulated(skill=6)
    given = fit_thresholds(prompts, None, truths[:0]).log_odds > 0
    assert given.mean(axis=0)[1:] == pytest.approx(SHARES[1:], abs=0.06)
    assert given[:, 0].mean() > 0.2  # It often comes with others, which raises its threshold.
    assert f1_score(truths, given, average="micro") > 0.8


def test_labelled_rows_teach_a_head_that_scores_new_rows_as_it_scored_these():
    truths, vectors, prompts = simulated(skill=1.5)
    fit = fit_thresholds(prompts, vectors, truths[:150])
    log_odds = fit.weight * prompts + vectors @ fit.head.T + fit.offsets
    assert log_odds[150:] == pytest.approx(fit.log_odds[150:])
    alone, together = (
        f1_score(truths[150:], own[150:] > 0, average="micro") for own in (fit.without_labels, log_odds)
    )
    assert together > alone + 0.3


def test_a_labelled_row_does_not_vouch_for_itself():
    draws = np.random.default_rng(0)
    truths = draws.random((60, 4)) < 0.3
    fit = fit_thresholds(draws.normal(size=(60, 4)), draws.normal(size=(60, 300)), truths)
    assert f1_score(truths, fit.log_odds > 0, average="micro") < 0.55


def test_without_labels_the_vectors_steady_the_prompts_decisions():
    truths, vectors, prompts = simulated(skill=3)
    fit = fit_thresholds(prompts, vectors, truths[:0])
    alone, together = (
        f1_score(truths, own > 0, average="micro") for own in (fit.without_labels, fit.log_odds)
    )
    assert together > alone + 0.01
