"""Test `audit --max-leakage` as a release gate: it exits with 0 only where that is safe to say.

Exit status 1 means "fail", and 2 means "cannot tell" or refused input. `audit_as_json` returns the
JSON of `erasebench audit`. The `fast` fixture is the flag of a suite whose only attacker is linear.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import erasebench
from erasebench.ranking.gate import judge
from erasebench.results.audit import Audit
from people import FAST_SUITE, audit_as_json
from toys import ROOT, flowed

DATA = ["--data=rows.csv", "--concept=a"]
LIMIT = "--max-leakage=0.3"


def save_rows(X, **columns):
    """Save X as the columns x0, x1, ... of rows.csv, beside the named columns. Return the frame."""
    frame = pd.DataFrame(X).add_prefix("x").assign(**columns)
    frame.to_csv("rows.csv", index=False)
    return frame


def audit_and_judge(cli, *flags):
    """Return the JSON of an audit by the suite's few attackers, with its verdict at a limit of 0.3.

    The verdict is computed here, because passing --max-leakage would run all attackers.
    """
    audit = audit_as_json(cli, *flags)
    return audit | judge(Audit.model_validate(audit), 0.3).as_dict()


def test_the_worst_class_is_named_and_decides(cli, fast):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 5))
    labels = rng.integers(20, size=8000)
    save_rows(X, a=labels)
    assert audit_and_judge(cli, *DATA, fast)["verdict"] == "pass"

    # Two classes move away together, so that no attacker tells the two apart.
    X[labels < 2, 0] += 10
    save_rows(X, a=labels)
    audit = audit_and_judge(cli, *DATA, fast)

    assert audit["verdict"] == "fail"
    assert audit["leakage"] < 0.2
    assert audit["worst_class"] in ("0", "1")
    exposed = [name for name, leakage in audit["leakage_by_class"].items() if leakage > 0.8]
    assert exposed == ["0", "1"]

    result = cli("audit", *DATA, fast)
    assert f"Worst class against the rest: {audit['worst_class']}," in result.stdout
    assert "The average hides a class" in result.stderr


@pytest.mark.parametrize("kind", ["classes", "numbers"])
def test_a_tenth_of_the_rows_in_which_the_concept_is_plain_is_found(cli, write, kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 4))
    concept = rng.uniform(size=8000)
    suite = FAST_SUITE.replace("[linear]", "[linear, trees]")
    if kind == "classes":
        concept = concept.round().astype(int)
    else:
        suite = suite.replace("categorical", "continuous")
    # In every tenth row, column 0 holds the concept, and column 1 marks the row as such.
    is_plain = np.arange(8000) % 10 == 0
    X[is_plain, 0] = 16 * concept[is_plain] - 8
    X[is_plain, 1] = 6
    save_rows(X, a=concept, town=np.where(is_plain, "Small", "Large"))
    flags = [*DATA, "--suite", write("fast.yaml", suite)]

    audit = audit_and_judge(cli, *flags)
    assert audit["verdict"] == "cannot tell"
    assert audit["leakage"] < 0.25
    assert audit["accuracy"] < 0.6
    assert audit["surest_accuracy"] > 0.8
    assert "plain in some rows" in cli("audit", *flags).stderr

    by_town = audit_and_judge(cli, *flags, "--by=town")
    assert by_town["verdict"] == "fail"
    assert by_town["leakage"] == audit["leakage"]
    assert by_town["leakage_by_subgroup"] == pytest.approx({"Large": 0, "Small": 1}, abs=0.1)


def test_a_leak_that_is_even_over_the_rows_gives_no_warning(cli, fast):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=8000)
    save_rows(rng.normal(size=(8000, 3)) + 0.3 * labels[:, None], a=labels)

    audit = audit_as_json(cli, *DATA, fast, LIMIT)

    assert audit["warnings"] == []
    assert audit["leakage"] == pytest.approx(0.2, abs=0.05)


def test_the_json_the_terminal_and_the_report_state_one_verdict(cli, fast):
    rng = np.random.default_rng(0)
    labels = np.arange(2000) % 2
    save_rows(rng.normal(size=(2000, 3)) + 0.3 * labels[:, None], a=labels)

    without_limit = audit_as_json(cli, *DATA, fast)
    assert [without_limit[key] for key in ("verdict", "limit", "reason")] == [None, None, None]
    assert "not the whole audit" in " ".join(without_limit["notes"])

    for status, limit, verdict, words in [
        (0, 0.5, "pass", "is met"),
        (1, 0.05, "fail", "is not met"),
        (2, 0.3, "cannot tell", "cannot be checked"),
    ]:
        flags = [*DATA, f"--max-leakage={limit}", "--json", "--report=report.html"]
        result = cli("audit", *flags, status=status)
        printed = json.loads(result.stdout)
        report = Path("report.html").read_text()

        assert printed["verdict"] == verdict
        assert printed["limit"] == limit
        assert printed["labelled_rows"] == 1500
        sentence = f"The limit of {limit} {words}. {printed['reason']}"
        assert sentence in flowed(result.stderr)
        assert sentence in report
        assert "1,500 labelled rows" in report
        # The verdict is a function of the audit alone, which the JSON holds whole.
        audit = Audit.model_validate(printed)
        assert audit.as_dict() | judge(audit, limit).as_dict() == printed

    # Nothing can change an audit after it was judged.
    with pytest.raises(ValueError, match="frozen"):
        audit.readings = ()
    with pytest.raises(TypeError, match="item assignment"):
        audit.leakage_by_rows["1"] = 0


def test_subgroups_that_cancel_are_attacked_apart_and_tiny_ones_are_not_passed(cli, fast):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2))
    labels, side = rng.integers(2, size=(2, 3000))
    # The concept shifts column 0 in opposite directions on the two sides. So a linear attacker
    # finds it only within a side.
    X[:, 0] += 5 * (labels ^ side)
    frame = save_rows(X, a=labels, side=side)

    audit = audit_as_json(cli, *DATA, fast, "--by=side")
    assert audit["leakage"] < 0.1
    assert min(audit["leakage_by_subgroup"].values()) > 0.9
    line_of_features = cli("audit", *DATA, fast, "--by=side").stderr.splitlines()[0]
    assert "side" in line_of_features

    in_python = erasebench.audit(X, labels, by=frame.side.map({0: "no", 1: "yes"}))
    assert min(in_python.leakage_by_subgroup[name] for name in ("no", "yes")) > 0.9

    # Nine rows are too few to measure.
    save_rows(X[:, 1:], a=labels, town=["Tiny"] * 9 + [None] * 2991)
    audit = audit_as_json(cli, *DATA, fast, LIMIT, "--by=town", status=2)
    assert audit["leakage_by_subgroup"] == {"(empty)": pytest.approx(0, abs=0.1), "Tiny": None}

    assert "the limit is 50" in cli("audit", *DATA, "--by=x0", status=2).stderr
    assert "Did you mean 'town'" in cli("audit", *DATA, "--by=twon", status=2).stderr


@pytest.mark.parametrize("seed", range(6))
def test_a_hundred_rows_that_leak_are_never_passed(cli, fast, seed):
    labels = np.arange(100) % 2
    X = np.random.default_rng(seed).normal(size=(100, 20))
    X[:, 0] += 1.5 * labels
    save_rows(X, a=labels)

    audit = erasebench.audit("rows.csv", "a", max_leakage=0.3)

    if audit.leakage > max(0.3, audit.noise_floor):
        assert audit.verdict == "fail"
    else:
        assert audit.verdict == "cannot tell"


@pytest.mark.parametrize("rows", [400, 4000])
@pytest.mark.parametrize("erased", ["shuffled", "constant"])
def test_retention_at_chance_cannot_be_passed(cli, fast, rows, erased):
    rng = np.random.default_rng(0)
    labels = np.arange(rows) % 2
    X = rng.normal(size=(rows, 8)) + 3 * labels[:, None]
    save_rows(X, a=labels)
    np.save("out.npy", rng.permutation(X) if erased == "shuffled" else np.ones_like(X))
    flags = [*DATA, fast, "--erased=out.npy"]
    assert "Retention is at chance" in cli("audit", *flags, "--max-leakage=0.6", status=2).stderr
    assert "Retention is at chance" in cli("audit", *flags).stderr


def test_a_saved_eraser_is_audited_on_the_split_of_its_fit(cli, fast):
    rng = np.random.default_rng(0)
    labels = np.array(["m"] * 201 + ["f"] * 201)
    save_rows(rng.normal(size=(402, 150)) + (labels == "m")[:, None], a=labels)
    cli("fit", *DATA, fast, "--eraser=leace", "--out=model", "--seed=3")
    assert "protocol" not in cli("apply", "model", "--data=rows.csv", "--out=out.csv").stderr
    stored = erasebench.load("model").audit_
    assert stored["protocol"] == 3
    assert stored["seed"] == 3

    flags = [*DATA, fast, "--erased=out.csv"]
    audit = audit_as_json(cli, *flags, "--model=model")

    assert audit["retention"] == pytest.approx(stored["retention"], abs=1e-3)
    assert audit["leakage"] == pytest.approx(stored["leakage"], abs=0.011)
    assert "seed 3" in cli("audit", *flags, "--model=model", "--seed=4", status=2).stderr
    assert "--erased" in cli("audit", *DATA, fast, "--model=model", status=2).stderr


def test_an_eraser_whose_train_rows_are_unknown_is_refused_with_the_way_out(table, cli, fast):
    shutil.copy(ROOT / "tests/stored/erasers-v1/leace.safetensors", "old")
    flags = ["--data=people.csv", "--concept=gender", fast, "--erased=people.csv"]
    refusal = flowed(cli("audit", *flags, "--model=old", status=2).stderr)
    assert "under protocol 1" in refusal
    assert "audit rows that it has never seen; or fit it again" in refusal

    # An eraser that was fitted in Python does not record its split either.
    erasebench.eraser("leace").fit(table[["x0", "x1"]], concept=table.gender).save("mine")
    assert "--split column" in cli("audit", *flags, "--model=mine", status=2).stderr


def test_an_eraser_of_protocol_2_shows_its_audit_and_keeps_its_split(cli, fast):
    shutil.copytree(ROOT / "tests/stored/eraser-protocol-2", ".", dirs_exist_ok=True)
    assert cli("info", "leace.safetensors").stdout == Path("info.txt").read_text("utf-8")

    stderr = cli("apply", "leace.safetensors", "--data=rows.csv", "--out=out.csv").stderr
    assert "under protocol 2, which can understate leakage" in flowed(stderr)

    audit = audit_as_json(cli, *DATA, fast, "--erased=out.csv", "--model=leace.safetensors")
    stored = erasebench.load("leace.safetensors").audit_
    assert stored["protocol"] == 2
    assert audit["protocol"] == 3
    assert audit["retention"] == pytest.approx(stored["retention"], abs=1e-3)


def test_a_few_huge_labels_hide_no_leak(cli, write):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3))
    concept = X[:, 0].copy()
    concept[::200] = 99999
    save_rows(X, a=concept)
    suite = write("fast.yaml", FAST_SUITE.replace("categorical", "continuous"))
    assert audit_as_json(cli, *DATA, "--suite", suite, LIMIT, status=1)["leakage"] > 0.75


def test_a_model_is_refused_for_other_rows_or_another_order(cli, fast):
    rng = np.random.default_rng(0)
    frame = save_rows(rng.normal(size=(400, 3)), a=rng.choice(["f", "m"], 400))
    cli("fit", *DATA, fast, "--eraser=original", "--out=model")
    flags = [*DATA, fast, "--erased=rows.csv", "--model=model"]

    # Renaming the classes is allowed, since the rows are the same.
    frame.assign(a=frame.a == "f").to_csv("rows.csv", index=False)
    assert "split as for the fit" in cli("audit", *flags).stdout

    frame[::-1].to_csv("rows.csv", index=False)
    assert "in this order" in cli("audit", *flags, status=2).stderr
