"""The minimax game of the erasers RLACE and KCE: a linear classifier against a projection.

A logistic regression with weights θ reads the classes from X(I − Q), and lowers its cross-entropy.
Its opponent changes Q to raise that loss. Q stands for the subspace to remove, relaxed so that it
can follow a gradient: it is any symmetric matrix with eigenvalues in [0, 1] that sum to the wanted
rank. The set of these matrices is called the Fantope.

Each gradient of Q has a rank of only two per class. So Q is kept as its leading eigenpairs, and is
updated within their span. For d columns, a step then costs O(d), whereas decomposing all of Q costs
O(d³).
"""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import erasebench
from erasebench_plugins.erasers.linear.projection import project_out
from erasebench_plugins.numerics.scaling import standardise_jointly
from erasebench_plugins.types import Array

# Eigenpairs of Q that are kept beyond its rank.
_EXTRA_EIGENPAIRS = 8
# About how many times in a game the projection is tested with a newly trained classifier.
_CHECKS = 20
# Embeddings need about 30 steps. On a kernel's features, so many from the last solution do as well
# as the usual 100 from zero.
_REFEREE_STEPS = 50
# The inputs are scaled to this variance along their widest axis, so that one learning rate suits
# any spectrum.
_WIDEST_VARIANCE = 5.0
# The running mean of the size of Q's gradient looks back about this many steps.
_AVERAGING_STEPS = 100


class RelaxedProjection(NamedTuple):
    """The matrix Q, held as its leading eigenpairs in rising order."""

    #: Orthonormal columns, of shape (width, n_eigenpairs).
    eigenvectors: Array
    #: Numbers in [0, 1] that sum to the rank, of shape (n_eigenpairs,).
    eigenvalues: Array

    def remove_from(self, weights: Array) -> Array:
        """Return (I − Q)·weights."""
        coordinates = self.eigenvalues[:, None] * (self.eigenvectors.T @ weights)
        return np.asarray(weights - self.eigenvectors @ coordinates)

    def leading_basis(self, rank: int) -> Array:
        """Return the `rank` leading eigenvectors, which span the nearest true projection."""
        return self.eigenvectors[:, -rank:]


class _Classifier:
    """The player that reads the classes: a logistic regression on centred rows.

    `codes` has each row's class, and `priors` has each class's share of the rows.

    Attributes:
        theta: the weights, of shape (width, n_classes). Two classes need only one column.
    """

    def __init__(self, X: Array, codes: Array, priors: Array):
        self._X = X
        one_hot = np.eye(len(priors))[codes]
        # The intercepts are fixed at those of a classifier that knows nothing about centred rows.
        if len(priors) == 2:
            self._targets = one_hot[:, 1:]
            self._intercepts = np.log(priors[1:] / priors[0])
        else:
            self._targets = one_hot
            self._intercepts = np.log(priors)
        self.theta = np.zeros((X.shape[1], self._targets.shape[1]))

    def gradient(self, Q: RelaxedProjection, batch_size: int, rng: np.random.Generator) -> Array:
        """Return the gradient of the cross-entropy with respect to (I − Q)θ.

        It is computed on a new random batch, or on all rows if there are no more than `batch_size`.
        """
        n_rows = len(self._X)
        batch = rng.integers(n_rows, size=batch_size) if batch_size < n_rows else slice(None)
        inputs = self._X[batch]
        logits = inputs @ Q.remove_from(self.theta) + self._intercepts
        probabilities = expit(logits) if logits.shape[1] == 1 else softmax(logits, axis=1)
        return np.asarray(inputs.T @ (probabilities - self._targets[batch]) / len(inputs))


