"""A_k: how many of a row's nearest neighbours are still its neighbours after erasure."""

import erasebench
from erasebench_plugins.metrics.instruments.neighbourhoods import Neighbourhoods
from erasebench_plugins.types import Array, Count

# Distances held at once: 32 MB.
_BLOCK_ENTRIES = 1 << 23
_MOST_BLOCK_ROWS = 512


class Alignment(erasebench.Metric):
    """A_k: the mean overlap of each test row's k Euclidean neighbours before and after erasure.

    It is 1 if no neighbour changes, and k/n for random output. At k = n/2 it mostly reflects each
    row's distance from the centre, so it can be high when little else survives.

    Args:
        k: neighbours per row. The default is half the test rows.
    """

    name = "alignment"
    heading = "A_k"
    higher_is_better = True
    citation = "Basu Roy Chowdhury et al. 2023. arXiv:2312.00194."

    def __init__(self, k: Count | None = None):
        self.k = k

    def score(self, evaluation: erasebench.Evaluation) -> float:
        test = evaluation.evened(evaluation.test)
        return alignment(test.X, test.Z, self.k or len(test.X) // 2, device=evaluation.device)


def alignment(
    X: Array, Z: Array, k: int, block_entries: int = _BLOCK_ENTRIES, device: str = "cpu"
) -> float:
    """A_k, in expectation over ties broken at random, so that row order cannot matter."""
    n = len(X)
    if not 0 < k < n:
        raise erasebench.Undefined(f"A_k with k={k} needs more than {n} test rows. Lower k.")
    before, after = Neighbourhoods(X, k, device), Neighbourhoods(Z, k, device)
    rows = min(max(1, block_entries // n), _MOST_BLOCK_ROWS)
    blocks = (slice(start, start + rows) for start in range(0, n, rows))
    return sum(before.of(block).overlap(after.of(block)) for block in blocks) / (n * k)
