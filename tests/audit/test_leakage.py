"""Test how attackers' guesses become a leakage, its noise floor and its interval.

`make_evaluation(X, Z, labels)` wraps an eraser's input and output for the metrics: half of the rows
are train rows, a quarter validation rows and a quarter test rows. `measure` scores that with a
metric. A score's `draws` are its resampled values, from which its interval comes.
"""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import RidgeCV
from sklearn.metrics import balanced_accuracy_score, r2_score

import erasebench
from auditing import REGISTRY, leakage, make_built_in, make_evaluation, measure
from panels import brief_panel

ATTACKERS = [offer.name for offer in REGISTRY.all("attacker")]


class Scripted(erasebench.Attacker):
    """An attacker whose guesses for the test rows are given in advance.

    The audit also asks for guesses on further rows, to check a faint score. Those are random.
    """

    def __init__(self, guesses, name="scripted"):
        self.guesses = guesses
        self.name = name

    def guess(self, attack):
        _, rows_to_guess = attack.whitened  # The test rows come first.
        shuffled = np.random.default_rng(0).permutation(self.guesses)
        guesses = np.concatenate([self.guesses, shuffled, shuffled, shuffled])
        return guesses[: len(rows_to_guess)]


def leakage_of_guesses(truth, *guesses_by_attacker, **options):
    """Return the leakage if the test labels are `truth`, and attackers s0, s1, ... guess so."""
    labels = np.concatenate([truth] * 4)  # The last quarter are the test rows.
    Z = np.random.default_rng(0).normal(size=(len(labels), 2))
    panel = [Scripted(guesses, f"s{index}") for index, guesses in enumerate(guesses_by_attacker)]
    return measure("leakage", make_evaluation(Z, Z, labels, attackers=panel, **options))


def noisy_classes(rng, shares, share_known, rows=1000):
    """Return classes with these shares, and guesses that are true for `share_known` of the rows.

    The other guesses are random, and so may be right by chance.
    """
    truth = rng.choice(len(shares), rows, p=shares)
    return truth, np.where(rng.uniform(size=rows) < share_known, truth, rng.permutation(truth))


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.9, 0.1], [0.6, 0.3, 0.1]])
def test_classes_score_adjusted_balanced_accuracy_under_any_renaming(shares):
    truth, guessed = noisy_classes(np.random.default_rng(0), shares, 0.6)
    expected = balanced_accuracy_score(truth, guessed, adjusted=True)
    for renamed in (guessed, (guessed + 1) % len(shares)):
        estimate = leakage_of_guesses(truth, np.zeros_like(truth), renamed)
        assert estimate.value == pytest.approx(expected)
        assert estimate.source == "s1, both"  # The second attacker, on the largest training set.


def test_numbers_score_r2_after_rescaling_and_a_failure_scores_zero():
    rng = np.random.default_rng(0)
    truth = rng.uniform(size=1000)
    guessed = 0.5 + 0.1 * (truth - 0.5) + 0.03 * rng.normal(size=1000)
    expected = r2_score(truth, np.polyval(np.polyfit(guessed, truth, 1), guessed))
    assert leakage_of_guesses(truth, guessed).value == pytest.approx(expected)
    assert leakage_of_guesses(truth, 1 - guessed).value == pytest.approx(expected)
    assert leakage_of_guesses(truth, np.full(1000, 1e9)).value == 0


def test_a_vector_leaks_as_its_worst_dimension():
    rng = np.random.default_rng(0)
    ratings = pd.DataFrame(rng.uniform(size=(2000, 2)), columns=["hidden", "shown"]).assign(flat=1)
    Z = np.column_stack([ratings["shown"], rng.normal(size=(2000, 3))])
    estimate = measure(
        "leakage", make_evaluation(Z, Z, ratings, attackers=[make_built_in("attacker", "linear")])
    )
    assert estimate.parts == {"hidden": pytest.approx(0, abs=0.02), "shown": pytest.approx(1, 1e-4)}
    assert estimate.value == estimate.parts["shown"]


def test_the_floor_is_what_luck_gives_the_best_attacker():
    rng = np.random.default_rng(0)
    truth, *guesses = rng.integers(2, size=(13, 1600))
    # The 99% points of the largest of 1 and of 12 absolute normal variables, over √1600.
    assert leakage_of_guesses(truth, guesses[0]).floor == pytest.approx(2.58 / 40, rel=0.15)
    assert leakage_of_guesses(truth, *guesses).floor == pytest.approx(3.34 / 40, rel=0.15)


