"""The minimax game of RLACE: a linear classifier against a relaxed rank-k projection.

The relaxed projection Q is symmetric, with eigenvalues in [0, 1] and trace k (the Fantope). Each
gradient of Q has rank two per class, so Q is kept as its eigenpairs and updated in their span. A
step then costs O(d), where decomposing all of Q costs O(d³).
"""

import warnings

import numpy as np
from scipy.special import expit, softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import erasebench
from erasebench_plugins.erasers.linear.projection import project_out
from erasebench_plugins.numerics.scaling import standardised
from erasebench_plugins.types import Array

# Eigenpairs of Q that are kept beyond its rank and its newest gradient.
_SPARE_EIGENPAIRS = 8
_CHECKS = 20
# The variance along the inputs' widest axis. Fixing it makes one learning rate suit any spectrum.
_WIDEST_VARIANCE = 5.0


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
    starts_among_rows: bool = False,
) -> Array:
    """An orthonormal basis of the `rank` directions whose removal hurt a fresh classifier most.

    The default rank is one fewer than the classes, the least that can hide them in general.
    """
    rows = standardised(X)
    n, d = rows.shape
    rows *= np.sqrt(_WIDEST_VARIANCE / max(np.linalg.eigvalsh(rows.T @ rows / n)[-1], 1))
    _, codes, counts = np.unique(codes, return_inverse=True, return_counts=True)
    rank = rank or min(len(counts) - 1, d)
    if rank > d:
        raise erasebench.InputError(f"rank={rank}, but there are only {d} dimensions. Lower it.")
    targets = np.eye(len(counts))[codes][:, int(len(counts) == 2) :]
    priors = counts / n
    # Rows are centred, so a classifier that knows nothing has these intercepts.
    intercept = np.log(priors[1:] / priors[0] if len(counts) == 2 else priors)
    theta = np.zeros((d, targets.shape[1]))
    start = rng.standard_normal((d, min(d, rank + _SPARE_EIGENPAIRS)))
    # The game never corrects a start along an axis where the rows hardly vary, such as the one that
    # a LayerNorm removes. The projection would then write the concept into that axis.
    vectors = np.linalg.qr(rows.T @ (rows @ start) if starts_among_rows else start).Q
    values = np.full(vectors.shape[1], rank / vectors.shape[1])

    def relaxed_projection(weights: Array) -> Array:
        return np.asarray(weights - vectors @ (values[:, None] * (vectors.T @ weights)))

    def gradient() -> Array:
        """Of the cross-entropy on a new batch or on all rows, with respect to (I − Q)θ."""
        batch = rng.integers(n, size=batch_size) if batch_size < n else slice(None)
        inputs = rows[batch]
        logits = inputs @ relaxed_projection(theta) + intercept
        predicted = expit(logits) if logits.shape[1] == 1 else softmax(logits, axis=1)
        return np.asarray(inputs.T @ (predicted - targets[batch]) / len(inputs))

    mean_square = 0.0
    best, best_loss = vectors[:, -rank:], -np.inf
    for step in range(1, steps + 1):
        # At a constant rate, the batches' noise keeps Q a few degrees off the equilibrium.
        step_size = learning_rate * (1 - (step - 1) / steps) ** 2
        # Q's gradient vanishes while the classifier wins easily, so its size is evened out.
        slope = gradient()
        square = np.square(slope).sum() * np.square(theta).sum()
        mean_square += (square - mean_square) / min(step, 100)
        slope *= -step_size / np.sqrt(mean_square + 1e-30)
        vectors, values = ascend(vectors, values, slope, theta, rank)
        theta -= step_size * (relaxed_projection(gradient()) + weight_decay * theta)
        if step % max(1, steps // _CHECKS) == 0 or step == steps:
            # The game oscillates, so the last projection need not be the best.
            loss, accuracy = _fresh_classifier(project_out(rows, vectors[:, -rank:]), codes)
            if loss > best_loss:
                best, best_loss = vectors[:, -rank:], loss
                if accuracy <= priors.max() + tolerance:
                    break
    return best.copy()


def ascend(
    vectors: Array, values: Array, left: Array, right: Array, rank: int
) -> tuple[Array, Array]:
    """Add the symmetric part of left·rightᵀ to Q, and project on the Fantope within their span."""
    span, coordinates = np.linalg.qr(np.hstack([vectors, left, right]))
    old, left, right = np.split(coordinates, np.cumsum([len(values), left.shape[1]]), axis=1)
    update = left @ right.T
    values, rotation = np.linalg.eigh((old * values) @ old.T + (update + update.T) / 2)
    kept = slice(-(rank + _SPARE_EIGENPAIRS), None)
    return span @ rotation[:, kept], onto_fantope(values[kept], rank)


def onto_fantope(eigenvalues: Array, rank: int) -> Array:
    """clip(λ − t, 0, 1) for the t that makes the sum `rank`. The sum is piecewise linear in t."""
    knots = np.sort(np.concatenate([eigenvalues, eigenvalues - 1]))[::-1]
    sums = np.clip(eigenvalues - knots[:, None], 0, 1).sum(axis=1)
    return np.asarray(np.clip(eigenvalues - np.interp(rank, sums, knots), 0, 1))


def _fresh_classifier(X: Array, codes: Array) -> tuple[float, float]:
    """Training loss and accuracy. The problem is convex, so one fit is as good as three."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        classifier = LogisticRegression().fit(X, codes)
    return log_loss(codes, classifier.predict_proba(X)), classifier.score(X, codes)
