"""The linear algebra on torch tensors that the steps of `transport` and `drop-in` share."""

from typing import NamedTuple

import torch
from torch import Tensor

# A direction with less than this share of the largest variance is rounding error.
_ROUNDING = 1e-10
# The penalties that a ridge regression tries, as multiples of the features' mean variance.
_PENALTIES = torch.logspace(-5, 2, 15).tolist()


def unit_length(rows: Tensor) -> Tensor:
    """Scale each row to length 1. A row that is zero up to rounding stays near zero."""
    return rows / (rows.square().sum(dim=1, keepdim=True) + 1e-12).sqrt()


def capped_squares(rows: Tensor) -> Tensor:
    """Square entries whose typical size is 1, with a cap of 5² so that no outlier dominates."""
    return rows.square().clamp(max=25)


def remove_directions(rows: Tensor, directions: Tensor) -> Tensor:
    """Project the rows off the orthonormal columns of `directions`."""
    return rows - rows @ directions @ directions.T


def leading_axes(rows: Tensor, limit: int | None = None) -> tuple[Tensor, Tensor]:
    """Return the rows' variances along their principal axes, largest first, and those axes.

    The caller must centre the rows, and their unit must not be tiny, since variances under 1e-13
    count as 0. The shapes are (n_axes,) and (width, n_axes). There are at most `limit` axes, and
    none along which the rows vary only by rounding errors, so there may be none.
    """
    n_rows, width = rows.shape
    # With fewer rows than columns, the rows' Gram matrix is smaller and has the same eigenvalues.
    is_wide = width > n_rows
    columns = (rows.T if is_wide else rows).numpy()
    gram = columns.T @ columns  # Unlike torch, NumPy computes only half of a symmetric product.
    eigenvalues, eigenvectors = torch.linalg.eigh(torch.from_numpy(gram))
    # If the rows are nothing but rounding error, so is the largest eigenvalue. It therefore counts
    # as at least a variance of 1e-3. An eigenvalue is n_rows times a variance.
    largest = max(float(eigenvalues[-1]), 1e-3 * n_rows)
    is_nonzero = eigenvalues > _ROUNDING * largest
    eigenvalues = eigenvalues[is_nonzero].flip(0)
    eigenvectors = eigenvectors[:, is_nonzero].flip(1)

    variances = eigenvalues / n_rows
    axes = rows.T @ eigenvectors / eigenvalues.sqrt() if is_wide else eigenvectors
    return variances[:limit], axes[:, :limit]


def matrix_power(symmetric: Tensor, power: float) -> Tensor:
    """Raise a positive semi-definite matrix to a power, which may be negative.

    The tiniest eigenvalues are first raised to 1e-14 of the largest, so that the result is finite.
    """
    eigenvalues, eigenvectors = torch.linalg.eigh(symmetric)
    eigenvalues = eigenvalues.clamp(min=1e-14 * float(eigenvalues[-1]))
    result: Tensor = (eigenvectors * eigenvalues**power) @ eigenvectors.T
    return result


class RidgeFit(NamedTuple):
    """A fitted ridge regression, which predicts `features @ slopes + intercept`."""

    #: A matrix of shape (n_features, n_targets).
    slopes: Tensor
    #: A vector of shape (n_targets,).
    intercept: Tensor
    #: The leave-one-out predictions: each row's targets, as predicted by a fit without that row.
    left_out_predictions: Tensor
    #: The mean squared error of those predictions.
    error: float


def fit_ridge(features: Tensor, targets: Tensor) -> RidgeFit:
    """Fit a ridge regression, with the penalty that has the least leave-one-out error.

    The caller must centre `targets`, but need not centre `features`. The shapes are (n_rows,
    n_features) and (n_rows, n_targets). On the principal axes of the features, each penalty and its
    leave-one-out predictions have a closed form.
    """
    n_rows = len(features)
    mean = features.mean(dim=0)
    variances, axes = leading_axes(features - mean)
    coordinates = (features - mean) @ axes
    squares = coordinates.square()
    products = coordinates.T @ targets

    fits = []
    for penalty in _PENALTIES:
        inverse_gram = 1 / (n_rows * (variances + penalty * variances.mean()))
        slopes = inverse_gram[:, None] * products
        # A row's leverage is the weight of its own target in its prediction.
        leverages = (squares @ inverse_gram)[:, None] + 1 / n_rows
        left_out = (coordinates @ slopes - leverages * targets) / (1 - leverages).clamp(min=1e-9)
        error = float((left_out - targets).square().mean())
        fits.append(
            RidgeFit(
                slopes=axes @ slopes,
                intercept=-mean @ axes @ slopes,
                left_out_predictions=left_out,
                error=error,
            )
        )
    return min(fits, key=lambda fit: fit.error)
