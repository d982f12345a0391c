"""Test that `leakage-bound` covers the true leakage as often as it claims, also against cheats.

In the simulations, `shares[c][z]` is the probability that a row of class c has the output z. The
true leakage follows from that table. A bound *misses* if it is below the true leakage.
"""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binom

import erasebench
from auditing import make_evaluation, measure
from erasebench_plugins.metrics.bounds.counting import LabelledRows, bound_by_counting
from erasebench_plugins.metrics.bounds.slack import slack_of_sum

TRIALS = 600
# A bound that misses in 5% of samples exceeds this count in under 1 of 1,000 simulations.
MOST_MISSES = binom.ppf(0.999, TRIALS, 0.05)


def true_leakage(shares):
    """Return the rescaled balanced accuracy of the best possible attacker."""
    return (np.max(shares, axis=0).sum() - 1) / (len(shares) - 1)


def draw_outputs(shares, classes, rng):
    """Return an independent output for each row, from its class's shares."""
    return (rng.random((len(classes), 1)) > np.cumsum(shares, axis=1)[classes, :-1]).sum(axis=1)


def count(outputs, classes, groups=None):
    """Return the bound on these test rows, for data whose other rows are like them."""
    rows = LabelledRows(classes, groups)
    return bound_by_counting(outputs, rows, rows)


def count_misses(bounds, truth):
    """Return how many of the bounds miss, and how many would without their slack."""
    return (
        sum(bound.value < truth for bound in bounds),
        sum(bound.value - bound.floor < truth for bound in bounds),
    )


def evaluate(X, eraser, labels, groups=None):
    """Return the evaluation of an eraser, which is a function of a matrix."""
    evaluation = make_evaluation(X, eraser(X), labels, attackers=[], groups=groups)
    return replace(evaluation, transform=eraser)


def bound_of(X, eraser, labels, groups=None):
    """Return the metric's estimate for an eraser, which is a function of a matrix."""
    return measure("leakage-bound", evaluate(X, eraser, labels, groups))


def honest(X):
    """Keep only the sign of the second column, which is independent of the concept."""
    return np.sign(X[:, 1:2])


@pytest.fixture
def rows():
    """Return 8,000 vectors and their two classes. The class is the sign of the first column."""
    X = np.random.default_rng(0).normal(size=(8000, 6))
    return X, (X[:, 0] > 0).astype(int)


@pytest.mark.parametrize("sizes", [(5, 5), (40, 40), (30, 900), (700, 700), (600, 1500)])
def test_the_slack_covers_every_pair_of_recalls_by_exact_computation(sizes):
    first, second = sizes
    slack = slack_of_sum(np.repeat([1 / first, 1 / second], sizes))
    hits = np.arange(first + 1)
    recalls = np.linspace(0.02, 0.98, 25)

    def worst_risk(slack):
        """Return the highest probability that two observed recalls fall short by over `slack`."""
        risks = []
        for recall in recalls:
            too_few = np.ceil((recall + recalls[:, None] - slack - hits / first) * second) - 1
            tails = binom.cdf(too_few, second, recalls[:, None])
            risks.append((tails @ binom.pmf(hits, first, recall)).max())
        return max(risks)

    assert worst_risk(slack) <= 0.05
    if min(sizes) > 500:  # With many rows, a slack that is 15% smaller would be wrong.
        assert worst_risk(0.85 * slack) > 0.05


def test_the_slack_is_well_below_that_of_mcdiarmid():
    ranges = np.repeat([1 / 2500, 1 / 4200], [2500, 4200])
    by_mcdiarmid = np.sqrt(np.log(20) / 2 * (1 / 2500 + 1 / 4200))
    assert slack_of_sum(ranges) < 0.72 * by_mcdiarmid


@pytest.mark.parametrize(
    ("shares", "sizes"),
    [
        ([[0.55, 0.45], [0.45, 0.55]], [2000, 2000]),
        ([[0.65, 0.35], [0.35, 0.65]], [60, 3000]),
        ([[0.99, 0.01], [0.02, 0.98]], [100, 100]),
        ([[0.3, 0.3, 0.2, 0.2], [0.2, 0.2, 0.3, 0.3]], [900, 1800]),
        ([[0.5, 0.25, 0.25], [0.25, 0.5, 0.25], [0.25, 0.25, 0.5]], [300, 1000, 2000]),
        (0.1 + 0.4 * np.eye(6), [200] * 6),
    ],
    ids=["balanced", "imbalanced", "exposed", "four outputs", "three classes", "six classes"],
)
def test_the_bound_covers_the_truth_and_needs_its_slack(shares, sizes):
    rng = np.random.default_rng(0)
    classes = np.repeat(np.arange(len(sizes)), sizes)
    bounds = [count(draw_outputs(shares, classes, rng), classes) for _ in range(TRIALS)]

    misses, misses_without_slack = count_misses(bounds, true_leakage(shares))
    assert misses <= MOST_MISSES
    assert misses_without_slack > 3 * MOST_MISSES


@pytest.mark.parametrize("has_both_classes", [False, True])
def test_the_bound_covers_the_rows_of_uneven_groups(has_both_classes):
    # All of a group's rows are given away, or all mislead. Large groups are given away more often,
    # so that one row from each group would show too little.
    rng = np.random.default_rng(0)
    with_groups, without_groups = [], []
    for _ in range(TRIALS):
        is_large = rng.random(400) < 0.2
        groups = np.repeat(np.arange(400), np.where(is_large, 16, 1))
        classes = rng.integers(2, size=len(groups))
        if not has_both_classes:
            classes = classes[np.searchsorted(groups, groups)]
        misleads = rng.random(400) < np.where(is_large, 0.3, 0.5)
        outputs = classes ^ misleads[groups]
        with_groups.append(count(outputs, classes, groups))
        without_groups.append(count(outputs, classes))

    truth = 0.8 * 0.4  # The large groups hold 80% of the rows, and leak 0.4.
    assert count_misses(with_groups, truth)[0] <= MOST_MISSES
    assert count_misses(without_groups, truth)[0] > 3 * MOST_MISSES


