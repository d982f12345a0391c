"""KRaM: push apart the rows whose concepts are alike, and keep the total volume constant.

X is a batch of inputs, and Z the network's output for it. The coding rate R(Z) measures the volume
that the rows fill. The kernel matrix K says which rows have a similar concept, and the kernelized
rate R(Z|K) measures how far those rows are spread out. A *label* is one row's value of the concept.
"""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

import erasebench
from erasebench_plugins.erasers.neural import kernels
from erasebench_plugins.erasers.neural.rate_distortion import (
    EPSILON_SQUARED,
    kernel_rate,
    rate,
    split_by_class,
)
from erasebench_plugins.erasers.neural.rate_eraser import BatchLoss, RateEraser
from erasebench_plugins.numerics import training
from erasebench_plugins.types import Array, BatchSize, Count, NonNegative, Positive, Seed

# A user's kernel is checked on this many labels before the training starts.
_CHECKED_LABELS = 200
# For a continuous concept and fewer steps than this, the default learning rate rises in proportion,
# up to a limit.
_ENOUGH_STEPS = 2250
_LARGEST_BOOST = 5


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
        layers: the number of linear layers, with ReLUs between them.
        epochs: passes over the rows. The default is 100, or as many as fit in 1,500 steps.
        batch_size: rows per step. The default is 200; for a continuous concept, 400.
        learning_rate: SGD's learning rate at the start. The default is 1e-3. For a continuous
            concept and under 2,250 steps it rises in proportion, up to 5e-3.
        decay: whether the learning rate falls to 0 along a cosine. The authors' is constant.
        rescale: whether the input is centred and scaled, and the output given the input's spread.
            The authors do neither, so the unit of their data matters.
    """

    name = "kram"
    method_family = "rate-distortion"
    concept_kinds = ("categorical", "continuous", "vector")
    search_space: ClassVar = {
        "lam": (0.1, 10.0, "log"),
        "r": (0.5, 1.5),
        "sigma": (0.05, 1.0, "log"),
        "learning_rate": (1e-4, 0.1, "log"),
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
        kernel: kernels.KernelName | kernels.CustomKernel = "gaussian",
        sigma: Positive = 0.3,
        layers: Count = 3,
        epochs: Count | None = None,
        batch_size: BatchSize | None = None,
        learning_rate: Positive | None = None,
        random_state: Seed = None,
        device: str = "cpu",
        decay: bool = True,
        rescale: bool = True,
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
        self.decay = decay
        self.rescale = rescale

    def _default_batch_size(self, width: int, concept_kind: str) -> int:
        """Return 200, or 400 for a continuous concept, whose kernel links fewer pairs of rows."""
        return 400 if concept_kind == "continuous" else 200

    def _default_learning_rate(self, steps: int, concept_kind: str) -> float:
        """Return 1e-3, or more if a continuous concept's large batches leave too few steps."""
        if concept_kind != "continuous":
            return 1e-3
        boost = min(max(_ENOUGH_STEPS / steps, 1), _LARGEST_BOOST)
        return 1e-3 * boost

    def _objective(self, concept: erasebench.Concept) -> tuple[BatchLoss, Array]:
        """Return the loss λ·|R(Z) − r·R(X)| − R(Z|K), and the labels from which it computes K."""

        def loss(x: Tensor, z: Tensor, labels: Tensor) -> Tensor:
            """Return the loss of a batch with the inputs x and the outputs z."""
            n, d = z.shape
            factor = d / (n * EPSILON_SQUARED)
            excess_volume = rate(z, factor) - self.r * rate(x, factor)
            # This follows the authors' code. The paper has d/n here too, with which less of X
            # survives.
            kernel_factor = n / (d * EPSILON_SQUARED)
            kernelized_rate = self._kernelized_rate(z, labels, kernel_factor, concept)
            return self.lam * excess_volume.abs() - kernelized_rate

        return loss, self._kernel_labels(concept)

    def _kernel_labels(self, concept: erasebench.Concept) -> Array:
        """Return each train row's label, in the form in which `_kernelized_rate` reads it."""
        if callable(self.kernel):
            kernels.check_custom_kernel(concept.values[:_CHECKED_LABELS], self.kernel)
            # Labels become float32 tensors. Row numbers let a user's kernel get the exact values.
            return np.arange(len(concept))
        if concept.kind == "categorical":
            return concept.values
        return kernels.concept_points(concept)

    def _kernelized_rate(
        self, z: Tensor, labels: Tensor, factor: float, concept: erasebench.Concept
    ) -> Tensor:
        """Return R(Z|K) for a batch, whose `labels` are its rows of `_kernel_labels(concept)`."""
        if callable(self.kernel):
            values = concept.values[labels.cpu().numpy()]
            K = kernels.custom_kernel_matrix(values, self.kernel, self.device)
            return kernel_rate(z, K, factor)
        if concept.kind == "categorical":
            # K is block-diagonal, so its rate is the sum of the classes' rates.
            return torch.stack([rate(rows, factor) for rows in split_by_class(z, labels)]).sum()
        K = kernels.kernel_matrix(labels, self.kernel, self.sigma)
        return kernel_rate(z, K, factor)


class KRaMLinear(KRaM):
    """KRaM with one affine layer in place of a network.

    It is trained to push apart rows with a similar concept, while keeping the overall spread. A
    linear map keeps more of the neighbours, and hides less.

    The parameters are those of `kram`, but the default `batch_size` is half the width, from 16 to
    200. Once a class has enough rows in a batch to span the space, the best linear map only
    whitens, and keeps the concept.

    Args:
        relu: use the network that the authors' code calls linear. It has three layers, with a ReLU
            after the first, and so is not linear.
    """

    name = "kram-linear"

    def __init__(
        self,
        lam: NonNegative = 0.5,
        r: Positive = 1.0,
        kernel: kernels.KernelName | kernels.CustomKernel = "gaussian",
        sigma: Positive = 0.3,
        epochs: Count | None = None,
        batch_size: BatchSize | None = None,
        learning_rate: Positive | None = None,
        random_state: Seed = None,
        device: str = "cpu",
        decay: bool = True,
        rescale: bool = True,
        relu: bool = False,
    ):
        super().__init__(
            lam=lam,
            r=r,
            kernel=kernel,
            sigma=sigma,
            layers=1,
            epochs=epochs,
            batch_size=batch_size,
            learning_rate=learning_rate,
            random_state=random_state,
            device=device,
            decay=decay,
            rescale=rescale,
        )
        self.relu = relu

    def _build_network(self, width: int) -> nn.Module:
        """Return one affine layer, or else the authors' three layers with their ReLU."""
        if not self.relu:
            return super()._build_network(width)
        return nn.Sequential(*training.mlp([width] * 3), nn.Linear(width, width))

    def _default_batch_size(self, width: int, concept_kind: str) -> int:
        """Return half the width, from 16 to 200, so that no class of a batch spans the space."""
        return min(max(width // 2, 16), 200)
