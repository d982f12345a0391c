"""The kernels with which KRaM measures how similar the concepts of two rows are.

Each kernel is positive semi-definite, and gives 1 for two equal labels.
"""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

import erasebench
from erasebench_plugins.numerics.training import as_tensor
from erasebench_plugins.types import Array

KernelName = Literal["gaussian", "laplace", "cauchy"]
#: A user's function that takes two arrays of labels, and returns the matrix of their similarities.
CustomKernel = Callable[[Any, Any], Any]

# Each kernel's similarity, as a function of the distance divided by the bandwidth.
_KERNELS: dict[KernelName, Callable[[Tensor], Tensor]] = {
    "gaussian": lambda distance: torch.exp(-distance.square() / 2),
    "laplace": lambda distance: torch.exp(-distance),
    "cauchy": lambda distance: 1 / (1 + distance.square()),
}


def concept_points(concept: erasebench.Concept) -> Array:
    """Return a continuous or vector concept as points whose distances have no unit.

    A number is scaled to [0, 1]. Vectors are scaled to length 1/√2, so that their squared distance
    is 1 − cos. A zero vector stays at the origin. The shape is (n_rows, n_dimensions).
    """
    values = concept.values.reshape(len(concept), -1)
    if values.shape[1] == 1:
        return np.asarray((values - values.min()) / np.ptp(values))
    lengths = np.linalg.norm(values, axis=1, keepdims=True)
    return np.asarray(values / np.where(lengths > 0, lengths * np.sqrt(2), 1))


def kernel_matrix(points: Tensor, name: KernelName, sigma: float) -> Tensor:
    """Return the similarities of all pairs of points, under the named kernel of bandwidth sigma."""
    # The faster way through a matrix product would lose the small distances that matter here.
    distances = torch.cdist(points, points, compute_mode="donot_use_mm_for_euclid_dist")
    K = _KERNELS[name](distances / sigma)
    return K.masked_fill_(K < 1e-12, 0)  # Denormal numbers slow a CPU many times over.


def custom_kernel_matrix(labels: Array, kernel: CustomKernel, device: str) -> Tensor:
    """Return the similarities of all pairs of labels under a user's kernel, as a float32 tensor."""
    return as_tensor(np.asarray(kernel(labels, labels), dtype=np.float32), device)


def check_custom_kernel(labels: Array, kernel: CustomKernel) -> None:
    """Raise `InputError` if a user's kernel does not give a valid matrix for these labels."""
    K = np.asarray(kernel(labels, labels), dtype=np.float64)
    if K.shape != (len(labels), len(labels)):
        problem = f"has the shape {K.shape}"
    elif not (np.isfinite(K).all() and np.allclose(K, K.T, atol=1e-5)):
        problem = "is not finite and symmetric"
    elif not np.allclose(K.diagonal(), 1, atol=1e-5):
        problem = "does not have k(a, a) = 1"
    elif np.linalg.eigvalsh(K)[0] < -1e-4:
        problem = "is not positive semi-definite"
    else:
        return
    raise erasebench.InputError(
        f"The kernel's matrix for {len(labels)} labels {problem}. kernel(a, b) must return the "
        "len(a) × len(b) similarities, positive semi-definite and 1 on the diagonal."
    )
