"""`run --data` chooses an eraser without the test rows on which `fit` and its report then audit."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import erasebench
from erasebench.protocol.choosing import without_test_rows
from erasebench.protocol.split import split_rows
from erasebench.results.result import OWN_DATA
from people import FAST_SUITE, FEATURES, people, read
from toys import flowed, values

RUN = ("run", "--data=people.csv", "--concept=gender", "--suite=fast.yaml")
# For each way to split: the shares of a column `part`, if there is one, and the further flags.
SPLITS = {
    "dealt": (None, []),
    "several seeds": (None, ["--first-seed=2", "--seeds=3"]),
    "groups": (None, ["--group=family"]),
    "two named parts": (["train", "train", "test"], ["--split=part"]),
    "three named parts": (["train", "train", "holdout", "test"], ["--split=part", "--seeds=2"]),
}


@pytest.fixture(autouse=True)
def _fast_suite(write):
    write("fast.yaml", FAST_SUITE)


def rows_that_fit_tests(seed=0, **columns):
    """Return the row numbers of people.csv on which `fit` audits an eraser."""
    loaded, _ = read("people.csv", **columns)
    return split_rows(loaded.data, loaded.concept, OWN_DATA, seed).test


def scramble(frame, rows):
    """Write the frame as people.csv, with noise in these rows and their gender in x3."""
    frame = frame.copy()
    frame.loc[rows, FEATURES] = np.random.default_rng(1).normal(size=(len(rows), len(FEATURES)))
    frame.loc[rows, "x3"] += 6 * (frame.loc[rows, "gender"] == "M")
    frame.to_csv("people.csv", index=False)


@pytest.mark.parametrize("case", SPLITS)
def test_scrambling_the_test_rows_changes_no_number_and_no_recommendation(cli, case):
    parts, flags = SPLITS[case]
    frame = people().drop(columns="id")
    columns = {}
    if parts:
        frame["part"] = np.resize(parts, len(frame))
        columns["split"] = "part"
    if case == "groups":
        frame["family"] = [f"family {row // 4}" for row in frame.index]
        columns["group"] = "family"
    frame.to_csv("people.csv", index=False)
    test = rows_that_fit_tests(seed=2 if case == "several seeds" else 0, **columns)

    before = cli(*RUN, *flags, "--out=before").stdout
    if parts:  # The labels do not decide such a split, so they can be scrambled too.
        frame.loc[test, "gender"] = frame.loc[test[::-1], "gender"].to_numpy()
    scramble(frame, test)
    after = cli(*RUN, *flags, "--out=after").stdout
    scramble(frame, frame.index.difference(test)[:40])
    cli(*RUN, *flags, "--out=other-rows")

    assert f"chosen without the {len(test)} test rows" in flowed(before)
    assert after == before
    assert values("after") == values("before")
    assert values("other-rows") != values("before")


def test_the_report_and_fit_audit_on_the_rows_that_were_set_aside(cli):
    frame = people().drop(columns="id")
    frame.to_csv("people.csv", index=False)
    # No eraser of the train rows hides this, and only the test rows of seed 1 show it.
    test = rows_that_fit_tests(seed=1)
    frame.loc[test, "x0"] += 20 * np.where(frame.loc[test, "gender"] == "M", 1, -1)
    frame.to_csv("people.csv", index=False)

    output = cli(*RUN, "--eraser=leace", "--first-seed=1", "--report=run.md").stdout
    cli(*shlex.split(output.splitlines()[-1])[1:], "--report=fit.md")

    assert "133 train, 67 validation and 100 scored rows" in flowed(output)
    assert "The 100 test rows are set aside for `fit`." in flowed(output)
    assert "on which `fit` with seed 1 audits it" in flowed(output)
    by_run, by_fit = (
        re.search(r"Leakage is .*?before", Path(name).read_text("utf-8"))[0]
        for name in ("run.md", "fit.md")
    )
    assert by_run == by_fit


def test_a_users_validation_rows_are_the_ones_that_are_scored():
    parts = np.resize(["train", "train", "train", "holdout", "test"], 100)
    data = erasebench.Data(np.arange(100.0)[:, None], {"a": np.arange(100) % 2}, splits=parts)

    remaining = without_test_rows(data, "a", seed=0, audit_cap=None)

    scored = remaining.X[remaining.splits == "test", 0]
    assert scored.tolist() == np.flatnonzero(parts == "holdout").tolist()


@pytest.mark.parametrize("audit_cap", [None, 200])
def test_no_partly_labelled_test_row_and_no_row_of_a_test_group_is_left(audit_cap):
    frame = people().assign(family=np.arange(400) // 2)
    frame["age"] = np.resize(["old", "young", "young", "old", None], 400)
    frame.loc[::9, ["age", "gender"]] = None
    frame.drop(columns="id").to_csv("people.csv", index=False)
    loaded, _ = read("people.csv", "gender", "age", group="family")
    split = split_rows(loaded.data, loaded.concept, OWN_DATA, 0, audit_cap)

    remaining = without_test_rows(loaded.data, loaded.concept_name, 0, audit_cap)

    tested = np.r_[split.test, split.partial_test]
    assert len(split.partial_test)
    assert set(remaining.groups).isdisjoint(loaded.data.groups[tested])
    untested = loaded.data.X[np.r_[split.train, split.partial]]
    assert set(map(tuple, untested)) <= set(map(tuple, remaining.X))
    is_scored = remaining.splits == "test"
    assert set(remaining.groups[is_scored]).isdisjoint(remaining.groups[~is_scored])
    assert remaining.concepts[loaded.concept_name].partly_known[is_scored].any()


def test_a_class_of_four_rows_is_still_enough(cli):
    frame = people().drop(columns="id")
    frame.loc[:3, "gender"] = "X"
    frame.to_csv("people.csv", index=False)

    assert "Cells: 12 ok, 0 skipped, 0 failed" in cli(*RUN, "--seeds=3").stderr


def test_a_file_with_no_rows_to_choose_on_is_refused_with_the_reason(cli):
    frame = people(8).drop(columns="id").assign(gender=["F", "M"] * 4)
    frame.to_csv("people.csv", index=False)

    error = flowed(cli(*RUN, status=2).stderr)

    assert "sets the 2 test rows aside, and the other rows are too few" in error


def test_where_no_eraser_meets_the_limit_the_advice_is_to_let_fit_search(cli, monkeypatch):
    # A limit adds every built-in attacker, of which one is enough here.
    monkeypatch.setattr("erasebench.planning.metric_plan.built_in_attackers", lambda _: [])
    frame = people().drop(columns="id")
    frame["x1"] *= np.where(frame["gender"] == "M", 10, 0.1)  # No linear eraser hides a spread.
    frame.to_csv("people.csv", index=False)
    flags = ["--eraser=leace", "--attacker=quadratic", "--keep-space"]

    missed = cli(*RUN, *flags, "--max-leakage=0.1").stdout
    met = cli(*RUN, "--eraser=leace", "--max-leakage=0.5").stdout

    assert "No recommendation: no eraser qualifies" in missed
    assert missed.splitlines()[-2:] == [
        "To search:",
        "  erasebench fit --data people.csv --concept gender --suite fast.yaml --max-leakage 0.1 "
        "--keep-space --out eraser.safetensors",
    ]
    assert "--eraser leace --max-leakage 0.5 --out" in met
