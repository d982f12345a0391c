"""The attacker that reads faint clusters."""

import numpy as np

import erasebench
from erasebench_plugins.audit.answers import Scorer
from erasebench_plugins.audit.distances import directions, products, row_blocks
from erasebench_plugins.audit.moments import View, blended_over_forms
from erasebench_plugins.audit.targets import Scores, fitting_rows
from erasebench_plugins.types import Array, BatchSize

# At least so many labelled rows rehearse, each without its own vote.
_REHEARSED = 600


class Vote(Scorer):
    """All labelled rows vote, each with the weight exp(s × its cosine, standardised).

    It tries s = 1, 2 and 4. Unlike a regression, it fits nothing that an eraser can have cancelled.

    Args:
        rows: the most rows that vote.
    """

    name = "vote"
    revision = 2

    def __init__(self, rows: BatchSize = 30_000):
        self.rows = rows

    def scores(self, attack: erasebench.Attack) -> Scores:
        return blended_over_forms(attack, _candidates, rows=self.rows)


def _candidates(view: View, Y: Array, device: str) -> list[Scores]:
    known, unknown = directions(view[0][-len(Y) :]), directions(view[1])
    known_part = known[-max(_REHEARSED, len(Y) - fitting_rows(len(Y))) :]
    scale = np.float32(1 / max(float((known_part[:200] @ known.T).std()), 1e-3))
    rehearsed = _tallies(known_part * scale, known, Y, device, own_from=len(Y) - len(known_part))
    return list(map(Scores, rehearsed, _tallies(unknown * scale, known, Y, device)))


def _tallies(
    queries: Array, voters: Array, Y: Array, device: str, own_from: int | None = None
) -> Array:
    """For each s, the weighted mean of the voters' targets."""
    counted = np.hstack([Y, np.ones_like(Y[:, :1])])
    tallies = np.empty((3, len(queries), counted.shape[1]), np.float32)
    for block in row_blocks(len(queries), len(voters)):
        weights = products(queries[block], voters, device)
        if own_from is not None:
            np.fill_diagonal(weights[:, own_from + block.start :], -np.inf)
        weights -= weights.max(axis=1, keepdims=True)
        # The floor keeps the fourth power from being subnormal, which is slow.
        np.exp(np.maximum(weights, -20, out=weights), out=weights)
        for tally in tallies:
            tally[block] = weights @ counted
            weights *= weights
    return np.asarray(tallies[..., :-1] / tallies[..., -1:])
