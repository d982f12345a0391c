"""The base class of centring and ComBat, which scale and shift each column by the row's class."""

from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

import erasebench
from erasebench_plugins.numerics.streaming import Moments
from erasebench_plugins.types import Array


class ClassMapEraser(erasebench.Eraser):
    """An eraser that maps a row x of class c to (x − centre_c) × scale_c + the mean of all rows.

    It is an oracle: `transform` must be told each row's class. A subclass chooses the centres and
    scales, in `_scales_and_centres`.

    Attributes:
        scales_: each class's factor for each column, of shape (n_classes + 1, width).
        shifts_: what is added after that factor, of the same shape. The last row of both is for a
            class that was not seen in the fit. That class has the code −1, and its rows stay as
            they are.
    """

    method_family = "batch correction"
    concept_kinds = ("categorical",)
    needs_concept = True
    keeps_axes = True
    new_class = "is left as it is"  # This describes a row of an unseen class.

    def _scales_and_centres(
        self, counts: Array, means: Array, variances: Array
    ) -> tuple[Array, Array]:
        """Return the scale and the centre of each class and column.

        `counts` has each class's number of rows. `means`, `variances` and both results have the
        shape (n_classes, width).
        """
        raise NotImplementedError

    def fit(self, X: Array, y: Array | None = None, *, concept: erasebench.Concept) -> Self:
        """Measure each class's means and variances, and derive its scales and shifts from them."""
        codes, counts = np.unique(concept.values, return_counts=True)
        class_moments = [Moments(X, rows=concept.values == code) for code in codes]
        means = np.array([moments.mean for moments in class_moments])
        variances = np.array([moments.variances for moments in class_moments])
        scales, centres = self._scales_and_centres(counts, means, variances)

        self.scales_ = np.ones((len(concept.classes) + 1, X.shape[1]))
        self.shifts_ = np.zeros_like(self.scales_)
        self.scales_[codes] = scales
        self.shifts_[codes] = Moments(X).mean - centres * scales
        return self

    def transform(self, X: Array, *, concept: erasebench.Concept) -> Array:  # type: ignore[override]
        """Scale and shift each row by the amounts for its class."""
        codes = concept.values
        return np.asarray(X * self.scales_[codes] + self.shifts_[codes], X.dtype)

    def to_torch(self) -> nn.Module:
        """Return the fitted map as a module that takes rows and their class codes."""
        return _ClassMap(self.scales_, self.shifts_)


class _ClassMap(nn.Module):
    """A module that looks up a scale and a shift for each row, in tables with a row per class."""

    scales: Tensor
    shifts: Tensor

    def __init__(self, scales: Array, shifts: Array) -> None:
        super().__init__()
        self.register_buffer("scales", torch.tensor(scales).float())
        self.register_buffer("shifts", torch.tensor(shifts).float())

    def forward(self, x: Tensor, codes: Tensor) -> Tensor:
        """Scale and shift each row by the amounts for its class code."""
        return x * self.scales[codes] + self.shifts[codes]
