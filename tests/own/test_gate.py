"""`audit --max-leakage` as a release gate: it exits with 0 only where that is safe to say."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import erasebench
from erasebench.ranking.gate import judge
from erasebench.results.audit import Audit
from people import FAST_SUITE, audited
from toys import ROOT, flowed

DATA, LIMIT = ["--data=rows.csv", "--concept=a"], "--max-leakage=0.3"


def save(X, **columns):
    frame = pd.DataFrame(X).add_prefix("x").assign(**columns)
    frame.to_csv("rows.csv", index=False)
    return frame


def judged(cli, *flags):
    """Return an audit by the suite's few attackers, and its verdict. A limit would run all."""
    found = audited(cli, *flags)
    return found | judge(Audit.model_validate(found), 0.3).as_dict()


def test_the_worst_class_is_named_and_decides(cli, fast):
    rng = np.random.default_rng(0)
    X, labels = rng.normal(size=(8000, 5)), rng.integers(20, size=8000)
    save(X, a=labels)
    assert judged(cli, *DATA, fast)["verdict"] == "pass"
    X[labels < 2, 0] += 10  # Together, so that no attacker tells the two apart.
    save(X, a=labels)
    found = judged(cli, *DATA, fast)
    assert (found["verdict"], found["leakage"] < 0.2) == ("fail", True)
    assert found["worst_class"] in ("0", "1")
    assert [name for name, each in found["leakage_by_class"].items() if each > 0.8] == ["0", "1"]
    result = cli("audit", *DATA, fast)
    assert f"Worst class against the rest: {found['worst_class']}," in result.stdout
    assert "The average hides a class" in result.stderr


@pytest.mark.parametrize("kind", ["classes", "numbers"])
def test_a_tenth_in_which_the_concept_is_plain_is_found(cli, write, kind):
    rng = np.random.default_rng(0)
    X, a, is_plain = rng.normal(size=(8000, 4)), rng.uniform(size=8000), np.arange(8000) % 10 == 0
    a = a.round().astype(int) if kind == "classes" else a
    X[is_plain, 0], X[is_plain, 1] = 16 * a[is_plain] - 8, 6
    save(X, a=a, town=np.where(is_plain, "Small", "Large"))
    suite = FAST_SUITE.replace("categorical", "categorical" if kind == "classes" else "continuous")
    flags = [*DATA, "--suite", write("fast.yaml", suite.replace("[linear]", "[linear, trees]"))]
    found = judged(cli, *flags)
    assert found["verdict"] == "cannot tell"
    assert (found["leakage"] < 0.25, found["accuracy"] < 0.6) == (True, True)
    assert found["surest_accuracy"] > 0.8
    assert "plain in some rows" in cli("audit", *flags).stderr
    by_town = judged(cli, *flags, "--by=town")
    assert (by_town["verdict"], by_town["leakage"]) == ("fail", found["leakage"])
    assert by_town["leakage_by_subgroup"] == pytest.approx({"Large": 0, "Small": 1}, abs=0.1)


def test_an_even_leak_gives_no_such_warning(cli, fast):
    rng = np.random.default_rng(0)
    bit = rng.integers(2, size=8000)
    save(rng.normal(size=(8000, 3)) + 0.3 * bit[:, None], a=bit)
    found = audited(cli, *DATA, fast, LIMIT)
    assert (found["warnings"], found["leakage"]) == ([], pytest.approx(0.2, abs=0.05))


def test_the_json_the_terminal_and_the_report_state_one_verdict(cli, fast):
    rng, bit = np.random.default_rng(0), np.arange(2000) % 2
    save(rng.normal(size=(2000, 3)) + 0.3 * bit[:, None], a=bit)
    found = audited(cli, *DATA, fast)
    assert [found[key] for key in ("verdict", "limit", "reason")] == [None, None, None]
    assert "not the whole audit" in " ".join(found["notes"])
    for status, limit, verdict, words in [
        (0, 0.5, "pass", "is met"),
        (1, 0.05, "fail", "is not met"),
        (2, 0.3, "cannot tell", "cannot be checked"),
    ]:
        flags = [*DATA, f"--max-leakage={limit}", "--json", "--report=report.html"]
        done = cli("audit", *flags, status=status)
        found, report = json.loads(done.stdout), Path("report.html").read_text()
        assert (found["verdict"], found["limit"], found["labelled_rows"]) == (verdict, limit, 1500)
        sentence = f"The limit of {limit} {words}. {found['reason']}"
        assert sentence in flowed(done.stderr)
        assert sentence in report
        assert "1,500 labelled rows" in report
        # The verdict is a function of the audit alone, which the JSON holds whole.
        audit = Audit.model_validate(found)
        assert audit.as_dict() | judge(audit, limit).as_dict() == found
    with pytest.raises(ValueError, match="frozen"):
        audit.readings = ()
    with pytest.raises(TypeError, match="item assignment"):
        audit.leakage_by_rows["1"] = 0


