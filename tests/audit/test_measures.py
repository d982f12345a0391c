"""Retention and the further measures, against plain versions of their definitions."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import erasebench
from auditing import audited, made, measure, retention, rotation
from erasebench_plugins.audit import distances
from erasebench_plugins.metrics.mdl import online_code_length
from erasebench_plugins.metrics.retention import concept_groups

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 6))
Z = X[:, :4] + 0.5 * RNG.normal(size=(600, 4))
LABELS = RNG.choice(3, 600, p=[0.6, 0.38, 0.02])


def plain_r_nx(X, Z):
    m = len(X)
    orders = [
        np.argsort(cdist(each - each.mean(0), each - each.mean(0), "cosine") + 9 * np.eye(m))
        for each in (X, Z)
    ]
    curve = []
    for k in (k for k in 2 ** np.arange(20) if k <= m / 2):
        shared = np.mean([len({*x[:k]} & {*z[:k]}) for x, z in zip(*orders, strict=True)]) / k
        curve.append(((m - 1) * shared - k) / (m - 1 - k))
    return np.mean(curve)


def plain_r_nx_across(rows, others):
    m, curve = len(others), []
    centred = (
        (each[rows] - each[rows].mean(0), each[others] - each[others].mean(0)) for each in (X, Z)
    )
    orders = [np.argsort(cdist(*pair, "cosine")) for pair in centred]
    for k in (k for k in 2 ** np.arange(20) if k <= m / 2):
        shared = np.mean([len({*x[:k]} & {*z[:k]}) for x, z in zip(*orders, strict=True)]) / k
        curve.append((m * shared - k) / (m - k))
    return np.mean(curve)


@pytest.mark.parametrize("block_entries", [200, 1 << 22])
def test_retention_is_r_nx_within_and_across_classes_in_any_blocks(monkeypatch, block_entries):
    monkeypatch.setattr(distances, "_BLOCK_ENTRIES", block_entries)
    classes = [np.flatnonzero(LABELS[450:] == label) + 450 for label in range(3)]
    assert len(classes[2]) < 8  # Too small to have neighbours.
    curves = [plain_r_nx(X[rows], Z[rows]) for rows in classes[:2]]
    expected = np.average(curves, weights=[len(rows) for rows in classes[:2]])
    across = [plain_r_nx_across(rows, others) for rows, others in (classes[:2], classes[1::-1])]
    across = np.average(across, weights=[len(rows) for rows in classes[:2]])
    found = measure("retention", audited(X, Z, LABELS))
    sides = {name: each.value for name, each in found.details["side"].items()}
    assert sides == pytest.approx({"within": expected, "across": across})
    assert found.value == min(sides.values())


def test_duplicate_rows_cost_the_original_nothing_and_earn_a_constant_nothing():
    bits = np.random.default_rng(0).integers(2, size=(4000, 4)).astype(float)
    labels = np.arange(4000) % 2
    assert retention(bits, bits @ rotation(4), labels) == pytest.approx(1)
    assert retention(bits, np.zeros_like(bits), labels) <= 0.01


def test_groups_are_deciles_or_clusters_and_a_common_value_stays_alone():
    even = concept_groups(erasebench.Concept(np.linspace(0, 1, 500)), 0)
    assert np.bincount(even).tolist() == [50] * 10
    values = np.r_[np.linspace(-1, -0.1, 25), np.zeros(400), np.linspace(0.1, 1, 75)]
    groups = concept_groups(erasebench.Concept(values), 0)
    assert np.array_equal(groups == groups[100], values == 0)
    corners = np.eye(3)[np.arange(300) % 3]
    groups = concept_groups(erasebench.Concept(corners), 0)
    assert len({*zip(groups, corners.argmax(axis=1), strict=True)}) == len({*groups}) == 3


def test_retentions_interval_matches_its_spread_over_fresh_samples():
    estimates = []
    for seed in range(40):
        before, noise = np.random.default_rng(seed).normal(size=(2, 800, 10))
        estimates.append(measure("retention", audited(before, before + noise, np.arange(800) % 2)))
    claimed = np.mean([np.std(each.draws) for each in estimates])
    assert claimed == pytest.approx(np.std([each.value for each in estimates]), rel=0.25)


def test_a_10_is_a_k_at_10():
    evaluation = audited(X, Z, LABELS)
    assert measure("alignment-10", evaluation) == made("metric", "alignment", k=10).score(
        evaluation
    )


def test_a_uniform_probe_costs_the_entropy_and_a_confident_fool_little_more():
    codes = np.random.default_rng(0).permutation(np.arange(4000) % 4)
    uniform = online_code_length(codes, 4, lambda sent, end: np.full((end - sent, 4), 0.25))
    assert uniform == pytest.approx(4000 * 2, rel=0.002)
    wrong = online_code_length(codes, 4, lambda sent, end: np.eye(4)[(codes[sent:end] + 1) % 4])
    assert uniform < wrong < 1.01 * uniform
    assert online_code_length(codes, 4, lambda sent, end: np.eye(4)[codes[sent:end]]) < 60


@pytest.mark.parametrize(("probe", "reads_products"), [("linear", False), ("mlp", True)])
def test_mdl_falls_where_the_probe_can_read(probe, reads_products):
    vectors = 1e-4 * np.random.default_rng(0).normal(size=(2000, 3))
    mdl = made("metric", "mdl", probe=probe)
    assert mdl.score(audited(vectors, vectors, vectors[:, 0] > 0)) < 0.3
    products = mdl.score(audited(vectors, vectors, vectors[:, 0] * vectors[:, 1] > 0))
    assert (products < 0.8) == reads_products


def test_v_measure_is_1_for_clusters_of_the_classes_and_0_for_none():
    labels = np.arange(600) % 3
    assert measure("v-measure", audited(X, 50 * np.eye(6)[2 - labels] + X, labels)) == 1
    assert measure("v-measure", audited(X, X, labels)) < 0.05


def test_distance_correlation():
    assert measure("dcor", audited(X, 1e3 * X @ rotation(6) + 7, X / X.std(0))) > 0.99
    assert measure("dcor", audited(X, X[:, :1] ** 2, X[:, 0])) > 0.4
    wide = np.random.default_rng(0).normal(size=(2400, 500))
    assert measure("dcor", audited(wide, wide, np.arange(2400) % 3)) < 0.08
    assert measure("dcor", audited(X, np.full_like(X, 0.1), LABELS)) == 0
