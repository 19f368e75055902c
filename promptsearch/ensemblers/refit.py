"""Fitting class centres to the training texts' vectors, anchored to the prompts (SimPTC: Fei et al. 2022).

Each round guesses the texts' labels, and from those guesses fits the centres, each model's bias and the
labels' shares. Every score of a training row leaves that row out of the centres, so no row confirms its own
guess, and the labelled rows give a cross-validation at no cost.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax, softmax

from promptsearch.ensemblers.regression import fit_regression
from promptsearch.metrics.naive_bayes import fit_word_counts
from promptsearch.records import Floats, Ints
from promptsearch.scoring.likelihood import likelihood_loss, stack

# What the parts count for without labels.
_OF_PROMPTS, _OF_THE_HEAD = 3.0, 2.0
# An embedding model's scores spread less than a language model's, at the same skill.
_SAY_OF_AN_EMBEDDING_MODEL = 2
# Where a language model's scores vary less than this between texts, what bias is left in them outweighs them.
_DECISIVE_VARIANCE, _LEAST_SAY = 4.0, 0.1
_RIDGE_OF_A_FORECAST = 0.3
_ROUNDS = 15
_SHRINKAGE = 10
# A centre starts with so many rows at the mean of all, so that a few stray guesses make no class.
_ROWS_AT_THE_MEAN = 4
_PULL_OF_THE_BIAS = 0.1
_ROWS_THAT_A_LABEL_IS_WORTH = 4
_PULL = 1.0
# The centres' scores spread more than a regression's.
_OF_CENTRES_BESIDE_A_REGRESSION = 1 / 3
# Shares that are estimated from guesses are smoothed, and count for half.
_ROWS_OF_SMOOTHING, _TRUST_IN_SHARES = 5, 0.5
_ROUNDS_OF_MATCHING = 100


@dataclass(frozen=True)
class Evidence:
    """What is known of the training rows. The labelled ones come first."""

    prompts: list[Floats]
    """For each model, its calibrated scores by row and label, on as many of the first rows as it has read."""
    vectors: Floats | None
    truths: Ints
    texts: list[str]
    """Of the labelled rows."""
    shares: Floats | None = None
    embeds: Sequence[bool] = ()
    """For each model, whether it is an embedding model. By default none is."""
    names: Floats | None = None
    """The vectors of the labels' names, if the head is an embedding model's."""


@dataclass(frozen=True)
class Fit:
    """The parts are each model's prompts, then any head, then any naive Bayes."""

    weights: Floats
    head: Floats | None
    word_head: Floats | None
    prior: Floats
    """A bonus for each label: the log of its share, less the bias that is left in the prompts."""
    parts: list[Floats]
    """Each part's scores for the training rows."""
    scores: Floats
    """Of all together."""


def refit(evidence: Evidence) -> Fit:
    rows, labels = max(map(len, evidence.prompts)), evidence.prompts[0].shape[1]
    truths, known, models = evidence.truths, len(evidence.truths), len(evidence.prompts)
    centres = None if evidence.vectors is None else _Centres(evidence.vectors)
    usual = _usual_weights(evidence)
    judged = min(known, *map(len, evidence.prompts))
    word_head, by_words = fit_word_counts(evidence.texts, truths, labels) if known else (None, None)
    # Only the head's model reads on where the others stop. Their scores there are forecast from its vectors.
    prompts = [centres.extended(own) if centres else own.astype(float) for own in evidence.prompts]
    scores, head = np.einsum("p,prl->rl", usual[:models], prompts), None
    counts_for = np.where(np.arange(rows) < known, _ROWS_THAT_A_LABEL_IS_WORTH, 1.0)
    regression = None
    if known and evidence.vectors is not None and evidence.names is not None:
        regression = fit_regression(evidence.vectors.astype(float), truths, evidence.names)
    for _ in range(_ROUNDS if rows > known else 1):
        guesses = softmax(scores, axis=1)
        guesses[:known] = np.eye(labels)[truths]
        biases = np.stack(
            [_bias(own, guesses[: len(own)], counts_for[: len(own)]) for own in evidence.prompts]
        )
        parts = [own - bias for own, bias in zip(prompts, biases, strict=True)]
        if centres:
            head, by_vectors = centres.fit(guesses * counts_for[:, None])
            if regression:  # Both are linear in the vector, and so make one head.
                head = (_OF_CENTRES_BESIDE_A_REGRESSION * head + regression.head).astype(np.float32)
                by_vectors = _OF_CENTRES_BESIDE_A_REGRESSION * by_vectors + regression.scores
            parts.append(by_vectors)
        prior = _estimated_prior(guesses[known:] if rows > known else guesses, is_guessed=rows > known)
        weights = _cross_validated([part[:judged] for part in parts], truths[:judged], usual, prior)
        scores = np.einsum("p,prl->rl", weights, parts)
        if evidence.shares is not None:
            prior = _matching_prior(scores[known:], evidence.shares)
        scores = scores + prior
    if by_words is None or not _wins(by_words[:judged], scores[:judged], truths[:judged]):
        return Fit(weights, head, None, prior - weights[:models] @ biases, parts, scores)
    parts = [*(part[:judged] for part in parts), by_words[:judged]]
    weights = _cross_validated(parts, truths[:judged], np.append(np.zeros_like(usual), 1), prior)
    # Naive Bayes has no scores for the texts without labels, so theirs stay as they were.
    scores[:judged] = np.einsum("p,prl->rl", weights, parts) + prior
    return Fit(weights, head, word_head, prior - weights[:models] @ biases, parts, scores)


