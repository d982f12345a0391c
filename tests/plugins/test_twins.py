"""The metric `twin-gain` agrees with closed forms and with a slow oracle, and works in a run.

*Twins* are rows that differ only in the concept, and *strangers* are rows of other groups. A row's
*gap* is 1, plus its mean cosine distance to its twins, minus that to strangers. So chance is 1.
The score is the fall in the mean gap, as a share of the larger of the gaps before and after.
"""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import erasebench
from auditing import make_evaluation, measure, rotation
from erasebench.contracts.metric import Part
from erasebench.protocol.fingerprints import data_fingerprint
from toys import values

WIDTH = 6


def score(X, Z, labels, twins, groups=None):
    """Return the metric's estimate for these test rows. The other splits hold nothing of use."""
    test = Part(X=X, Z=Z, concept=erasebench.Concept(labels), task=None, groups=groups, twins=twins)
    others = make_evaluation(np.zeros((4, 1)), np.zeros((4, 1)), [0, 1, 0, 1], attackers=[])
    return measure("twin-gain", replace(others, test=test))


def gaps(estimate):
    """Return the mean gap before and after erasure."""
    return [gap.value for gap in estimate.details["gap"].values()]


def pairs(n_pairs=100, shift=1.0, seed=0):
    """Return rows, classes and twin labels. Twins differ only in column 0, which is the class."""
    rng = np.random.default_rng(seed)
    X = np.repeat(rng.normal(size=(n_pairs, WIDTH)), 2, axis=0)
    labels = np.tile([0, 1], n_pairs)
    X[:, 0] = shift * (2 * labels - 1)
    return X, labels, np.repeat(np.arange(n_pairs), 2)


def on_a_circle(steps):
    """Return points that lie so many twelfths of a turn round the unit circle."""
    angles = 2 * np.pi * np.asarray(steps) / 12
    return np.column_stack([np.cos(angles), np.sin(angles)])


def test_twins_on_a_clock_face_have_the_gaps_of_the_closed_form():
    # A row's cosines with all twelve sum to 0. So if c is that with its twin, those with its ten
    # strangers sum to -(1 + c), and the gap is 1 - c - (1 + c) / 10.
    three_apart = on_a_circle([0, 3, 1, 4, 2, 5, 6, 9, 7, 10, 8, 11])
    two_apart = on_a_circle([0, 2, 1, 3, 4, 6, 5, 7, 8, 10, 9, 11])
    labels = np.tile([0, 1], 6)
    twins = np.repeat(np.arange(6), 2)
    nearer = score(three_apart, two_apart, labels, twins)
    assert gaps(nearer) == pytest.approx([0.9, 0.35])
    assert nearer.value == pytest.approx(11 / 18)
    assert score(two_apart, three_apart, labels, twins).value == pytest.approx(-11 / 18)


def test_doing_nothing_scores_0_and_dropping_the_concept_scores_1():
    X, labels, twins = pairs()
    untouched = score(X, X, labels, twins)
    assert untouched.value == 0
    assert not any(untouched.draws)
    assert score(X, X[:, 1:], labels, twins).value == 1
    assert score(X[:, 1:], X[:, 1:], labels, twins).value == 0


@pytest.mark.parametrize("kind", ["categorical", "continuous", "vector"])
def test_it_agrees_with_a_loop_over_all_pairs(kind):
    rng = np.random.default_rng(1)
    twins = rng.integers(30, size=70)
    groups = twins // 2
    codes = rng.integers(3, size=70)
    labels = {
        "categorical": codes,
        "continuous": codes / 4,
        "vector": np.column_stack([codes == 0, codes == 1]),
    }[kind]
    X = rng.normal(size=(30, WIDTH))[twins] + rng.normal(size=(70, WIDTH))
    Z = np.tanh(X[:, 1:])

    def mean_gap(vectors):
        """Return the mean gap of the rows that have a twin, taking one row at a time."""
        centred = vectors - vectors.mean(axis=0)
        by_row = []
        for row, distances in enumerate(cdist(centred, centred, "cosine")):
            to_twins = distances[(twins == twins[row]) & (codes != codes[row])]
            if len(to_twins):
                by_row.append(1 + to_twins.mean() - distances[groups != groups[row]].mean())
        return np.mean(by_row)

    estimate = score(X, Z, labels, twins, groups)
    assert gaps(estimate) == pytest.approx([mean_gap(X), mean_gap(Z)])
    assert mean_gap(Z) > mean_gap(X)
    assert estimate.value == pytest.approx(mean_gap(X) / mean_gap(Z) - 1, abs=1e-6)


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_scaling_rotating_and_shifting_the_output_change_nothing(scale):
    X, labels, twins = pairs()
    Z = X * [0.7, 1, 1, 1, 1, 1]
    expected = score(X, Z, labels, twins)
    moved = score(X, scale * (Z @ rotation(WIDTH) + 50), labels, twins)
    assert 0 < expected.value < 1
    assert moved.value == pytest.approx(expected.value, abs=1e-6)
    assert moved.draws == pytest.approx(expected.draws, abs=1e-6)


