"""Predict the classes of rows, by small networks that are cross-fitted.

The train rows are cut into folds, and each network learns from all folds but one. So every train
row has a prediction that is as inaccurate as that of a new row. A new row gets the mean of all
networks. They start from the same weights and see the same batches, so they differ but little.
"""

import copy
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor, nn

from erasebench_plugins.erasers.certified_steps.features import Features
from erasebench_plugins.numerics import training
from erasebench_plugins.numerics.memo import Memo
from erasebench_plugins.types import Array

_FOLDS = 5
_HIDDEN_UNITS = 64
_BATCH_SIZE = 256
_LEARNING_RATE = 3e-3
_WEIGHT_DECAY = 0.1
_DROPOUT = 0.3
# The weights that are kept are a moving average, in which the newest step has this share.
_AVERAGING = 0.03
_STEPS_PER_CHECK = 50
# Training stops after this many checks without a gain.
_PATIENCE = 3
_BLOCK_ROWS = 4096


class FoldNetworks(nn.Module):
    """A network for each fold. Each adds a linear map to a network with one hidden layer.

    The hidden layer reads only the first `smooth_width` features. From the others, each of which
    few rows have, it would learn those rows by heart.
    """

    def __init__(self, width: int, smooth_width: int, n_classes: int):
        super().__init__()
        self.smooth_width = smooth_width
        first_weights = torch.randn(smooth_width, _HIDDEN_UNITS) / smooth_width**0.5
        self.hidden_weights = nn.Parameter(first_weights.repeat(_FOLDS, 1, 1))
        self.hidden_bias = nn.Parameter(torch.zeros(_FOLDS, 1, _HIDDEN_UNITS))
        self.output_weights = nn.Parameter(torch.zeros(_FOLDS, _HIDDEN_UNITS, n_classes))
        self.linear_weights = nn.Parameter(torch.zeros(_FOLDS, width, n_classes))
        self.bias = nn.Parameter(torch.zeros(_FOLDS, 1, n_classes))

    def forward(self, features: Tensor) -> Tensor:
        """Return what each network adds to the logits, of shape (n_folds, n_rows, n_classes)."""
        smooth = features[:, : self.smooth_width]
        hidden = (smooth @ self.hidden_weights + self.hidden_bias).relu()
        if self.training:  # All networks drop the same units.
            hidden = hidden * nn.functional.dropout(torch.ones_like(hidden[0]), _DROPOUT)
        logits: Tensor = hidden @ self.output_weights + features @ self.linear_weights + self.bias
        return logits


class ClassPredictor(nn.Module):
    """A module that gives each row's probability of each class, for several labellings."""

    #: The logarithm of each class's share of the train rows.
    log_shares: Tensor

    def __init__(self, X: Array, labellings: list[Array]):
        super().__init__()
        shares = [np.bincount(classes) / len(X) for classes in labellings]
        self.class_counts = [len(of_labelling) for of_labelling in shares]
        self.register_buffer("log_shares", torch.tensor(np.concatenate(shares)).log())
        self.features = Features(X)
        self.networks = FoldNetworks(
            self.features.width, self.features.smooth_width, len(self.log_shares)
        )
        #: The factor that calibrates the networks' output.
        self.confidence = 1.0

    def forward(self, x: Tensor) -> Tensor:
        """Return the probabilities by all networks together, of shape (n_rows, n_classes)."""
        outputs = self.networks(self.features(x)).mean(dim=0)
        return self.log_probabilities(outputs).exp()

    def log_probabilities(self, outputs: Tensor) -> Tensor:
        """Turn the networks' outputs into log-probabilities, within each labelling."""
        return self.normalise(self.confidence * outputs + self.log_shares.to(outputs.dtype))

    def normalise(self, logits: Tensor) -> Tensor:
        """Turn logits into log-probabilities, within each labelling."""
        by_labelling = logits.split(self.class_counts, dim=-1)  # type: ignore[no-untyped-call]
        return torch.cat([part.log_softmax(dim=-1) for part in by_labelling], dim=-1)


class CrossFit(NamedTuple):
    """A fitted predictor in float64, and what it says of train rows that it is kept from."""

    predictor: ClassPredictor
    #: Each train row's probabilities by the network that did not learn from it.
    probabilities: Array


_recent_fits: Memo[CrossFit] = Memo()


