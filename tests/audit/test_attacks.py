"""Test the fixed list of attacks: who trains on which rows, and what is found in noise.

`make_evaluation(X, Z, labels)` wraps an eraser's input and output for the metrics: half of the rows
are train rows, a quarter validation rows and a quarter test rows. `measure` scores that with a
metric, and `make_built_in` returns an instance of a built-in.
"""

import runpy
from dataclasses import replace

import numpy as np
import pytest

import erasebench
from auditing import REGISTRY, make_built_in, make_evaluation, measure
from erasebench.protocol.split import split_rows
from erasebench.results.result import OWN_DATA
from erasebench_plugins.audit.attacks import ATTACKS, ON_RAW_COLUMNS
from manual import table_in
from panels import brief_panel
from toys import ROOT


class Spy(erasebench.Attacker):
    """An attacker that guesses from one column, and records how many rows it was trained on."""

    def __init__(self, column):
        self.name = f"column-{column}"
        self.column = column
        self.sizes = []

    def guess(self, attack):
        self.sizes.append(len(attack.concept))
        _, rows_to_guess = attack.standardised
        return (rows_to_guess[:, self.column] > 0).astype(int)


def test_no_score_decides_who_trains():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=8000)
    Z = rng.normal(size=(8000, 4))
    Z[:, :3] += [3.0, 0.7, 0.2] * labels[:, None]  # The columns tell less and less.
    spies = [Spy(column) for column in range(4)]

    measure("leakage", make_evaluation(Z, Z, labels, attackers=spies))

    # Each trains on two views of the train and validation rows, on two views of the validation
    # rows alone, and on a quarter of those.
    assert [spy.sizes for spy in spies] == [[6000, 6000, 2000, 2000, 500]] * 4


def test_the_manual_prints_the_list_and_every_built_in_attacker_is_in_it():
    # Both dictionaries give, by attacker and training set, the list of views.
    expected = {offer.name: {} for offer in REGISTRY.all("attacker")}
    for (training_set, view), names in ATTACKS.items():
        for name in names:
            views = expected[name].setdefault(training_set, [])
            views.append("raw" if name in ON_RAW_COLUMNS else view)

    printed = {}
    for name, _, *fields in table_in("docs/protocol.md", "Attacker"):
        views_by_set = {}
        for training_set, field in zip(("both", "fresh", "few"), fields, strict=True):
            if field:
                views_by_set[training_set] = field.split(", ")
        printed[name.strip("`")] = views_by_set

    assert printed == expected
    assert all(expected.values())


def test_leakage_is_stored_against_rows_and_spare_rows_raise_it():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=8000)
    Z = rng.normal(size=(8000, 400))
    Z += 0.08 * labels[:, None]  # So faint a signal takes many rows to learn.
    evaluation = make_evaluation(
        Z[:1600], Z[:1600], labels[:1600], attackers=[make_built_in("attacker", "linear")]
    )
    spare_rows = make_evaluation(Z[1600:], Z[1600:], labels[1600:]).train

    without_spare = measure("leakage", evaluation)
    with_spare = measure("leakage", replace(evaluation, spare=spare_rows))

    curve = {n_rows: detail.value for n_rows, detail in with_spare.details["rows"].items()}
    assert list(curve) == ["900", "4400"]
    assert curve["900"] < curve["4400"] == with_spare.value
    assert with_spare.value > without_spare.value + 0.03
    assert with_spare.value == pytest.approx(0.576, abs=0.1)  # The best possible is 2Φ(0.8) − 1.


@pytest.mark.parametrize("classes", [2, 6, pytest.param(20, marks=pytest.mark.slow)])
def test_nothing_is_found_in_noise_nor_in_its_worst_class(classes):
    rng = np.random.default_rng(classes)
    X, Z = rng.normal(size=(2, 8000, 10))
    labels = rng.integers(classes, size=8000)
    leakage = measure("leakage", make_evaluation(X, Z, labels, attackers=brief_panel()))
    assert leakage.value <= 0.05
    by_class = leakage.details.get("class", {})
    assert len(by_class) == (classes if classes > 2 else 0)
    assert all(detail.value < detail.floor < 0.25 for detail in by_class.values())


def test_a_class_against_the_rest_nears_its_closed_form():
    rng = np.random.default_rng(0)
    labels = rng.integers(8, size=16000)
    Z = rng.normal(size=(16000, 4))
    Z[labels == 5, 0] += 1.5
    leakage = measure(
        "leakage", make_evaluation(Z, Z, labels, attackers=[make_built_in("attacker", "linear")])
    )

    # For two normal classes 1.5 apart, the best possible leakage is 2Φ(0.75) − 1.
    assert leakage.details["class"]["5"].value == pytest.approx(0.547, abs=0.05)
    assert leakage.value < 0.15


def test_a_subclass_that_guesses_otherwise_is_asked_for_its_guesses():
    linear_attacker_class = type(make_built_in("attacker", "linear"))

    class Blind(linear_attacker_class):
        """The linear attacker, except that it always guesses class 0."""

        def guess(self, attack):
            return np.zeros_like(super().guess(attack))

    labels = np.arange(400) % 2
    Z = labels[:, None]

    assert measure("leakage", make_evaluation(Z, Z, labels, attackers=[Blind()])).value == 0


def split(labels):
    """Return the split that a user's own data with these labels gets under seed 0."""
    data = erasebench.Data(np.zeros((len(labels), 1)), {"a": labels})
    return split_rows(data, data.concepts["a"], OWN_DATA, 0)


def test_splits_and_numbers_do_not_depend_on_how_classes_are_spelt():
    rng = np.random.default_rng(0)
    codes = rng.integers(3, size=403)
    spellings = [np.array(names)[codes] for names in (["f", "m", "x"], ["z", "b", "a"], [2, 0, 1])]
    assert len({split(labels).rows.tobytes() for labels in spellings}) == 1
    X = rng.normal(size=(403, 4)) + 0.5 * codes[:, None]
    first = erasebench.audit(X, spellings[0], erased=np.tanh(X))
    second = erasebench.audit(X, spellings[1], erased=np.tanh(X))
    assert (first.leakage, first.retention) == (second.leakage, second.retention)
    assert first.leakage_by_class["f"] == second.leakage_by_class["z"]


def test_datasets_declare_whether_their_classes_share_axes(monkeypatch):
    """If they do not, retention is measured only within each class, and not across classes."""
    # The script's exit status is 0 if the datasets' declarations agree with their data.
    check = runpy.run_path(ROOT / "scripts/shared_axes.py")["main"]
    assert check(["colored-digits", "synthetic", "synthetic-vector"]) == 0

    frame = erasebench.run(
        "categorical", datasets="colored-digits", erasers="leace", metrics="retention"
    )
    # Across classes, LEACE's retention would be 0.62.
    assert list(frame.retention) == pytest.approx([1, 0.73], abs=0.03)
    monkeypatch.setattr(
        type(make_built_in("dataset", "colored-digits")), "classes_share_axes", True
    )
    assert check(["colored-digits"]) == 1
