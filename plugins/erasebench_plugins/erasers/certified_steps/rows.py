"""Bring rows into the form that the predictor of the concept takes, for a fit and afterwards."""

from typing import NamedTuple

import numpy as np
import torch
from torch import nn

import erasebench
from erasebench_plugins.erasers.certified_steps.labellings import concept_labellings
from erasebench_plugins.numerics.streaming import compute_in_blocks
from erasebench_plugins.types import Array

#: A fit holds a score for each row and code. Of more rows than this, it takes a random sample.
MOST_ROWS = 100_000
# The scores of so many rows for a thousand codes or clusters stay in the processor's cache.
_BLOCK_ROWS = 256


class FitRows(NamedTuple):
    """The rows that a fit learns from, in float64, with their task and their concept's classes."""

    X: Array
    y: Array | None
    labellings: list[Array]


def rows_to_fit(
    eraser_name: str,
    X: Array,
    y: Array | None,
    concept: erasebench.Concept,
    rng: np.random.Generator,
) -> FitRows:
    """Return all rows, or a random sample of `MOST_ROWS` of them."""
    if len(X) > MOST_ROWS:
        rows = np.sort(rng.choice(len(X), MOST_ROWS, replace=False))
        X = X[rows]
        y = None if y is None else y[rows]
        concept = concept[rows]
    labellings = concept_labellings(concept)
    if not labellings:
        raise erasebench.InputError(
            f"{eraser_name} learns from {MOST_ROWS:,} random rows, and the concept does not "
            "vary among them. Give a sample in which its rare values are more common."
        )
    return FitRows(np.ascontiguousarray(X, np.float64), y, labellings)


def run_in_float64(module: nn.Module, X: Array) -> Array:
    """Return the output of a module that takes float64 rows, in the dtype of X."""

    def run_block(rows: slice) -> Array:
        """Return the output for some of the rows."""
        block = np.array(X[rows], np.float64, order="C")
        return np.asarray(module(torch.from_numpy(block)).numpy())

    return compute_in_blocks(run_block, len(X), X.dtype, _BLOCK_ROWS)