def cross_fit(X: Array, labellings: list[Array], steps: int, seed: int | None) -> CrossFit:
    """Fit a predictor of the labellings on float64 rows, in at most `steps` steps.

    A search fits an eraser many times on the same rows, so the last few results are remembered.
    """
    if seed is None:
        return _cross_fit(X, labellings, steps, seed)
    inputs = (X, labellings, steps, seed)
    return _recent_fits.recall(lambda: _cross_fit(*inputs), inputs)


def _cross_fit(X: Array, labellings: list[Array], steps: int, seed: int | None) -> CrossFit:
    """Train the networks, and calibrate them on the rows that each was kept from."""
    with training.torch_seed(seed, "cpu"):
        predictor = ClassPredictor(X, labellings)
        trainer = _Trainer(predictor, X, labellings)
        trainer.train(steps)
    outputs = trainer.held_out_outputs(predictor.networks).double()

    def loss_at(confidence: float) -> float:
        """Set the predictor's confidence, and return its loss on held-out rows."""
        predictor.confidence = float(confidence)
        return trainer.mean_loss(outputs)

    predictor.confidence = float(minimize_scalar(loss_at, bounds=(0, 4), method="bounded").x)
    probabilities = predictor.log_probabilities(outputs).exp().numpy()
    return CrossFit(predictor.double().eval().requires_grad_(False), probabilities)


class _Trainer:
    """Trains all networks of a predictor at once. It draws from torch's global generator."""

    def __init__(self, predictor: ClassPredictor, X: Array, labellings: list[Array]):
        self._predictor = predictor
        blocks = torch.tensor(X).split(_BLOCK_ROWS)  # type: ignore[no-untyped-call]
        self._features = torch.cat([predictor.features(block).float() for block in blocks])
        first_columns = np.cumsum([0, *predictor.class_counts[:-1]])
        #: For each row and labelling, the column of the row's class.
        self._true_columns = torch.tensor(np.column_stack(labellings) + first_columns)
        # Each fold gets its share of each class. Otherwise a network would expect fewer rows of a
        # class just where its fold has more.
        shuffled = torch.randperm(len(X))
        by_class = shuffled[self._true_columns[shuffled, 0].argsort(stable=True)]
        self._folds = by_class.argsort() % _FOLDS

    def train(self, steps: int) -> None:
        """Give the predictor the averaged weights that did best on held-out rows."""
        networks = copy.deepcopy(self._predictor.networks)
        averaged = copy.deepcopy(networks).eval()
        optimiser = torch.optim.AdamW(
            networks.parameters(), _LEARNING_RATE, weight_decay=_WEIGHT_DECAY, fused=True
        )
        batches = training.random_batches(len(self._folds), _BATCH_SIZE)
        losses: list[float] = []
        for start in range(0, steps, _STEPS_PER_CHECK):
            for batch in islice(batches, min(_STEPS_PER_CHECK, steps - start)):
                training.gradient_step(optimiser, self._training_loss(networks, batch))
                for mean, newest in zip(averaged.parameters(), networks.parameters(), strict=True):
                    mean.data.lerp_(newest.data, _AVERAGING)
            losses.append(self.mean_loss(self.held_out_outputs(averaged)))
            checks_without_gain = len(losses) - 1 - np.argmin(losses)
            if checks_without_gain == 0:
                self._predictor.networks = copy.deepcopy(averaged)
            if checks_without_gain >= _PATIENCE:
                break

    @torch.no_grad()
    def held_out_outputs(self, networks: FoldNetworks) -> Tensor:
        """Return each row's output from the network of its own fold."""
        outputs = torch.empty(len(self._folds), len(self._predictor.log_shares))
        for fold in range(_FOLDS):
            rows = self._folds == fold
            weights = {name: all_folds[fold] for name, all_folds in networks.named_parameters()}
            outputs[rows] = torch.func.functional_call(networks, weights, self._features[rows])
        return outputs

    def mean_loss(self, outputs: Tensor) -> float:
        """Return the mean cross-entropy of one output for each train row."""
        log_probabilities = self._predictor.log_probabilities(outputs)
        return -float(log_probabilities.gather(1, self._true_columns).mean())

    def _training_loss(self, networks: FoldNetworks, batch: Tensor) -> Tensor:
        """Return the networks' cross-entropy on a batch, each without the rows of its fold."""
        log_probabilities = self._predictor.log_probabilities(networks(self._features[batch]))
        true_columns = self._true_columns[batch].expand(_FOLDS, -1, -1)
        losses = -log_probabilities.gather(2, true_columns).mean(dim=2)
        learns_from = self._folds[batch] != torch.arange(_FOLDS)[:, None]
        return (losses * learns_from).mean()
