"""Oracles that scale and shift each column, by an amount that depends on the row's class."""

from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

import erasebench
from erasebench_plugins.numerics.streaming import Moments
from erasebench_plugins.types import Array


class ClassMapEraser(erasebench.Eraser):
    """Subclasses write `_scales_and_centres`."""

    method_family = "batch correction"
    concept_kinds = ("categorical",)
    needs_concept = keeps_axes = True
    new_class = "is left as it is"

    def _scales_and_centres(
        self, counts: Array, means: Array, variances: Array
    ) -> tuple[Array, Array]:
        """From a row for each class. Its rows become (x − centre) × scale + the common mean."""
        raise NotImplementedError

    def fit(self, X: Array, y: Array | None = None, *, concept: erasebench.Concept) -> Self:
        codes, counts = np.unique(concept.values, return_counts=True)
        classes = [Moments(X, rows=concept.values == code) for code in codes]
        means = np.array([each.mean for each in classes])
        variances = np.array([each.variances for each in classes])
        scales, centres = self._scales_and_centres(counts, means, variances)
        # The last row is for a new class, whose code is −1.
        self.scales_ = np.ones((len(concept.classes) + 1, X.shape[1]))
        self.shifts_ = np.zeros_like(self.scales_)
        self.scales_[codes], self.shifts_[codes] = scales, Moments(X).mean - centres * scales
        return self

    def transform(self, X: Array, *, concept: erasebench.Concept) -> Array:  # type: ignore[override]
        return np.asarray(X * self.scales_[concept.values] + self.shifts_[concept.values], X.dtype)

    def to_torch(self) -> nn.Module:
        return _ClassMap(self.scales_, self.shifts_)


class _ClassMap(nn.Module):
    scales: Tensor
    shifts: Tensor

    def __init__(self, scales: Array, shifts: Array) -> None:
        super().__init__()
        self.register_buffer("scales", torch.tensor(scales).float())
        self.register_buffer("shifts", torch.tensor(shifts).float())

    def forward(self, x: Tensor, codes: Tensor) -> Tensor:
        return x * self.scales[codes] + self.shifts[codes]
