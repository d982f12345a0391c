"""Test the built-in finders and their metrics on made-up vectors.

A finder estimates from few labels or none which groups a row belongs to, such as "gender/female".
Its "activation" is a number for each row and group. The made-up encoder `vector` puts the gender
of a text along axis 0.
"""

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
TRAIN = slice(1000)
TEST = slice(1000, None)


def embed(texts):
    """Return the made-up encoder's vectors for the texts."""
    return np.array([vector(text) for text in texts])


def fit_and_activate(finder, labels, rows=TRAIN, X=X):
    """Fit the finder, and return its activations on the test rows, by group.

    `labels` has, by group, a flag for each row of X. The finder sees those of `rows`, and gets the
    other train rows without labels.
    """
    search = erasebench.Search(
        X=X[rows],
        labels={group: flags[rows].astype(int) for group, flags in labels.items()},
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
    is_rare = np.arange(2000) % 25 == 0
    shifted = X.copy()
    shifted[is_rare, 3] += 2.5
    shifted *= 1e-3  # The units must not matter either.

    activations = fit_and_activate(finder(), {"a/rare": is_rare}, X=shifted)

    is_predicted = activations["a/rare"] > finder.threshold
    assert is_predicted[is_rare[TEST]].mean() > 0.55
    assert is_predicted[~is_rare[TEST]].mean() < 0.25


def test_only_the_nonlinear_finder_reads_a_product():
    labels = X[:, 2] * X[:, 3] > 0

    linear = fit_and_activate(CAV(), {"a/b": labels})["a/b"]
    nonlinear = fit_and_activate(Nonlinear(), {"a/b": labels})["a/b"]

    assert abs(pearsonr(linear, labels[TEST]).statistic) < 0.15
    assert pearsonr(nonlinear, labels[TEST]).statistic > 0.6


def test_the_bias_subspace_is_each_groups_mean_less_the_mean_of_means(write):
    terms = write("t.yaml", "x: {a: [one, two, no], b: [1], c: [four]}\ny: {d: [five], e: [six]}")
    activations = fit_and_activate(BiasSubspace(str(terms)), {})

    # The terms no and 1 must be read as words, though YAML would take them for False and a number.
    means = [embed(words).mean(axis=0) for words in (["one", "two", "no"], ["1"], ["four"])]
    assert_allclose(activations["x/a"], X[TEST] @ (means[0] - np.mean(means, axis=0)))
    assert_allclose(activations["y/d"], -activations["y/e"])


def test_the_adapted_subspace_starts_as_the_subspace_and_ends_where_the_labels_are():
    # The terms point along axis 0, but the labels also follow axis 4.
    labels = {"gender/female": X[:, 0] + X[:, 4] > 0}
    truth = X[TEST, 0] + X[TEST, 4]

    plain = fit_and_activate(BiasSubspace(), {})
    few = fit_and_activate(AdaptedSubspace(), labels, rows=slice(6))
    many = fit_and_activate(AdaptedSubspace(), labels, rows=slice(1000))

    assert pearsonr(few["religion/muslim"], plain["religion/muslim"]).statistic == pytest.approx(1)
    assert pearsonr(few["gender/female"], plain["gender/female"]).statistic > 0.95
    assert pearsonr(few["gender/female"], truth).statistic < 0.9
    assert pearsonr(many["gender/female"], truth).statistic > 0.9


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
        fit_and_activate(BiasSubspace(str(write("t.yaml", text))), {})


def test_every_common_group_has_terms():
    with_terms = set()
    for attribute, groups in read_packaged_yaml("terms.yaml").items():
        with_terms.update(f"{attribute}/{group}" for group in groups)
    common_groups = set()
    for common_names in read_packaged_yaml("groups.yaml").values():
        common_groups.update(common_names.values())

    assert common_groups <= with_terms


def test_the_scores_match_independent_formulas():
    labels = (X[:, :2] > 1).astype(float)
    activations = X[:, :2] + X[:, 2:4]
    case = evaluation(X, activations, labels, threshold=0.5)  # Its test rows are TEST.

    scores = [metric().score(case)["1"] for metric in (Pearson, AUROC, F1)]

    truth = labels[TEST, 1] > 0
    guess = activations[TEST, 1]
    is_predicted = guess > 0.5
    # AUROC is the share of (positive, negative) pairs in which the positive row scores higher.
    auroc = mannwhitneyu(guess[truth], guess[~truth]).statistic / truth.sum() / (~truth).sum()
    f1 = 2 * (truth & is_predicted).sum() / (truth.sum() + is_predicted.sum())
    assert scores == pytest.approx([pearsonr(truth, guess).statistic, auroc, f1])
