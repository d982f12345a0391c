"""Quadratic LEACE: give all classes one mean and one covariance.

*Dead* columns, which do not vary, are left out of the fit. The others are called *live*.
"""

from typing import ClassVar

import numpy as np

import erasebench
from erasebench_plugins.erasers.inputs.live_eraser import ClosedFormEraser
from erasebench_plugins.erasers.linear.covariances import gaussian_transport_map, shrink_covariance
from erasebench_plugins.numerics.streaming import Moments
from erasebench_plugins.types import Array

# The search for the barycentre ends after this many iterations, or at this relative change.
_MOST_ITERATIONS = 100
_TOLERANCE = 1e-7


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

    def _fit_moments(self, moments: Moments, y: Array | None, concept: erasebench.Concept) -> None:
        """Store each class's code, its mean, and the map from its covariance to the barycentre."""
        self.codes_, counts = np.unique(concept.values, return_counts=True)
        means = []
        sigmas = []
        for code in self.codes_:
            class_moments = moments.select_rows(concept.values == code)
            sigma = class_moments.covariance()
            if self.shrinkage:
                sigma = shrink_covariance(sigma, class_moments.count)
            means.append(class_moments.mean)
            sigmas.append(sigma)
        common_sigma = wasserstein_barycentre(sigmas, weights=counts / moments.count)
        self.means_ = np.stack(means)
        self.maps_ = np.stack([gaussian_transport_map(sigma, common_sigma) for sigma in sigmas])

    def transform(self, X: Array, *, concept: erasebench.Concept) -> Array:  # type: ignore[override]
        """Apply to each row the affine map of its class."""
        unseen_codes = np.setdiff1d(concept.values, self.codes_)
        if len(unseen_codes) > 0:
            unseen_class = concept.classes[unseen_codes[0]]
            raise erasebench.InputError(
                f"The class {unseen_class!r} had no rows at fit time. Fit with some."
            )
        erased = self._select_live_columns(X)
        # The authors' code, too, gives all classes the same weight here, whatever their sizes.
        common_mean = self.means_.mean(axis=0)
        for code, mean, T in zip(self.codes_, self.means_, self.maps_, strict=True):
            in_class = concept.values == code
            erased[in_class] = (erased[in_class] - mean) @ T + common_mean
        return self._restore_dead_columns(erased, like=X)

    def expected_seconds(self, rows: int, width: int) -> float:
        """Estimate the seconds to fit data of this shape on one core, by an empirical formula."""
        return 0.1 + 3e-8 * width**3


def wasserstein_barycentre(sigmas: list[Array], weights: Array) -> Array:
    """Return the covariance S of the Gaussian that is nearest to several centred Gaussians.

    Their covariances are `sigmas`, and nearness is the mean cost of optimal transport, weighted by
    `weights`. S is found by fixed-point iteration. At the fixed point, the weighted mean of the
    optimal transport maps from S to each of `sigmas` is the identity.
    """
    S: Array = np.average(sigmas, axis=0, weights=weights)
    for _ in range(_MOST_ITERATIONS):
        maps = [gaussian_transport_map(S, sigma) for sigma in sigmas]
        mean_map = np.average(maps, axis=0, weights=weights)
        previous = S
        S = mean_map @ S @ mean_map
        if np.linalg.norm(S - previous) <= _TOLERANCE * np.linalg.norm(S):
            break
    return S
