"""MANCE: small edits against a probe, each kept in the data's local tangent space.

A probe is a small ReLU network that is trained to predict the concept. In each round, every row
takes a step along the probe's gradient. The step is confined to the row's tangent space, which is
spanned by its nearest neighbours among stored train rows, the *reference rows*. This eraser sees
only the *live* columns, which are those that vary.
"""

import math
from itertools import islice
from typing import ClassVar

import numpy as np
import torch
from sklearn.neighbors import NearestNeighbors
from torch import nn

import erasebench
from erasebench_plugins.erasers.inputs.live_eraser import LiveColumnEraser
from erasebench_plugins.erasers.leace import LEACE
from erasebench_plugins.erasers.linear.covariances import covariance
from erasebench_plugins.erasers.linear.projection import new_directions, project_out
from erasebench_plugins.erasers.neural.classifier import (
    ClassifierTrainer,
    dense_codes,
    keep_best_weights,
    margin_and_gradient,
)
from erasebench_plugins.numerics import training
from erasebench_plugins.numerics.scaling import mean_and_scale
from erasebench_plugins.types import Array, BatchSize, Count, Positive, Seed

_LEAST_NEIGHBOURS = 8
# A short edit is scaled up to the allowed length, but by at most this factor.
_LARGEST_GAIN = 64
# How many times the probe is scored during a refit, to keep its best weights.
_CHECKS = 4
# After this many rounds, the fit stops if a probe comes within the tolerance of the majority rate.
_LEAST_ROUNDS = 4
_TOLERANCE = 0.01
_BLOCK_ROWS = 128


