"""A_k: how many of a row's nearest neighbours are still its neighbours after erasure."""

import erasebench
from erasebench_plugins.metrics.instruments.neighbourhoods import Neighbourhoods
from erasebench_plugins.types import Array, Count

# At most this many distances are held at a time, which take 32 MB.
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
        """Return A_k between the test rows before (`X`) and after (`Z`) erasure."""
        # Columns in very different units are rescaled, or distances would see only the largest.
        test = evaluation.evened(evaluation.test)
        k = self.k or len(test.X) // 2
        return alignment(test.X, test.Z, k, device=evaluation.device)


def alignment(
    X: Array, Z: Array, k: int, block_entries: int = _BLOCK_ENTRIES, device: str = "cpu"
) -> float:
    """Return the mean share of a row's k nearest rows in `X` that are its k nearest in `Z` too.

    This is the expected value if ties are broken at random, so the order of the rows cannot matter.
    At most about `block_entries` distances are held at a time.
    """
    n_rows = len(X)
    if not 0 < k < n_rows:
        raise erasebench.Undefined(f"A_k with k={k} needs more than {n_rows} test rows. Lower k.")
    before = Neighbourhoods(X, k, device)
    after = Neighbourhoods(Z, k, device)
    block_rows = min(max(1, block_entries // n_rows), _MOST_BLOCK_ROWS)
    blocks = (slice(start, start + block_rows) for start in range(0, n_rows, block_rows))
    n_kept = sum(before.find(block).expected_overlap(after.find(block)) for block in blocks)
    return n_kept / (n_rows * k)
