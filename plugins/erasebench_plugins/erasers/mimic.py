"""MiMiC: make one class look like another in its mean and covariance.

The *router* is a classifier that predicts a row's class, and so chooses the row's map. This eraser
sees only the *live* columns, which are those that vary.
"""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

import erasebench
from erasebench_plugins.erasers.inputs.live_eraser import LiveColumnEraser
from erasebench_plugins.erasers.linear.covariances import (
    covariance,
    default_ridge,
    gaussian_transport_map,
)
from erasebench_plugins.erasers.neural.classifier import dense_codes, fit_router, predict_classes
from erasebench_plugins.numerics.scaling import mean_and_scale
from erasebench_plugins.types import Array, Count, NonNegative, Seed


class MiMiC(LiveColumnEraser):
    """Minimally modified counterfactuals: makes every class look like one target class.

    Each class gets the smallest affine edit that gives it the target's mean and covariance. A
    classifier guesses each row's class, so new rows need no label.

    Args:
        target: the class that stays as it is, by its index in sorted order. All others move.
        match_covariance: if false, only the means are matched.
        ridge: added to each covariance's diagonal, as a share of the columns' mean variance. The
            default grows with the columns per row. The authors use 1e-5.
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

    def _fit_live(self, X: Array, y: Array | None, concept: erasebench.Concept) -> None:
        """Store each class's mean and map, and train `router_`, which guesses a row's class."""
        codes = dense_codes(concept)
        rows_by_class = [X[codes == code] for code in range(codes.max() + 1)]
        if self.target >= len(rows_by_class):
            raise erasebench.InputError(
                f"target={self.target}, but the classes count from 0 to {len(rows_by_class) - 1}."
            )
        self.mean_, self.scale_ = mean_and_scale(X)
        self.class_means_ = np.stack([rows.mean(axis=0) for rows in rows_by_class])
        self.maps_ = self._maps_to_target(rows_by_class)
        self.router_ = fit_router(
            (X - self.mean_) / self.scale_,
            codes,
            hidden=self.hidden,
            epochs=self.epochs,
            random_state=self.random_state,
            device=self.device,
        )

    def _maps_to_target(self, rows_by_class: list[Array]) -> dict[int, Array]:
        """Return the matrix that gives a class the target's covariance, by the class's code.

        The target itself has no entry. Without `match_covariance`, each matrix is the identity.
        """
        width = rows_by_class[0].shape[1]
        identity = np.eye(width)
        moving_codes = [code for code in range(len(rows_by_class)) if code != self.target]
        if not self.match_covariance:
            return dict.fromkeys(moving_codes, identity)

        ridge = self.ridge
        if ridge is None:
            mean_class_size = sum(len(rows) for rows in rows_by_class) // len(rows_by_class)
            ridge = default_ridge(mean_class_size, width)
        sigmas = [covariance(rows) + ridge * self.scale_**2 * identity for rows in rows_by_class]
        return {
            code: gaussian_transport_map(sigmas[code], sigmas[self.target]) for code in moving_codes
        }

    def _transform_live(self, X: Array) -> Array:
        """Guess each row's class, and move the row to the target by that class's affine map."""
        guessed_codes = predict_classes(self.router_, (X - self.mean_) / self.scale_)
        target_mean = self.class_means_[self.target]
        steered = X.copy()
        for code, T in self.maps_.items():
            in_class = guessed_codes == code
            steered[in_class] = (X[in_class] - self.class_means_[code]) @ T + target_mean
        return steered

    def expected_seconds(self, rows: int, width: int) -> float:
        """Estimate the seconds to fit data of this shape on one core, by an empirical formula."""
        return 0.1 + 3e-9 * width**3 + min(self.epochs, 25) * rows * (6e-6 + 2e-8 * width)