class MANCE(LiveColumnEraser):
    """Manifold-aware concept erasure: moves each row against a classifier's gradient.

    Each step stays within the directions in which the row's neighbours vary, so edited rows remain
    like real ones. The fitted eraser holds train rows, among which it finds those neighbours.

    Args:
        rounds: the most edits. It stops sooner if a probe is no better than chance.
        radius: the longest edit, as a share of a row's mean distance to its neighbours.
        neighbours: the number of rows that span a tangent space. The default is the data's
            intrinsic dimension, and at least 8.
        refit_every: the number of rounds that share one probe.
        hidden: the width of the probe's two hidden layers.
        steps: training steps of the probe at each refit, with AdamW.
        batch_size: rows per step.
        reference_rows: the most rows to find neighbours among, so that time stays linear in rows.
    """

    name = "mance"
    method_family = "adversarial"
    concept_kinds = ("categorical",)
    stores_rows = True  # The fitted state holds train rows.
    check_parameters: ClassVar = {"rounds": 3, "refit_every": 2, "steps": 8, "hidden": 8}
    search_space: ClassVar = {"radius": (0.01, 0.5, "log"), "neighbours": (8, 96, "log")}
    tradeoff = "radius"
    citation = (
        "Matan Avitan, Yoav Goldberg, Yanai Elazar 2026. MANCE: Manifold Aware Concept Erasure. "
        "arXiv:2607.03973."
    )

    def __init__(
        self,
        rounds: Count = 12,
        radius: Positive = 0.1,
        neighbours: BatchSize | None = None,
        refit_every: Count = 4,
        hidden: Count = 128,
        steps: Count = 200,
        batch_size: BatchSize = 256,
        random_state: Seed = None,
        device: str = "cpu",
        reference_rows: BatchSize = 8000,
    ):
        self.rounds = rounds
        self.radius = radius
        self.neighbours = neighbours
        self.refit_every = refit_every
        self.hidden = hidden
        self.steps = steps
        self.batch_size = batch_size
        self.random_state = random_state
        self.device = device
        self.reference_rows = reference_rows

    def _fit_linear_stage(self, X: Array, concept: erasebench.Concept) -> None:
        """Fit a linear eraser on the centred rows X. Only MANCE+ and MANCE++ have one."""

    def _apply_linear_stage(self, X: Array) -> Array:
        """Apply the linear eraser that precedes the rounds. Plain MANCE returns X as it is."""
        return X

    def _fit_live(self, X: Array, y: Array | None, concept: erasebench.Concept) -> None:
        """Fit the linear stage, store the reference rows, and run the rounds."""
        self.mean_, self.scale_ = mean_and_scale(X)
        X = (X - self.mean_) / self.scale_
        self._fit_linear_stage(X, concept)
        X = self._apply_linear_stage(X)
        self._choose_reference_rows(X)

        # Each probe serves `refit_every` rounds. `rounds_` counts the rounds that were run.
        self.probes_: list[nn.Module] = []
        self.rounds_ = 0
        with training.torch_seed(self.random_state, self.device):
            trainer = ClassifierTrainer(dense_codes(concept), self.device)
            probe = trainer.new_network(X.shape[1], [self.hidden, self.hidden])
            for round_index in range(self.rounds):
                if round_index % self.refit_every == 0:
                    accuracy = self._refit_probe(probe, trainer, X)
                    is_at_chance = accuracy <= trainer.majority_accuracy + _TOLERANCE
                    if is_at_chance and round_index >= _LEAST_ROUNDS:
                        break
                    self.probes_.append(training.frozen_copy(probe))
                self.rounds_ += 1
                # The train rows need to be edited only if a later probe will train on them.
                if len(self.probes_) * self.refit_every < self.rounds:
                    X = self._edit_once(X, self.probes_[-1])

    def _choose_reference_rows(self, X: Array) -> None:
        """Store X or a sample of it as `reference_`, and the number of neighbours to use."""
        if len(X) > self.reference_rows:
            rng = np.random.default_rng(self.random_state)
            self.reference_ = rng.choice(X, self.reference_rows, replace=False)
        else:
            self.reference_ = X
        wanted = self.neighbours or max(_LEAST_NEIGHBOURS, intrinsic_dimension(self.reference_))
        self.neighbours_ = min(wanted, len(self.reference_) - 1)

    def _refit_probe(self, probe: nn.Module, trainer: ClassifierTrainer, X: Array) -> float:
        """Train the probe further on most of X, and return its best accuracy on the other rows."""
        optimiser = torch.optim.AdamW(probe.parameters(), lr=1e-3, weight_decay=1e-4, fused=True)
        steps_per_check = math.ceil(self.steps / _CHECKS)
        accuracies = trainer.train(probe, optimiser, X, self.batch_size, steps_per_check)
        return keep_best_weights(probe, islice(accuracies, _CHECKS), patience=_CHECKS)

    def _transform_live(self, X: Array) -> Array:
        """Apply the linear stage, and then replay each round with its stored probe."""
        X = self._apply_linear_stage((X - self.mean_) / self.scale_)
        for round_index in range(self.rounds_):
            X = self._edit_once(X, self.probes_[round_index // self.refit_every])
        return np.asarray(X * self.scale_ + self.mean_)

    def _edit_once(self, X: Array, probe: nn.Module) -> Array:
        """Return the rows after one step against this probe, each within its own tangent space."""
        # The small ramp settles ties between neighbours by row number. Otherwise rounding errors
        # would settle them, and those depend on the batch.
        ramp = np.linspace(0, 1e-6, len(self.reference_))
        squared_norms = np.square(self.reference_).sum(axis=1) + ramp

        _, gradients = margin_and_gradient(probe, X)
        edited = X.copy()
        for start in range(0, len(X), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            neighbours, distances = _nearest_neighbours(
                X[block], self.reference_, squared_norms, self.neighbours_
            )
            max_lengths = self.radius * distances.mean(axis=1)
            edited[block] -= tangent_edits(X[block], gradients[block], neighbours, max_lengths)
        return edited

    def expected_seconds(self, rows: int, width: int) -> float:
        """Estimate the seconds to fit data of this shape on one core, by an empirical formula."""
        n_weights = self.hidden * (width + self.hidden)
        refit_seconds = self.steps * (1e-3 + 1e-10 * self.batch_size * n_weights)
        edit_seconds = rows * (5e-5 + 3e-7 * width + 6e-11 * min(rows, self.reference_rows) * width)
        return self.rounds * (edit_seconds + refit_seconds / self.refit_every)


class MANCEPlus(MANCE):
    """Removes the concept's linear part with LEACE, and then more of it with MANCE.

    LEACE removes what linear models can read. MANCE then moves each row against a classifier's
    gradient, along the directions in which its neighbours vary.

    The parameters are those of `mance`.
    """

    name = "mance+"

    def _fit_linear_stage(self, X: Array, concept: erasebench.Concept) -> None:
        """Fit LEACE on the centred rows X, and store the two thin matrices of its edit."""
        leace = LEACE(tolerance=0.0).fit(X, concept=concept)
        self.read_ = leace.read_
        self.write_ = leace.write_

    def _apply_linear_stage(self, X: Array) -> Array:
        """Apply LEACE's edit to centred rows."""
        return np.asarray(X - X @ self.read_ @ self.write_)


class MANCEPlusPlus(MANCEPlus):
    """Removes differences in mean with LEACE, some in spread, and then more with MANCE.

    The projection removes the two axes along which the classes' covariances differ most. MANCE then
    moves each row against a classifier's gradient, along the directions in which its neighbours
    vary.

    Each class is compared with the first. The parameters are those of `mance`.
    """

    name = "mance++"

    def _fit_linear_stage(self, X: Array, concept: erasebench.Concept) -> None:
        """Fit LEACE, and then find the axes along which the classes' covariances differ most."""
        super()._fit_linear_stage(X, concept)
        X = super()._apply_linear_stage(X)
        codes = dense_codes(concept)
        first_sigma = covariance(X[codes == 0])
        self.basis_: Array = np.empty((X.shape[1], 0))
        for code in range(1, codes.max() + 1):
            differences, axes = np.linalg.eigh(covariance(X[codes == code]) - first_sigma)
            top_two_axes = axes[:, np.abs(differences).argsort()[-2:]]
            self.basis_ = np.hstack([self.basis_, new_directions(self.basis_, top_two_axes)])

    def _apply_linear_stage(self, X: Array) -> Array:
        """Apply LEACE's edit to centred rows, and project off the stored axes."""
        return project_out(super()._apply_linear_stage(X), self.basis_)


def intrinsic_dimension(X: Array) -> int:
    """Estimate the dimension of the manifold on which the rows lie. It is at most the width.

    This is the two-nearest-neighbour estimate n / Σ ln(r₂/r₁), rounded up. r₁ and r₂ are the
    distances from each of the n distinct rows to its two nearest neighbours.
    """
    distinct_rows = np.unique(X.round(6), axis=0)
    if len(distinct_rows) < 3:
        return 1
    distances, _ = NearestNeighbors(n_neighbors=2).fit(distinct_rows).kneighbors()
    distances = distances.clip(min=1e-6)
    mean_log_ratio = float(np.log(distances[:, 1] / distances[:, 0]).mean())
    return math.ceil(1 / max(mean_log_ratio, 1 / int(X.shape[1])))


def _nearest_neighbours(
    X: Array, reference: Array, squared_norms: Array, k: int
) -> tuple[Array, Array]:
    """Return each row's k nearest reference rows, and its distances to them.

    The shapes are (n_rows, k, width) and (n_rows, k). If the nearest reference row is the row
    itself, it is skipped. `squared_norms` has the squared length of each reference row.
    """
    # These are the squared distances, minus each row's own squared length.
    scores = squared_norms - 2 * X @ reference.T
    nearest = scores.argpartition(k, axis=1)[:, : k + 1]
    order = np.take_along_axis(scores, nearest, axis=1).argsort(axis=1)
    nearest = np.take_along_axis(nearest, order, axis=1)

    is_itself = np.linalg.norm(reference[nearest[:, 0]] - X, axis=1) < 1e-6
    neighbours = reference[np.where(is_itself[:, None], nearest[:, 1:], nearest[:, :-1])]
    differences = neighbours - X[:, None]
    return neighbours, np.sqrt(np.einsum("nkd,nkd->nk", differences, differences))


def tangent_edits(X: Array, gradients: Array, neighbours: Array, max_lengths: Array) -> Array:
    """Return the vector to subtract from each row, which lies in the span of its neighbours.

    Let N be a row's centred neighbours, with the singular values σ and the right singular vectors
    B. For the row x and its unit gradient u, the paper's edit is e = (x·t)·B diag(σ) Bᵀt, where
    t = BBᵀu. The edit is scaled to the row's entry in `max_lengths`, but by a factor of at most 64.

    Args:
        X: the rows, of shape (n_rows, width).
        gradients: the probe's gradient at each row, of the same shape.
        neighbours: each row's k neighbours, of shape (n_rows, k, width).
        max_lengths: the greatest length of each row's edit.
    """
    # NNᵀ = V diag(σ²) Vᵀ gives B = NᵀV/σ, so a k × k eigenproblem stands in for each row's SVD.
    N = neighbours - neighbours.mean(axis=1, keepdims=True)
    sigma_squared, V = np.linalg.eigh(N @ N.swapaxes(1, 2))
    is_nonzero = sigma_squared > 1e-10 * sigma_squared[:, -1:].clip(min=1)
    sigma = np.sqrt(np.where(is_nonzero, sigma_squared, np.inf))  # Dividing by inf gives 0.

    u = gradients / np.linalg.norm(gradients, axis=1, keepdims=True).clip(min=1e-30)
    tangent_coordinates = V.swapaxes(1, 2) @ (N @ np.stack([X, u], axis=2)) / sigma[..., None]
    Bt_x = tangent_coordinates[..., 0]
    Bt_u = tangent_coordinates[..., 1]

    direction = ((V @ Bt_u[..., None]).swapaxes(1, 2) @ N)[:, 0]  # NᵀV·Bᵀu = B diag(σ) Bᵀt.
    x_dot_t = (Bt_x * Bt_u).sum(axis=1, keepdims=True)
    edits = x_dot_t * direction
    gains = np.minimum(_LARGEST_GAIN, max_lengths / np.linalg.norm(edits, axis=1).clip(min=1e-30))
    return np.asarray(gains[:, None] * edits)
