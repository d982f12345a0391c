"""Divide the concept into cells, and predict a row's cell, so that no label is needed later."""

import warnings
from typing import NamedTuple

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

import erasebench
from erasebench_plugins.erasers.transport_steps.algebra import Ridge, ridge
from erasebench_plugins.numerics.concept_columns import concept_matrix, unit_columns
from erasebench_plugins.types import Array

_MOST_CLASSES = 32
_CELLS_OF_A_NUMBER, _CELLS_OF_A_VECTOR = 4, 8


class Labels(NamedTuple):
    #: The concept as standardised columns.
    columns: Tensor
    #: Each row's cell, from 0. No cell is empty.
    cells: Tensor

    @property
    def members(self) -> Tensor:
        return nn.functional.one_hot(self.cells).double()


def labels_of(concept: erasebench.Concept) -> Labels:
    """Cells are classes, of which the rarest may share one, or k-means clusters of numbers."""
    columns = unit_columns(concept_matrix(concept))
    if concept.kind == "categorical":
        ranks = np.argsort(np.argsort(-np.bincount(concept.values), kind="stable"))
        cells = np.minimum(ranks[concept.values], _MOST_CLASSES - 1)
    else:
        cells = _clusters(columns)
    return Labels(torch.tensor(columns), torch.tensor(np.unique(cells, return_inverse=True)[1]))


def _clusters(columns: Array) -> Array:
    wanted = _CELLS_OF_A_NUMBER if columns.shape[1] == 1 else _CELLS_OF_A_VECTOR
    count = min(wanted, len(np.unique(columns, axis=0)))
    return np.asarray(KMeans(count, n_init=2, random_state=0).fit_predict(columns))


def tamed_squares(rows: Tensor) -> Tensor:
    """Capped at five times the typical entry, so that a wild value cannot decide."""
    return rows.square().clamp(max=25)


class CellRouter(nn.Module):
    """The chance of each cell, from a row's columns and their squares."""

    slopes: Tensor
    square_slopes: Tensor
    offset: Tensor

    def __init__(self, slopes: Tensor, square_slopes: Tensor, offset: Tensor):
        super().__init__()
        self.register_buffer("slopes", slopes)
        self.register_buffer("square_slopes", square_slopes)
        self.register_buffer("offset", offset)

    def forward(self, x: Tensor) -> Tensor:
        logits = x @ self.slopes + tamed_squares(x) @ self.square_slopes + self.offset
        return logits.softmax(dim=1)


def fit_router(x: Tensor, labels: Labels) -> tuple[CellRouter, Tensor]:
    """The router, and the chances that each of these rows would get as a new row."""
    plain = ridge(x, labels.columns)
    plain = plain._replace(slopes=torch.cat([plain.slopes, torch.zeros_like(plain.slopes)]))
    curved = ridge(torch.cat([x, tamed_squares(x) / 2], dim=1), labels.columns)
    fit = min(plain, curved, key=lambda each: each.error)
    weights, bias = _calibration(fit, labels.cells)
    slopes, square_slopes = (fit.slopes @ weights).chunk(2)
    router = CellRouter(slopes, square_slopes / 2, fit.offset @ weights + bias)
    return router, (fit.left_out @ weights + bias).softmax(dim=1)


def _calibration(fit: Ridge, cells: Tensor) -> tuple[Tensor, Tensor]:
    """From predictions to logits."""
    if fit.error >= 1:  # No better than the mean. Left-out predictions then mirror the labels.
        sizes = cells.bincount().double()
        return sizes.new_zeros(fit.slopes.shape[1], len(sizes)), sizes.log()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Separable cells have no optimum.
        model = LogisticRegression(C=100, max_iter=200).fit(fit.left_out.numpy(), cells.numpy())
    weights, bias = torch.tensor(model.coef_.T), torch.tensor(model.intercept_)
    if len(bias) == 1:
        return torch.cat([0 * weights, weights], dim=1), torch.cat([0 * bias, bias])
    return weights, bias
