"""LEOPARD: find an orthogonal projection under which the classes' densities match."""

from itertools import combinations, islice
from typing import Annotated, ClassVar

import numpy as np
import torch
from pydantic import Field
from scipy.linalg import null_space
from torch import Tensor

import erasebench
from erasebench_plugins.erasers.inputs.live_eraser import LiveColumnEraser
from erasebench_plugins.erasers.linear.projection import covarying_directions
from erasebench_plugins.numerics import training
from erasebench_plugins.numerics.concept_columns import concept_matrix
from erasebench_plugins.numerics.scaling import standardised
from erasebench_plugins.types import Array, BatchSize, Count, NonNegative, Positive, Seed


class LEOPARD(LiveColumnEraser):
    """Learns a projection under which all classes have the same distribution.

    It compares the classes by maximum mean discrepancy (MMD), a kernel measure that sees more than
    their means. The map is linear, but it removes many directions.

    The projection, of rank r, is from the U that minimises Σ MMD²(class pairs) + γ‖UᵀU − I‖²/r².

    Args:
        kept: r, as a share of the width.
        gamma: γ, the weight that keeps U orthonormal.
        cascade: first project off the differences of the class means.
        steps: of Adam.
        batch_size: rows per step.
        learning_rate: for the first half of the steps. The second has a tenth of it.
        weight_decay: of Adam.
    """

    name = "leopard"
    method_family = "kernel"
    concept_kinds = ("categorical",)
    check_parameters: ClassVar = {"steps": 5, "batch_size": 32}
    search_space: ClassVar = {
        "kept": (0.05, 0.95),
        "gamma": (10.0, 1000.0, "log"),
        "learning_rate": (2e-4, 1e-2, "log"),
    }
    tradeoff = "kept"
    citation = (
        "Antoine Saillenfest, Pirmin Lemberger 2025. Nonlinear Concept Erasure: A Density "
        "Matching Approach. arXiv:2507.12341."
    )

    def __init__(
        self,
        kept: Annotated[float, Field(gt=0, le=1)] = 0.5,
        gamma: Positive = 200.0,
        cascade: bool = True,
        steps: Count = 1000,
        batch_size: BatchSize = 400,
        learning_rate: Positive = 1e-3,
        weight_decay: NonNegative = 0.0,
        random_state: Seed = None,
        device: str = "cpu",
    ):
        self.kept = kept
        self.gamma = gamma
        self.cascade = cascade
        self.steps = steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.random_state = random_state
        self.device = device

    def _learn(self, X: Array, y: Array | None, concept: erasebench.Concept) -> None:
        rest = np.eye(X.shape[1])
        if self.cascade and (removed := covarying_directions(X, concept_matrix(concept))).size:
            rest = null_space(removed.T)
        rank = max(1, round(self.kept * X.shape[1]))
        if rank >= rest.shape[1]:
            self.basis_ = rest
            return
        with training.seeded(self.random_state, self.device):
            U = self._train(standardised(X) @ rest, concept.values, rank)
        self.basis_ = rest @ np.linalg.svd(U, full_matrices=False).U

    def _train(self, X: Array, codes: Array, rank: int) -> Array:
        x, a = (training.as_tensor(each, self.device) for each in (X, codes))
        U = torch.eye(X.shape[1], rank, device=self.device, requires_grad=True)
        identity, all_codes = torch.eye(rank, device=self.device), np.unique(codes).tolist()
        optimiser = torch.optim.Adam(
            [U], self.learning_rate, weight_decay=self.weight_decay, fused=True
        )
        schedule = torch.optim.lr_scheduler.MultiStepLR(optimiser, [(self.steps + 1) // 2], 0.1)
        for rows in islice(training.batches(len(x), self.batch_size), self.steps):
            z, labels, gram = x[rows] @ U, a[rows], U.T @ U
            dual = z @ gram  # With z, it gives the inner products of the rows UUᵀx.
            classes = [(labels == code).nonzero()[:, 0] for code in all_codes]
            loss = self.gamma * (gram - identity).square().sum() / rank**2
            for first, second in combinations([each for each in classes if len(each) > 1], 2):
                pair = torch.cat([first, second])
                loss = loss + squared_mmd(z[pair] @ dual[pair].T, len(first))
            training.descend(optimiser, loss)
            schedule.step()
        return training.exact(U).numpy()

    def _edit(self, X: Array) -> Array:
        return np.asarray(X @ self.basis_ @ self.basis_.T)

    def expected_seconds(self, rows: int, width: int) -> float:
        batch = min(rows, self.batch_size)
        return self.steps * (1e-3 + 3e-8 * batch**2 + 8e-11 * batch * width**2)


def squared_mmd(products: Tensor, first: int) -> Tensor:
    """The unbiased MMD² between the `first` rows and the others, from their inner products.

    The kernel is Σ exp(−‖a − b‖²/(2ʲh)) for j from −2 to 2, where h is the mean squared distance.
    """
    n, norms = len(products), products.diagonal()
    squares = norms[:, None] + norms - 2 * products
    h = (squares.detach().sum() / (n * (n - 1))).clamp_min(1e-12)
    # The floor keeps the powers from becoming denormal numbers, which slow a CPU many times over.
    K = term = (squares / (-4 * h)).clamp(-4, 0).exp()
    for _ in range(4):
        term = term * term
        K = K + term
    second = n - first
    weights = products.new_full((n, n), -1 / (first * second))
    weights[:first, :first] = 1 / (first * (first - 1))
    weights[first:, first:] = 1 / (second * (second - 1))
    return (K * weights.fill_diagonal_(0)).sum()
