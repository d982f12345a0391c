"""INLP: train one linear classifier after another, and project off the weights of each."""

from typing import ClassVar

import numpy as np

from erasebench_plugins.erasers.linear.linear_svm import SquaredHingeSVM
from erasebench_plugins.erasers.linear.projection import new_directions
from erasebench_plugins.erasers.linear.projection_eraser import ProjectionEraser
from erasebench_plugins.types import Array, Bins, Count, Positive

# By default, about this many directions are removed, like the authors' 35 rounds on two classes.
_DEFAULT_DIRECTIONS = 35
# A classifier whose scores have less variance than this has zero weights, up to rounding.
_LEAST_SCORE_VARIANCE = 1e-6


class INLP(ProjectionEraser):
    """Iterative nullspace projection: removes the directions that linear classifiers use.

    Each round trains a linear SVM for the concept, and projects the rows off its direction. More
    rounds remove more directions, and with them more of everything else.

    Args:
        rounds: the most rounds. It stops sooner if the classifiers' weights vanish. The default is
            35 for two classes, and otherwise as many as remove about 35 directions in all.
        C: the SVM's penalty on errors, for inputs scaled to a mean variance of 1.
        bins: the number of equal parts into which each dimension of a continuous or vector concept
            is cut.
    """

    name = "inlp"
    revision = 2
    method_family = "linear"
    #: Its name in tables for these kinds of concept. Q is for quantised: cut into bins.
    shown_as: ClassVar = {"continuous": "INLP_Q", "vector": "INLP_Q"}
    search_space: ClassVar = {"rounds": (1, 100, "log"), "C": (1e-4, 100.0, "log")}
    tradeoff = "rounds"
    citation = (
        "Shauli Ravfogel, Yanai Elazar, Hila Gonen, Michael Twiton, Yoav Goldberg 2020. Null It "
        "Out: Guarding Protected Attributes by Iterative Nullspace Projection. arXiv:2004.07667."
    )

    def __init__(self, rounds: Count | None = None, C: Positive = 1.0, bins: Bins = 10):
        self.rounds = rounds
        self.C = C
        self.bins = bins

    def _find_subspace(self, X: Array, codes: Array, n_concept_dimensions: int) -> Array:
        """Run the rounds, and return an orthonormal basis of the weights of all their SVMs.

        `codes` has each row's class or bin in one dimension of the concept. The default number of
        rounds is shared among all `n_concept_dimensions`.
        """
        # Two classes need one SVM. More classes get one each, against all the others.
        classes = np.unique(codes)
        positive_classes = classes[1:] if len(classes) == 2 else classes
        signs_by_class = np.where(codes == positive_classes[:, None], 1.0, -1.0)

        rows = _design_matrix(X)
        gram = rows.T @ rows
        svms = [SquaredHingeSVM(rows, gram, signs, self.C) for signs in signs_by_class]
        rounds = self.rounds or max(1, _DEFAULT_DIRECTIONS // (len(svms) * n_concept_dimensions))

        basis = np.empty((X.shape[1], 0))
        for _ in range(rounds):
            weights = np.column_stack([svm.fit_weights(removed=basis) for svm in svms])
            # The Gram matrix's last row and column belong to the intercept.
            sums_of_squared_scores = (weights * (gram[:-1, :-1] @ weights)).sum(axis=0)
            is_nonzero = sums_of_squared_scores > _LEAST_SCORE_VARIANCE * len(X)
            directions = new_directions(basis, weights[:, is_nonzero])
            if directions.size == 0:
                break
            basis = np.hstack([basis, directions])
        return basis

    def expected_seconds(self, rows: int, width: int) -> float:
        """Estimate the seconds to fit data of this shape on one core, by an empirical formula."""
        return 0.1 + 5e-10 * rows * width**2


def _design_matrix(X: Array) -> Array:
    """Return X centred and scaled to a mean variance of 1, with a last column of ones.

    The work is done in place on one float64 copy, since X may be large.
    """
    rows = np.empty((len(X), X.shape[1] + 1))
    rows[:, -1] = 1
    features = rows[:, :-1]
    features[:] = X
    features -= features.mean(axis=0)
    scale = np.sqrt(np.einsum("ij,ij->", features, features) / X.size)
    if scale > 0:
        features /= scale
    return rows