def play(
    X: Array,
    codes: Array,
    *,
    rank: int | None,
    steps: int,
    batch_size: int,
    learning_rate: float,
    weight_decay: float,
    tolerance: float,
    rng: np.random.Generator,
    start_from_data: bool = False,
) -> Array:
    """Play the game, and return the directions whose removal hurt a new classifier most.

    Args:
        X: the rows, of shape (n_rows, width).
        codes: each row's class.
        rank: the number of directions to remove. The default is one fewer than the classes, which
            is the least that can hide them in general.
        steps: the most steps that each player takes.
        batch_size: the number of rows in each step.
        learning_rate: the step size of both players at the start.
        weight_decay: the penalty on the classifier's weights.
        tolerance: the game ends once a new classifier's accuracy is this near the majority rate.
        rng: draws the start and the batches.
        start_from_data: start Q from random directions within the span of the rows. Otherwise, they
            are uniformly random.

    Returns:
        An orthonormal basis, of shape (width, rank).
    """
    n_rows, width = X.shape
    X = standardise_jointly(X)
    widest_variance = np.linalg.eigvalsh(X.T @ X / n_rows)[-1]
    X *= np.sqrt(_WIDEST_VARIANCE / max(widest_variance, 1))

    _, codes, counts = np.unique(codes, return_inverse=True, return_counts=True)
    priors = counts / n_rows
    rank = rank or min(len(priors) - 1, width)
    if rank > width:
        raise erasebench.InputError(
            f"rank={rank}, but there are only {width} dimensions. Lower it."
        )

    classifier = _Classifier(X, codes, priors)
    Q = _random_projection(X, rank, rng, start_from_data)
    referee = _Referee(X, codes)
    best_basis = Q.leading_basis(rank)
    highest_loss = -np.inf
    mean_squared_size = 0.0
    for step in range(1, steps + 1):
        # At a constant rate, the batches' noise would keep Q a few degrees off the equilibrium.
        step_size = learning_rate * (1 - (step - 1) / steps) ** 2

        # Q's step. Its gradient is −gradient·θᵀ, which vanishes while the classifier wins easily.
        # So the step is divided by the running root mean square of that gradient's size.
        gradient = classifier.gradient(Q, batch_size, rng)
        squared_size = np.square(gradient).sum() * np.square(classifier.theta).sum()
        mean_squared_size += (squared_size - mean_squared_size) / min(step, _AVERAGING_STEPS)
        gradient *= -step_size / np.sqrt(mean_squared_size + 1e-30)
        Q = ascend(Q, gradient, classifier.theta, rank)

        # The classifier's step.
        gradient = Q.remove_from(classifier.gradient(Q, batch_size, rng))
        classifier.theta -= step_size * (gradient + weight_decay * classifier.theta)

        # The game oscillates, so the last projection need not be the best.
        if step % max(1, steps // _CHECKS) == 0 or step == steps:
            basis = Q.leading_basis(rank)
            loss, accuracy = referee.score(basis)
            if loss > highest_loss:
                best_basis = basis
                highest_loss = loss
                if accuracy <= priors.max() + tolerance:
                    break
    return best_basis.copy()


def _random_projection(
    X: Array, rank: int, rng: np.random.Generator, start_from_data: bool
) -> RelaxedProjection:
    """Return a Q to start from, with random eigenvectors and equal eigenvalues."""
    width = X.shape[1]
    n_eigenpairs = min(width, rank + _EXTRA_EIGENPAIRS)
    directions = rng.standard_normal((width, n_eigenpairs))
    if start_from_data:
        # The game never corrects a start along an axis where the rows hardly vary, such as the one
        # that a LayerNorm removes. The projection would then write the concept into that axis.
        directions = X.T @ (X @ directions)
    eigenvectors = np.linalg.qr(directions).Q
    return RelaxedProjection(eigenvectors, np.full(n_eigenpairs, rank / n_eigenpairs))


def ascend(Q: RelaxedProjection, left: Array, right: Array, rank: int) -> RelaxedProjection:
    """Add the symmetric part of left·rightᵀ to Q, and project the sum back on the Fantope.

    `left` and `right` have the shape (width, n_classes). The work is done within the span of their
    columns and of Q's eigenvectors, so no matrix of shape (width, width) is formed.
    """
    span, coordinates = np.linalg.qr(np.hstack([Q.eigenvectors, left, right]))
    boundaries = np.cumsum([len(Q.eigenvalues), left.shape[1]])
    vectors_in_span, left_in_span, right_in_span = np.split(coordinates, boundaries, axis=1)

    current = (vectors_in_span * Q.eigenvalues) @ vectors_in_span.T
    update = left_in_span @ right_in_span.T
    eigenvalues, rotation = np.linalg.eigh(current + (update + update.T) / 2)

    leading = slice(-(rank + _EXTRA_EIGENPAIRS), None)
    return RelaxedProjection(
        eigenvectors=span @ rotation[:, leading],
        eigenvalues=project_on_fantope(eigenvalues[leading], rank),
    )


def project_on_fantope(eigenvalues: Array, rank: int) -> Array:
    """Return the nearest eigenvalues that lie in [0, 1] and sum to `rank`.

    They are clip(λ − t, 0, 1) for one threshold t. Their sum is piecewise linear in t, so t is
    found exactly by interpolating between the knots.
    """
    knots = np.sort(np.concatenate([eigenvalues, eigenvalues - 1]))[::-1]
    sums_at_knots = np.clip(eigenvalues - knots[:, None], 0, 1).sum(axis=1)
    threshold = np.interp(rank, sums_at_knots, knots)
    return np.asarray(np.clip(eigenvalues - threshold, 0, 1))


class _Referee:
    """Tests projections, by fitting a logistic regression on what each leaves.

    RLACE's authors take the best of three fits. The problem is convex, so one fit is enough, and it
    may start from the solution for the last projection.
    """

    def __init__(self, X: Array, codes: Array):
        self._X = X.astype(np.float32)  # A fit's time goes to reading the rows again and again.
        self._codes = codes
        self._classifier = LogisticRegression(warm_start=True, max_iter=_REFEREE_STEPS)

    def score(self, basis: Array) -> tuple[float, float]:
        """Return the loss and the accuracy on the rows, once these directions are removed."""
        X = project_out(self._X, basis.astype(np.float32))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            self._classifier.fit(X, self._codes)
        probabilities = self._classifier.predict_proba(X).astype(np.float64)
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        accuracy = np.mean(probabilities.argmax(axis=1) == self._codes)
        return float(log_loss(self._codes, probabilities)), float(accuracy)
