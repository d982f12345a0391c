"""Test that a wild value, such as 9999 for "missing", is named and changes no other row.

A wild value lies far from the rest of its column. Erasers leave its row out of their fit. A column
is distorted if erasing changes it by more than its own spread. `blobs` makes two Gaussian classes,
and `people` a table with the features x0 to x5, of which only x0 shows the gender.
"""

import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import erasebench
from erasebench.contracts.affine import distorted_columns, is_same_space
from erasebench.contracts.concept import as_concept
from erasebench.contracts.wild_values import find_wild_values
from erasebench.registry import Registry
from erasebench.results.result import Detail, Outcome
from erasebench.results.worst_case import worse_leakage
from people import FAST_SUITE, FEATURES, people
from toys import blobs, eraser_plugin

BUILT_INS = {offer.name: offer.item for offer in Registry().all("eraser") if offer.built_in}
# One for each way in which built-ins take their input. The rest run with the slow tests.
QUICK = ("leace", "inlp", "centring", "quadratic-leace", "drop-in", "ccl", "shuffled-labels")
ROWS = 3000


def wild_positions(X, labels=None):
    """Return the (row, column) of each wild value, sorted. By default two classes alternate."""
    if labels is None:
        labels = np.arange(len(X)) % 2
    wild = find_wild_values(X, as_concept(labels))
    return sorted(zip(wild.rows.tolist(), wild.columns.tolist(), strict=True))


def with_column(column):
    """Return four columns of standard normal noise, with column 1 replaced by these values."""
    X = np.random.default_rng(0).normal(size=(len(column), 4))
    X[:, 1] = column
    return X


def flowed_output(result):
    """Return all that a command printed, with its wrapped lines joined."""
    return " ".join(result.output.split())


@pytest.mark.parametrize(
    "name",
    [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in BUILT_INS],
)
def test_the_other_rows_are_erased_as_if_the_wild_row_were_not_there(name):
    cls = BUILT_INS[name]
    parameters = dict(cls.check_parameters)
    if "random_state" in cls().get_params():
        parameters["random_state"] = 0
    X, labels = blobs(rows=120)
    task = X[:, 5] > 1
    X[7, 0] = 9999
    others = np.arange(120) != 7

    with pytest.warns(UserWarning, match=r"row 7, column 0 \(counted from 0\) holds 9999"):
        eraser = cls(**parameters).fit(X, task, concept=labels)
    without = cls(**parameters)
    without.fit(X[others], task[others], concept=labels[others])

    for_oracles = {"concept": labels} if cls.needs_concept else {}
    assert_array_equal(eraser.transform(X, **for_oracles), without.transform(X, **for_oracles))


@pytest.mark.parametrize(
    ("ordinary", "rows", "wild"),
    [
        ("normal", ROWS, [9999]),
        ("normal", ROWS, [-999, 9999, 99, 1e30, -1.7e308]),
        ("normal", ROWS, [-999] * 900),
        ("normal", ROWS, np.linspace(1e3, 1e4, 60)),
        ("normal", 12, [9999]),
        ("ages", ROWS, [999, 999]),
        ("ratings", ROWS, [99] * 200),
        ("years", ROWS, [0]),
        ("incomes", ROWS, [999_999_999]),
        ("rare indicator", ROWS, [9999]),
        ("constant", ROWS, [9999]),
    ],
)
def test_wild_values_are_found(ordinary, rows, wild):
    rng = np.random.default_rng(1)
    ordinary_columns = {
        "normal": rng.normal(size=rows),
        "ages": rng.integers(18, 90, rows),
        "ratings": rng.integers(1, 6, rows),
        "years": rng.integers(1990, 2025, rows),
        "incomes": rng.lognormal(10, 1, rows),
        "rare indicator": rng.random(rows) < 0.01,
        "constant": np.zeros(rows),
    }
    column = ordinary_columns[ordinary].astype(float)
    column[: len(wild)] = wild
    assert wild_positions(with_column(column)) == [(row, 1) for row in range(len(wild))]


@pytest.mark.parametrize("seed", range(3))
def test_heavy_tails_indicators_and_clusters_are_not_wild(seed):
    rng = np.random.default_rng(seed)
    # Like the census's capital gains: mostly 0, with a long tail, and capped at 99999.
    gains = np.where(rng.random(ROWS) < 0.08, rng.lognormal(8.6, 0.8, ROWS).clip(0, 41310), 0)
    gains[:15] = 99999
    columns = {
        "capital gains": gains,
        "lognormal": rng.lognormal(0, 2.5, ROWS),
        "pareto": rng.pareto(1.2, ROWS),
        "one row's indicator": np.arange(ROWS) == 5,
        "rare amounts": np.where(np.arange(ROWS) < 4, 5000, 0),
        "an edge's pixel": np.r_[1, 1, 2, 1, 255, np.zeros(ROWS - 5)],
        "two clusters": rng.normal(size=ROWS) + 1000 * (rng.random(ROWS) < 0.2),
        "rounding": 1e-33 * np.r_[1e3, rng.normal(size=ROWS - 1)],
    }
    for name, column in columns.items():
        assert wild_positions(with_column(column)) == [], name


