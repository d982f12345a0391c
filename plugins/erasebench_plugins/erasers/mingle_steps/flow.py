"""The part of `mingle` that comes before the noise: predict the concept, and make all moves."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from erasebench_plugins.erasers.certified_steps.balance import Balance
from erasebench_plugins.erasers.certified_steps.codebook import weights_of_copies
from erasebench_plugins.erasers.certified_steps.labellings import indicators
from erasebench_plugins.erasers.certified_steps.predictor import ClassPredictor, cross_fit
from erasebench_plugins.erasers.certified_steps.spaces import DirectionSpace
from erasebench_plugins.erasers.mingle_steps.moves import (
    ClusterMove,
    Labels,
    MeanMove,
    Prediction,
    SpreadMove,
)
from erasebench_plugins.numerics import training
from erasebench_plugins.numerics.memo import Memo
from erasebench_plugins.types import Array

# The kernel's sharpness, in units of the root of the points' width. It starts broad, and reaches
# its last value after half of the rounds.
_FIRST_SHARPNESS = 1.0
_LAST_SHARPNESS = 1.5
_BLOCK_ROWS = 1024


class Flow(nn.Module):
    """A module that makes a point of each float64 row, and moves it in among the other classes."""

    mean_probabilities: Tensor
    to_axes: Tensor

    def __init__(self, predictor: ClassPredictor, space: DirectionSpace, balance: Balance):
        super().__init__()
        self.predictor = predictor
        self.space = space
        self.register_buffer("mean_probabilities", torch.tensor(balance.mean))
        # Several labellings share one move, so that their steps do not add up to too much.
        self.n_labellings = len(predictor.class_counts)
        self.register_buffer("to_axes", torch.tensor(balance.to_axes / self.n_labellings**0.5))
        self.moves = nn.ModuleList()

    def forward(self, x: Tensor) -> Tensor:
        """Return the rows' points after all moves, in float32."""
        probabilities = self.predictor(x)
        prediction = self.prediction(probabilities)
        points: Tensor = self.space(x, probabilities).float()
        for move in self.moves:
            points = move(points, prediction)
        return points

    def prediction(self, probabilities: Tensor) -> Prediction:
        """Return what the moves need to know of rows with these probabilities of the classes."""
        leans = probabilities - self.mean_probabilities
        return Prediction((leans / self.n_labellings).float(), (leans @ self.to_axes).float())


class FittedFlow(NamedTuple):
    """A flow, and the points that it would make of the train rows if they were new."""

    flow: Flow
    moved: Tensor


_recent_fits: Memo[FittedFlow] = Memo(size=2)


def fit_flow(
    X: Array, labellings: list[Array], *, rounds: int, steps: int, seed: int | None
) -> FittedFlow:
    """Fit the flow on float64 rows. A search tries many noises, so the last fits are remembered."""
    inputs = (X, labellings, rounds, steps, seed)
    if seed is None:
        return _fit_flow(*inputs)
    return _recent_fits.recall(lambda: _fit_flow(*inputs), inputs)


def _fit_flow(
    X: Array, labellings: list[Array], rounds: int, steps: int, seed: int | None
) -> FittedFlow:
    """Fit each move on the train rows as the earlier moves have left them."""
    predictor, held_out = cross_fit(X, labellings, steps, seed)
    classes = indicators(labellings)
    flow = Flow(predictor, DirectionSpace(X, classes), Balance(labellings, held_out))
    probabilities = torch.tensor(held_out)
    prediction = flow.prediction(probabilities)
    memberships = (probabilities + torch.tensor(classes)) / 2
    labels = Labels(
        memberships.float(),
        on_axes=((memberships - memberships.mean(dim=0)) @ flow.to_axes).float(),
        weights=torch.tensor(weights_of_copies(X)),
    )

    def add(move: nn.Module, points: Tensor) -> Tensor:
        """Append a move to the flow, and return the train rows' points after it."""
        flow.moves.append(move)
        blocks = []
        for first in range(0, len(points), _BLOCK_ROWS):
            rows = slice(first, first + _BLOCK_ROWS)
            blocks.append(move(points[rows], Prediction(*(part[rows] for part in prediction))))
        return torch.cat(blocks)

    points = flow.space(torch.tensor(X), probabilities).float()
    with training.torch_seed(seed, "cpu"):
        for index in range(rounds):
            progress = min(1, 2 * index / rounds)
            sharpness = _FIRST_SHARPNESS + progress * (_LAST_SHARPNESS - _FIRST_SHARPNESS)
            points = add(ClusterMove(points, labels, sharpness * points.shape[1] ** 0.5), points)
            points = add(SpreadMove(points, labels), points)
            points = add(MeanMove(points, labels, prediction), points)
    return FittedFlow(flow, points)
