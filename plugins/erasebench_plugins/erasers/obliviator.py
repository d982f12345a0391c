"""Obliviator: lower the dependence on the concept in stages, but not the dependence on the input.

Dependence is measured as the covariance between random Fourier features φ, which estimates the
Hilbert-Schmidt independence criterion (HSIC). In the paper's symbols, x is the input, z the
concept, y the task, and h the input of a stage.

Each stage trains an encoder, whose output w should depend little on z, and much on x, h and y. A
linear *readout* then keeps those directions of φ(w) that covary most with φ(x), φ(h) and φ(y),
among the directions that do not covary with z at all. The readout's output is the next h.
"""

import copy
from itertools import islice
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

import erasebench
from erasebench_plugins.erasers.linear.projection import covarying_directions
from erasebench_plugins.erasers.neural.layers import FourierFeatures, UnitLength
from erasebench_plugins.numerics import training
from erasebench_plugins.numerics.concept_columns import concept_matrix, task_matrix
from erasebench_plugins.numerics.scaling import live_columns
from erasebench_plugins.numerics.streaming import Moments
from erasebench_plugins.types import Array, BatchSize, Count, NonNegative, Positive, Seed

#: The features on which a stage's output should keep depending: φ(x), and perhaps φ(h) and φ(y).
KeptFeatures = dict[Literal["x", "h", "y"], Tensor]

# The authors' weights for the kept features, in the encoder's loss and in the readout's
# eigenproblem.
_LOSS_WEIGHTS = {"x": 0.1, "h": 0.1, "y": 2.0}
_READOUT_WEIGHTS = {"x": 0.2, "h": 1.0, "y": 2.0}
# The median distance between rows is measured on up to this many.
_MEDIAN_ROWS = 1000
_TRANSFORM_BLOCK_ROWS = 4096


class _FeatureRule(NamedTuple):
    """How to choose the number and the bandwidth of the random features of one variable."""

    features_per_column: int
    least_bandwidth: float
    #: The bandwidth, as a multiple of the median distance between rows.
    median_factor: float = 1
    least_features: int = 1000


# The authors' rules for x, h, w and y.
_INPUT_RULE = _FeatureRule(features_per_column=6, least_bandwidth=0.2)
_STAGE_INPUT_RULE = _FeatureRule(features_per_column=8, least_bandwidth=1.5)
_ENCODER_OUTPUT_RULE = _FeatureRule(features_per_column=5, least_bandwidth=1.5, median_factor=1.25)
_TASK_RULE = _FeatureRule(
    features_per_column=20, least_bandwidth=0.8, median_factor=0.8, least_features=100
)


