"""An eraser that is a network, freed of the units of its input and its output."""

from functools import partial
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

import erasebench
from erasebench_plugins.erasers.neural.layers import Rescale
from erasebench_plugins.numerics import training
from erasebench_plugins.numerics.concept_columns import concept_matrix
from erasebench_plugins.numerics.scaling import centre_and_scale
from erasebench_plugins.numerics.streaming import in_blocks
from erasebench_plugins.types import Array


class NetworkEraser(erasebench.Eraser):
    """Subclasses store `random_state` and `device`, and write `_train`."""

    check_parameters: ClassVar = {"epochs": 2}
    evens_scales = True
    random_state: int | None
    device: str

    def _train(self, x: Tensor, concept: erasebench.Concept) -> nn.Module:
        """The network for these centred and scaled rows. An oracle's also reads one-hot classes."""
        raise NotImplementedError

    def _input_spread(self, width: int) -> float:
        """The root-mean-square entry of the network's input."""
        return 1.0

    def fit(self, X: Array, y: Array | None = None, *, concept: erasebench.Concept) -> Self:
        self.mean_, spread = centre_and_scale(X)
        self.scale_ = spread / self._input_spread(X.shape[1])
        inputs = in_blocks(lambda rows: (X[rows] - self.mean_) / self.scale_, len(X), np.float32)
        x = torch.from_numpy(inputs).to(self.device)
        with training.seeded(self.random_state, self.device):
            self.network_ = training.frozen(self._train(x, concept))
        # No loss fixes the output's scale. Giving it the input's spread means that a probe cannot
        # fail merely because the numbers are small.
        outputs = in_blocks(partial(self._outputs, X, concept), len(X), np.float32)
        self.output_mean_, output_spread = centre_and_scale(outputs)
        self.output_gain_ = spread / output_spread
        return self

    def transform(self, X: Array) -> Array:
        return self._erase(X, None)

    def to_torch(self) -> nn.Module:
        if self.needs_concept or not hasattr(self, "network_"):
            return super().to_torch()  # It says why not.
        before, after = (self.mean_, 1 / self.scale_), (self.output_mean_, self.output_gain_)
        return training.frozen(nn.Sequential(Rescale(*before), self.network_, Rescale(*after)))

    def _erase(self, X: Array, concept: erasebench.Concept | None) -> Array:
        def erased(rows: slice) -> Array:
            outputs = self._outputs(X, concept, rows)
            return np.asarray((outputs - self.output_mean_) * self.output_gain_)

        return in_blocks(erased, len(X), X.dtype)

    def _outputs(self, X: Array, concept: erasebench.Concept | None, rows: slice) -> Array:
        inputs = (X[rows] - self.mean_) / self.scale_
        if concept is not None and self.needs_concept:
            inputs = np.hstack([inputs, concept_matrix(concept[rows])])
        return training.run_network(self.network_, inputs, self.device)
