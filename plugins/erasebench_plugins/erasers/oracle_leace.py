"""Oracle LEACE: the least change that hides each row's known concept from linear models.

*Dead* columns, which do not vary, are left out of the fit. The others are called *live*.
"""

import numpy as np

import erasebench
from erasebench_plugins.erasers.inputs.live_eraser import ClosedFormEraser
from erasebench_plugins.numerics.concept_columns import concept_matrix
from erasebench_plugins.numerics.streaming import Moments
from erasebench_plugins.types import Array


class OracleLEACE(ClosedFormEraser):
    """Subtracts from each row the part that its concept predicts linearly.

    That is a smaller edit than LEACE's, with the same guarantee against linear models. It is an
    oracle: it must be told the concept of every row that it erases.

    For a row x with the concept z, the output is x − Σ_xz Σ_zz⁺(z − mean z).
    """

    name = "oracle-leace"
    method_family = "linear"
    concept_kinds = ("categorical", "continuous", "vector")
    needs_concept = True
    citation = (
        "Nora Belrose, David Schneider-Joseph, Shauli Ravfogel, Ryan Cotterell, Edward Raff, "
        "Stella Biderman 2023. LEACE: Perfect Linear Concept Erasure in Closed Form. "
        "arXiv:2306.03819."
    )

    def _fit_moments(self, moments: Moments, y: Array | None, concept: erasebench.Concept) -> None:
        """Fit a least-squares regression of X on the concept, and store its slopes."""
        z = _label_matrix(concept)
        self.label_mean_ = z.mean(axis=0)
        # Each label column gets unit variance, so that neither its unit nor a rare class decides
        # the rank. A constant column is divided by infinity, and so gets no slope.
        label_stds = np.where(np.ptp(z, axis=0) > 0, z.std(axis=0), np.inf)
        pseudo_inverse = np.linalg.pinv((z - self.label_mean_) / label_stds, rcond=1e-10)
        # This is the pseudo-inverse times the centred X, computed in blocks of rows.
        slopes = moments.covariance_with(pseudo_inverse.T).T * moments.count
        self.slopes_ = slopes / label_stds[:, None]

    def transform(self, X: Array, *, concept: erasebench.Concept) -> Array:  # type: ignore[override]
        """Subtract from each row the regression's prediction for its concept."""
        predicted = (_label_matrix(concept) - self.label_mean_) @ self.slopes_
        return self._restore_dead_columns(self._select_live_columns(X) - predicted, like=X)


def _label_matrix(concept: erasebench.Concept) -> Array:
    """Return the labels as a matrix: one-hot for classes, and otherwise in their own units.

    They are not standardised, since a row's output would then depend on the rest of its batch.
    """
    if concept.kind == "categorical":
        return concept_matrix(concept)
    if concept.kind == "continuous":
        return concept.values[:, None]
    return concept.values
