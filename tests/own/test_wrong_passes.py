"""Test that the default audit catches inputs that a weaker gate would pass.

`audit_as_json` returns the JSON of `erasebench audit`, and `status=1` expects the verdict "fail".
The `fast` fixture is the flag of a suite whose only attacker is linear. With --max-leakage, all
attackers run whatever the suite says.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import erasebench
from people import FAST_SUITE, audit_as_json
from toys import flowed

DATA = "--data=rows.csv"
LIMIT = "--max-leakage=0.3"


def save_rows(X, **columns):
    """Save X as the columns x0, x1, ... of rows.csv, beside the named columns. Return the frame."""
    frame = pd.DataFrame(X).add_prefix("x").assign(**columns)
    frame.to_csv("rows.csv", index=False)
    return frame


def weekends(rows=2000, days=210):
    """Return noise, a day number for each row, and the label "weekend" or "weekday" of that day."""
    rng = np.random.default_rng(0)
    day = rng.integers(days, size=rows)
    return rng.normal(size=(rows, 7)), day, np.where(day % 7 >= 5, "weekend", "weekday")


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 8))]
)
def test_a_class_that_leace_writes_into_the_decimals_of_whole_numbers_is_found(cli, fast, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(4000, 6))
    labels = rng.integers(2, size=4000)
    X[:, 0] += 3 * labels
    # LEACE shifts every column a little by the class. Among whole numbers, that shift shows.
    X[:, 1] = rng.integers(30, size=4000)
    save_rows(X, a=labels)
    cli("fit", DATA, "--concept=a", fast, "--eraser=leace", "--out=model")
    cli("apply", "model", DATA, "--out=out.csv")
    flags = [DATA, "--concept=a", "--erased=out.csv", "--model=model", LIMIT]
    assert audit_as_json(cli, *flags, status=1)["leakage"] > 0.7


def test_a_weekend_is_found_in_a_day_number_even_with_a_suite_of_one_attacker(cli, fast):
    X, day, labels = weekends()
    save_rows(X, day=day, a=labels)
    assert audit_as_json(cli, DATA, "--concept=a", fast)["leakage"] < 0.2
    assert audit_as_json(cli, DATA, "--concept=a", fast, LIMIT, status=1)["leakage"] > 0.9


def test_a_weekend_is_found_in_a_column_that_is_only_copied(cli):
    X, day, labels = weekends(1200, days=70)
    save_rows(X, day=day, a=labels)

    audit = audit_as_json(cli, DATA, "--concept=a", "--ignore=day", LIMIT, status=1)
    assert audit["leaking_columns"] == ["day"]
    assert audit["leakage"] < 0.2 < 0.9 < audit["file_leakage"]


def test_run_judges_a_limit_as_the_gate_does(cli, fast):
    """The average is low, and a linear attacker finds nothing. One class is plain all the same."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1600, 3))
    labels = rng.integers(6, size=1600)
    X[labels == 5, 1] = 6 * rng.choice([-1, 1], (labels == 5).sum())
    save_rows(X, a=labels)
    run = ["run", DATA, "--concept=a", fast, "--eraser=sklearn.preprocessing.StandardScaler"]
    limit = "--max-leakage=0.5"

    cli(*run)
    assert "met only some of the attackers" in flowed(cli("leaderboard", limit).stdout)

    assert "no eraser qualifies" in flowed(cli(*run, limit).stdout)
    assert "only some" not in flowed(cli("leaderboard", limit).stdout)
    scores = pd.read_csv("erasebench-out/scores.csv")
    [average_leakage] = scores.query("eraser != 'original' and metric == 'leakage'")["value"]
    assert average_leakage < 0.5


@pytest.mark.parametrize(("sign", "share", "side"), [(1, 0.01, "top"), (-1, 0.04, "bottom")])
def test_extreme_incomes_that_lie_apart_fail_the_gate(cli, sign, share, side):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 5))
    income = rng.lognormal(10, 0.6, size=3000).round()
    is_extreme = sign * income > np.quantile(sign * income, 1 - share)
    X[is_extreme, 2] += 10
    save_rows(X, income=income)

    audit = audit_as_json(cli, DATA, "--concept=income", LIMIT, status=1)
    assert "Some rows are exposed" in audit["reason"]
    assert f"pick out the {side} 1% (values " in audit["reason"]


