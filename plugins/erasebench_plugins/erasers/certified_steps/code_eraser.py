"""The base class of `certified` and `certified-task`, which differ only in what they keep."""

from typing import ClassVar, NamedTuple, Self

import numpy as np
from torch import nn

import erasebench
from erasebench_plugins.erasers.certified_steps.balance import Balance
from erasebench_plugins.erasers.certified_steps.codebook import Points, Style, fit_codebook
from erasebench_plugins.erasers.certified_steps.coder import Coder
from erasebench_plugins.erasers.certified_steps.predictor import cross_fit
from erasebench_plugins.erasers.certified_steps.rows import MOST_ROWS, rows_to_fit, run_in_float64
from erasebench_plugins.numerics import training
from erasebench_plugins.types import Array


class Kept(NamedTuple):
    """What an eraser's codes are to keep."""

    #: A module of `spaces.py`.
    space: nn.Module
    points: Points
    style: Style
    #: The most codes.
    codes: int


class CodeEraser(erasebench.Eraser):
    """An eraser whose output is one of a few vectors, which all classes get equally often.

    A subclass writes `_what_to_keep` and `_outputs`.

    Attributes:
        coder_: the fitted map.
        n_codes_: the number of codes, which can be lower than `codes`.
    """

    method_family = "codes"
    concept_kinds = ("categorical", "continuous", "vector")
    evens_scales = True  # Columns in very different units are rescaled before `fit`.
    citation = (
        "{The erasebench maintainers} 2027. The eraser certified. erasebench, docs/certified.md."
    )
    check_parameters: ClassVar = {"steps": 50}
    tradeoff = "slack"

    codes: int | None
    slack: float
    steps: int
    random_state: int | None

    def _what_to_keep(
        self, X: Array, y: Array | None, labellings: list[Array], probabilities: Array
    ) -> Kept:
        """Fit the space of the codes, given the concept's labellings and their predictions."""
        raise NotImplementedError

    def _outputs(self, centres: Array, space: nn.Module) -> Array:
        """Return the output vector of each code, given its mean point."""
        raise NotImplementedError

    def fit(self, X: Array, y: Array | None = None, *, concept: erasebench.Concept) -> Self:
        """Predict the concept, and fit balanced codes for what is to be kept."""
        rng = np.random.default_rng(self.random_state)
        X, y, labellings = rows_to_fit(self.name, X, y, concept, rng)
        predictor, probabilities = cross_fit(X, labellings, self.steps, self.random_state)
        balance = Balance(labellings, probabilities)
        space, points, style, codes = self._what_to_keep(X, y, labellings, probabilities)
        seed = int(rng.integers(2**32))
        codebook = fit_codebook(points, balance, style, codes=codes, slack=self.slack, seed=seed)
        outputs = self._outputs(codebook.centres, space)
        self.coder_ = training.frozen_copy(Coder(predictor, space, balance, codebook, outputs))
        self.n_codes_ = len(outputs)
        return self

    def transform(self, X: Array) -> Array:
        """Return the vector of each row's code."""
        return run_in_float64(self.coder_, X)

    def to_torch(self) -> nn.Module:
        """Return the fitted map. It computes in float64, and its gradient is a soft choice's."""
        if not hasattr(self, "coder_"):
            return super().to_torch()  # This raises an error that gives the reason.
        return training.frozen_copy(nn.Sequential(self.coder_))

    def expected_seconds(self, rows: int, width: int) -> float:
        """Estimate the seconds to fit data of this shape on one core, by an empirical formula."""
        return 2 + min(rows, MOST_ROWS) * (3e-7 * width + 5e-7 * (self.codes or 1))
