"""Oracle LEACE: the least change that hides the concept from linear models, if it is known."""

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

    The output is x − Σ_xz Σ_zz⁺(z − mean z).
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

    def _solve(self, moments: Moments, y: Array | None, concept: erasebench.Concept) -> None:
        z = _labels(concept)
        self.label_mean_ = z.mean(axis=0)
        # Unit variance, so that neither a unit nor a rare class decides the rank.
        spreads = np.where(np.ptp(z, axis=0) > 0, z.std(axis=0), np.inf)
        inverse = np.linalg.pinv((z - self.label_mean_) / spreads, 1e-10)
        slopes = moments.covariance_with(inverse.T).T * moments.count
        self.slopes_ = slopes / spreads[:, None]

    def transform(self, X: Array, *, concept: erasebench.Concept) -> Array:  # type: ignore[override]
        explained = (_labels(concept) - self.label_mean_) @ self.slopes_
        return self._widened(self._live(X) - explained, like=X)


def _labels(concept: erasebench.Concept) -> Array:
    """As a matrix in their own units, which no batch can change."""
    if concept.kind == "categorical":
        return concept_matrix(concept)
    return concept.values if concept.kind == "vector" else concept.values[:, None]
