"""The attacker that reads any smooth function."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.linalg import cho_solve, cholesky

import erasebench
from erasebench_plugins.audit.answers import Scorer
from erasebench_plugins.audit.distances import row_blocks, squared_distances
from erasebench_plugins.audit.moments import View, blended_over_forms
from erasebench_plugins.audit.targets import Scores, fitting_rows
from erasebench_plugins.types import Array, BatchSize, Positive

_Choices = Annotated[tuple[Positive, ...], Field(min_length=1)]


class Kernel(Scorer):
    """Exact kernel ridge regression with a Gaussian kernel.

    Args:
        rows: the most rows to fit on. Time grows with the cube of this.
        sharpness: the values of γ to try, in units of one over the mean squared distance.
        penalties: the ridge penalties to try.
    """

    name = "kernel"
    revision = 2

    def __init__(
        self,
        rows: BatchSize = 10_000,
        sharpness: _Choices = (2.0,),
        penalties: _Choices = (0.1,),
    ):
        self.rows = rows
        self.sharpness = sharpness
        self.penalties = penalties

    def scores(self, attack: erasebench.Attack) -> Scores:
        return blended_over_forms(attack, self._fits, rows=self.rows)

    def _fits(self, view: View, Y: Array, device: str) -> Iterator[Scores]:
        known, unknown = view[0][-len(Y) :], view[1]
        distances, count = squared_distances(known, known, device), fitting_rows(len(Y))
        typical = max(float(distances.mean()), 1e-20)
        # A single fit can work in the distances' own memory, which is large.
        spare = distances if len(self.sharpness) == len(self.penalties) == 1 else None
        for gamma in (each / typical for each in self.sharpness):
            rehearsals, weights = [], []
            for penalty in self.penalties:
                gram = _gaussian(distances, gamma, spare)
                across = gram[count:, :count].copy()
                np.fill_diagonal(gram, 1 + penalty)
                factor = cholesky(gram.T, lower=True, overwrite_a=True, check_finite=False)
                # The factor's leading block is that of the first rows, so rehearsing is free.
                rehearsals.append(across @ _solve(factor[:count, :count], Y[:count]))
                weights.append(_solve(factor, Y))
            outputs = [
                _gaussian(squared_distances(unknown[block], known, device), gamma)
                @ np.hstack(weights)
                for block in row_blocks(len(unknown), len(known))
            ]
            yield from map(Scores, rehearsals, np.hsplit(np.vstack(outputs), len(weights)))


def _gaussian(distances: Array, gamma: float, out: Array | None = None) -> Array:
    exponents = np.multiply(distances, np.float32(-gamma), out=out)
    # Smaller values lead to subnormal numbers, with which arithmetic is a hundred times slower.
    np.maximum(exponents, -20, out=exponents)
    return np.asarray(np.exp(exponents, out=exponents))


def _solve(factor: Array, Y: Array) -> Array:
    return np.asarray(cho_solve((factor, True), Y, check_finite=False))
