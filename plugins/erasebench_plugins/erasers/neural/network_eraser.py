"""The base class of the erasers whose map is one trained network."""

from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

import erasebench
from erasebench_plugins.erasers.neural.layers import Rescale
from erasebench_plugins.numerics import training
from erasebench_plugins.numerics.concept_columns import concept_matrix
from erasebench_plugins.numerics.products import fast_products
from erasebench_plugins.numerics.scaling import mean_and_scale
from erasebench_plugins.numerics.streaming import compute_in_blocks
from erasebench_plugins.types import Array


class NetworkEraser(erasebench.Eraser):
    """An eraser that centres and scales the rows, runs a network, and rescales its output.

    Scaling the input means that the data's unit cannot matter. No loss fixes the scale of the
    output, so it is centred and given the input's mean variance. Otherwise an attacker could fail
    merely because the numbers are small.

    A subclass has the parameters `random_state` and `device`, and writes `_train`. If it sets
    `rescale` to false, the network's input and output are left as they are.

    Attributes:
        mean_, scale_: the network's input is (X − mean_) / scale_.
        network_: the trained network.
        output_mean_, output_gain_: the erased rows are (its output − output_mean_) × output_gain_.
    """

    check_parameters: ClassVar = {"epochs": 2}  # Cheap settings for `erasebench check`.
    evens_scales = True  # erasebench rescales columns in very different units before `fit`.
    rescale = True
    random_state: int | None
    device: str

    def _train(self, x: Tensor, concept: erasebench.Concept) -> nn.Module:
        """Train a network on the centred and scaled rows x, and return it.

        If the eraser declares `needs_concept`, it is told each row's class when it erases. The
        network must then read each row followed by its one-hot class.
        """
        raise NotImplementedError

    def _input_scale(self, width: int) -> float:
        """Return the root-mean-square size that the entries of the network's input should have."""
        return 1.0

    def fit(self, X: Array, y: Array | None = None, *, concept: erasebench.Concept) -> Self:
        """Train the network, and then measure the mean and the scale of its output."""
        mean, data_scale = mean_and_scale(X)
        if self.rescale:
            self.mean_ = mean
            self.scale_ = data_scale / self._input_scale(X.shape[1])
        else:
            self.mean_ = np.zeros_like(mean)
            self.scale_ = 1.0
        inputs = compute_in_blocks(
            lambda rows: (X[rows] - self.mean_) / self.scale_, len(X), np.float32
        )
        x = torch.from_numpy(inputs).to(self.device)
        with training.torch_seed(self.random_state, self.device), fast_products(*X.shape):
            self.network_ = training.frozen_copy(self._train(x, concept))

        outputs = compute_in_blocks(
            lambda rows: self._run_network(X, concept, rows), len(X), np.float32
        )
        output_mean, output_scale = mean_and_scale(outputs)
        if self.rescale:
            self.output_mean_ = output_mean
            self.output_gain_ = data_scale / output_scale
        else:
            self.output_mean_ = np.zeros_like(output_mean)
            self.output_gain_ = 1.0
        return self

    def transform(self, X: Array) -> Array:
        """Return the network's rescaled output for each row."""
        return self._erase(X, concept=None)

    def to_torch(self) -> nn.Module:
        """Return the network, with the scaling of its input and its output, as one module."""
        if self.needs_concept or not hasattr(self, "network_"):
            return super().to_torch()  # This raises an error that gives the reason.
        scale_input = Rescale(self.mean_, 1 / self.scale_)
        scale_output = Rescale(self.output_mean_, self.output_gain_)
        return training.frozen_copy(nn.Sequential(scale_input, self.network_, scale_output))

    def _erase(self, X: Array, concept: erasebench.Concept | None) -> Array:
        """Return the erased rows. Only an eraser that declares `needs_concept` uses `concept`."""

        def erase_block(rows: slice) -> Array:
            """Run the network on one block of rows, and rescale its output."""
            outputs = self._run_network(X, concept, rows)
            return np.asarray((outputs - self.output_mean_) * self.output_gain_)

        return compute_in_blocks(erase_block, len(X), X.dtype)

    def _run_network(self, X: Array, concept: erasebench.Concept | None, rows: slice) -> Array:
        """Return the network's output for `X[rows]`, before it is rescaled."""
        inputs = (X[rows] - self.mean_) / self.scale_
        if concept is not None and self.needs_concept:
            inputs = np.hstack([inputs, concept_matrix(concept[rows])])
        return training.run_network(self.network_, inputs, self.device)
