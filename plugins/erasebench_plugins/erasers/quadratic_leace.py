"""Quadratic LEACE: give all classes one mean and one covariance."""

from typing import ClassVar

import numpy as np

import erasebench
from erasebench_plugins.erasers.inputs.live_eraser import ClosedFormEraser
from erasebench_plugins.erasers.linear.covariances import gaussian_map, shrunk
from erasebench_plugins.numerics.streaming import Moments
from erasebench_plugins.types import Array

_MOST_ITERATIONS = 100


class QuadraticLEACE(ClosedFormEraser):
    """Gives all classes the same mean and the same covariance.

    Each class gets its own affine map, so it needs many more rows than there are columns. It is an
    oracle: it must be told the class of every row that it erases.

    The common distribution is the classes' Gaussian Wasserstein barycentre.

    Args:
        shrinkage: shrink each class's covariance towards a multiple of the identity.
    """

    name = "quadratic-leace"
    method_family = "transport"
    concept_kinds = ("categorical",)
    needs_concept = True
    search_space: ClassVar = {"shrinkage": [True, False]}
    citation = (
        "Nora Belrose, David Schneider-Joseph, Shauli Ravfogel, Ryan Cotterell, Edward Raff, "
        "Stella Biderman 2023. LEACE: Perfect Linear Concept Erasure in Closed Form. "
        "arXiv:2306.03819."
    )

    def __init__(self, shrinkage: bool = True):
        self.shrinkage = shrinkage

    def _solve(self, moments: Moments, y: Array | None, concept: erasebench.Concept) -> None:
        self.codes_, counts = np.unique(concept.values, return_counts=True)
        classes = [moments.of_rows(concept.values == code) for code in self.codes_]
        sigmas = [
            shrunk(rows.covariance(), rows.count) if self.shrinkage else rows.covariance()
            for rows in classes
        ]
        shared = barycentre(sigmas, counts / moments.count)
        self.means_ = np.stack([rows.mean for rows in classes])
        self.maps_ = np.stack([gaussian_map(sigma, shared) for sigma in sigmas])

    def transform(self, X: Array, *, concept: erasebench.Concept) -> Array:  # type: ignore[override]
        if len(unseen := np.setdiff1d(concept.values, self.codes_)):
            raise erasebench.InputError(
                f"The class {concept.classes[unseen[0]]!r} had no rows at fit time. Fit with some."
            )
        edited = self._live(X)
        for code, mean, T in zip(self.codes_, self.means_, self.maps_, strict=True):
            rows = concept.values == code
            edited[rows] = (edited[rows] - mean) @ T + self.means_.mean(axis=0)
        return self._widened(edited, like=X)

    def expected_seconds(self, rows: int, width: int) -> float:
        return 0.1 + 3e-8 * width**3


def barycentre(sigmas: list[Array], shares: Array) -> Array:
    """The covariance S from which the maps to the classes average to the identity."""
    S: Array = np.average(sigmas, axis=0, weights=shares)
    for _ in range(_MOST_ITERATIONS):
        M = np.average([gaussian_map(S, sigma) for sigma in sigmas], axis=0, weights=shares)
        S, previous = M @ S @ M, S
        if np.linalg.norm(S - previous) <= 1e-7 * np.linalg.norm(S):
            break
    return S