def test_extreme_incomes_that_a_wild_value_marks_fail_the_gate(cli):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3))
    income = rng.uniform(size=2000)
    X[income > 0.99, 2] = 9999  # So few rows add nothing to the average leakage.
    save_rows(X, income=income)
    assert (
        "pick out the top"
        in audit_as_json(cli, DATA, "--concept=income", LIMIT, status=1)["reason"]
    )


def test_a_number_whose_size_shows_but_not_its_sign_fails_the_gate(cli):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3))
    change = rng.normal(size=2000)
    X[:, 0] = np.abs(change)
    save_rows(X, change=change)

    audit = audit_as_json(cli, DATA, "--concept=change", LIMIT, status=1)
    assert audit["leakage"] < 0.1


def test_an_exposed_range_in_the_middle_fails_the_gate(cli):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 3))
    age = rng.integers(20, 70, size=1200)
    X[:, 0] += 5 * ((age >= 40) & (age < 50))
    save_rows(X, age=age)
    assert (
        "pick out the middle"
        in audit_as_json(cli, DATA, "--concept=age", LIMIT, status=1)["reason"]
    )


@pytest.mark.parametrize("correlation", [0, 0.35])
def test_the_tails_of_noise_or_of_a_faint_even_leak_raise_no_alarm(cli, correlation):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 4))
    save_rows(X, income=np.exp(0.3 * (correlation * X[:, 0] + rng.normal(size=3000))))
    assert not audit_as_json(cli, DATA, "--concept=income", LIMIT)["warnings"]


def test_a_second_attribute_does_not_dilute_a_readable_one(cli):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 4))
    sex = rng.choice(["f", "m"], 2000)
    X[:, 0] += 10 * (sex == "m")
    save_rows(X, sex=sex, race=rng.choice(list("ABCDE"), 2000))
    flags = [DATA, "--concept=sex", "--concept=race", "--max-leakage=0.65", "--report=report.md"]

    audit = audit_as_json(cli, *flags, status=1)
    assert audit["leakage_by_attribute"] == pytest.approx({"sex": 1, "race": 0}, abs=0.06)
    assert audit["leakage"] == 1
    assert audit["leakage_of_combination"] < 0.25
    assert audit["reason"].startswith("The leakage of sex is 1.000")
    assert "Leakage is 1.00" in Path("report.md").read_text("utf-8")


@pytest.mark.parametrize("race", [np.array(["A", "B"]), np.array([0, 1])])
def test_a_minority_beside_a_number_keeps_its_own_scale(cli, write, race):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 3))
    is_minority = rng.uniform(size=8000) < 0.1
    X[:, 0] += 1.55 * is_minority
    frame = save_rows(X, race=race[is_minority.astype(int)], age=rng.uniform(18, 80, 8000))
    suite = write("fast.yaml", FAST_SUITE.replace("categorical", "vector"))

    audit = audit_as_json(cli, DATA, "--concept=race", "--concept=age", "--suite", suite)
    # For two normal classes 1.55 apart, the best possible leakage is 2Φ(1.55 / 2) − 1 = 0.56.
    expected = {"race": 0.56, "age": 0}
    assert audit["leakage_by_attribute"] == pytest.approx(expected, abs=0.06)

    in_python = erasebench.audit(X[:1200], frame[["race", "age"]][:1200], max_leakage=0.3)
    assert in_python.verdict == "fail"
    assert in_python.leakage_by_attribute["race"] > 0.4