def test_a_heavy_tailed_column_is_still_erased():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=ROWS)
    amounts = rng.lognormal(8, 1.5, ROWS)
    has_amount = rng.random(ROWS) < 0.03 + 0.1 * labels
    X = with_column(np.where(has_amount, amounts, 0))
    with warnings.catch_warnings(action="error"):
        Z = erasebench.eraser("leace").fit_transform(X, concept=labels)
    assert_allclose(Z[labels == 0].mean(axis=0), Z[labels == 1].mean(axis=0), atol=1e-6)


def test_far_values_are_not_wild_if_they_are_one_class_of_the_concept():
    X = with_column(np.r_[np.full(20, 500), np.linspace(-1, 1, 980)])
    is_far = np.arange(1000) < 20

    assert len(wild_positions(X)) == 20
    assert wild_positions(X, labels=is_far) == []


def test_a_wild_row_and_wild_values_in_several_columns_do_not_change_the_scaling():
    X, labels = blobs(rows=400, width=40)
    X[3] *= 1000
    X[10, 2] = -9999
    X[11, 30] = 1e30
    frame = pd.DataFrame(X).add_prefix("d")
    with pytest.warns(UserWarning, match=r"row 3 \(counted from 0\), column 'd\d'.* These 3 rows"):
        eraser = erasebench.eraser("mean-projection").fit(frame, concept=labels)
    others = np.setdiff1d(np.arange(400), [3, 10, 11])
    without = erasebench.eraser("mean-projection").fit(X[others], concept=labels[others])
    assert_allclose(eraser.transform(frame)[others], without.transform(X[others]), atol=1e-5)


def test_data_with_a_wild_value_in_almost_every_row_is_refused():
    X, labels = blobs(rows=400, width=20)
    X[np.random.default_rng(0).random(X.shape) < 0.2] = -999
    with pytest.raises(erasebench.InputError, match=r"too few to fit on: row 0.*Fill in"):
        erasebench.eraser("leace").fit(X, concept=labels)


def test_a_mapped_file_with_a_wild_row_is_not_loaded():
    X, labels = blobs(rows=40_000, width=80)
    X[30_000] = 9999
    np.save("X.npy", X)
    mapped = np.load("X.npy", mmap_mode="r")
    eraser = erasebench.eraser("leace")
    tracemalloc.start()
    with pytest.warns(UserWarning, match="row 30000"):
        eraser.fit(mapped, concept=labels)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak_bytes < X.nbytes / 3
    others = np.arange(len(X)) != 30_000
    without = erasebench.eraser("leace").fit(X[others], concept=labels[others])
    assert_allclose(eraser.transform(X[:50]), without.transform(X[:50]), atol=1e-6)


@pytest.mark.parametrize("value", [9999, -1.7e308])
def test_fit_names_wild_values_and_audits_and_erases_the_other_rows(cli, fast, value):
    frame = people(800).assign(split=["train", "holdout", "train", "test"] * 200)
    frame.loc[:3, "x0"] = value  # In each split.
    frame.to_csv("wild.csv", index=False)
    frame[4:].to_csv("clean.csv", index=False)

    # One eraser is fitted on each file, and both are applied to the one with wild values.
    output = {}
    audits = {}
    erased = {}
    for name in ("wild", "clean"):
        flags = ["--concept=gender", "--split=split", "--eraser=leace", f"--out={name}.st", fast]
        output[name] = flowed_output(cli("fit", f"--data={name}.csv", *flags))
        applied = cli("apply", f"{name}.st", "--data=wild.csv", f"--out={name}-out.csv")
        assert "wild.csv, line 5, column 'x0'" in flowed_output(applied)
        audits[name] = erasebench.load(f"{name}.st").audit_
        erased[name] = pd.read_csv(f"{name}-out.csv")[FEATURES]

    assert output["wild"].count(f"wild.csv, line 2, column 'x0' holds {value:g}") == 1
    assert "wild value" not in output["clean"]
    assert "without retraining" in output["wild"]
    assert len(erased["wild"]) == 800
    assert_allclose(erased["wild"][4:], erased["clean"][4:], atol=1e-4)
    for figure in ("retention", "original_leakage", "recall_at_10"):
        assert audits["wild"][figure] == pytest.approx(audits["clean"][figure], abs=0.03)


def test_run_scores_as_if_the_wild_rows_were_not_there(cli, fast):
    frame = people(800)
    frame.to_csv("clean.csv", index=False)
    frame.loc[:11, "x0"] = 9999
    frame.to_csv("wild.csv", index=False)

    retention = {}
    for name, n_warnings in (("clean", 0), ("wild", 1)):
        flags = ["--concept=gender", "--eraser=leace", f"--out={name}", fast]
        output = flowed_output(cli("run", f"--data={name}.csv", *flags))
        assert output.count("line 2, column 'x0' holds 9999") == n_warnings
        scores = pd.read_csv(f"{name}/scores.csv").set_index(["eraser", "metric"])
        retention[name] = scores.value["leace", "retention"]

    assert retention["wild"] == pytest.approx(retention["clean"], abs=0.02)


