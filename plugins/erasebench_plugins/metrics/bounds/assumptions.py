"""Check two things that a bound assumes: that test rows are new, and that batches do not matter."""

import numpy as np

import erasebench
from erasebench_plugins.audit.attributes import Part
from erasebench_plugins.metrics.bounds.counting import number_equal_rows
from erasebench_plugins.types import Array

# Some test rows are erased again, in batches of these sizes.
_BATCH_SIZES = (1,) * 16 + (16, 224)
# So many distinct rows show how often a column's values agree by chance.
_SAMPLED_ROWS = 1000
# Equal rows are copies if chance would give fewer pairs of them than this.
_PAIRS_BY_CHANCE = 0.01


def output_depends_on_batch(evaluation: erasebench.Evaluation) -> bool:
    """Return whether any bit of a test row's output changes when it is erased in a small batch.

    The runner allows a small change, for rounding. But a small change can hold the whole concept.
    If only the output is at hand, and not the eraser, nothing can be tried and the result is False.
    """
    test = evaluation.test
    rows = np.arange(len(test.X))
    batches = np.split(rows, np.cumsum(_BATCH_SIZES))[:-1]
    try:
        return any(
            evaluation.transform(test.X[batch]).tobytes() != test.Z[batch].tobytes()
            for batch in batches
            if len(batch)
        )
    except erasebench.Unavailable:
        return False


def new_test_rows(test: Part, seen: list[Part]) -> Array:
    """Return a mask of the test rows that are new to an eraser which has seen the parts `seen`.

    A row is not new if its group was seen, or if it is a copy of a seen row or of an earlier test
    row. An eraser could remember such rows, and hide the concept only there.
    """
    is_new = np.ones(len(test.X), bool)
    if test.groups is not None:
        is_new &= ~np.isin(test.groups, np.concatenate([part.groups for part in seen]))
    # If the output is audited without its input, equal rows are its codes, and are no copies.
    if np.array_equal(test.X, test.Z):
        return is_new

    X = np.concatenate([*(part.X for part in seen), test.X])
    _, first_rows = np.unique(number_equal_rows(X), return_index=True)
    if len(first_rows) == len(X) or _can_agree_by_chance(X[first_rows[:_SAMPLED_ROWS]], len(X)):
        return is_new
    test_rows = np.arange(len(X) - len(test.X), len(X))
    return np.asarray(is_new & np.isin(test_rows, first_rows))


def _can_agree_by_chance(distinct_rows: Array, n_rows: int) -> bool:
    """Return whether so many independent rows could include two equal ones.

    That is so in a table whose columns have few values, such as a census. It is not so for
    embeddings or measurements. The columns are taken to be independent of each other.
    """
    expected_pairs = n_rows * (n_rows - 1) / 2
    for column in distinct_rows.T:
        _, counts = np.unique(column, return_counts=True)
        expected_pairs *= np.square(counts / len(column)).sum()
    return bool(expected_pairs >= _PAIRS_BY_CHANCE)