def test_a_combination_that_no_attribute_shows_alone_is_found(cli, fast):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 2))
    sex, race = rng.integers(2, size=(2, 4000))
    X[:, 0] += 10 * (sex ^ race)
    save_rows(X, sex=sex, race=race)

    audit = audit_as_json(cli, DATA, "--concept=sex", "--concept=race", fast)
    assert max(audit["leakage_by_attribute"].values()) < 0.08
    # The column rules out two of the four classes. An accuracy of 1/2 is then a leakage of 1/3.
    assert audit["leakage"] == audit["leakage_of_combination"] == pytest.approx(1 / 3, abs=0.05)
    # A number beside them makes the concept a vector, and must not undo that.
    labels = pd.DataFrame({"sex": sex == 1, "race": race, "age": rng.uniform(size=4000)})
    as_vector = erasebench.audit(X[:800], labels[:800], max_leakage=0.3)
    assert (as_vector.kind, as_vector.verdict) == ("vector", "fail")
    assert as_vector.leakage_by_attribute["sex & race"] > 0.25


def test_an_attribute_keeps_the_rows_that_lack_another(cli, fast):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 3))
    sex = rng.integers(2, size=4000)
    faith = np.where(np.arange(4000) < 1000, rng.choice(["A", "B"], 4000), None)
    X[1000:, 0] += 10 * sex[1000:]  # Sex shows only where the faith is unknown.
    save_rows(X, sex=sex, faith=faith)
    flags = [DATA, "--concept=sex", "--concept=faith", fast]

    audit = audit_as_json(cli, *flags)
    assert audit["leakage_by_attribute"]["sex"] == pytest.approx(0.75, abs=0.06)
    assert audit["labelled_rows"] == 3000

    cli("fit", *flags, "--eraser=original", "--out=model")
    assert erasebench.load("model").audit_["leakage"] == audit["leakage"]
    cli("run", *flags, "--eraser=oracle-leace", "--eraser=leace")

    # The same holds where the leak is in a column that is only copied.
    title = np.where(pd.isna(faith), np.array(["mrs", "mr"])[sex], "none")
    save_rows(X[:, 1:], sex=sex, faith=faith, title=title)
    assert audit_as_json(cli, *flags)["leaking_columns"] == ["title"]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (pd.DataFrame({"a": np.linspace(1, 2, 200) * 1e160}), "other units"),
        (pd.DataFrame({"a": np.linspace(1, 2, 200) * 1e-170}), "other units"),
        (pd.DataFrame({"a": ["x", "y"] * 100, "b": None}), "in every column of the concept"),
        (pd.DataFrame(np.linspace(0, 1, 400).reshape(200, 2), columns=["a", "a"]), "share a name"),
    ],
)
def test_labels_that_cannot_be_audited_are_refused(labels, message):
    with pytest.raises(erasebench.InputError, match=message):
        erasebench.audit(np.random.default_rng(0).normal(size=(200, 2)), labels)


def test_luck_in_a_tiny_class_neither_passes_nor_fails_the_gate():
    rng = np.random.default_rng(0)
    labels = np.r_[rng.choice(["f", "m"], 592), ["x"] * 8]
    audit = erasebench.audit(rng.normal(size=(600, 4)), labels, max_leakage=0.2)
    assert audit.verdict == "cannot tell"


def test_every_profile_gives_the_same_audit(cli, write):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=16_000)
    save_rows(rng.normal(size=(16_000, 3)) + 0.3 * labels[:, None], a=labels)
    suite = write("fast.yaml", FAST_SUITE + "profiles: {standard: {max_rows: 6000}}\n")
    flags = [DATA, "--concept=a", "--suite", suite]

    quick = audit_as_json(cli, *flags, "--profile=quick")
    assert audit_as_json(cli, *flags, "--profile=standard") == quick
    assert audit_as_json(cli, *flags, "--profile=full") == quick
    assert quick["labelled_rows"] == 12_000

    # In `run`, the rows that a profile keeps from the eraser still go to the attackers.
    for profile in ("quick", "standard"):
        cli("run", *flags, "--eraser=leace", f"--profile={profile}", f"--out={profile}")
        [path] = Path(profile).rglob("leace/seed-0.json")
        data = json.loads(path.read_text())["data"]
        n_train, n_validation, n_test = data["rows"]
        assert n_train + n_validation + data["spare_rows"] == 8000
        assert n_test == data["set_aside_rows"] == 4000
