"""The fixed list of attacks: who trains on which rows, and what is found in noise."""

import runpy
from dataclasses import replace

import numpy as np
import pytest

import erasebench
from auditing import REGISTRY, audited, made, measure
from erasebench.protocol.split import split_rows
from erasebench.results.result import OWN_DATA
from erasebench_plugins.audit.attacks import ATTACKS, ON_RAW_COLUMNS
from manual import table_in
from panels import brief_panel
from toys import ROOT


class Spy(erasebench.Attacker):
    """Reads one column, and notes how many rows it was taught on."""

    def __init__(self, column):
        self.name, self.column, self.sizes = f"column-{column}", column, []

    def guess(self, attack):
        self.sizes.append(len(attack.concept))
        return (attack.standardised[1][:, self.column] > 0).astype(int)


def test_no_score_decides_who_trains():
    rng = np.random.default_rng(0)
    bit, Z = rng.integers(2, size=8000), rng.normal(size=(8000, 4))
    Z[:, :3] += [3.0, 0.7, 0.2] * bit[:, None]
    spies = [Spy(column) for column in range(4)]
    measure("leakage", audited(Z, Z, bit, attackers=spies))
    assert [spy.sizes for spy in spies] == [[6000, 6000, 2000, 2000, 500]] * 4


def test_the_manual_prints_the_list_and_every_built_in_attacker_is_in_it():
    expected = {offer.name: {} for offer in REGISTRY.all("attacker")}
    for (rows, view), names in ATTACKS.items():
        for name in names:
            expected[name].setdefault(rows, []).append("raw" if name in ON_RAW_COLUMNS else view)
    printed = {
        name.strip("`"): {
            rows: views.split(", ")
            for rows, views in zip(("both", "fresh", "few"), cells, strict=True)
            if views
        }
        for name, _, *cells in table_in("docs/protocol.md", "Attacker")
    }
    assert printed == expected
    assert all(expected.values())


def test_leakage_is_stored_against_rows_and_spare_rows_raise_it():
    rng = np.random.default_rng(0)
    bit, Z = rng.integers(2, size=8000), rng.normal(size=(8000, 400))
    Z += 0.08 * bit[:, None]
    few = audited(Z[:1600], Z[:1600], bit[:1600], attackers=[made("attacker", "linear")])
    more = replace(few, spare=audited(Z[1600:], Z[1600:], bit[1600:]).train)
    less, found = measure("leakage", few), measure("leakage", more)
    curve = {rows: each.value for rows, each in found.details["rows"].items()}
    assert [*curve] == ["900", "4400"]
    assert curve["900"] < curve["4400"] == found.value > less.value + 0.03
    assert found.value == pytest.approx(0.576, abs=0.1)  # The best possible is 2Φ(0.8) − 1.


@pytest.mark.parametrize("classes", [2, 20])
def test_nothing_is_found_in_noise_nor_in_its_worst_class(classes):
    rng = np.random.default_rng(classes)
    X, Z, labels = *rng.normal(size=(2, 8000, 10)), rng.integers(classes, size=8000)
    found = measure("leakage", audited(X, Z, labels, attackers=brief_panel()))
    assert found.value <= 0.05
    by_class = found.details.get("class", {})
    assert len(by_class) == (classes if classes > 2 else 0)
    assert all(each.value < each.floor < 0.25 for each in by_class.values())


def test_a_class_against_the_rest_nears_its_closed_form():
    rng = np.random.default_rng(0)
    labels, Z = rng.integers(8, size=16000), rng.normal(size=(16000, 4))
    Z[labels == 5, 0] += 1.5
    found = measure("leakage", audited(Z, Z, labels, attackers=[made("attacker", "linear")]))
    assert found.details["class"]["5"].value == pytest.approx(0.547, abs=0.05)  # 2Φ(0.75) − 1
    assert found.value < 0.15


def test_a_subclass_that_guesses_otherwise_is_asked_for_its_guesses():
    class Blind(type(made("attacker", "linear"))):
        def guess(self, attack):
            return np.zeros_like(super().guess(attack))

    bit = np.arange(400) % 2
    assert (
        measure("leakage", audited(bit[:, None], bit[:, None], bit, attackers=[Blind()])).value == 0
    )


def split(labels):
    data = erasebench.Data(np.zeros((len(labels), 1)), {"a": labels})
    return split_rows(data, data.concepts["a"], OWN_DATA, 0)


def test_splits_and_numbers_do_not_depend_on_how_classes_are_spelt():
    rng = np.random.default_rng(0)
    codes = rng.integers(3, size=403)
    spellings = [np.array(names)[codes] for names in (["f", "m", "x"], ["z", "b", "a"], [2, 0, 1])]
    assert len({split(each).rows.tobytes() for each in spellings}) == 1
    X = rng.normal(size=(403, 4)) + 0.5 * codes[:, None]
    first, second = (erasebench.audit(X, each, erased=np.tanh(X)) for each in spellings[:2])
    assert (first.leakage, first.retention) == (second.leakage, second.retention)
    assert first.leakage_by_class["f"] == second.leakage_by_class["z"]


def test_datasets_declare_whether_their_classes_share_axes(monkeypatch):
    check = runpy.run_path(ROOT / "scripts/shared_axes.py")["main"]
    assert check(["colored-digits", "synthetic", "synthetic-vector"]) == 0
    frame = erasebench.run(
        "categorical", datasets="colored-digits", erasers="leace", metrics="retention"
    )
    assert [*frame.retention] == pytest.approx([1, 0.73], abs=0.03)  # Across, it would be 0.62.
    monkeypatch.setattr(type(made("dataset", "colored-digits")), "classes_share_axes", True)
    assert check(["colored-digits"]) == 1
