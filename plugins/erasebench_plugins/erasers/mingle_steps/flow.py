"""The main part of `mingle`: predict the concept, make a point of each row, and move it."""

import numpy as np
import torch
from torch import Tensor, nn

from erasebench_plugins.erasers.certified_steps.balance import Balance
from erasebench_plugins.erasers.certified_steps.labellings import indicators
from erasebench_plugins.erasers.certified_steps.predictor import ClassPredictor, cross_fit
from erasebench_plugins.erasers.certified_steps.spaces import DirectionSpace
from erasebench_plugins.erasers.transport_steps.moves import (
    Labels,
    MeanMove,
    Prediction,
    SpreadMove,
    fit_cluster_move,
)
from erasebench_plugins.erasers.transport_steps.small_clusters import weights_of_copies
from erasebench_plugins.numerics import training
from erasebench_plugins.types import Array

# The kernel's sharpness, in units of the root of the points' width. It rises from round to
# round, so that coarse differences go first.
_FIRST_SHARPNESS = 1.0
_LAST_SHARPNESS = 4.0
# A train row's classes are mostly its prediction, which is less noisy than its label.
_WEIGHT_OF_LABELS = 0.3


class Flow(nn.Module):
    """A module that makes a point of each row, and moves it in among the other classes.

    It computes in float64. The moves can magnify a rounding error ten thousand times, so in float32
    a row's output would depend on its batch.
    """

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
        """Return the rows' points after all moves."""
        probabilities = self.predictor(x)
        prediction = self.prediction(probabilities)
        points: Tensor = self.space(x, probabilities)
        for move in self.moves:
            points = move(points, prediction)
        return points

    def prediction(self, probabilities: Tensor) -> Prediction:
        """Return what the moves need to know of rows with these probabilities of the classes."""
        leans = probabilities - self.mean_probabilities
        return Prediction(leans / self.n_labellings, leans @ self.to_axes)


def fit_flow(
    X: Array, labellings: list[Array], *, width: int, rounds: int, steps: int, seed: int | None
) -> tuple[Flow, Tensor]:
    """Fit each move on the float64 train rows as the earlier moves have left them.

    Return the flow, and the points that it would make of the train rows if they were new.
    """
    predictor, held_out = cross_fit(X, labellings, steps, seed)
    classes = indicators(labellings)
    space = DirectionSpace(X, classes, width, projects=True)
    flow = Flow(predictor, space, Balance(labellings, held_out))
    probabilities = torch.tensor(held_out)
    # The fit needs no such care, and is twice as fast in float32.
    prediction = Prediction(*(part.float() for part in flow.prediction(probabilities)))
    memberships = probabilities.lerp(torch.tensor(classes), _WEIGHT_OF_LABELS)
    labels = Labels(
        memberships.float(),
        on_axes=((memberships - memberships.mean(dim=0)) @ flow.to_axes).float(),
        weights=torch.tensor(weights_of_copies(X)),
    )

    points = flow.space(torch.tensor(X), probabilities).float()
    with training.torch_seed(seed, "cpu"):
        for relative_sharpness in np.linspace(_FIRST_SHARPNESS, _LAST_SHARPNESS, rounds).tolist():
            sharpness = relative_sharpness * points.shape[1] ** 0.5
            cluster_move, points = fit_cluster_move(points, labels, prediction, sharpness)
            spread_move = SpreadMove(points, labels)
            points = spread_move(points, prediction)
            mean_move = MeanMove(points, labels, prediction)
            points = mean_move(points, prediction)
            flow.moves.extend([cluster_move, spread_move, mean_move])
    return flow.double(), points.double()
