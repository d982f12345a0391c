"""LEOPARD: find an orthogonal projection under which the classes' densities match.

MMD is the maximum mean discrepancy, a kernel distance between two distributions. This eraser sees
only the *live* columns, which are those that vary.
"""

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
from erasebench_plugins.numerics.scaling import standardise_jointly
from erasebench_plugins.numerics.streaming import Moments
from erasebench_plugins.types import Array, BatchSize, Count, NonNegative, Positive, Seed


class LEOPARD(LiveColumnEraser):
    """Learns a projection under which all classes have the same distribution.

    It compares the classes by maximum mean discrepancy (MMD), a kernel measure that sees more than
    their means. The map is linear, but it removes many directions.

    The projection has the rank r, and keeps the span of a matrix U with r columns. U is trained to
    minimise the sum of MMD² over all pairs of classes, plus γ‖UᵀU − I‖²/r².

    Args:
        kept: r, as a share of the width.
        gamma: γ, the weight that keeps U orthonormal.
        cascade: first project off the differences of the class means.
        steps: training steps, with Adam.
        batch_size: rows per step.
        learning_rate: the rate for the first half of the steps. The second half has a tenth of it.
        weight_decay: Adam's penalty on U.
    """

    name = "leopard"
    method_family = "kernel"
    concept_kinds = ("categorical",)
    check_parameters: ClassVar = {"steps": 5, "batch_size": 32}
    search_space: ClassVar = {
        "kept": (0.05, 0.99),
        "gamma": (1.0, 1000.0, "log"),
        "learning_rate": (2e-4, 3e-2, "log"),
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

    def _fit_live(self, X: Array, y: Array | None, concept: erasebench.Concept) -> None:
        """Store `basis_`, an orthonormal basis of the subspace to keep."""
        width = X.shape[1]
        # U is sought within the span of these columns.
        search_basis = np.eye(width)
        if self.cascade:
            mean_differences = covarying_directions(Moments(X), concept_matrix(concept))
            if mean_differences.size > 0:
                search_basis = null_space(mean_differences.T)

        rank = max(1, round(self.kept * width))
        if rank >= search_basis.shape[1]:  # All of that span is kept, so there is nothing to train.
            self.basis_ = search_basis
            return
        with training.torch_seed(self.random_state, self.device):
            U = self._train_subspace(standardise_jointly(X) @ search_basis, concept.values, rank)
        # The penalty keeps U only nearly orthonormal.
        self.basis_ = search_basis @ np.linalg.svd(U, full_matrices=False).U

    def _train_subspace(self, X: Array, codes: Array, rank: int) -> Array:
        """Train U, of shape (width, rank), so that all classes of XUUᵀ have one distribution."""
        x = training.as_tensor(X, self.device)
        labels = training.as_tensor(codes, self.device)
        class_codes = np.unique(codes).tolist()
        identity = torch.eye(rank, device=self.device)

        U = torch.eye(X.shape[1], rank, device=self.device, requires_grad=True)
        optimiser = torch.optim.Adam(
            [U], self.learning_rate, weight_decay=self.weight_decay, fused=True
        )
        halfway = (self.steps + 1) // 2
        schedule = torch.optim.lr_scheduler.MultiStepLR(optimiser, milestones=[halfway], gamma=0.1)

        for batch in islice(training.random_batches(len(x), self.batch_size), self.steps):
            z = x[batch] @ U
            gram = U.T @ U
            # z·dualᵀ gives the inner products of the projected rows UUᵀx, without forming those.
            dual = z @ gram
            loss = self.gamma * (gram - identity).square().sum() / rank**2

            batch_labels = labels[batch]
            rows_by_class = [(batch_labels == code).nonzero()[:, 0] for code in class_codes]
            # The unbiased MMD needs at least two rows of each class.
            rows_by_class = [rows for rows in rows_by_class if len(rows) > 1]
            for first, second in combinations(rows_by_class, 2):
                both = torch.cat([first, second])
                loss = loss + squared_mmd(z[both] @ dual[both].T, n_first=len(first))
            training.gradient_step(optimiser, loss)
            schedule.step()
        return training.to_float64(U).numpy()

    def _transform_live(self, X: Array) -> Array:
        """Project each row on the subspace that is kept."""
        return np.asarray(X @ self.basis_ @ self.basis_.T)

    def expected_seconds(self, rows: int, width: int) -> float:
        """Estimate the seconds to fit data of this shape on one core, by an empirical formula."""
        batch_size = min(rows, self.batch_size)
        return self.steps * (1e-3 + 3e-8 * batch_size**2 + 8e-11 * batch_size * width**2)


def squared_mmd(inner_products: Tensor, n_first: int) -> Tensor:
    """Return the unbiased estimate of the squared MMD between two sets of rows.

    The kernel is Σ exp(−‖a − b‖²/(2ʲh)) for j from −2 to 2, where h is the mean squared distance.

    Args:
        inner_products: the inner products of all rows, with the first set before the second.
        n_first: the number of rows in the first set.
    """
    n = len(inner_products)
    n_second = n - n_first
    squared_norms = inner_products.diagonal()
    squared_distances = squared_norms[:, None] + squared_norms - 2 * inner_products
    h = (squared_distances.detach().sum() / (n * (n - 1))).clamp_min(1e-12)

    # This is the term for j = 2. Each squaring gives the term for the next lower j. The lower bound
    # keeps those powers from becoming denormal numbers, which slow a CPU many times over.
    term = (squared_distances / (-4 * h)).clamp(-4, 0).exp()
    K = term
    for _ in range(4):
        term = term * term
        K = K + term

    # MMD² is the mean of K within each set, off the diagonal, minus twice its mean across the sets.
    weights = inner_products.new_full((n, n), -1 / (n_first * n_second))
    weights[:n_first, :n_first] = 1 / (n_first * (n_first - 1))
    weights[n_first:, n_first:] = 1 / (n_second * (n_second - 1))
    return (K * weights.fill_diagonal_(0)).sum()
