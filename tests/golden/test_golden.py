"""A built-in's numbers change only together with its `revision`."""

import numpy as np
import pytest

import erasebench
from golden import ledger
from golden.measuring import BUILT_INS, needs_real_data

ENTRIES = ledger.read()
KEY = "eraser noise"


@pytest.mark.parametrize(
    "key",
    [
        pytest.param(key, marks=[pytest.mark.real_data] if needs_real_data(key) else [])
        for key in BUILT_INS
    ],
)
def test_the_numbers_are_those_of_the_revision(key):
    try:
        fault = ledger.fault(key, ENTRIES.get(key))
    except erasebench.Unavailable as error:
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
def test_a_small_change_is_caught(monkeypatch, key, constant, value):
    monkeypatch.setattr(f"erasebench_plugins.{constant}", value)
    assert "raise `revision` to" in ledger.fault(key, ENTRIES[key])


def test_changed_numbers_are_recorded_only_under_a_new_revision(monkeypatch, tmp_path):
    path, cls = tmp_path / "scores.json", BUILT_INS[KEY]
    assert "has no golden numbers" in ledger.fault(KEY, None)
    assert ledger.record([KEY], path) == ([], [])
    first = ledger.read(path)[KEY]
    assert ledger.fault(KEY, first) is None
    assert "other cases" in ledger.fault(KEY, first | {"cases": {}})

    monkeypatch.setattr(cls, "_transform_live", lambda self, X: np.tanh(X))
    [refusal], _ = ledger.record([KEY], path)
    assert "raise `revision`" in refusal
    assert ledger.read(path)[KEY] == first

    monkeypatch.setattr(cls, "revision", first["revision"] + 1, raising=False)
    assert "those of revision" in ledger.fault(KEY, first)
    assert ledger.record([KEY], path) == ([], [])
    second = ledger.read(path)[KEY]
    assert ledger.fault(KEY, second) is None

    monkeypatch.setattr(cls, "revision", first["revision"])
    assert "can only rise" in ledger.fault(KEY, second)