def _usual_weights(evidence: Evidence) -> Floats:
    """Give the weights of the models and of any head. With labels they start plain, and the labels decide."""
    say, heads = np.ones(len(evidence.prompts)), 0 if evidence.vectors is None else 1
    if len(evidence.truths):
        return np.append(say / say.sum(), [1] * heads)
    for place, scores in enumerate(evidence.prompts):
        if evidence.embeds and evidence.embeds[place]:
            say[place] = _SAY_OF_AN_EMBEDDING_MODEL
        else:
            variance = (scores - scores.mean(axis=1, keepdims=True)).var(axis=0).mean()
            say[place] = np.clip(variance / _DECISIVE_VARIANCE, _LEAST_SAY, 1)
    return np.append(_OF_PROMPTS * say / say.sum(), [_OF_THE_HEAD] * heads)


def _bias(scores: Floats, guesses: Floats, counts_for: Floats) -> Floats:
    """Give the part of each label's mean score that its share of the texts does not explain.

    This is the intercept of a ridge regression, score = bias + strength * guess. Where the guesses hardly
    vary, as when all texts have one label, the pull on the bias leaves the scores as they are.
    """
    scores, guesses = (values - values.mean(axis=1, keepdims=True) for values in (scores, guesses))
    mean_score, mean_guess = (np.average(values, axis=0, weights=counts_for) for values in (scores, guesses))
    free = 1 / (1 + _PULL_OF_THE_BIAS)
    together = np.average((scores * guesses).sum(axis=1), weights=counts_for) - free * mean_score @ mean_guess
    spread = np.average((guesses**2).sum(axis=1), weights=counts_for) - free * mean_guess @ mean_guess
    bias: Floats = free * (mean_score - max(0, together / (spread + 1e-9)) * mean_guess)
    return bias


def whitening(vectors: Floats) -> tuple[Floats, Floats]:
    """Give the mean, and the axes along which the covariance, shrunk towards a sphere, is 1."""
    mean = vectors.mean(axis=0, dtype=float)
    _, sizes, axes = np.linalg.svd(vectors - mean, full_matrices=False)
    variances = sizes**2 / len(vectors)
    return mean, axes / np.sqrt(variances + _SHRINKAGE * variances.sum() / vectors.shape[1] + 1e-12)[:, None]


class _Centres:
    """Linear discriminant analysis, with one covariance for all rows."""

    def __init__(self, vectors: Floats) -> None:
        self._mean, self._axes = whitening(vectors)
        self._rows = (vectors - self._mean) @ self._axes.T

    def fit(self, guesses: Floats) -> tuple[Floats, Floats]:
        """Give the head, and each row's scores under the centres of the other rows."""
        sums, counts = guesses.T @ self._rows, guesses.sum(axis=0) + _ROWS_AT_THE_MEAN
        centres = sums / counts[:, None]
        weights = centres @ self._axes
        head = np.column_stack([weights, -weights @ self._mean - (centres**2).sum(axis=1) / 2])
        dots, own, others = self._rows @ sums.T, (self._rows**2).sum(axis=1, keepdims=True), counts - guesses
        lengths = (sums**2).sum(axis=1) - 2 * guesses * dots + guesses**2 * own
        return head.astype(np.float32), (dots - guesses * own) / others - lengths / others**2 / 2

    def extended(self, scores: Floats) -> Floats:
        """Extend the scores of the first rows to all, by a ridge regression on the vectors."""
        read, others = self._rows[: len(scores)], self._rows[len(scores) :]
        if not len(others):
            return scores.astype(float)
        centred = scores - scores.mean(axis=1, keepdims=True)
        likeness, mean = read @ read.T, centred.mean(axis=0)
        ridge = _RIDGE_OF_A_FORECAST * likeness.trace() / len(read) + 1e-12
        coefficients = np.linalg.solve(likeness + ridge * np.eye(len(read)), centred - mean)
        return np.concatenate([scores, mean + others @ (read.T @ coefficients)])


def _estimated_prior(guesses: Floats, *, is_guessed: bool) -> Floats:
    prior: Floats = log_softmax(np.log(guesses.sum(axis=0) + _ROWS_OF_SMOOTHING))
    return prior * (_TRUST_IN_SHARES if is_guessed else 1)


def _matching_prior(unlabelled: Floats, shares: Floats) -> Floats:
    """Give the bonuses under which the unlabelled rows get the labels in these shares."""
    prior: Floats = np.log(shares)
    for _ in range(_ROUNDS_OF_MATCHING if len(unlabelled) else 0):
        prior = prior + np.log(shares / (softmax(unlabelled + prior, axis=1).mean(axis=0) + 1e-12))
    return prior


def _cross_validated(parts: list[Floats], truths: Ints, usual: Floats, prior: Floats) -> Floats:
    """Give the weights under which the labelled rows are likeliest, pulled towards the usual ones."""
    if not len(truths):
        return usual
    return stack(
        likelihood_loss(np.stack(parts), np.eye(len(prior), dtype=bool)[truths], prior), usual, _PULL
    )


def _wins(control: Floats, scores: Floats, truths: Ints) -> bool:
    return bool((control.argmax(axis=1) == truths).sum() > (scores.argmax(axis=1) == truths).sum())
