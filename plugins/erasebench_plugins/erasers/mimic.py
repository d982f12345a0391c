"""MiMiC: make one class look like another in its mean and covariance."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

import erasebench
from erasebench_plugins.erasers.inputs.live_eraser import LiveColumnEraser
from erasebench_plugins.erasers.linear.covariances import covariance, gaussian_map, ridge_for
from erasebench_plugins.erasers.neural.classifier import dense_codes, fit_router, route
from erasebench_plugins.numerics.scaling import centre_and_scale
from erasebench_plugins.types import Array, Count, NonNegative, Seed


class MiMiC(LiveColumnEraser):
    """Minimally modified counterfactuals: makes every class look like one target class.

    Each class gets the smallest affine edit that gives it the target's mean and covariance. A
    classifier guesses each row's class, so new rows need no label.

    Args:
        target: the class that stays as it is, by its place in sorted order. All others move.
        match_covariance: if false, only the means are matched.
        ridge: added to each covariance's diagonal, as a share of the columns' mean variance. The
            default grows with the columns per row. The authors' is 1e-5.
        hidden: the width of the classifier's hidden layer.
        epochs: the most passes of the classifier over the rows.
    """

    name = "mimic"
    revision = 2
    method_family = "transport"
    concept_kinds = ("categorical",)
    check_parameters: ClassVar = {"epochs": 2, "hidden": 8}
    search_space: ClassVar = {
        "ridge": (1e-2, 100.0, "log"),
        "target": [0, 1],
        "match_covariance": [True, False],
    }
    citation = (
        "Shashwat Singh, Shauli Ravfogel, Jonathan Herzig, Roee Aharoni, Ryan Cotterell, "
        "Ponnurangam Kumaraguru 2024. Representation Surgery: Theory and Practice of Affine "
        "Steering. arXiv:2402.09631."
    )

    def __init__(
        self,
        target: Annotated[int, Field(ge=0)] = 1,
        match_covariance: bool = True,
        ridge: NonNegative | None = None,
        hidden: Count = 128,
        epochs: Count = 200,
        random_state: Seed = None,
        device: str = "cpu",
    ):
        self.target = target
        self.match_covariance = match_covariance
        self.ridge = ridge
        self.hidden = hidden
        self.epochs = epochs
        self.random_state = random_state
        self.device = device

    def _learn(self, X: Array, y: Array | None, concept: erasebench.Concept) -> None:
        codes, identity = dense_codes(concept), np.eye(X.shape[1])
        classes = [X[codes == code] for code in range(codes.max() + 1)]
        if self.target >= len(classes):
            raise erasebench.InputError(
                f"target={self.target}, but the classes count from 0 to {len(classes) - 1}."
            )
        self.mean_, self.scale_ = centre_and_scale(X)
        self.class_means_ = np.stack([rows.mean(axis=0) for rows in classes])
        ridge = ridge_for(len(X) // len(classes), X.shape[1]) if self.ridge is None else self.ridge
        sigmas = [covariance(rows) + ridge * self.scale_**2 * identity for rows in classes]
        self.maps_ = {
            code: gaussian_map(sigma, sigmas[self.target]) if self.match_covariance else identity
            for code, sigma in enumerate(sigmas)
            if code != self.target
        }
        self.router_ = fit_router(
            (X - self.mean_) / self.scale_,
            codes,
            hidden=self.hidden,
            epochs=self.epochs,
            random_state=self.random_state,
            device=self.device,
        )

    def _edit(self, X: Array) -> Array:
        return self._steer(X, route(self.router_, (X - self.mean_) / self.scale_))

    def _steer(self, X: Array, codes: Array) -> Array:
        steered, means = X.copy(), self.class_means_
        for code, T in self.maps_.items():
            steered[codes == code] = (X[codes == code] - means[code]) @ T + means[self.target]
        return steered

    def expected_seconds(self, rows: int, width: int) -> float:
        return 0.1 + 3e-9 * width**3 + min(self.epochs, 25) * rows * (6e-6 + 2e-8 * width)
