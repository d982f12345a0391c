"""KCE: RLACE in a kernel's feature space, then a network that maps back to input space."""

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
from erasebench_plugins.types import Array, BatchSize, Count, Positive, Seed

Kernel = Literal["rbf", "laplace", "polynomial"]
_VALIDATIONS = 20
_ROUNDING = 1e-10


class KCE(erasebench.Eraser):
    """Kernelized concept erasure: removes the concept in a kernel's feature space.

    It runs RLACE on the kernel's features, and trains a network to map the result back to the
    input's space. The protection is against that one kernel, and other models can often still read
    the concept.

    Rows are scaled to unit length first, as the method requires.

    Args:
        kernel: "rbf" is exp(−γ‖x − y‖²), "laplace" exp(−γ‖x − y‖), "polynomial" (γ·x·y + 1)³.
        gamma: γ.
        landmarks: training rows that span the Nyström features.
        rank: feature directions to remove. The default is one fewer than the classes.
        game_steps: the most steps of the minimax game.
        steps: steps of the network that maps back.
        hidden: the width of its two hidden layers.
        batch_size: rows per step, in both stages.
        learning_rate: of the network's Adam, at the start.
    """

    name = "kce"
    revision = 2
    method_family = "kernel"
    check_parameters: ClassVar = {"steps": 4, "game_steps": 3, "hidden": 16}
    concept_kinds = ("categorical",)
    evens_scales = True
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
        rng = np.random.default_rng(self.random_state)
        order = rng.permutation(len(X))
        rows = normalize(X[order])
        phi = Nystroem(rows[: self.landmarks], self.kernel, self.gamma)
        features = training.run_network(phi, rows, self.device)
        removed = linear_game.play(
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
        with training.seeded(self.random_state, self.device):
            self.network_ = self._fit_preimage(rows, phi.to(self.device), features, removed)
        # No loss sees what the network writes where the rows never vary, but a probe does.
        variances, axes = np.linalg.eigh(covariance(rows))
        if (is_real := variances > _ROUNDING * variances[-1]).sum() < len(axes):
            self.network_ = nn.Sequential(self.network_, _onto(axes[:, is_real], rows.mean(axis=0)))
        return self

    def _fit_preimage(
        self, rows: Array, phi: nn.Module, features: Array, removed: Array
    ) -> nn.Module:
        """Learn g with φ(g(x)) ≈ φ(x)P, and keep the g that does best on a tenth of the rows."""
        x, before, U = (training.as_tensor(each, self.device) for each in (rows, features, removed))
        targets = before - before @ U @ U.T
        g = _Residual(x.shape[1], self.hidden).to(self.device)
        training_rows = len(x) - len(x) // 10
        validation = torch.arange(training_rows if training_rows < len(x) else 0, len(x))

        def loss(batch: Tensor) -> Tensor:
            after: Tensor = phi(g(x[batch]))
            errors = (after - targets[batch]).square().sum() + (after @ U).square().sum()
            return errors / (2 * len(batch))

        best, best_loss = training.frozen(g), np.inf

        def keep_best(step: int) -> None:
            nonlocal best, best_loss
            if step % max(1, self.steps // _VALIDATIONS) == 0 or step == self.steps:
                g.eval()
                with torch.no_grad():
                    current = loss(validation).item()
                g.train()
                if current < best_loss:
                    best, best_loss = training.frozen(g), current

        training.minimise(
            loss,
            torch.optim.Adam(g.parameters(), self.learning_rate),
            rows=training_rows,
            batch_size=self.batch_size,
            steps=self.steps,
            after_step=keep_best,
        )
        return best

    def transform(self, X: Array) -> Array:
        rows = normalize(X) if len(X) else X
        return training.run_network(self.network_, rows, self.device).astype(X.dtype, copy=False)

    def to_torch(self) -> nn.Module:
        if not hasattr(self, "network_"):
            return super().to_torch()  # It says why not.
        return training.frozen(nn.Sequential(UnitLength(), self.network_))

    def expected_seconds(self, rows: int, width: int) -> float:
        m, h = min(rows, self.landmarks), self.hidden
        products = 2 * m * (m + width) + 3 * h * (h + 2 * width)
        return self.game_steps * 1e-3 + self.steps * (1.5e-3 + 3e-11 * self.batch_size * products)


def _onto(axes: Array, centre: Array) -> nn.Module:
    """The projection on these axes through the centre."""
    layer, weight = nn.Linear(len(axes), len(axes)), axes @ axes.T
    weight[np.abs(weight) < 1e-7] = 0  # So that a dead column gets no rounding.
    bias = centre - weight @ centre
    layer.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
    return training.frozen(layer)


class Nystroem(nn.Module):
    """φ(x) = κ(x, L)·UΛ^(−1/2), where κ(L, L) = UΛUᵀ for the landmarks L."""

    landmarks: Tensor
    whiten: Tensor

    def __init__(self, landmarks: Array, kernel: Kernel, gamma: float):
        super().__init__()
        self.kernel, self.gamma = kernel, gamma
        exact = torch.tensor(landmarks, dtype=torch.float64)
        values, vectors = torch.linalg.eigh(self.similarities(exact, exact))
        # Whitening smaller eigenvalues would only amplify the float32 rounding in κ(x, L).
        real = values > 1e-8 * values[-1]
        self.register_buffer("landmarks", exact.float())
        self.register_buffer("whiten", (vectors[:, real] / values[real].sqrt()).float())

    def similarities(self, a: Tensor, b: Tensor) -> Tensor:
        if self.kernel == "polynomial":
            return (self.gamma * a @ b.T + 1) ** 3
        squares = a.square().sum(1, keepdim=True) + b.square().sum(1) - 2 * a @ b.T
        # The floor keeps the root's gradient finite at distance 0.
        distances = squares if self.kernel == "rbf" else squares.clamp_min(1e-12).sqrt()
        return torch.exp(-self.gamma * distances)

    def forward(self, x: Tensor) -> Tensor:
        return self.similarities(x, self.landmarks) @ self.whiten


class _Residual(nn.Module):
    """g(x) = x + MLP(x), which starts as the identity."""

    def __init__(self, width: int, hidden: int):
        super().__init__()
        last = nn.Linear(hidden, width)
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        self.mlp = nn.Sequential(
            nn.Linear(width, hidden),
            nn.ReLU(),
            nn.Dropout(0.1),
            nn.BatchNorm1d(hidden),
            nn.Linear(hidden, hidden),
            nn.ReLU(),
            last,
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.mlp(x)  # type: ignore[no-any-return]
