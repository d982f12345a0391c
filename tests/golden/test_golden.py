"""A built-in's numbers change only together with its `revision`.

The file scores.json has an entry of recorded numbers under each built-in's key, such as "eraser
leace". `ledger.find_fault` measures the built-in again, and says what is wrong with its entry.
"""

import numpy as np
import pytest

import erasebench
from golden import ledger
from golden.built_ins import BUILT_INS, needs_real_data

ENTRIES = ledger.read()


@pytest.mark.parametrize(
    "key",
    [
        pytest.param(key, marks=[pytest.mark.real_data] if needs_real_data(key) else [])
        for key in BUILT_INS
    ],
)
def test_the_numbers_are_those_of_the_revision(key):
    try:
        fault = ledger.find_fault(key, ENTRIES.get(key))
    except erasebench.Unavailable as error:
        # Only missing files are a reason to skip. `Undefined` is a subclass that means otherwise.
        if not needs_real_data(key) or isinstance(error, erasebench.Undefined):
            raise
        pytest.skip(str(error))
    if fault:
        pytest.fail(fault, pytrace=False)


def test_every_entry_is_of_a_built_in():
    assert ENTRIES.keys() <= BUILT_INS.keys(), "Run `python scripts/record_golden.py`."


@pytest.mark.parametrize(
    ("key", "constant", "value"),
    [
        ("eraser kram", "erasers.kram.EPSILON_SQUARED", 0.55),
        ("eraser mute", "erasers.mute.CLIP", 1.1e-5),
        ("metric retention", "metrics.retention._MOST_GROUPS", 9),
        ("attacker neighbours", "attackers.neighbours._NEIGHBOUR_COUNTS", (1, 4, 15, 63)),
        ("finder adapted-subspace", "finders.adapted_subspace._PRIOR_SLOPE", 2.01),
        ("dataset synthetic", "datasets.synthetic._WIDTH", 101),
    ],
)
def test_a_small_change_to_a_constant_is_caught(monkeypatch, key, constant, value):
    monkeypatch.setattr(f"erasebench_plugins.{constant}", value)
    assert "raise `revision` to" in ledger.find_fault(key, ENTRIES[key])


def test_changed_numbers_are_recorded_only_under_a_new_revision(monkeypatch, tmp_path):
    path = tmp_path / "scores.json"
    key = "eraser noise"
    noise_class = BUILT_INS[key]
    no_complaints = ledger.Unrecorded(refused=[], left_out=[])

    # A new built-in is recorded.
    assert "has no golden numbers" in ledger.find_fault(key, None)
    assert ledger.record([key], path) == no_complaints
    first_entry = ledger.read(path)[key]
    assert ledger.find_fault(key, first_entry) is None
    assert "other cases" in ledger.find_fault(key, first_entry | {"cases": {}})

    # Its output changes, but its revision does not.
    monkeypatch.setattr(noise_class, "_transform_live", lambda self, X: np.tanh(X))
    [refusal] = ledger.record([key], path).refused
    assert "raise `revision`" in refusal
    assert ledger.read(path)[key] == first_entry

    # Its revision rises.
    monkeypatch.setattr(noise_class, "revision", first_entry["revision"] + 1, raising=False)
    assert "those of revision" in ledger.find_fault(key, first_entry)
    assert ledger.record([key], path) == no_complaints
    second_entry = ledger.read(path)[key]
    assert ledger.find_fault(key, second_entry) is None

    # Its revision falls again.
    monkeypatch.setattr(noise_class, "revision", first_entry["revision"])
    assert "can only rise" in ledger.find_fault(key, second_entry)
