"""Obliviator: lower the kernel dependence on the concept in stages, and keep that on the input."""

import copy
from itertools import islice
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

import erasebench
from erasebench_plugins.erasers.linear.projection import covarying_directions
from erasebench_plugins.erasers.neural.layers import FourierFeatures, UnitLength
from erasebench_plugins.numerics import training
from erasebench_plugins.numerics.concept_columns import concept_matrix, task_matrix
from erasebench_plugins.numerics.scaling import live_columns
from erasebench_plugins.types import Array, BatchSize, Count, NonNegative, Positive, Seed

# What a stage keeps: the input x, the stage's own input h and the task y.
_LOSS_WEIGHTS = {"x": 0.1, "h": 0.1, "y": 2.0}
_EIGEN_WEIGHTS = {"x": 0.2, "h": 1.0, "y": 2.0}
_MEDIAN_ROWS = 1000
_BLOCK_ROWS = 4096


class Obliviator(erasebench.Eraser):
    """Reduces the output's dependence on the concept in several small stages.

    Each stage trains an encoder against HSIC, a kernel measure of dependence, and then solves an
    eigenproblem that keeps what is free of the concept. The output has rows of length 1, in a new
    basis and of a new width.

    Both steps work on random Fourier features φ.

    Args:
        stages: encoders, each followed by an eigenproblem.
        keep_weight: multiplies the loss's terms for what is kept.
        cutoff: a stage keeps eigenvalues above this share of the largest. The default is 5e-5, and
            1e-5 with task labels.
        features: the most random features of one map.
        hidden: the width of each encoder.
        steps: of NAdamW, in each stage.
        batch_size: rows per step.
        learning_rate: of NAdamW.
    """

    name = "obliviator"
    method_family = "kernel"
    concept_kinds = ("categorical", "continuous", "vector")
    evens_scales = True
    check_parameters: ClassVar = {"stages": 3, "features": 16, "hidden": 8, "steps": 2}
    search_space: ClassVar = {
        "stages": (1, 8),
        "keep_weight": (0.1, 100.0, "log"),
        "cutoff": (1e-6, 1e-2, "log"),
        "learning_rate": (1e-4, 1e-2, "log"),
    }
    tradeoff = "stages"
    citation = (
        "Ramin Akbari, Milad Afshari, Vishnu Naresh Boddeti 2025. Obliviator Reveals the Cost of "
        "Nonlinear Guardedness in Concept Erasure. arXiv:2603.07529."
    )

    def __init__(
        self,
        stages: Count = 4,
        keep_weight: NonNegative = 1.0,
        cutoff: Positive | None = None,
        features: BatchSize = 1000,
        hidden: Count = 512,
        steps: Count = 15,
        batch_size: BatchSize = 1024,
        learning_rate: Positive = 5e-4,
        random_state: Seed = None,
        device: str = "cpu",
    ):
        self.stages = stages
        self.keep_weight = keep_weight
        self.cutoff = cutoff
        self.features = features
        self.hidden = hidden
        self.steps = steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.random_state = random_state
        self.device = device

    def fit(self, X: Array, y: Array | None = None, *, concept: erasebench.Concept) -> Self:
        z = training.as_tensor(concept_matrix(concept), self.device)
        with training.seeded(self.random_state, self.device), torch.no_grad():
            task = {"y": self._task_features(y)} if self.needs_task else {}
            first, h = self._first_map(X, z, task)
            network, phi_x = nn.Sequential(first), self._phi(h, 6, floor=0.2)(h)
            for stage in range(self.stages):
                phi_h = {"h": self._phi(h, 8, floor=1.5)(h)} if stage else {}
                layers, h = self._stage(h, z, {"x": phi_x} | phi_h | task)
                network.append(layers)
                if stage == 1:  # From here on, the first stage's output stands for x.
                    phi_x = phi_h["h"]
        self.network_ = training.frozen(network)
        return self

    def _first_map(self, X: Array, z: Tensor, task: dict[str, Tensor]) -> tuple[nn.Module, Tensor]:
        """Kernel PCA among the directions with no covariance with z; with a task, supervised."""
        varies = live_columns(X) & (np.ptp(X, axis=0) > 0)
        gains = 1 / np.where(varies, X.std(axis=0, dtype=np.float64), np.inf)
        standardise = Standardise(X.mean(axis=0, dtype=np.float64), gains)
        layers = nn.Sequential(standardise, UnitLength()).to(self.device)
        x = layers(training.as_tensor(X, self.device))
        phi = self._phi(x, 6, floor=0.2)
        F = phi(x)
        if task:
            readout = supervised_readout(F, z, {"x": F} | task, cutoff=3e-5)
        else:
            readout = _readout(F, _null_projected([_covariance(F, F)], F, z)[0], cutoff=1e-3)
        return layers.extend([phi, *readout]), readout(F)

    def _stage(self, h: Tensor, z: Tensor, kept: dict[str, Tensor]) -> tuple[nn.Module, Tensor]:
        encoder = nn.Sequential(nn.Linear(h.shape[1], self.hidden), nn.GELU(), UnitLength())
        optimiser = torch.optim.NAdam(
            encoder.to(self.device).parameters(),
            self.learning_rate,
            betas=(0.85, 0.999),
            weight_decay=0.05,
            decoupled_weight_decay=True,
        )
        for rows in islice(training.batches(len(h), self.batch_size), self.steps):
            with torch.enable_grad():
                w = encoder(h[rows])
                F = self._encoder_phi(w)(w)
                loss = _covariance(F, z[rows]).norm()
                for name, view in kept.items():
                    dependence = _covariance(view[rows], F).norm(dim=1).mean()
                    loss = loss - self.keep_weight * _LOSS_WEIGHTS[name] * dependence
                training.descend(optimiser, loss)
        w = encoder(h)
        phi = self._encoder_phi(w)
        F = phi(w)
        cutoff = self.cutoff or (1e-5 if self.needs_task else 5e-5)
        readout = supervised_readout(F, z, kept, cutoff)
        return encoder.extend([phi, *readout]), readout(F)

    def _encoder_phi(self, w: Tensor) -> nn.Module:
        return self._phi(w, 5, floor=1.5, stretch=1.25)

    def _task_features(self, y: Array | None) -> Tensor:
        labels = training.as_tensor(task_matrix(y), self.device)
        features: Tensor = self._phi(labels, 20, floor=0.8, stretch=0.8, least=100)(labels)
        return features

    def _phi(
        self, rows: Tensor, multiple: int, floor: float, stretch: float = 1, least: int = 1000
    ) -> nn.Module:
        """A new map for these rows, whose bandwidth follows their median distance."""
        sample = rows.detach()[torch.randperm(len(rows))[:_MEDIAN_ROWS]]
        bandwidth = max(floor, stretch * float(torch.cdist(sample, sample).median()))
        size = min(max(multiple * rows.shape[1], least), self.features)
        return FourierFeatures(rows.shape[1], size, bandwidth).to(self.device)

    def transform(self, X: Array) -> Array:
        network = copy.deepcopy(self.network_).double()
        blocks = torch.split(torch.from_numpy(X.astype(np.float64, order="C")), _BLOCK_ROWS)
        return np.concatenate([network(block).numpy() for block in blocks], dtype=X.dtype)

    def to_torch(self) -> nn.Module:
        if not hasattr(self, "network_"):
            return super().to_torch()  # It says why not.
        return training.frozen(self.network_)

    def expected_seconds(self, rows: int, width: int) -> float:
        seen = self.steps * min(rows, self.batch_size) + rows
        return self.stages * self.features**2 * (1.7e-10 * seen + 5e-10 * self.features)


