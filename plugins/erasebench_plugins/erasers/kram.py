"""KRaM: push apart the rows whose concepts are alike, and hold the total volume."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

import erasebench
from erasebench_plugins.erasers.neural import kernels
from erasebench_plugins.erasers.neural.rate_distortion import (
    EPSILON_SQUARED,
    by_class,
    kernel_rate,
    rate,
)
from erasebench_plugins.erasers.neural.rate_eraser import BatchLoss, RateEraser
from erasebench_plugins.types import Array, BatchSize, Count, NonNegative, Positive, Seed


class KRaM(RateEraser):
    """Kernelized rate-distortion maximizer: a network pushes apart rows with a similar concept.

    A kernel on the labels says which rows are similar, so the concept may be a class, a number or a
    vector. A second term keeps the overall spread near the input's, which is meant to preserve the
    rest.

    It is an MLP that maximises R(Z|K) − λ·|R(Z) − r·R(X)|.

    Args:
        lam: λ, the weight of the volume constraint.
        r: the volume to hold, as a multiple of the input's.
        kernel: "gaussian", "laplace" or "cauchy"; for a categorical concept all three mean that K
            is 1 where labels agree. Or your own `kernel(a, b)`, which gets two NumPy arrays of
            concept values and returns their similarities.
        sigma: the bandwidth, as a share of a continuous concept's range, or in units of
            √(1 − cos) for a vector.
        layers: linear layers, with ReLUs between.
        epochs: passes over the rows.
        batch_size: rows per step. The default is 200; for a continuous concept, 400.
        learning_rate: of SGD, at the start. The default is 1e-3. For a continuous concept and
            under 2,250 steps it rises in proportion, up to 5e-3.
    """

    name = "kram"
    method_family = "rate-distortion"
    concept_kinds = ("categorical", "continuous", "vector")
    search_space: ClassVar = {
        "lam": (0.1, 3.0, "log"),
        "r": (0.5, 1.5),
        "sigma": (0.05, 1.0, "log"),
        "learning_rate": (2e-4, 1e-2, "log"),
    }
    tradeoff = "lam"
    citation = (
        "Somnath {Basu Roy Chowdhury}, Nicholas Monath, Avinava Dubey, Amr Ahmed, Snigdha "
        "Chaturvedi 2023. Robust Concept Erasure via Kernelized Rate-Distortion Maximization. "
        "arXiv:2312.00194."
    )

    def __init__(
        self,
        lam: NonNegative = 0.5,
        r: Positive = 1.0,
        kernel: kernels.KernelName | kernels.OwnKernel = "gaussian",
        sigma: Positive = 0.3,
        layers: Count = 3,
        epochs: Count = 100,
        batch_size: BatchSize | None = None,
        learning_rate: Positive | None = None,
        random_state: Seed = None,
        device: str = "cpu",
    ):
        self.lam = lam
        self.r = r
        self.kernel = kernel
        self.sigma = sigma
        self.layers = layers
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.random_state = random_state
        self.device = device

    def _batch_rows(self, width: int, kind: str) -> int:
        # A continuous kernel links each row to a part of the batch only, so it needs more rows.
        return self.batch_size or (400 if kind == "continuous" else 200)

    def _first_rate(self, steps: int, kind: str) -> float:
        # Its large batches leave a small dataset too few steps at the usual rate.
        boost = min(max(2250 / steps, 1), 5) if kind == "continuous" else 1
        return self.learning_rate or 1e-3 * boost

    def _objective(self, concept: erasebench.Concept) -> tuple[BatchLoss, Array]:
        kernel = self.kernel
        if callable(kernel):
            kernels.check_own_kernel(concept.values[:200], kernel)
            labels = np.arange(len(concept))  # Row numbers, so that it sees the exact values.
        elif concept.kind == "categorical":
            labels = concept.values
        else:
            labels = kernels.concept_points(concept)

        def conditional_rate(z: Tensor, a: Tensor, factor: float) -> Tensor:
            if callable(kernel):
                K = kernels.own_kernel_matrix(concept.values[a.cpu().numpy()], kernel, self.device)
            elif concept.kind == "categorical":
                # K is block-diagonal, so the determinant is a product over the classes.
                return torch.stack([rate(rows, factor) for rows in by_class(z, a)]).sum()
            else:
                K = kernels.kernel_matrix(a, kernel, self.sigma)
            return kernel_rate(z, K, factor)

        def loss(x: Tensor, z: Tensor, a: Tensor) -> Tensor:
            n, d = z.shape
            factor = d / (n * EPSILON_SQUARED)
            excess_volume = rate(z, factor) - self.r * rate(x, factor)
            # n/d, as in the authors' code; the paper has d/n here too, which keeps less.
            spread = conditional_rate(z, a, n / (d * EPSILON_SQUARED))
            return self.lam * excess_volume.abs() - spread

        return loss, labels


class KRaMLinear(KRaM):
    """KRaM with one affine layer in place of a network.

    It is trained to push apart rows with a similar concept, while keeping the overall spread. A
    linear map keeps more of the neighbours, and hides less.

    The parameters are those of `kram`, but the default `batch_size` is half the width, from 16 to
    200. Once a class has enough rows in a batch to span the space, the best linear map only
    whitens, and keeps the concept.
    """

    name = "kram-linear"

    def __init__(
        self,
        lam: NonNegative = 0.5,
        r: Positive = 1.0,
        kernel: kernels.KernelName | kernels.OwnKernel = "gaussian",
        sigma: Positive = 0.3,
        epochs: Count = 100,
        batch_size: BatchSize | None = None,
        learning_rate: Positive | None = None,
        random_state: Seed = None,
        device: str = "cpu",
    ):
        super().__init__(
            lam, r, kernel, sigma, 1, epochs, batch_size, learning_rate, random_state, device
        )

    def _batch_rows(self, width: int, kind: str) -> int:
        return self.batch_size or min(max(width // 2, 16), 200)