def test_flukes_rarely_count_but_a_faint_real_signal_does():
    rng = np.random.default_rng(0)
    # Each of these is the truth, and the random guesses of six attackers.
    panels = [rng.integers(2, size=(7, 2000)) for _ in range(12)]
    assert sum(leakage_of_guesses(*panel).value > 0.05 for panel in panels) <= 1

    labels = rng.integers(2, size=8000)
    faint = (rng.normal(size=8000) + 0.12 * labels)[:, None]
    estimate = measure(
        "leakage",
        make_evaluation(faint, faint, labels, attackers=[make_built_in("attacker", "linear")]),
    )
    # The best rule cuts halfway between the two classes' means.
    best_possible = balanced_accuracy_score(labels[6000:], faint[6000:] > 0.06, adjusted=True)
    assert estimate.value == pytest.approx(best_possible, abs=0.015)
    assert estimate.value > 0.02


def test_draws_have_the_binomial_error_and_pair_up_between_erasers():
    rng = np.random.default_rng(0)
    truth, guessed = noisy_classes(rng, [0.5, 0.5], 0.6)
    first = leakage_of_guesses(truth, guessed)
    # The accuracy is 0.8 on 1,000 rows, and leakage is twice the accuracy less 1.
    assert np.std(first.draws) == pytest.approx(2 * np.sqrt(0.8 * 0.2 / 1000), rel=0.15)

    # These guesses differ in at most 50 rows, so the draws of the difference vary little.
    second = leakage_of_guesses(truth, np.r_[truth[:50], guessed[50:]])
    assert np.std(np.subtract(first.draws, second.draws)) < np.std(first.draws) / 3


def test_rows_of_one_group_count_as_one():
    truth, guessed = noisy_classes(np.random.default_rng(0), [0.5, 0.5], 0.6, rows=200)
    alone = leakage_of_guesses(truth, guessed)
    copied = leakage_of_guesses(truth.repeat(9), guessed.repeat(9), groups=np.arange(800).repeat(9))
    assert np.std(copied.draws) == pytest.approx(np.std(alone.draws), rel=0.15)
    assert copied.floor == pytest.approx(alone.floor, rel=0.15)


def test_the_linear_attacker_matches_scikit_learns_ridge():
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(400, 60))
    a = Z @ rng.normal(size=60) + 8 * rng.normal(size=400)
    model = RidgeCV(np.geomspace(0.01, 1e4, 30)).fit(Z[:300], a[:300])
    expected = np.corrcoef(model.predict(Z[300:]), a[300:])[0, 1] ** 2

    linear = make_built_in("attacker", "linear")
    assert leakage(Z, a, attackers=[linear]) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("name", ATTACKERS)
def test_each_attacker_reads_each_kind_by_itself(name):
    Z = np.random.default_rng(0).normal(size=(1200, 3))
    three_classes = np.digitize(Z[:, 0], [-0.5, 1])
    number = Z[:, 0]
    vector = Z[:, :2]
    concepts = [three_classes, number, vector]
    if name == "lookup":  # It reads one column, and so only one dimension at a time.
        concepts.append(np.sin(9 * Z[:, 0]) > 0)
    elif name != "linear":
        concepts.append(Z[:, 0] * Z[:, 1] > 0)
    short_training = {"mlp": {"steps": 60}, "trees": {"rounds": 15}}
    attacker = make_built_in("attacker", name, **short_training.get(name, {}))

    for labels in concepts:
        assert leakage(Z, labels, attackers=[attacker]) > 0.75


@pytest.mark.parametrize(
    "awkward",
    [
        lambda Z: np.column_stack([Z, np.ones(len(Z)), Z[:, 0]]),
        lambda Z: Z[:, :1],
        lambda Z: Z * 1e-200,
        lambda Z: Z * 1e200,
        lambda Z: np.sign(Z),
        lambda Z: np.tile(Z, 100) + np.random.default_rng(0).normal(size=(len(Z), 400)),
    ],
    ids=["redundant", "one column", "underflow", "overflow", "bits", "wide"],
)
@pytest.mark.filterwarnings("error")
def test_awkward_outputs_are_still_read(awkward):
    X = np.random.default_rng(0).normal(size=(200, 4))
    evaluation = make_evaluation(X, awkward(X), X[:, 0] > 0, attackers=brief_panel())
    assert measure("leakage", evaluation).value > 0.8
    assert 0 <= measure("retention", evaluation).value <= 1


def test_too_few_rows_give_no_number():
    Z = np.random.default_rng(0).normal(size=(20, 100))
    for metric in ("leakage", "retention"):
        with pytest.raises(erasebench.Undefined, match="test set is too small"):
            measure(metric, make_evaluation(Z, Z, np.arange(20) % 2))


@pytest.mark.parametrize("guesses", [np.full(100, 0.5), np.full(100, np.nan), np.zeros((100, 2))])
def test_an_attackers_wrong_answer_is_named(guesses):
    with pytest.raises(erasebench.InputError, match="The attacker s0 must return"):
        leakage_of_guesses(np.arange(100) % 2, guesses)
