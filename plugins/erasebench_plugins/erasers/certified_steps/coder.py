"""The fitted map of `certified` and `certified-task`, from a row to the vector of its code."""

import torch
from torch import Tensor, nn

from erasebench_plugins.erasers.certified_steps.balance import Balance
from erasebench_plugins.erasers.certified_steps.codebook import Codebook
from erasebench_plugins.erasers.certified_steps.predictor import ClassPredictor
from erasebench_plugins.types import Array


class Coder(nn.Module):
    """A module that gives each row the output of its best code, at the prices for its concept.

    It computes in float64. In float32, the rounding of another batch size or another runtime would
    now and then choose another code.

    Args:
        predictor: predicts the concept's classes.
        space: makes a point of each row.
        balance: says how the prices read the predictor's probabilities.
        codebook: the codes among the points.
        outputs: the vector of each code.
    """

    #: The weights of a point in each code's score, of shape (n_columns, n_codes).
    slopes: Tensor
    #: The weights of the concept's probabilities, of shape (n_classes, n_codes).
    prices: Tensor
    offsets: Tensor
    outputs: Tensor

    def __init__(
        self,
        predictor: ClassPredictor,
        space: nn.Module,
        balance: Balance,
        codebook: Codebook,
        outputs: Array,
    ):
        super().__init__()
        self.predictor = predictor
        self.space = space
        prices = balance.to_axes @ codebook.prices.T
        self.register_buffer("slopes", torch.tensor(codebook.slopes))
        self.register_buffer("prices", torch.tensor(prices))
        self.register_buffer("offsets", torch.tensor(codebook.offsets - balance.mean @ prices))
        self.register_buffer("outputs", torch.tensor(outputs))

    def forward(self, x: Tensor) -> Tensor:
        """Return each row's output, which is exactly one of the stored vectors."""
        probabilities = self.predictor(x)
        points = self.space(x, probabilities)
        scores = points @ self.slopes + probabilities @ self.prices + self.offsets
        output: Tensor = self.outputs[scores.argmax(dim=1)]
        if not scores.requires_grad:
            return output
        # A choice has no gradient, so it borrows that of a soft choice. This adds exactly 0.
        soft_output: Tensor = scores.softmax(dim=1) @ self.outputs
        return output + (soft_output - soft_output.detach())
