"""KCE: RLACE in a kernel's feature space, then a network that maps back to input space.

The fit has three steps. Nyström features φ approximate the kernel's feature space. The minimax game
of RLACE, a linear eraser, finds a projection P in that space which hides the classes from a linear
classifier. A *pre-image network* g then learns to edit a row x so that φ(g(x)) ≈ φ(x)P. The output
is g(x).
"""

from typing import ClassVar, Literal, Self

import numpy as np
import torch
from sklearn.preprocessing import normalize
from torch import Tensor, nn

import erasebench
from erasebench_plugins.erasers.linear import linear_game
from erasebench_plugins.erasers.linear.covariances import covariance
from erasebench_plugins.erasers.neural.layers import UnitLength
from erasebench_plugins.numerics import training
from erasebench_plugins.numerics.products import fast_products
from erasebench_plugins.types import Array, BatchSize, Count, Positive, Seed

Kernel = Literal["rbf", "laplace", "polynomial"]
# About how many times the pre-image network is scored in training, to keep its best weights.
_CHECKS = 20
# A direction with less than this share of the largest variance does not vary, up to rounding.
_ROUNDING = 1e-10


class KCE(erasebench.Eraser):
    """Kernelized concept erasure: removes the concept in a kernel's feature space.

    It runs RLACE on the kernel's features, and trains a network to map the result back to the
    input's space. The protection is against that one kernel, and other models can often still read
    the concept.

    Rows are scaled to unit length first, as the method requires.

    Args:
        kernel: "rbf" is exp(−γ‖x − y‖²), "laplace" exp(−γ‖x − y‖), "polynomial" (γ·x·y + 1)³.
        gamma: γ in those formulas.
        landmarks: the number of train rows that span the Nyström features.
        rank: the number of feature directions to remove. The default is one fewer than the classes.
        game_steps: the most steps of the minimax game.
        steps: training steps of the network that maps back.
        hidden: the width of that network's two hidden layers.
        batch_size: rows per step, for both the game and the network.
        learning_rate: the network's learning rate at the start, with Adam.
    """

    name = "kce"
    revision = 3
    method_family = "kernel"
    check_parameters: ClassVar = {"steps": 4, "game_steps": 3, "hidden": 16}
    concept_kinds = ("categorical",)
    evens_scales = True  # Columns in very different units are rescaled before `fit`.
    search_space: ClassVar = {
        "kernel": ["polynomial", "rbf", "laplace"],
        "gamma": (0.01, 3.0, "log"),
        "rank": (1, 32, "log"),
        "learning_rate": (1e-4, 5e-3, "log"),
    }
    tradeoff = "rank"
    citation = (
        "Shauli Ravfogel, Francisco Vargas, Yoav Goldberg, Ryan Cotterell 2022. Kernelized "
        "Concept Erasure. arXiv:2201.12191."
    )

    def __init__(
        self,
        kernel: Kernel = "polynomial",
        gamma: Positive = 0.05,
        landmarks: BatchSize = 1024,
        rank: Count | None = None,
        game_steps: Count = 35_000,
        steps: Count = 20_000,
        hidden: Count = 512,
        batch_size: BatchSize = 128,
        learning_rate: Positive = 1e-3,
        random_state: Seed = None,
        device: str = "cpu",
    ):
        self.kernel = kernel
        self.gamma = gamma
        self.landmarks = landmarks
        self.rank = rank
        self.game_steps = game_steps
        self.steps = steps
        self.hidden = hidden
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.random_state = random_state
        self.device = device

    def fit(self, X: Array, y: Array | None = None, *, concept: erasebench.Concept) -> Self:
        """Build the features, play the game on them, and train the pre-image network."""
        rng = np.random.default_rng(self.random_state)
        order = rng.permutation(len(X))
        rows = normalize(X[order])
        phi = Nystroem(rows[: self.landmarks], self.kernel, self.gamma)
        features = training.run_network(phi, rows, self.device)
        # The game stops once a classifier's accuracy is within `tolerance` of the majority rate.
        removed_basis = linear_game.play(
            features,
            concept.values[order],
            rank=self.rank,
            steps=self.game_steps,
            batch_size=self.batch_size,
            learning_rate=0.01,
            weight_decay=1e-4,
            tolerance=0.025,
            rng=rng,
        )
        with training.torch_seed(self.random_state, self.device), fast_products(*features.shape):
            self.network_ = self._fit_preimage(rows, phi.to(self.device), features, removed_basis)

        # The loss cannot see what the network writes in directions where the rows never vary, but
        # an attacker can. So the output is projected on the directions in which the rows vary.
        variances, axes = np.linalg.eigh(covariance(rows))
        varies = variances > _ROUNDING * variances[-1]
        if not varies.all():
            projection = _projection_layer(axes[:, varies], centre=rows.mean(axis=0))
            self.network_ = nn.Sequential(self.network_, projection)
        return self

    def _fit_preimage(
        self, rows: Array, phi: nn.Module, features: Array, removed_basis: Array
    ) -> nn.Module:
        """Train g so that φ(g(x)) ≈ φ(x)P, and return the g that did best on the dev rows.

        The dev rows are the last tenth of the rows, on which g does not train.

        Args:
            rows: the train rows x, shuffled and scaled to length 1.
            phi: the feature map φ.
            features: φ of each of the rows.
            removed_basis: orthonormal columns U, which give the projection P = I − UUᵀ.
        """
        x = training.as_tensor(rows, self.device)
        phi_x = training.as_tensor(features, self.device)
        U = training.as_tensor(removed_basis, self.device)
        targets = phi_x - phi_x @ U @ U.T
        g = _Residual(x.shape[1], self.hidden).to(self.device)

        def batch_loss(batch: Tensor) -> Tensor:
            """Return ½(‖φ(g(x)) − φ(x)P‖² + ‖φ(g(x))U‖²), averaged over these rows."""
            new_features: Tensor = phi(g(training.select_rows(x, batch)))
            distance_to_targets = nn.functional.mse_loss(
                new_features, training.select_rows(targets, batch), reduction="sum"
            )
            concept_left = (new_features @ U).square().sum()
            return (distance_to_targets + concept_left) / (2 * len(batch))

        n_fit_rows = len(x) - len(x) // 10
        # With under ten rows none can be kept apart, so all rows serve to score the network.
        first_dev_row = n_fit_rows if n_fit_rows < len(x) else 0
        dev_rows = torch.arange(first_dev_row, len(x))
        best_network = training.frozen_copy(g)
        best_loss = np.inf

        def keep_best_network(step: int) -> None:
            """Score g on the dev rows every so many steps, and copy it if it is the best so far."""
            nonlocal best_network, best_loss
            if step % max(1, self.steps // _CHECKS) != 0 and step != self.steps:
                return
            g.eval()
            with torch.no_grad():
                dev_loss = batch_loss(dev_rows).item()
            g.train()
            if dev_loss < best_loss:
                best_network = training.frozen_copy(g)
                best_loss = dev_loss

        training.minimise(
            batch_loss,
            torch.optim.Adam(g.parameters(), self.learning_rate, fused=True),
            rows=n_fit_rows,
            batch_size=self.batch_size,
            steps=self.steps,
            after_step=keep_best_network,
        )
        return best_network

    def transform(self, X: Array) -> Array:
        """Scale each row to length 1, and pass it through the pre-image network."""
        rows = normalize(X) if len(X) else X  # scikit-learn refuses an empty batch.
        return training.run_network(self.network_, rows, self.device).astype(X.dtype, copy=False)

    def to_torch(self) -> nn.Module:
        """Return the scaling to length 1 and the pre-image network as one module."""
        if not hasattr(self, "network_"):
            return super().to_torch()  # This raises an error that gives the reason.
        return training.frozen_copy(nn.Sequential(UnitLength(), self.network_))

    def expected_seconds(self, rows: int, width: int) -> float:
        """Estimate the seconds to fit data of this shape on one core, by an empirical formula."""
        landmarks = min(rows, self.landmarks)
        feature_products = 2 * landmarks * (landmarks + width)
        network_products = 3 * self.hidden * (self.hidden + 2 * width)
        step_seconds = 1.5e-3 + 3e-11 * self.batch_size * (feature_products + network_products)
        return self.game_steps * 1e-3 + self.steps * step_seconds


def _projection_layer(axes: Array, centre: Array) -> nn.Module:
    """Return a frozen layer that projects rows on the plane that `axes` span through `centre`."""
    weight = axes @ axes.T
    weight[np.abs(weight) < 1e-7] = 0  # Otherwise rounding errors would reach a constant column.
    bias = centre - weight @ centre
    layer = nn.Linear(len(centre), len(centre))
    layer.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
    return training.frozen_copy(layer)


class Nystroem(nn.Module):
    """Nyström features φ, whose inner products approximate a kernel κ.

    φ(x) = κ(x, L)·UΛ^(−1/2), where L holds the rows that serve as landmarks, and κ(L, L) = UΛUᵀ.
    """

    landmarks: Tensor
    #: UΛ^(−1/2).
    whiten: Tensor

    def __init__(self, landmarks: Array, kernel: Kernel, gamma: float):
        super().__init__()
        self.kernel = kernel
        self.gamma = gamma
        L = torch.tensor(landmarks, dtype=torch.float64)
        eigenvalues, eigenvectors = torch.linalg.eigh(self.kernel_matrix(L, L))
        # Whitening smaller eigenvalues would only amplify the float32 rounding in κ(x, L).
        is_large = eigenvalues > 1e-8 * eigenvalues[-1]
        whitening = eigenvectors[:, is_large] / eigenvalues[is_large].sqrt()
        self.register_buffer("landmarks", L.float())
        self.register_buffer("whiten", whitening.float())

    def kernel_matrix(self, a: Tensor, b: Tensor) -> Tensor:
        """Return κ for each pair of a row of a and a row of b."""
        if self.kernel == "polynomial":
            return (self.gamma * a @ b.T + 1) ** 3
        squared_distances = a.square().sum(1, keepdim=True) + b.square().sum(1) - 2 * a @ b.T
        if self.kernel == "rbf":
            return torch.exp(-self.gamma * squared_distances)
        # The lower bound keeps the gradient of the square root finite at distance 0.
        return torch.exp(-self.gamma * squared_distances.clamp_min(1e-12).sqrt())

    def forward(self, x: Tensor) -> Tensor:
        """Return φ of each row."""
        return self.kernel_matrix(x, self.landmarks) @ self.whiten


class _Residual(nn.Module):
    """The pre-image network g(x) = x + MLP(x), which starts as the identity."""

    def __init__(self, width: int, hidden: int):
        super().__init__()
        output_layer = nn.Linear(hidden, width)
        nn.init.zeros_(output_layer.weight)
        nn.init.zeros_(output_layer.bias)
        self.mlp = nn.Sequential(
            nn.Linear(width, hidden),
            nn.ReLU(),
            nn.Dropout(0.1),
            nn.BatchNorm1d(hidden),
            nn.Linear(hidden, hidden),
            nn.ReLU(),
            output_layer,
        )

    def forward(self, x: Tensor) -> Tensor:
        """Add the MLP's output to each row."""
        edits: Tensor = self.mlp(x)
        return x + edits