class Obliviator(erasebench.Eraser):
    """Reduces the output's dependence on the concept in several small stages.

    Each stage trains an encoder against HSIC, a kernel measure of dependence, and then solves an
    eigenproblem that keeps what is free of the concept. The output has rows of length 1, in a new
    basis and of a new width.

    Both steps work on random Fourier features φ.

    Args:
        stages: the number of encoders, each followed by an eigenproblem.
        keep_weight: multiplies the loss's terms for what is kept.
        cutoff: a stage keeps eigenvalues above this share of the largest. The default is 5e-5, and
            1e-5 with task labels.
        features: the most random features that any variable gets.
        hidden: the width of each encoder.
        steps: training steps of each encoder, with NAdamW.
        batch_size: rows per step.
        learning_rate: the encoders' learning rate.
    """

    name = "obliviator"
    method_family = "kernel"
    concept_kinds = ("categorical", "continuous", "vector")
    evens_scales = True  # Columns in very different units are rescaled before `fit`.
    check_parameters: ClassVar = {"stages": 3, "features": 16, "hidden": 8, "steps": 2}
    search_space: ClassVar = {
        "stages": (1, 8),
        "keep_weight": (0.1, 100.0, "log"),
        "cutoff": (1e-6, 1e-2, "log"),
        "learning_rate": (2e-5, 1e-2, "log"),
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
        """Fit a first readout and then each stage, and chain them all into `network_`."""
        z = training.as_tensor(concept_matrix(concept), self.device)
        with training.torch_seed(self.random_state, self.device), torch.no_grad():
            task_features: KeptFeatures = {}
            if self.needs_task:
                labels = training.as_tensor(task_matrix(y), self.device)
                task_features["y"] = self._random_features(labels, _TASK_RULE)

            first_layers, h = self._fit_first_layers(X, z, task_features)
            network = nn.Sequential(first_layers)
            # The output of the first layers stands for x. In the first stage it is also h.
            phi_x = self._random_features(h, _INPUT_RULE)
            for stage in range(self.stages):
                kept: KeptFeatures = {"x": phi_x}
                if stage > 0:
                    kept["h"] = self._random_features(h, _STAGE_INPUT_RULE)
                layers, h = self._fit_stage(h, z, kept | task_features)
                network.append(layers)
                if stage == 1:  # From here on, the first stage's output stands for x.
                    phi_x = kept["h"]
        self.network_ = training.frozen_copy(network)
        return self

    def _fit_first_layers(
        self, X: Array, z: Tensor, task_features: KeptFeatures
    ) -> tuple[nn.Module, Tensor]:
        """Fit the layers that come before the first stage. Return them, and their output for X.

        They standardise X, take random features, and read out directions that do not covary with z.
        Among those, they keep the directions of largest variance or, with a task, the directions
        that covary most with x and y.
        """
        varies = live_columns(X) & (np.ptp(X, axis=0) > 0)
        # A column that does not vary is divided by infinity, and so becomes 0.
        gains = 1 / np.where(varies, X.std(axis=0, dtype=np.float64), np.inf)
        standardise = Standardise(X.mean(axis=0, dtype=np.float64), gains)
        layers = nn.Sequential(standardise, UnitLength()).to(self.device)

        x = layers(training.as_tensor(X, self.device))
        phi = self._draw_feature_map(x, _INPUT_RULE)
        phi_x = phi(x)
        if task_features:
            readout = supervised_readout(phi_x, z, {"x": phi_x, **task_features}, cutoff=3e-5)
        else:
            [covariance] = _remove_concept_directions([_covariance(phi_x, phi_x)], phi_x, z)
            readout = _eigenvector_readout(phi_x, covariance, cutoff=1e-3)
        return layers.extend([phi, *readout]), readout(phi_x)

    def _fit_stage(self, h: Tensor, z: Tensor, kept: KeptFeatures) -> tuple[nn.Module, Tensor]:
        """Fit one stage's encoder and readout. Return their layers, and their output for h."""
        encoder = self._train_encoder(h, z, kept)
        w = encoder(h)
        phi = self._draw_feature_map(w, _ENCODER_OUTPUT_RULE)
        phi_w = phi(w)
        default_cutoff = 1e-5 if self.needs_task else 5e-5
        readout = supervised_readout(phi_w, z, kept, self.cutoff or default_cutoff)
        return encoder.extend([phi, *readout]), readout(phi_w)

    def _train_encoder(self, h: Tensor, z: Tensor, kept: KeptFeatures) -> nn.Sequential:
        """Train one layer on h, whose output depends little on z and much on the kept features."""
        encoder = nn.Sequential(nn.Linear(h.shape[1], self.hidden), nn.GELU(), UnitLength())
        encoder.to(self.device)
        optimiser = torch.optim.NAdam(
            encoder.parameters(),
            self.learning_rate,
            betas=(0.85, 0.999),
            weight_decay=0.05,
            decoupled_weight_decay=True,
        )
        for rows in islice(training.random_batches(len(h), self.batch_size), self.steps):
            with torch.enable_grad():
                phi_w = self._random_features(encoder(h[rows]), _ENCODER_OUTPUT_RULE)
                loss = _covariance(phi_w, z[rows]).norm()
                for name, features in kept.items():
                    dependence = _covariance(features[rows], phi_w).norm(dim=1).mean()
                    loss = loss - self.keep_weight * _LOSS_WEIGHTS[name] * dependence
                training.gradient_step(optimiser, loss)
        return encoder

    def _random_features(self, rows: Tensor, rule: _FeatureRule) -> Tensor:
        """Return the rows' features under a newly drawn map, which is not kept."""
        phi = self._draw_feature_map(rows, rule)
        features: Tensor = phi(rows)
        return features

    def _draw_feature_map(self, rows: Tensor, rule: _FeatureRule) -> nn.Module:
        """Draw a random Fourier map φ, whose bandwidth follows the median distance of the rows."""
        width = rows.shape[1]
        sample = rows.detach()[torch.randperm(len(rows))[:_MEDIAN_ROWS]]
        median_distance = float(torch.cdist(sample, sample).median())
        bandwidth = max(rule.least_bandwidth, rule.median_factor * median_distance)
        size = min(max(rule.features_per_column * width, rule.least_features), self.features)
        return FourierFeatures(width, size, bandwidth).to(self.device)

    def transform(self, X: Array) -> Array:
        """Run the rows through all stages, in float64."""
        network = copy.deepcopy(self.network_).double()
        x = torch.from_numpy(X.astype(np.float64, order="C"))
        outputs = [network(block).numpy() for block in torch.split(x, _TRANSFORM_BLOCK_ROWS)]
        return np.concatenate(outputs, dtype=X.dtype)

    def to_torch(self) -> nn.Module:
        """Return a frozen copy of the network that holds all stages."""
        if not hasattr(self, "network_"):
            return super().to_torch()  # This raises an error that gives the reason.
        return training.frozen_copy(self.network_)

    def expected_seconds(self, rows: int, width: int) -> float:
        """Estimate the seconds to fit data of this shape on one core, by an empirical formula."""
        rows_per_stage = self.steps * min(rows, self.batch_size) + rows
        return self.stages * self.features**2 * (1.7e-10 * rows_per_stage + 5e-10 * self.features)


class ObliviatorTask(Obliviator):
    """Obliviator that also keeps the dependence on the task.

    In several stages, it lowers a kernel measure of dependence on the concept and raises that on
    the task. It needs task labels to fit, and none afterwards.

    It has the parameters of `obliviator`.
    """

    name = "obliviator-task"
    needs_task = True


class Standardise(nn.Module):
    """A layer that subtracts the row `centre`, and multiplies each column by its own gain."""

    centre: Tensor
    gains: Tensor

    def __init__(self, centre: Array, gains: Array):
        super().__init__()
        self.register_buffer("centre", training.as_tensor(centre, "cpu"))
        self.register_buffer("gains", training.as_tensor(gains, "cpu"))

    def forward(self, x: Tensor) -> Tensor:
        """Return (x − centre) × gains."""
        return (x - self.centre) * self.gains


def supervised_readout(
    features: Tensor, z: Tensor, kept: KeptFeatures, cutoff: float
) -> nn.Sequential:
    """Return layers that read out the directions of `features` that covary most with `kept`.

    Only directions that do not covary with the concept z are considered. They are the eigenvectors
    of a weighted sum of CᵀC over the kept features, where C is their covariance with `features`.
    Those with an eigenvalue below `cutoff` times the largest are dropped.
    """
    grams = []
    for kept_features in kept.values():
        cross_covariance = training.to_float64(_covariance(kept_features, features))
        grams.append(cross_covariance.T @ cross_covariance)
    grams = _remove_concept_directions(grams, features, z)

    terms = []
    for name, gram in zip(kept, grams, strict=True):
        spectral_norm = torch.linalg.eigvalsh(gram)[-1].clamp_min(1e-30)
        terms.append(_READOUT_WEIGHTS[name] * gram / spectral_norm)
    return _eigenvector_readout(features, torch.stack(terms).sum(dim=0), cutoff)


def _remove_concept_directions(matrices: list[Tensor], features: Tensor, z: Tensor) -> list[Tensor]:
    """Return PGP in float64 for each matrix G, where P projects off Cov(features, z)."""
    moments = Moments(training.to_float64(features).numpy())
    Q = torch.as_tensor(covarying_directions(moments, training.to_float64(z).numpy()))
    projected = []
    for matrix in matrices:
        G = training.to_float64(matrix)
        PG = G - Q @ (Q.T @ G)
        projected.append(PG - PG @ Q @ Q.T)
    return projected


def _eigenvector_readout(features: Tensor, matrix: Tensor, cutoff: float) -> nn.Sequential:
    """Return layers that project centred features on the matrix's leading eigenvectors.

    An eigenvector is kept if its eigenvalue is at least `cutoff` times the largest. The output rows
    are scaled to length 1.
    """
    eigenvalues, eigenvectors = torch.linalg.eigh(matrix)
    largest = eigenvalues[-1]
    if largest < 1e-12:  # Nothing varies, so the output is one constant column.
        leading = torch.zeros_like(eigenvectors[:, :1])
    else:
        leading = eigenvectors[:, eigenvalues >= min(cutoff, 1) * largest]
    bias = -training.to_float64(features).mean(dim=0) @ leading

    dtype = features.dtype
    layer = nn.Linear(features.shape[1], leading.shape[1], device=features.device, dtype=dtype)
    layer.load_state_dict({"weight": leading.T.to(dtype), "bias": bias.to(dtype)})
    return nn.Sequential(layer, UnitLength())


def _covariance(A: Tensor, B: Tensor) -> Tensor:
    """Return the covariance of each column of A with each column of B."""
    return (A - A.mean(dim=0)).T @ (B - B.mean(dim=0)) / len(A)