class ObliviatorTask(Obliviator):
    """Obliviator that also keeps the dependence on the task.

    In several stages, it lowers a kernel measure of dependence on the concept and raises that on
    the task. It needs task labels to fit, and none afterwards.

    It has the parameters of `obliviator`.
    """

    name = "obliviator-task"
    needs_task = True


class Standardise(nn.Module):
    """(x − centre) × gain, with a gain for each column."""

    centre: Tensor
    gains: Tensor

    def __init__(self, centre: Array, gains: Array):
        super().__init__()
        self.register_buffer("centre", training.as_tensor(centre, "cpu"))
        self.register_buffer("gains", training.as_tensor(gains, "cpu"))

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.centre) * self.gains


def supervised_readout(
    F: Tensor, z: Tensor, kept: dict[str, Tensor], cutoff: float
) -> nn.Sequential:
    """The directions of F that covary most with what is kept, among those that do not with z."""
    crosses = [training.exact(_covariance(view, F)) for view in kept.values()]
    grams = _null_projected([cross.T @ cross for cross in crosses], F, z)
    terms = [
        _EIGEN_WEIGHTS[name] * gram / torch.linalg.eigvalsh(gram)[-1].clamp_min(1e-30)
        for name, gram in zip(kept, grams, strict=True)
    ]
    return _readout(F, torch.stack(terms).sum(dim=0), cutoff)


def _null_projected(grams: list[Tensor], F: Tensor, z: Tensor) -> list[Tensor]:
    """PGP in float64, where P projects on the null space of Cov(z, F)."""
    removed = covarying_directions(*(training.exact(each).numpy() for each in (F, z)))
    Q = torch.as_tensor(removed)
    halves = [gram - Q @ (Q.T @ gram) for gram in map(training.exact, grams)]
    return [half - half @ Q @ Q.T for half in halves]


def _readout(F: Tensor, gram: Tensor, cutoff: float) -> nn.Sequential:
    """Centre F, project it on the leading eigenvectors, and scale the rows to length 1."""
    values, vectors = torch.linalg.eigh(gram)
    leading = vectors[:, values >= min(cutoff, 1) * values[-1]]
    if values[-1] < 1e-12:  # Nothing varies, so the output is one constant column.
        leading = torch.zeros_like(vectors[:, :1])
    layer = nn.Linear(F.shape[1], leading.shape[1], device=F.device, dtype=F.dtype)
    bias = -training.exact(F).mean(dim=0) @ leading
    layer.load_state_dict({"weight": leading.T.to(F.dtype), "bias": bias.to(F.dtype)})
    return nn.Sequential(layer, UnitLength())


def _covariance(A: Tensor, B: Tensor) -> Tensor:
    return (A - A.mean(dim=0)).T @ (B - B.mean(dim=0)) / len(A)
