"""Kernels on concept labels. Each is positive semi-definite, with k(a, a) = 1."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

import erasebench
from erasebench_plugins.numerics.training import as_tensor
from erasebench_plugins.types import Array

KernelName = Literal["gaussian", "laplace", "cauchy"]
# From two arrays of labels, the matrix of their similarities.
OwnKernel = Callable[[Any, Any], Any]

_PROFILES: dict[str, Callable[[Tensor], Tensor]] = {
    "gaussian": lambda t: torch.exp(-t.square() / 2),
    "laplace": lambda t: torch.exp(-t),
    "cauchy": lambda t: 1 / (1 + t.square()),
}


def concept_points(concept: erasebench.Concept) -> Array:
    """Labels as points whose distances have no unit.

    A continuous concept is scaled to [0, 1]. Vectors are scaled to length 1/√2, so that their
    squared distance is 1 − cos; a zero vector stays at the origin.
    """
    values = concept.values.reshape(len(concept), -1)
    if values.shape[1] == 1:
        return np.asarray((values - values.min()) / np.ptp(values))
    lengths = np.linalg.norm(values, axis=1, keepdims=True)
    return np.asarray(values / np.where(lengths > 0, lengths * np.sqrt(2), 1))


def kernel_matrix(points: Tensor, name: KernelName, sigma: float) -> Tensor:
    # The shortcut through a matrix product loses the small distances that matter here.
    distances = torch.cdist(points, points, compute_mode="donot_use_mm_for_euclid_dist")
    K = _PROFILES[name](distances / sigma)
    return K.masked_fill_(K < 1e-12, 0)  # Denormal numbers slow a CPU many times over.


def own_kernel_matrix(labels: Array, kernel: OwnKernel, device: str) -> Tensor:
    return as_tensor(np.asarray(kernel(labels, labels), dtype=np.float32), device)


def check_own_kernel(labels: Array, kernel: OwnKernel) -> None:
    K = np.asarray(kernel(labels, labels), dtype=np.float64)
    if K.shape != (len(labels), len(labels)):
        fault = f"has the shape {K.shape}"
    elif not (np.isfinite(K).all() and np.allclose(K, K.T, atol=1e-5)):
        fault = "is not finite and symmetric"
    elif not np.allclose(K.diagonal(), 1, atol=1e-5):
        fault = "does not have k(a, a) = 1"
    elif np.linalg.eigvalsh(K)[0] < -1e-4:
        fault = "is not positive semi-definite"
    else:
        return
    raise erasebench.InputError(
        f"The kernel's matrix for {len(labels)} labels {fault}. kernel(a, b) must return the "
        "len(a) × len(b) similarities, positive semi-definite and 1 on the diagonal."
    )
