"""Test retention and the further measures against plain versions of their definitions.

Retention is R_NX: the share of a row's k nearest neighbours that it keeps, rescaled so that chance
is 0, and averaged over k = 1, 2, 4, ... `make_evaluation(X, Z, labels)` wraps an eraser's input and
output for the metrics, with the last quarter as test rows. `measure` scores that with a metric.
"""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import erasebench
from auditing import make_built_in, make_evaluation, measure, retention, rotation
from erasebench_plugins.audit import distances
from erasebench_plugins.metrics.mdl import online_code_length
from erasebench_plugins.metrics.retention import concept_groups

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 6))
Z = X[:, :4] + 0.5 * RNG.normal(size=(600, 4))
LABELS = RNG.choice(3, 600, p=[0.6, 0.38, 0.02])


def centred(vectors):
    """Return the vectors less their mean."""
    return vectors - vectors.mean(axis=0)


def plain_r_nx(distances_before, distances_after, n_rows, n_candidates):
    """Return R_NX from two matrices of distances, with k up to half of `n_rows`.

    `n_candidates` is the number of rows that can be a given row's neighbours.
    """
    orders_before = np.argsort(distances_before)
    orders_after = np.argsort(distances_after)
    curve = []
    k = 1
    while k <= n_rows / 2:
        n_kept = [
            len(set(before[:k]) & set(after[:k]))
            for before, after in zip(orders_before, orders_after, strict=True)
        ]
        share_kept = np.mean(n_kept) / k
        curve.append((n_candidates * share_kept - k) / (n_candidates - k))
        k *= 2
    return np.mean(curve)


def r_nx_within(rows):
    """Return R_NX from X to Z, where these rows have their neighbours among each other."""
    # Cosine distances are at most 2, so this makes each row the farthest from itself.
    not_itself = 9 * np.eye(len(rows))
    before = cdist(centred(X[rows]), centred(X[rows]), "cosine") + not_itself
    after = cdist(centred(Z[rows]), centred(Z[rows]), "cosine") + not_itself
    return plain_r_nx(before, after, n_rows=len(rows), n_candidates=len(rows) - 1)


def r_nx_across(rows, others):
    """Return R_NX from X to Z, where these rows have their neighbours among `others`."""
    before = cdist(centred(X[rows]), centred(X[others]), "cosine")
    after = cdist(centred(Z[rows]), centred(Z[others]), "cosine")
    return plain_r_nx(before, after, n_rows=len(others), n_candidates=len(others))


@pytest.mark.parametrize("block_entries", [200, 1 << 22])
def test_retention_is_r_nx_within_and_across_classes_in_any_blocks(monkeypatch, block_entries):
    monkeypatch.setattr(distances, "_BLOCK_ENTRIES", block_entries)
    test_rows = np.arange(450, 600)
    first, second, third = (test_rows[LABELS[test_rows] == label] for label in range(3))
    assert len(third) < 8  # This class is too small to have neighbours, and takes no part.
    sizes = [len(first), len(second)]
    within = np.average([r_nx_within(first), r_nx_within(second)], weights=sizes)
    across = np.average([r_nx_across(first, second), r_nx_across(second, first)], weights=sizes)

    estimate = measure("retention", make_evaluation(X, Z, LABELS))

    sides = {name: detail.value for name, detail in estimate.details["side"].items()}
    assert sides == pytest.approx({"within": within, "across": across})
    assert estimate.value == min(sides.values())


def test_duplicate_rows_cost_the_original_nothing_and_earn_a_constant_nothing():
    bits = np.random.default_rng(0).integers(2, size=(4000, 4)).astype(float)
    labels = np.arange(4000) % 2
    assert retention(bits, bits @ rotation(4), labels) == pytest.approx(1)
    assert retention(bits, np.zeros_like(bits), labels) <= 0.01


def test_a_number_is_grouped_by_deciles():
    groups = concept_groups(erasebench.Concept(np.linspace(0, 1, 500)), 0)

    assert np.bincount(groups).tolist() == [50] * 10


