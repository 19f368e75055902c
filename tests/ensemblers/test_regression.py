import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from promptsearch.ensemblers.regression import fit_regression


@pytest.mark.parametrize("labels", [2, 4])
def test_it_is_scikit_learns_regression_on_the_rows_and_the_names(labels):
    draws = np.random.default_rng(0)
    truths, names = draws.integers(labels, size=40), np.eye(6)[:labels]
    vectors = np.concatenate([names[truths], names]) + draws.normal(0, 0.5, (40 + labels, 6))
    head, scores = fit_regression(vectors, truths, names)
    rows = np.concatenate([vectors[:40], names])
    mean, length = rows.mean(axis=0), np.sqrt(rows.var(axis=0).sum())
    theirs = LogisticRegression(C=10, fit_intercept=False).fit(
        (rows - mean) / length, [*truths, *range(labels)]
    )
    expected = theirs.predict_proba((vectors - mean) / length)
    assert softmax(vectors @ head[:, :-1].T + head[:, -1], axis=1) == pytest.approx(expected, abs=1e-4)
    assert softmax(scores[40:], axis=1) == pytest.approx(expected[40:], abs=1e-4)


def test_a_labelled_row_does_not_vouch_for_itself():
    draws = np.random.default_rng(0)
    truths, vectors = draws.integers(4, size=60), draws.normal(size=(60, 300))
    head, scores = fit_regression(vectors, truths, draws.normal(size=(4, 300)))
    assert ((vectors @ head[:, :-1].T + head[:, -1]).argmax(axis=1) == truths).all()
    assert (scores.argmax(axis=1) == truths).mean() < 0.45
