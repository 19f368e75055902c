import numpy as np
import pytest
from scipy.special import log_softmax, softmax
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB

from promptsearch.ensemblers.refit import Evidence, refit
from promptsearch.metrics.naive_bayes import fit_word_counts, word_counts

NONE = np.zeros(0, int)


def simulated(shares=(0.5, 0.5), rows=400, skill=0.4, apart=3.0):
    """Classes that lie apart in one of twenty dimensions, and batch-calibrated prompts with some skill."""
    draws = np.random.default_rng(0)
    truths = draws.choice(len(shares), rows, p=shares)
    vectors = draws.normal(size=(rows, 20)) * np.where(np.arange(20) < len(shares), 1, 0.3)
    vectors[np.arange(rows), truths] += apart
    prompts = skill * np.eye(len(shares))[truths] + draws.normal(0, 0.4, (rows, len(shares)))
    return truths, vectors, prompts - prompts.mean(axis=0)


def accuracy(scores, truths):
    return (scores.argmax(axis=1) == truths).mean()


def test_the_vectors_correct_the_prompts_guesses():
    truths, vectors, prompts = simulated()
    fit = refit(Evidence([prompts], vectors, NONE, []))
    assert accuracy(prompts, truths) < 0.8
    assert accuracy(fit.scores, truths) > 0.88


def test_vectors_that_tell_nothing_leave_the_prompts_as_they_are():
    truths, vectors, prompts = simulated(apart=0, skill=1)
    fit = refit(Evidence([prompts], vectors, NONE, []))
    assert accuracy(fit.scores, truths) == pytest.approx(accuracy(prompts, truths), abs=0.02)


def test_the_head_is_a_shrunk_discriminant_and_a_row_is_scored_without_itself():
    truths, vectors, prompts = simulated(rows=30)
    fit = refit(Evidence([prompts], vectors, truths, ["a"] * 30))
    centred = vectors - vectors.mean(axis=0)
    covariance = centred.T @ centred / 30
    precision = np.linalg.inv(covariance + 10 * np.trace(covariance) / 20 * np.eye(20))

    def plain(row, kept):
        sides = [centred[kept & (truths == label)] for label in (0, 1)]
        centres = [side.sum(axis=0) / (len(side) + 1) for side in sides]
        return [(centred[row] - centre / 2) @ precision @ centre for centre in centres]

    assert fit.head @ [*vectors[7], 1] == pytest.approx(plain(7, np.ones(30, bool)), abs=1e-5)
    assert fit.parts[1][7] == pytest.approx(plain(7, np.arange(30) != 7))


def test_skewed_classes_are_not_forced_into_balance():
    truths, vectors, prompts = simulated((0.85, 0.15), skill=0.8)
    assert (prompts.argmax(axis=1) == 0).mean() < 0.65
    estimated = refit(Evidence([prompts], vectors, NONE, [])).scores
    balanced = refit(Evidence([prompts], vectors, NONE, [], np.array([0.5, 0.5]))).scores
    assert accuracy(estimated, truths) > accuracy(balanced, truths) + 0.1
    known = refit(Evidence([prompts], None, NONE, [], np.array([0.85, 0.15]))).scores
    assert softmax(known, axis=1).mean(axis=0) == pytest.approx([0.85, 0.15], abs=1e-3)
    assert accuracy(known, truths) > accuracy(prompts, truths) + 0.15


@pytest.mark.parametrize("shares", [(0.85, 0.05, 0.05, 0.05), (0.5, 0.5, 0, 0), (1, 0, 0, 0), (0.25,) * 4])
def test_bias_is_told_from_skew(shares):
    draws = np.random.default_rng(0)
    truths, bias = draws.choice(4, 600, p=shares), np.array([-0.4, 0.6, 0, -0.2])
    prompts = 2.5 * np.eye(4)[truths] + bias + draws.normal(0, 0.8, (600, 4))
    fit = refit(Evidence([prompts], None, NONE, []))
    predicted = (fit.weights[0] * prompts + fit.prior).argmax(axis=1)
    assert (predicted == fit.scores.argmax(axis=1)).all()
    assert (predicted == truths).mean() >= accuracy(prompts, truths)
    assert np.bincount(predicted, minlength=4) / 600 == pytest.approx(shares, abs=0.06)


def test_labels_take_the_weight_from_a_model_that_misleads():
    truths, _, prompts = simulated(rows=60, skill=1)
    helpful, misleading = refit(Evidence([prompts, -prompts], None, truths, ["a"] * 60)).weights
    assert helpful > 2
    assert misleading < helpful / 10


def test_word_counts_score_as_scikit_learns_naive_bayes():
    texts, labels = ["good good fun", "fun and good", "dull and bad", "bad bad fun"], np.array([1, 1, 0, 0])
    head, left_out = fit_word_counts(texts, labels, 2)
    counts = CountVectorizer().fit(texts)

    def plain(rows, text):
        model = MultinomialNB(fit_prior=False).fit(counts.transform(texts)[rows], labels[rows])
        return model.predict_log_proba(counts.transform([text]))[0]

    scores = (word_counts(["Good, and new"]) @ head[:, :-1].T)[0]
    assert log_softmax(scores) == pytest.approx(plain([0, 1, 2, 3], "good and new"), abs=1e-5)
    assert log_softmax(left_out[1]) == pytest.approx(plain([0, 2, 3], texts[1]))


def test_a_model_that_read_only_the_first_texts_teaches_the_head_where_the_embeddings_names_mislead():
    """As for a label and its negation, whose sentences an embedding model cannot tell apart."""
    truths, vectors, misleading = simulated(rows=600, skill=-0.2)
    _, _, sure = simulated(rows=600, skill=0.8)
    fit = refit(Evidence([misleading, 8 * sure[:120]], vectors, NONE, [], embeds=[True, False]))
    assert accuracy(misleading, truths) < 0.4
    assert accuracy(fit.parts[2][120:], truths[120:]) > 0.9


def test_a_model_whose_scores_hardly_vary_does_not_give_every_text_its_favourite_label():
    truths, vectors, prompts = simulated(rows=600)
    biased = np.random.default_rng(1).normal([4, 0], 0.5, (120, 2))
    fit = refit(Evidence([prompts, biased], vectors, NONE, [], embeds=[True, False]))
    assert accuracy(fit.scores, truths) > 0.88
