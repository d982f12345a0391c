"""The two rounds of protocol 2: who trains on which rows, and what is found in noise."""

import runpy
from dataclasses import replace

import numpy as np
import pytest

import erasebench
from auditing import audited, made, measure
from erasebench.protocol.split import split_rows
from erasebench.results.protocols import FIRST, LATEST
from panels import brief_panel
from toys import ROOT


class Spy(erasebench.Attacker):
    """Reads one column, and notes how many rows it was taught on."""

    def __init__(self, column):
        self.name, self.column, self.sizes = f"column-{column}", column, []

    def guess(self, attack):
        self.sizes.append(len(attack.concept))
        return (attack.standardised[1][:, self.column] > 0).astype(int)


def test_only_the_best_on_check_rows_go_on_whatever_the_test_rows_say():
    rng = np.random.default_rng(0)
    bit, Z = rng.integers(2, size=8000), rng.normal(size=(8000, 4))
    Z[:, :3] += [1.0, 0.7, 0.5] * bit[:, None]
    Z[6000:, 3] += 9 * bit[6000:] - 4.5
    spies = [Spy(column) for column in range(4)]
    found = measure("leakage", audited(Z, Z, bit, attackers=spies))
    assert [max(spy.sizes) for spy in spies] == [6000, 6000, 6000, 1000]
    assert {500, 2000} <= {*spies[0].sizes}
    assert found.value > 0.95  # The first round counts too.


def test_leakage_is_stored_against_rows_and_spare_rows_raise_it():
    rng = np.random.default_rng(0)
    bit, Z = rng.integers(2, size=8000), rng.normal(size=(8000, 400))
    Z += 0.08 * bit[:, None]
    few = audited(Z[:1600], Z[:1600], bit[:1600], attackers=[made("attacker", "linear")])
    more = replace(few, spare=audited(Z[1600:], Z[1600:], bit[1600:]).train)
    less, found = measure("leakage", few), measure("leakage", more)
    curve = {rows: each.value for rows, each in found.details["rows"].items()}
    assert [*curve] == ["100", "400", "4400"]
    assert curve["100"] < curve["400"] < curve["4400"] == found.value > less.value + 0.03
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


def split(labels, protocol=LATEST, groups=None, **options):
    data = erasebench.Data(np.zeros((len(labels), 1)), {"a": labels}, groups=groups)
    return split_rows(data, data.concepts["a"], "toy", 0, protocol=protocol, **options)


def test_splits_and_numbers_do_not_depend_on_how_classes_are_spelt():
    rng = np.random.default_rng(0)
    codes = rng.integers(3, size=403)
    spellings = [np.array(names)[codes] for names in (["f", "m", "x"], ["z", "b", "a"], [2, 0, 1])]
    assert len({split(each).rows.tobytes() for each in spellings}) == 1
    assert len({split(each, FIRST).rows.tobytes() for each in spellings}) == 3
    X = rng.normal(size=(403, 4)) + 0.5 * codes[:, None]
    first, second = (erasebench.audit(X, each, erased=np.tanh(X)) for each in spellings[:2])
    assert (first.leakage, first.retention) == (second.leakage, second.retention)
    assert first.leakage_by_class["f"] == second.leakage_by_class["z"]


def test_spare_rows_are_those_beyond_the_cap_and_share_nothing_with_the_test():
    labels, groups = np.arange(30_000) % 2, np.arange(30_000) // 2
    assert len(split(labels, FIRST, max_rows=2000).spare) == len(split(labels).spare) == 0
    assert len(split(labels[:5000], max_rows=2000).spare) == 3000
    capped = split(labels, groups=groups, max_rows=2000)
    assert (len(capped.spare), len({*capped.rows})) == (10_000, 12_000)
    assert not {*groups[capped.spare]} & {*groups[capped.test]}
    tuning = split(labels, max_rows=20_000, is_tuning=True)
    assert len(tuning.spare) == 7500
    assert not {*tuning.rows} & {*split(labels).test}


def test_datasets_declare_whether_their_classes_share_axes(monkeypatch):
    check = runpy.run_path(ROOT / "scripts/shared_axes.py")["main"]
    assert check(["colored-digits", "synthetic", "synthetic-vector"]) == 0
    frame = erasebench.run(
        "categorical", datasets="colored-digits", erasers="leace", metrics="retention"
    )
    assert [*frame.retention] == pytest.approx([1, 0.73], abs=0.03)  # Across, it would be 0.62.
    monkeypatch.setattr(type(made("dataset", "colored-digits")), "classes_share_axes", True)
    assert check(["colored-digits"]) == 1
