"""The attacker that reads faint clusters, by letting all labelled rows vote on each row's concept.

`Y` is the labelled rows' concept as standardised columns, which are called the targets.
"""

import numpy as np

import erasebench
from erasebench_plugins.audit.answers import RegressionAttacker
from erasebench_plugins.audit.distances import CACHED_ENTRIES, dot_products, row_blocks
from erasebench_plugins.audit.moments import blend_over_scalings
from erasebench_plugins.audit.predictions import Predictions
from erasebench_plugins.audit.targets import count_fitting_rows
from erasebench_plugins.types import Array, BatchSize

# At least this many labelled rows are predicted too, each without its own vote.
_FEWEST_LEFT_OUT_ROWS = 600
# The spread of the cosines is estimated from this many rows' cosines with all voters.
_SPREAD_SAMPLE_ROWS = 200
# The sharpness s starts at 1 and is doubled, to give this many values.
_N_SHARPNESSES = 3
# This lower bound on a weight's exponent keeps its fourth power from being subnormal, which is
# slow.
_LOWEST_EXPONENT = -20


class Vote(RegressionAttacker):
    """All labelled rows vote, each with the weight exp(s × its standardised cosine with the row).

    It tries s = 1, 2 and 4. Unlike a regression, it fits nothing that an eraser can have cancelled.

    Args:
        rows: the most rows that vote.
    """

    name = "vote"
    revision = 2

    def __init__(self, rows: BatchSize = 30_000):
        self.rows = rows

    def predict(self, attack: erasebench.Attack) -> Predictions:
        """Return a blend of the votes at each sharpness, on standardised and whitened vectors."""
        return blend_over_scalings(attack, _vote_at_each_sharpness, max_rows=self.rows)


def _vote_at_each_sharpness(
    labelled: Array, Y: Array, unlabelled: Array, device: str
) -> list[Predictions]:
    """Return predictions for the last labelled rows and the unlabelled rows, for s = 1, 2 and 4."""
    voters = _to_unit_rows(labelled)
    queries = _to_unit_rows(unlabelled)
    n_left_out = max(_FEWEST_LEFT_OUT_ROWS, len(Y) - count_fitting_rows(len(Y)))
    left_out = voters[-n_left_out:]
    cosine_spread = float((left_out[:_SPREAD_SAMPLE_ROWS] @ voters.T).std())
    scale = np.float32(1 / max(cosine_spread, 1e-3))

    left_out_means = _weighted_means(
        left_out * scale, voters, Y, device, first_query_index=len(voters) - len(left_out)
    )
    unlabelled_means = _weighted_means(queries * scale, voters, Y, device)
    return [Predictions(*means) for means in zip(left_out_means, unlabelled_means, strict=True)]


def _to_unit_rows(rows: Array) -> Array:
    """Return the rows with one more, constant coordinate, and then scaled to length 1.

    Cosines are used because in many dimensions the shortest rows are near to all others. The extra
    coordinate lets the cosine see lengths too, which matters in few dimensions.
    """
    padded = np.pad(rows, ((0, 0), (0, 1)), constant_values=2)
    return np.asarray(padded / np.linalg.norm(padded, axis=1, keepdims=True))


def _weighted_means(
    queries: Array, voters: Array, Y: Array, device: str, first_query_index: int | None = None
) -> Array:
    """Return the mean of the voters' targets for each query, with weights exp(s × query · voter).

    The axes of the result are the sharpness s, the query and the target. If the queries are voters
    themselves, pass the first query's index among the voters as `first_query_index`. Then no query
    votes on itself.
    """
    targets_and_ones = np.hstack([Y, np.ones_like(Y[:, :1])])  # The ones sum up the weights.
    totals = np.empty((_N_SHARPNESSES, len(queries), targets_and_ones.shape[1]), np.float32)
    for block in row_blocks(len(queries), len(voters)):
        exponents = dot_products(queries[block], voters, device)
        if first_query_index is not None:
            np.fill_diagonal(exponents[:, first_query_index + block.start :], -np.inf)
        for rows in row_blocks(len(exponents), len(voters), CACHED_ENTRIES):
            totals[:, block][:, rows] = _weighted_sums(exponents[rows], targets_and_ones)
    return np.asarray(totals[..., :-1] / totals[..., -1:])


def _weighted_sums(exponents: Array, values: Array) -> list[Array]:
    """Return the weighted sums of the voters' values at each sharpness. This edits `exponents`."""
    exponents -= exponents.max(axis=1, keepdims=True)
    np.maximum(exponents, _LOWEST_EXPONENT, out=exponents)
    weights = np.exp(exponents, out=exponents)
    sums = [weights @ values]
    while len(sums) < _N_SHARPNESSES:
        weights *= weights  # Squaring the weights doubles the sharpness.
        sums.append(weights @ values)
    return sums