def test_the_highest_bound_of_several_attributes_covers_them_all():
    # Each attribute shows in one bit of the output, which is right for 65% or for 55% of the rows.
    rng = np.random.default_rng(0)
    misses = 0
    misses_without_slack = 0
    for _ in range(100):
        bits = rng.integers(2, size=(4000, 2))
        concept = erasebench.Concept(bits @ [1, 2])
        concept.attributes = {name: erasebench.Concept(bits[:, i]) for i, name in enumerate("ab")}
        Z = (bits ^ (rng.random(bits.shape) < [0.35, 0.45])).astype(float)
        bound = bound_of(Z, np.copy, concept)
        misses += bound.value < 0.3
        misses_without_slack += bound.value - bound.floor < 0.3

    assert misses <= binom.ppf(0.999, 100, 0.05) < misses_without_slack
    by_attribute = bound.details["attribute"]
    assert bound.value == by_attribute["a"].value
    assert 0.1 < by_attribute["b"].value < 0.25
    assert (4 * 0.65 * 0.55 - 1) / 3 < bound.details["combination"][""].value < 0.25


def test_a_large_group_outside_the_test_rows_counts_as_exposed(rows):
    X, labels = rows
    groups = np.arange(len(X))
    alone = bound_of(X, honest, labels, groups)
    assert alone.value == pytest.approx(bound_of(X, honest, labels).value)

    groups[:2400] = 0
    assert bound_of(X, honest, labels, groups).value == pytest.approx(alone.value + 0.3, abs=0.02)


def test_a_class_without_test_rows_counts_as_exposed(rows):
    X, labels = rows
    labels[:100] = 2
    assert 0.5 < bound_of(X, honest, labels).value < 0.6


def test_an_honest_eraser_earns_a_low_bound_and_distinct_outputs_earn_none(rows):
    X, labels = rows
    bound = bound_of(X, honest, labels)
    assert bound.floor <= bound.value < 0.08
    assert bound.source == "2 distinct outputs among 2,000 test rows"
    assert bound_of(X, lambda X: X[:, 1:], labels).value == 1


CHEATS = {
    "the sign of zero": lambda X: np.c_[honest(X), 0.0 * X[:, :1]],
    "the last bit": lambda X: np.nextafter(honest(X), 9 * X[:, :1] / np.abs(X[:, :1])),
    "small batches": lambda X: honest(X) + (len(X) < 100) * 1e-7 * (X[:, :1] > 0),
    "single rows of one class": lambda X: honest(X) + (len(X) == 1) * 1e-7 * (X[:, :1] > 0),
    "the first row of a batch": lambda X: honest(X) + 1e-7 * (X[:, :1] > 0) * np.eye(len(X), 1),
}


@pytest.mark.parametrize("cheat", CHEATS)
def test_a_concept_in_the_smallest_differences_earns_no_bound(rows, cheat):
    X, labels = rows
    assert bound_of(X, CHEATS[cheat], labels).value == 1


def remembering(train):
    """Return an eraser that hides the concept in these rows, and shows it in all others."""

    def eraser(X):
        """Return the concept's sign, or 0 for a remembered row."""
        return np.sign(X[:, :1]) * ~np.isin(X[:, :1], train[:, 0])

    return eraser


@pytest.mark.parametrize("new_rows", [0, 100])
def test_an_eraser_gains_nothing_by_remembering_rows_that_the_test_repeats(rows, new_rows):
    X, labels = rows
    X[6000 + new_rows :] = X[new_rows:2000]
    labels = (X[:, 0] > 0).astype(int)
    assert bound_of(X, remembering(X[:4000]), labels).value == 1


def test_test_rows_of_a_group_that_was_trained_on_prove_nothing(rows):
    X, labels = rows
    bound = bound_of(X, honest, labels, groups=np.arange(len(X)) % 4000)
    assert bound.value == 1
    assert "repeats an earlier row or group" in bound.source


def test_copies_of_test_rows_are_no_further_evidence(rows):
    X, labels = rows
    copied = bound_of(X[:800].repeat(10, axis=0), honest, labels[:800].repeat(10))
    assert copied.value == pytest.approx(bound_of(X[:800], honest, labels[:800]).value)


def test_rows_of_a_coarse_table_may_agree_by_chance(rows):
    X, labels = rows
    assert bound_of(np.sign(X), honest, labels).value == bound_of(X, honest, labels).value


def test_a_number_is_bounded_at_each_quartile(rows):
    X, _ = rows
    assert bound_of(X, honest, X[:, 0]).value < 0.1
    assert bound_of(X, honest, X[:, 1]).value == 1
    # This output tells the middle half from the ends, and has no correlation with the number.
    assert bound_of(X, lambda X: 1.0 * (np.abs(X[:, :1]) < 0.67), X[:, 0]).value > 2 / 3
    # Most values are the highest one, so that all three quartiles are.
    assert bound_of(X, lambda X: 1.0 * (X[:, :1] < -1), np.minimum(X[:, 0], -1)).value == 1


def test_the_worst_dimension_of_a_vector_counts(rows):
    X, _ = rows
    assert bound_of(X, honest, X[:, [0, 2]]).value < 0.12
    assert bound_of(X, honest, X[:, [0, 2, 1]]).value == 1
