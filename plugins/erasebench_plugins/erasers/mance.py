"""MANCE: small edits against a probe, each kept in the data's local tangent space."""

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
    ProbeTrainer,
    dense_codes,
    keep_best,
    margin_and_gradient,
)
from erasebench_plugins.numerics import training
from erasebench_plugins.numerics.scaling import centre_and_scale
from erasebench_plugins.types import Array, BatchSize, Count, Positive, Seed

_LEAST_NEIGHBOURS = 8
_LARGEST_GAIN = 64
_CHECKS = 4
# Rounds that always run, and how close to the majority rate a probe must then come to stop them.
_LEAST_ROUNDS, _TOLERANCE = 4, 0.01
_BLOCK_ROWS = 128


class MANCE(LiveColumnEraser):
    """Manifold-aware concept erasure: moves each row against a classifier's gradient.

    Each step stays within the directions in which the row's neighbours vary, so edited rows remain
    like real ones. The fitted eraser holds training rows, among which it finds those neighbours.

    Args:
        rounds: the most edits. It stops sooner when a probe is no better than guessing.
        radius: the longest edit, as a share of a row's mean distance to its neighbours.
        neighbours: rows that span a tangent space. The default is the intrinsic dimension, or 8.
        refit_every: rounds that share one probe.
        hidden: the width of the probe's two hidden layers.
        steps: of the probe's AdamW, at each refit.
        batch_size: rows per step.
        reference_rows: the most rows to find neighbours among, so that time stays linear in rows.
    """

    name = "mance"
    method_family = "adversarial"
    concept_kinds = ("categorical",)
    stores_rows = True
    check_parameters: ClassVar = {"rounds": 3, "refit_every": 2, "steps": 8, "hidden": 8}
    search_space: ClassVar = {"radius": (0.01, 0.5, "log"), "neighbours": (8, 48, "log")}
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
        """The variants erase linearly first. These rows are centred."""

    def _linear_stage(self, X: Array) -> Array:
        return X

    def _learn(self, X: Array, y: Array | None, concept: erasebench.Concept) -> None:
        self.mean_, self.scale_ = centre_and_scale(X)
        X = (X - self.mean_) / self.scale_
        self._fit_linear_stage(X, concept)
        self.reference_ = X = self._linear_stage(X)
        if len(X) > self.reference_rows:
            rng = np.random.default_rng(self.random_state)
            self.reference_ = rng.choice(X, self.reference_rows, replace=False)
        wanted = self.neighbours or max(_LEAST_NEIGHBOURS, intrinsic_dimension(self.reference_))
        self.neighbours_ = min(wanted, len(self.reference_) - 1)
        self.probes_: list[nn.Module] = []
        self.rounds_ = 0
        with training.seeded(self.random_state, self.device):
            trainer = ProbeTrainer(dense_codes(concept), self.device)
            probe = trainer.network(X.shape[1], self.hidden, self.hidden)
            for turn in range(self.rounds):
                if turn % self.refit_every == 0:
                    accuracy = self._refit(probe, trainer, X)
                    if turn >= _LEAST_ROUNDS and accuracy <= trainer.majority + _TOLERANCE:
                        break
                    self.probes_.append(training.frozen(probe))
                self.rounds_ += 1
                # Only a later probe needs the edited rows.
                if len(self.probes_) * self.refit_every < self.rounds:
                    X = self._step(X, self.probes_[-1])

    def _refit(self, probe: nn.Module, trainer: ProbeTrainer, X: Array) -> float:
        optimiser = torch.optim.AdamW(probe.parameters(), 1e-3, weight_decay=1e-4, fused=True)
        between_checks = math.ceil(self.steps / _CHECKS)
        accuracies = trainer.accuracies(probe, optimiser, X, self.batch_size, between_checks)
        return keep_best(probe, islice(accuracies, _CHECKS), _CHECKS)

    def _edit(self, X: Array) -> Array:
        X = self._linear_stage((X - self.mean_) / self.scale_)
        for turn in range(self.rounds_):
            X = self._step(X, self.probes_[turn // self.refit_every])
        return np.asarray(X * self.scale_ + self.mean_)

    def _step(self, X: Array, probe: nn.Module) -> Array:
        # The ramp settles ties by row number, where rounding would settle them by batch.
        offsets = np.square(self.reference_).sum(axis=1) + np.linspace(
            0, 1e-6, len(self.reference_)
        )
        gradients, moved = margin_and_gradient(probe, X)[1], X.copy()
        for start in range(0, len(X), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            around, distances = _nearest(X[block], self.reference_, offsets, self.neighbours_)
            limits = self.radius * distances.mean(axis=1)
            moved[block] -= tangent_edits(X[block], gradients[block], around, limits)
        return moved

    def expected_seconds(self, rows: int, width: int) -> float:
        weights = self.hidden * (width + self.hidden)
        refit = self.steps * (1e-3 + 1e-10 * self.batch_size * weights)
        edit = rows * (5e-5 + 3e-7 * width + 6e-11 * min(rows, self.reference_rows) * width)
        return self.rounds * (edit + refit / self.refit_every)


class MANCEPlus(MANCE):
    """LEACE, and then MANCE.

    LEACE removes what linear models can read. MANCE then moves each row against a classifier's
    gradient, along the directions in which its neighbours vary.

    The parameters are those of `mance`.
    """

    name = "mance+"

    def _fit_linear_stage(self, X: Array, concept: erasebench.Concept) -> None:
        leace = LEACE(tolerance=0.0).fit(X, concept=concept)
        self.read_, self.write_ = leace.read_, leace.write_

    def _linear_stage(self, X: Array) -> Array:
        return np.asarray(X - X @ self.read_ @ self.write_)


class MANCEPlusPlus(MANCEPlus):
    """LEACE, a further projection, and then MANCE.

    The projection removes the two axes along which the classes' covariances differ most. MANCE then
    moves each row against a classifier's gradient, along the directions in which its neighbours
    vary.

    Each class is compared with the first. The parameters are those of `mance`.
    """

    name = "mance++"

    def _fit_linear_stage(self, X: Array, concept: erasebench.Concept) -> None:
        super()._fit_linear_stage(X, concept)
        X, codes = super()._linear_stage(X), dense_codes(concept)
        first, *others = (covariance(X[codes == code]) for code in range(codes.max() + 1))
        self.basis_: Array = np.empty((X.shape[1], 0))
        for sigma in others:
            gaps, axes = np.linalg.eigh(sigma - first)
            widest = axes[:, np.abs(gaps).argsort()[-2:]]
            self.basis_ = np.hstack([self.basis_, new_directions(self.basis_, widest)])

    def _linear_stage(self, X: Array) -> Array:
        return project_out(super()._linear_stage(X), self.basis_)


def intrinsic_dimension(X: Array) -> int:
    """The two-neighbour estimate, n / Σ ln(r₂/r₁), over distinct rows. At most the width."""
    distinct = np.unique(X.round(6), axis=0)
    if len(distinct) < 3:
        return 1
    distances = NearestNeighbors(n_neighbors=2).fit(distinct).kneighbors()[0].clip(min=1e-6)
    mean_log_ratio = float(np.log(distances[:, 1] / distances[:, 0]).mean())
    return math.ceil(1 / max(mean_log_ratio, 1 / int(X.shape[1])))


def _nearest(X: Array, reference: Array, offsets: Array, k: int) -> tuple[Array, Array]:
    """Each row's k nearest reference rows and their distances. One equal to the row is skipped."""
    scores = offsets - 2 * X @ reference.T
    nearest = scores.argpartition(k, axis=1)[:, : k + 1]
    order = np.take_along_axis(scores, nearest, axis=1).argsort(axis=1)
    nearest = np.take_along_axis(nearest, order, axis=1)
    is_itself = np.linalg.norm(reference[nearest[:, 0]] - X, axis=1) < 1e-6
    around = reference[np.where(is_itself[:, None], nearest[:, 1:], nearest[:, :-1])]
    gaps = around - X[:, None]
    return around, np.sqrt(np.einsum("nkd,nkd->nk", gaps, gaps))


def tangent_edits(X: Array, gradients: Array, around: Array, limits: Array) -> Array:
    """min(64, limit/‖e‖)·e for each row, where e = (x·t)·B diag(σ) Bᵀt and t = BBᵀu.

    u is the unit gradient. B and σ belong to the centred neighbours N. Since NNᵀ = V diag(σ²) Vᵀ
    gives B = NᵀV/σ, a small eigenproblem stands in for each SVD.
    """
    N = around - around.mean(axis=1, keepdims=True)
    squares, V = np.linalg.eigh(N @ N.swapaxes(1, 2))
    real = squares > 1e-10 * squares[:, -1:].clip(min=1)
    sigma = np.sqrt(np.where(real, squares, np.inf))
    u = gradients / np.linalg.norm(gradients, axis=1, keepdims=True).clip(min=1e-30)
    in_tangent = V.swapaxes(1, 2) @ (N @ np.stack([X, u], axis=2)) / sigma[..., None]
    x_along, u_along = in_tangent[..., 0], in_tangent[..., 1]
    direction = ((V @ u_along[..., None]).swapaxes(1, 2) @ N)[:, 0]
    e = (x_along * u_along).sum(axis=1, keepdims=True) * direction
    gains = np.minimum(_LARGEST_GAIN, limits / np.linalg.norm(e, axis=1).clip(min=1e-30))
    return np.asarray(gains[:, None] * e)
