"""Certified for a task: a few levels of the predicted task, which every class gets equally often.

The method is the maintainers' own. Its steps are in `certified_steps/`.
"""

from typing import Annotated, ClassVar

import numpy as np
import torch
from pydantic import Field
from scipy.linalg import block_diag
from torch import nn

import erasebench
from erasebench_plugins.erasers.certified_steps.code_eraser import CodeEraser, Kept
from erasebench_plugins.erasers.certified_steps.codebook import Points, Style
from erasebench_plugins.erasers.certified_steps.labellings import quantile_bins
from erasebench_plugins.erasers.certified_steps.predictor import cross_fit
from erasebench_plugins.erasers.certified_steps.spaces import TaskSpace
from erasebench_plugins.numerics.concept_columns import task_matrix
from erasebench_plugins.types import Array, Count, Fraction, Seed

_STYLE_FOR_CLASSES = Style(temperature=0.02, decision_weight=4.0)
_STYLE_FOR_NUMBERS = Style(temperature=0.02)
_FEWEST_CODES_FOR_CLASSES = 4
_CODES_FOR_NUMBERS = 8


class CertifiedTask(CodeEraser):
    """Keeps only a few levels of the predicted task, so that counting can prove a bound on leakage.

    A row takes the code that is nearest to its predicted task, but pays a price that depends on its
    predicted concept. The prices make every class use every code equally often. The fit proves
    nothing: `leakage-bound` does, on new rows.

    The output is the code's mean prediction, and then a column of 0 and 1 for each code. If the
    task labels are floats, they are taken as numbers.

    Args:
        codes: the most distinct outputs. A task needs at least one for each of its classes. That is
            the default, but with at least 4, and with 8 for numbers.
        slack: the leakage that the prices may leave in order to keep more. What the codes leak by
            chance comes on top of it.
        steps: the most training steps of the networks that predict the concept and the task.
    """

    name = "certified-task"
    needs_task = True
    spares_task = True
    search_space: ClassVar = {"codes": (2, 32, "log"), "slack": (0.0, 0.3)}

    def __init__(
        self,
        codes: Annotated[int, Field(ge=1, le=4096)] | None = None,
        slack: Fraction = 0.0,
        steps: Count = 1500,
        random_state: Seed = None,
    ):
        self.codes = codes
        self.slack = slack
        self.steps = steps
        self.random_state = random_state

    def _what_to_keep(
        self, X: Array, y: Array | None, labellings: list[Array], probabilities: Array
    ) -> Kept:
        """Keep each row's predicted task."""
        assert y is not None  # An eraser that declares `needs_task` is always given y.
        task = task_matrix(y)
        if not np.ptp(task, axis=0).any():
            raise erasebench.InputError(
                "The task does not vary, so certified-task has nothing to keep. Use certified."
            )
        if y.ndim == 1 and y.dtype.kind != "f":
            task_labellings = [task.argmax(axis=1)]
            class_values = np.eye(task.shape[1])
            style = _STYLE_FOR_CLASSES
            default_codes = max(task.shape[1], _FEWEST_CODES_FOR_CLASSES)
        else:
            task_labellings = [quantile_bins(values) for values in task.T]
            class_values = _bin_means(task, task_labellings)
            style = _STYLE_FOR_NUMBERS
            default_codes = _CODES_FOR_NUMBERS
        fit = cross_fit(X, task_labellings, self.steps, self.random_state)
        space = TaskSpace(fit, class_values)
        coordinates = space.points(torch.tensor(fit.probabilities)).numpy()
        return Kept(space, Points(coordinates, np.ones(len(X))), style, self.codes or default_codes)

    def _outputs(self, centres: Array, space: nn.Module) -> Array:
        """Return each code's mean prediction and its indicator, from which any model can learn."""
        ranks = centres[:, -1].argsort().argsort()
        return np.hstack([centres, np.eye(len(centres))[ranks]])


def _bin_means(task: Array, bins_by_column: list[Array]) -> Array:
    """Return a row for each bin of each column, which holds the bin's mean in that column."""
    means = [
        np.bincount(bins, weights=values)[:, None] / np.bincount(bins)[:, None]
        for values, bins in zip(task.T, bins_by_column, strict=True)
    ]
    return np.asarray(block_diag(*means))
