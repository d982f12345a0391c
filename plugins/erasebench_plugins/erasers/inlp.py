"""INLP: train one linear classifier after another, and project off the weights of each."""

from collections.abc import Callable
from typing import ClassVar, Literal

import numpy as np
from sklearn.linear_model import SGDClassifier

from erasebench_plugins.erasers.linear.linear_svm import SquaredHingeSVM
from erasebench_plugins.erasers.linear.projection import new_directions, project_out
from erasebench_plugins.erasers.linear.projection_eraser import ProjectionEraser
from erasebench_plugins.types import Array, Bins, Count, Positive, Seed

# By default, about this many directions are removed, like the authors' 35 rounds on two classes.
_DEFAULT_DIRECTIONS = 35
# A classifier whose scores have less variance than this has zero weights, up to rounding.
_LEAST_SCORE_VARIANCE = 1e-6

#: A function that trains one round's classifiers on the rows without the subspace that it is given,
#: and returns their weights as columns.
_Trainer = Callable[[Array], Array]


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
        classifier: "sgd" replaces the SVM by the KRaM paper's logistic regression, which is trained
            by SGD on the rows as they are. It is far slower, and has no use for `C`. Its weights
            are noisy and never vanish, so every round removes further directions.
    """

    name = "inlp"
    revision = 2
    method_family = "linear"
    #: Its name in tables for these kinds of concept. Q is for quantised: cut into bins.
    shown_as: ClassVar = {"continuous": "INLP_Q", "vector": "INLP_Q"}
    search_space: ClassVar = {"rounds": (1, 100, "log"), "C": (1e-5, 1e4, "log")}
    tradeoff = "rounds"
    citation = (
        "Shauli Ravfogel, Yanai Elazar, Hila Gonen, Michael Twiton, Yoav Goldberg 2020. Null It "
        "Out: Guarding Protected Attributes by Iterative Nullspace Projection. arXiv:2004.07667."
    )

    def __init__(
        self,
        rounds: Count | None = None,
        C: Positive = 1.0,
        bins: Bins = 10,
        classifier: Literal["svm", "sgd"] = "svm",
        random_state: Seed = None,
    ):
        self.rounds = rounds
        self.C = C
        self.bins = bins
        self.classifier = classifier
        self.random_state = random_state

    def _find_subspace(self, X: Array, codes: Array, n_concept_dimensions: int) -> Array:
        """Run the rounds, and return an orthonormal basis of the weights of all their classifiers.

        `codes` has each row's class or bin in one dimension of the concept. The default number of
        rounds is shared among all `n_concept_dimensions`.
        """
        # Two classes need one classifier. More classes get one each, against all the others.
        classes = np.unique(codes)
        positive_classes = classes[1:] if len(classes) == 2 else classes
        directions_per_round = len(positive_classes) * n_concept_dimensions
        rounds = self.rounds or max(1, _DEFAULT_DIRECTIONS // directions_per_round)
        if self.classifier == "svm":
            train = _svm_trainer(X, codes, positive_classes, self.C)
        else:
            train = _sgd_trainer(X, codes, self.random_state)

        basis = np.empty((X.shape[1], 0))
        for _ in range(rounds):
            directions = new_directions(basis, train(basis))
            if directions.size == 0:
                break
            basis = np.hstack([basis, directions])
        return basis

    def expected_seconds(self, rows: int, width: int) -> float:
        """Estimate the seconds to fit data of this shape on one core, by an empirical formula."""
        if self.classifier == "sgd":
            return (self.rounds or _DEFAULT_DIRECTIONS) * 1.4e-6 * rows * width
        return 0.1 + 5e-10 * rows * width**2


def _svm_trainer(X: Array, codes: Array, positive_classes: Array, C: float) -> _Trainer:
    """Return a function that refits an exact SVM for each positive class, against the others."""
    signs_by_class = np.where(codes == positive_classes[:, None], 1.0, -1.0)
    rows = _design_matrix(X)
    gram = rows.T @ rows
    svms = [SquaredHingeSVM(rows, gram, signs, C) for signs in signs_by_class]

    def train(removed: Array) -> Array:
        """Return the SVMs' weights, without those that have vanished."""
        weights = np.column_stack([svm.fit_weights(removed=removed) for svm in svms])
        # The Gram matrix's last row and column belong to the intercept.
        sums_of_squared_scores = (weights * (gram[:-1, :-1] @ weights)).sum(axis=0)
        return np.asarray(weights[:, sums_of_squared_scores > _LEAST_SCORE_VARIANCE * len(X)])

    return train


def _sgd_trainer(X: Array, codes: Array, random_state: int | None) -> _Trainer:
    """Return a function that trains new logistic regressions, with the KRaM authors' settings."""
    # The authors wait for 50 epochs without progress. scikit-learn's 5 remove as many directions.
    classifier = SGDClassifier(
        "log_loss", alpha=1e-5, tol=1e-4, random_state=np.random.RandomState(random_state)
    )

    def train(removed: Array) -> Array:
        """Return the regressions' weights."""
        return np.asarray(classifier.fit(project_out(X, removed), codes).coef_.T, np.float64)

    return train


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