def test_subgroups_that_cancel_are_attacked_apart_and_tiny_ones_are_not_passed(cli, fast):
    rng = np.random.default_rng(0)
    X, (bit, side) = rng.normal(size=(3000, 2)), rng.integers(2, size=(2, 3000))
    X[:, 0] += 5 * (bit ^ side)
    frame = save(X, a=bit, side=side)
    found = audited(cli, *DATA, fast, "--by=side")  # Its one attacker is linear.
    assert found["leakage"] < 0.1 < 0.9 < min(found["leakage_by_subgroup"].values())
    assert "side" in cli("audit", *DATA, fast, "--by=side").stderr.splitlines()[0]  # A feature.
    python = erasebench.audit(X, bit, by=frame.side.map({0: "no", 1: "yes"}))
    assert min(python.leakage_by_subgroup[name] for name in ("no", "yes")) > 0.9

    save(X[:, 1:], a=bit, town=["Tiny"] * 9 + [None] * 2991)
    found = audited(cli, *DATA, fast, LIMIT, "--by=town", status=2)
    assert found["leakage_by_subgroup"] == {"(empty)": pytest.approx(0, abs=0.1), "Tiny": None}
    assert "the limit is 50" in cli("audit", *DATA, "--by=x0", status=2).stderr
    assert "Did you mean 'town'" in cli("audit", *DATA, "--by=twon", status=2).stderr


@pytest.mark.parametrize("seed", range(6))
def test_a_hundred_rows_that_leak_are_never_passed(cli, fast, seed):
    rng, bit = np.random.default_rng(seed), np.arange(100) % 2
    save(rng.normal(size=(100, 20)) + 1.5 * bit[:, None] * np.eye(20)[0], a=bit)
    found = erasebench.audit("rows.csv", "a", max_leakage=0.3)
    assert found.verdict == (
        "fail" if found.leakage > max(0.3, found.noise_floor) else "cannot tell"
    )


@pytest.mark.parametrize("rows", [400, 4000])
@pytest.mark.parametrize("erased", ["shuffled", "constant"])
def test_retention_at_chance_cannot_be_passed(cli, fast, rows, erased):
    rng, bit = np.random.default_rng(0), np.arange(rows) % 2
    X = rng.normal(size=(rows, 8)) + 3 * bit[:, None]
    save(X, a=bit)
    np.save("out.npy", rng.permutation(X) if erased == "shuffled" else np.ones_like(X))
    flags = [*DATA, fast, "--erased=out.npy"]
    assert "Retention is at chance" in cli("audit", *flags, "--max-leakage=0.6", status=2).stderr
    assert "Retention is at chance" in cli("audit", *flags).stderr


def test_a_saved_eraser_is_audited_on_the_split_of_its_fit(cli, fast):
    rng = np.random.default_rng(0)
    labels = np.array(["m"] * 201 + ["f"] * 201)
    save(rng.normal(size=(402, 150)) + (labels == "m")[:, None], a=labels)
    cli("fit", *DATA, fast, "--eraser=leace", "--out=model", "--seed=3")
    assert "protocol" not in cli("apply", "model", DATA[0], "--out=out.csv").stderr
    stored, flags = erasebench.load("model").audit_, [*DATA, fast, "--erased=out.csv"]
    assert (stored["protocol"], stored["seed"]) == (3, 3)
    found = audited(cli, *flags, "--model=model")
    assert found["retention"] == pytest.approx(stored["retention"], abs=1e-3)
    assert found["leakage"] == pytest.approx(stored["leakage"], abs=0.011)
    assert "seed 3" in cli("audit", *flags, "--model=model", "--seed=4", status=2).stderr
    assert "--erased" in cli("audit", *DATA, "--model=model", status=2).stderr


def test_an_eraser_whose_train_rows_are_unknown_is_refused_with_the_way_out(table, cli, fast):
    shutil.copy(ROOT / "tests/stored/erasers-v1/leace.safetensors", "old")
    flags = ["--data=people.csv", "--concept=gender", fast, "--erased=people.csv"]
    refusal = flowed(cli("audit", *flags, "--model=old", status=2).stderr)
    assert "under protocol 1" in refusal
    assert "audit rows that it has never seen; or fit it again" in refusal
    erasebench.eraser("leace").fit(table[["x0", "x1"]], concept=table.gender).save("mine")
    assert "--split column" in cli("audit", *flags, "--model=mine", status=2).stderr


def test_an_eraser_of_protocol_2_shows_its_audit_and_keeps_its_split(cli, fast):
    shutil.copytree(ROOT / "tests/stored/eraser-protocol-2", ".", dirs_exist_ok=True)
    assert cli("info", "leace.safetensors").stdout == Path("info.txt").read_text("utf-8")
    told = cli("apply", "leace.safetensors", "--data=rows.csv", "--out=out.csv").stderr
    assert "under protocol 2, which can understate leakage" in flowed(told)
    found = audited(cli, *DATA, fast, "--erased=out.csv", "--model=leace.safetensors")
    stored = erasebench.load("leace.safetensors").audit_
    assert (stored["protocol"], found["protocol"]) == (2, 3)
    assert found["retention"] == pytest.approx(stored["retention"], abs=1e-3)


def test_a_few_huge_labels_hide_no_leak(cli, write):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3))
    save(X, a=np.where(np.arange(3000) % 200, X[:, 0], 99999))
    suite = write("fast.yaml", FAST_SUITE.replace("categorical", "continuous"))
    assert audited(cli, *DATA, "--suite", suite, LIMIT, status=1)["leakage"] > 0.75


def test_a_model_is_refused_for_other_rows_or_another_order(cli, fast):
    rng = np.random.default_rng(0)
    frame = save(rng.normal(size=(400, 3)), a=rng.choice(["f", "m"], 400))
    cli("fit", *DATA, fast, "--eraser=original", "--out=model")
    flags = [*DATA, fast, "--erased=rows.csv", "--model=model"]
    frame.assign(a=frame.a == "f").to_csv("rows.csv", index=False)
    assert "split as for the fit" in cli("audit", *flags).stdout
    frame[::-1].to_csv("rows.csv", index=False)
    assert "in this order" in cli("audit", *flags, status=2).stderr