def test_collapse_and_noise_are_as_bad_as_chance():
    X, labels, twins = pairs(300)
    noise = np.random.default_rng(2).normal(size=X.shape)
    with_outlier = 1e-6 * noise
    with_outlier[0] = 1e3
    before, _ = gaps(score(X, X, labels, twins))
    cases = [(0 * X, 1e-6), (0 * X + 0.1, 1e-6), (noise, 0.06), (with_outlier, 0.01)]
    for Z, tolerance in cases:
        estimate = score(X, Z, labels, twins)
        assert gaps(estimate)[1] == pytest.approx(1, abs=tolerance)
        assert estimate.value == pytest.approx(before - 1, abs=tolerance)
        assert max(estimate.draws) < 0


def test_collapse_earns_nothing_even_if_twins_were_farther_apart_than_strangers():
    X, labels, twins = pairs()
    X[1::2] = -X[::2]
    assert score(X, 0 * X, labels, twins).value == 0


def test_the_interval_is_about_as_wide_as_the_spread_over_new_samples():
    estimates = []
    for seed in range(30):
        X, labels, twins = pairs(seed=seed)
        estimates.append(score(X, X * [0.7, 1, 1, 1, 1, 1], labels, twins, groups=twins))
    spread = np.std([estimate.value for estimate in estimates])
    claimed_spread = np.mean([np.std(estimate.draws) for estimate in estimates])
    assert claimed_spread == pytest.approx(spread, rel=0.4)


def test_without_twins_or_strangers_it_says_why_there_is_no_score():
    X, labels, twins = pairs(4)
    with pytest.raises(erasebench.Undefined, match="has no twins"):
        score(X, X, labels, None)
    with pytest.raises(erasebench.Undefined, match="another value of the concept"):
        score(X, X, twins % 2, twins)
    with pytest.raises(erasebench.Undefined, match="one group"):
        score(X, X, labels, twins, groups=np.zeros(8))


def test_data_keeps_twins_in_one_group_and_hashes_them():
    X, labels, twins = pairs(4)

    def data(**columns):
        """Return the rows and their classes as `Data`, with these further columns."""
        return erasebench.Data(X, {"class": labels}, **columns)

    assert data(twins=twins).groups.tolist() == twins.astype(str).tolist()
    with pytest.raises(erasebench.InputError, match="The twins '0' are in different groups"):
        data(twins=twins, groups=labels)
    with pytest.raises(erasebench.InputError, match="but twins has 7"):
        data(twins=twins[1:])
    hashes = {
        data_fingerprint(data(groups=twins // 2, twins=column), "class")
        for column in (None, twins, twins // 2)
    }
    assert len(hashes) == 3


def test_a_run_scores_twins_only_where_the_dataset_has_them(cli, write):
    write(
        "edits.py",
        """
        import numpy as np
        import erasebench

        class Edits(erasebench.Dataset):
            name = "edits"
            concepts = {"side": "categorical"}

            def load(self):
                twins, side = np.divmod(np.arange(400), 2)
                X = np.random.default_rng(0).normal(size=(200, 5))[twins]
                return erasebench.Data(np.c_[X, 3 * side], {"side": side}, twins=twins)

        @erasebench.hookimpl
        def erasebench_datasets():
            return [Edits]
        """,
    )
    write(
        "edits.yaml",
        """
        concept_kind: categorical
        datasets: [edits, "colored-digits:rows=200"]
        erasers: [original, leace]
        metrics: [rank, twin-gain]
        """,
    )
    flags = ["--suite=edits.yaml", "--plugin=edits.py"]
    assert "It needs twins" not in cli("run", *flags).output
    scores = {key: value for key, value in values().items() if key[-1] == "twin-gain"}
    expected = {("edits", "original", 0, "twin-gain"): 0, ("edits", "leace", 0, "twin-gain"): 1}
    assert scores == pytest.approx(expected, abs=0.01)
    assert (
        "It needs twins, and the dataset has none"
        in cli("run", *flags, "--metric=twin-gain").output
    )