def test_a_dimension_of_a_vector_is_named_by_the_row_of_its_file(cli, fast):
    X, labels = blobs(rows=200)
    X[9, 4] = -999
    frame = pd.DataFrame({"vector": list(X), "g": labels.astype(str)})
    frame.loc[:2, "g"] = None  # These rows are not read.
    frame.to_parquet("in.parquet")
    output = flowed_output(cli("audit", "--data=in.parquet", "--concept=g", fast))
    assert "row (from 0) 9, column 'vector', dimension 4 (counted from 0) holds -999" in output


def test_attackers_still_get_wild_rows_that_give_the_concept_away(cli, fast):
    frame = people(800)
    # x0 becomes noise, so that only its wild values show the gender.
    frame["x0"] = frame["x1"][::-1].to_numpy()
    frame.loc[(frame.gender == "F") & (frame.index < 320), "x0"] = 9999
    frame.to_csv("in.csv", index=False)
    cli("fit", "--data=in.csv", "--concept=gender", "--eraser=leace", "--out=e.st", fast)
    assert erasebench.load("e.st").audit_["leakage"] > 0.25


def test_one_distorted_column_among_many_needs_retraining(cli, table, fast, write):
    narrow = table.assign(x5=table.x5 / 20)
    narrow.to_csv("people.csv", index=False)
    write("flip.py", eraser_plugin("flip", transform="return X * [1, 1, 1, 1, 1, -1]"))
    flags = ["--data=people.csv", "--concept=gender", "--plugin=flip.py", "--eraser=flip", fast]
    output = flowed_output(cli("fit", *flags, "--out=e.st"))
    assert (
        "need retraining on it, since it changes these by more than their own spread: x5" in output
    )
    assert "without retraining" not in output
    cli("fit", *flags, "--out=e.st", "--keep-space", status=2)


def test_a_flattened_column_is_not_distorted_but_a_grown_shifted_or_replaced_one_is():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 40)) * np.r_[np.full(4, 0.1), np.ones(36)]
    Z = X.copy()
    Z[:, 0] = 0
    Z[:, 1] = 2 * X[:, 1]
    Z[:, 2] = X[:, 2] + 0.2
    Z[:, 3] = X[::-1, 3]

    # The four columns are too narrow to matter to the space as a whole.
    assert is_same_space(X, Z)
    assert distorted_columns(X, Z).tolist() == [1, 2, 3]


@pytest.mark.parametrize("form", [np.zeros, sparse.csr_array, lambda shape: [[0] * shape[1]] * 4])
def test_too_many_columns_are_refused_before_the_fit(form):
    with pytest.raises(erasebench.InputError, match="20,001 columns, and the limit is 20,000"):
        erasebench.eraser("leace").fit(form((4, 20_001)), concept=[0, 1, 0, 1])


def test_a_range_that_only_the_lower_leakage_exposes_still_counts():
    def leakage(average, top):
        """Return a leakage with this average, and this leakage for the top 1% of incomes."""
        income = Detail(value=average, details={"range": {"top 1%": Detail(value=top, floor=0.3)}})
        return Outcome(status="ok", value=average, details={"attribute": {"income": income}})

    without_wild_rows = leakage(0.2, top=0)
    with_wild_rows = leakage(0.1, top=1)

    assert worse_leakage(without_wild_rows, with_wild_rows) == leakage(0.2, top=1)


def test_a_wild_label_changes_no_other_row(cli, write, table):
    age = 40 + 5 * table.x0
    age_with_wild_values = age.mask(table.index < 4, 9999)
    table.drop(columns="gender").assign(age=age_with_wild_values).to_csv("a.csv")
    suite = write("s.yaml", FAST_SUITE.replace("categorical", "continuous"))
    fit = ["fit", "--suite", suite, "--data=a.csv", "--concept=age", "--eraser=leace", "--out=e.st"]
    assert "a.csv, line 2, column 'age' holds 9999" in cli(*fit).stderr
    Z = erasebench.load("e.st").transform(table[FEATURES])
    assert abs(np.corrcoef(Z[:, 0], age)[0, 1]) < 0.25


def test_a_common_code_for_missing_hides_no_distorted_column():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 3))
    X[:210, 0] = -999
    # This change is small beside the spread that -999 causes, but large for the real values.
    Z = X + [77, 0, 0] * rng.normal(size=(600, 1))
    assert distorted_columns(X, Z).tolist() == [0]


def test_a_column_of_rounding_errors_is_not_distorted_by_other_rounding_errors():
    X = np.random.default_rng(0).normal(size=(600, 3))
    X[:, 0] *= 1e-9
    assert distorted_columns(X, X * [10, 1, 1]).tolist() == []