def test_a_common_value_is_a_group_by_itself():
    values = np.r_[np.linspace(-1, -0.1, 25), np.zeros(400), np.linspace(0.1, 1, 75)]

    groups = concept_groups(erasebench.Concept(values), 0)

    group_of_a_zero = groups[100]
    assert np.array_equal(groups == group_of_a_zero, values == 0)


def test_a_vector_is_grouped_by_clusters():
    corner_of_row = np.arange(300) % 3

    groups = concept_groups(erasebench.Concept(np.eye(3)[corner_of_row]), 0)

    pairs = set(zip(groups, corner_of_row, strict=True))
    assert len(pairs) == len(set(groups)) == 3


def test_retentions_interval_matches_its_spread_over_new_samples():
    estimates = []
    for seed in range(40):
        before, noise = np.random.default_rng(seed).normal(size=(2, 800, 10))
        estimates.append(
            measure("retention", make_evaluation(before, before + noise, np.arange(800) % 2))
        )
    claimed = np.mean([np.std(estimate.draws) for estimate in estimates])
    assert claimed == pytest.approx(np.std([estimate.value for estimate in estimates]), rel=0.25)


def test_alignment_10_is_alignment_with_ten_neighbours():
    evaluation = make_evaluation(X, Z, LABELS)

    expected = make_built_in("metric", "alignment", k=10).score(evaluation)

    assert measure("alignment-10", evaluation) == expected


def test_a_uniform_probe_costs_the_entropy_and_a_confidently_wrong_one_little_more():
    """The cost is the bits needed to send the labels, block by block, with a probe's help."""
    codes = np.random.default_rng(0).permutation(np.arange(4000) % 4)

    def predict_uniformly(start, end):
        return np.full((end - start, 4), 0.25)

    def predict_wrongly(start, end):
        return np.eye(4)[(codes[start:end] + 1) % 4]

    def predict_rightly(start, end):
        return np.eye(4)[codes[start:end]]

    uniform_bits = online_code_length(codes, 4, predict_uniformly)
    assert uniform_bits == pytest.approx(4000 * 2, rel=0.002)  # Four classes take two bits a row.
    assert uniform_bits < online_code_length(codes, 4, predict_wrongly) < 1.01 * uniform_bits
    assert online_code_length(codes, 4, predict_rightly) < 60


@pytest.mark.parametrize(("probe", "reads_products"), [("linear", False), ("mlp", True)])
def test_mdl_falls_where_the_probe_can_read(probe, reads_products):
    vectors = 1e-4 * np.random.default_rng(0).normal(size=(2000, 3))
    mdl = make_built_in("metric", "mdl", probe=probe)
    assert mdl.score(make_evaluation(vectors, vectors, vectors[:, 0] > 0)) < 0.3
    products = mdl.score(make_evaluation(vectors, vectors, vectors[:, 0] * vectors[:, 1] > 0))
    assert (products < 0.8) == reads_products


def test_v_measure_is_1_for_clusters_of_the_classes_and_0_for_none():
    labels = np.arange(600) % 3
    assert measure("v-measure", make_evaluation(X, 50 * np.eye(6)[2 - labels] + X, labels)) == 1
    assert measure("v-measure", make_evaluation(X, X, labels)) < 0.05


def test_distance_correlation_sees_any_dependence_and_none_in_noise():
    scaled_rotated_and_shifted = 1e3 * X @ rotation(6) + 7
    assert measure("dcor", make_evaluation(X, scaled_rotated_and_shifted, X / X.std(0))) > 0.99

    # A square has no linear correlation with its root.
    assert measure("dcor", make_evaluation(X, X[:, :1] ** 2, X[:, 0])) > 0.4

    wide_noise = np.random.default_rng(0).normal(size=(2400, 500))
    assert measure("dcor", make_evaluation(wide_noise, wide_noise, np.arange(2400) % 3)) < 0.08

    constant = np.full_like(X, 0.1)
    assert measure("dcor", make_evaluation(X, constant, LABELS)) == 0
