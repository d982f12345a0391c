"""Bound the leakage of one set of classes, by counting the test rows that share an output.

The best possible attacker guesses, for each output, the class that uses it most. Its *recall* of a
class is the share of that class's rows which it gets right. That attacker is fixed before the test
rows are drawn, so its recalls on them add up to a sum of independent terms, one for each group of
rows. Choosing the guesses on the test rows themselves can only raise that sum. So the *counted*
leakage, plus the *slack* by which a sum can fall short by luck, bounds the true leakage.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

import erasebench
from erasebench_plugins.metrics.bounds.slack import slack_of_sum
from erasebench_plugins.types import Array


class LabelledRows(NamedTuple):
    """The class and the group of some rows. Without groups, each row is independent."""

    classes: Array
    groups: Array | None


def number_equal_rows(matrix: Array) -> Array:
    """Return a number for each row, from 0 upwards, which only rows with the same bits share.

    An attacker can tell 0.0 from -0.0, and can read a value's last bit, so nothing is rounded.
    """
    numbers: dict[bytes, int] = {}
    return np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in matrix], int)


def bound_by_counting(
    outputs: Array, test: LabelledRows, others: LabelledRows
) -> erasebench.Estimate:
    """Return the bound, which may exceed 1, with its slack as the estimate's floor.

    Args:
        outputs: a number for each test row, which rows with the same output share.
        test: the test rows, of which there must be at least one.
        others: all other rows. They show which classes exist, and how large a group can be.
    """
    n_classes = len(np.union1d(test.classes, others.classes))
    if n_classes < 2:
        raise erasebench.Undefined("The concept has only one value, so no leakage can be bounded.")
    class_sizes = np.bincount(test.classes)
    # Nothing is known of a class without test rows, so it counts as fully recalled.
    untested_classes = n_classes - np.count_nonzero(class_sizes)
    summed_recalls = _best_summed_recalls(outputs, test.classes) + untested_classes
    counted = max(summed_recalls - 1, 0.0) / (n_classes - 1)

    # Each row keeps its weight, so that a large group counts in full. It is one term of the sum,
    # which it can move by the weights of all its rows, whatever their classes.
    weights = 1 / class_sizes[test.classes]
    if test.groups is not None:
        weights = np.bincount(pd.factorize(test.groups)[0], weights).astype(float)
    slack = slack_of_sum(weights) / (n_classes - 1) + _share_in_larger_groups(test, others)
    return erasebench.Estimate(counted + slack, floor=slack)


def _best_summed_recalls(outputs: Array, classes: Array) -> float:
    """Return the sum of all classes' recalls, if each output is taken for its likeliest class."""
    class_sizes = np.bincount(classes)
    pairs, counts = np.unique(outputs * len(class_sizes) + classes, return_counts=True)
    output_of_pair, class_of_pair = np.divmod(pairs, len(class_sizes))
    highest_shares = np.zeros(outputs.max() + 1)
    np.maximum.at(highest_shares, output_of_pair, counts / class_sizes[class_of_pair])
    return float(highest_shares.sum())


def _share_in_larger_groups(test: LabelledRows, others: LabelledRows) -> float:
    """Return the highest share of a class's rows by which other groups exceed every test group.

    One group may hold much of the data, and the test rows say nothing of it if it fell elsewhere.
    So those rows count as fully exposed.
    """
    if test.groups is None or others.groups is None or not len(others.groups):
        return 0.0
    largest_tested = np.bincount(pd.factorize(test.groups)[0]).max()
    group_of_row, _ = pd.factorize(others.groups)
    group_sizes = np.bincount(group_of_row)[group_of_row]
    excess = np.maximum(1 - largest_tested / group_sizes, 0)
    excess_by_class = np.bincount(others.classes, excess)
    class_sizes = np.bincount(np.concatenate([test.classes, others.classes]))
    return float((excess_by_class / np.maximum(class_sizes[: len(excess_by_class)], 1)).max())
