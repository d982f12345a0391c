import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import mannwhitneyu, pearsonr

import erasebench
from erasebench_plugins.finders.adapted_subspace import AdaptedSubspace
from erasebench_plugins.finders.bias_subspace import BiasSubspace
from erasebench_plugins.finders.cav import CAV
from erasebench_plugins.finders.cbm import CBM
from erasebench_plugins.finders.nonlinear import Nonlinear
from erasebench_plugins.identities.packaged import read_packaged_yaml
from erasebench_plugins.metrics.finder_scores import AUROC, F1, Pearson
from talk import WIDTH, vector
from toys import evaluation

RNG = np.random.default_rng(0)
X = RNG.normal(size=(2000, WIDTH))
TRAIN, TEST = slice(1000), slice(1000, None)


def embed(texts):
    return np.array([*map(vector, texts)])


def found(finder, labels, rows=TRAIN, X=X):
    search = erasebench.Search(
        X=X[rows],
        labels={name: each[rows].astype(int) for name, each in labels.items()},
        task=erasebench.Concept(X[rows, 5] > 0),
        unlabelled=X[rows.stop : 1000],
        embed=embed,
        seed=0,
        device="cpu",
    )
    finder.fit(search)
    return finder.activations(X[TEST])


@pytest.mark.parametrize("finder", [CAV, CBM, Nonlinear, AdaptedSubspace])
def test_class_weights_keep_a_rare_group_above_the_threshold(finder):
    rare = np.arange(2000) % 25 == 0
    shifted = 1e-3 * (X + 2.5 * np.outer(rare, np.eye(WIDTH)[3]))
    said = found(finder(), {"a/rare": rare}, X=shifted)["a/rare"] > finder.threshold
    assert said[rare[TEST]].mean() > 0.55
    assert said[~rare[TEST]].mean() < 0.25


def test_only_the_nonlinear_finder_reads_a_product():
    labels = X[:, 2] * X[:, 3] > 0
    linear, other = (found(each, {"a/b": labels})["a/b"] for each in (CAV(), Nonlinear()))
    assert abs(pearsonr(linear, labels[TEST])[0]) < 0.15
    assert pearsonr(other, labels[TEST])[0] > 0.6


def test_the_bias_subspace_is_each_groups_mean_less_the_mean_of_means(write):
    terms = write("t.yaml", "x: {a: [one, two, no], b: [1], c: [four]}\ny: {d: [five], e: [six]}")
    activations = found(BiasSubspace(str(terms)), {})
    means = [embed(each).mean(axis=0) for each in (["one", "two", "no"], ["1"], ["four"])]
    assert_allclose(activations["x/a"], X[TEST] @ (means[0] - np.mean(means, axis=0)))
    assert_allclose(activations["y/d"], -activations["y/e"])


def test_the_adapted_subspace_starts_as_the_subspace_and_ends_where_the_labels_are():
    labels = {"gender/female": X[:, 0] + X[:, 4] > 0}
    plain = found(BiasSubspace(), {})
    few, many = (found(AdaptedSubspace(), labels, slice(count)) for count in (6, 1000))
    assert pearsonr(few["religion/muslim"], plain["religion/muslim"])[0] == pytest.approx(1)
    assert pearsonr(few["gender/female"], plain["gender/female"])[0] > 0.95
    truth = X[TEST, 0] + X[TEST, 4]
    assert (
        pearsonr(many["gender/female"], truth)[0] > 0.9 > pearsonr(few["gender/female"], truth)[0]
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no term lists"),
        ("x: {a: [one]}", "too few groups"),
        ("x: {a: one, b: [two]}", "a is no list"),
        ("x: {a: [one], b: [two], a: [three]}", "appears twice"),
        ("x: [", "YAML"),
    ],
)
def test_a_wrong_file_of_terms_is_named(write, text, message):
    with pytest.raises(erasebench.InputError, match=message):
        found(BiasSubspace(str(write("t.yaml", text))), {})


def test_every_common_group_has_terms():
    defined = {f"{a}/{g}" for a, groups in read_packaged_yaml("terms.yaml").items() for g in groups}
    assert {
        name for table in read_packaged_yaml("groups.yaml").values() for name in table.values()
    } <= defined


def test_the_scores_match_independent_formulas():
    labels, Z = (X[:, :2] > 1).astype(float), X[:, :2] + X[:, 2:4]
    case = evaluation(X, Z, labels, threshold=0.5)
    truth, guess = labels[TEST, 1] > 0, Z[TEST, 1]
    wins = mannwhitneyu(guess[truth], guess[~truth])[0] / truth.sum() / (~truth).sum()
    f1 = 2 * (truth & (guess > 0.5)).sum() / (truth.sum() + (guess > 0.5).sum())
    scores = [metric().score(case)["1"] for metric in (Pearson, AUROC, F1)]
    assert scores == pytest.approx([pearsonr(truth, guess)[0], wins, f1])
