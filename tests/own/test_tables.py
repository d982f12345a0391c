"""A raw table with categories, from the first command to the file that is handed on."""

import gzip
import hashlib
import json
import os
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import balanced_accuracy_score

import erasebench
from erasebench.protocol.split import split_rows
from erasebench.registry import Registry
from erasebench.results.result import OWN_DATA
from people import FEATURES, people
from toys import ROOT, eraser_plugin, flowed

FIT = ["fit", "--data=people.csv", "--concept=gender", "--eraser=leace", "--out=e.safetensors"]
APPLY = ["apply", "e.safetensors", "--data=people.csv", "--out=erased.csv"]
AUDIT = ["audit", "--data=people.csv", "--concept=gender", "--erased=erased.csv"]
AUDIT += ["--model=e.safetensors"]
ERASERS = [e.item for e in Registry().all("eraser") if e.built_in and not e.item.is_control]


@pytest.fixture
def households():
    frame, rng = people(2000), np.random.default_rng(1)
    is_married = rng.random(len(frame)) < 0.7
    frame["role"] = np.where(is_married, frame.gender.map({"F": "wife", "M": "husband"}), "single")
    frame["town"] = rng.choice(["north", "south", ""], len(frame))
    frame.to_csv("people.csv", index=False)
    return frame


def test_a_copied_column_is_named_and_counts_until_it_is_dropped(households, cli, fast):
    fitted = cli(*FIT, fast)
    assert "Give --encode-categories" in fitted.stderr
    assert "give the concept away: role (" in flowed(fitted.stdout)
    cli(*APPLY, "--keep=role", "--keep=gend*")
    shown = cli(*AUDIT, fast, "--max-leakage=0.3", "--json", status=1)
    found = json.loads(shown.stdout)
    assert found["leakage"] < 0.15
    assert found["leaking_columns"] == ["role"]
    assert found["leakage_by_column"]["role"] == pytest.approx(0.7, abs=0.07)
    assert found["file_leakage"] >= found["leakage_by_column"]["role"]
    assert "the concept's own column" in " ".join(found["warnings"])
    cli(*APPLY)
    assert [*pd.read_csv("erased.csv")] == ["id", *FEATURES, "town"]
    assert "own column" not in cli(*AUDIT, fast, "--max-leakage=0.3").output


def test_columns_that_leak_only_together_count_too(households, cli, fast, write):
    first = np.arange(len(households)) % 2 == 0
    pair = {
        "a": np.where(first, "u", "v"),
        "b": np.where(first == (households.gender == "F"), "u", "v"),
    }
    households.drop(columns=["role", "x0"]).assign(**pair).to_csv("people.csv", index=False)
    write("fast.yaml", Path("fast.yaml").read_text().replace("[linear]", "[linear, neighbours]"))
    shown = cli(*AUDIT[:3], fast, "--max-leakage=0.3", "--json", status=1)
    assert json.loads(shown.stdout)["leaking_columns"] == []
    assert "The leakage of the whole file is" in shown.stderr


def test_categories_come_from_training_rows_and_follow_the_stated_rule(households, cli, fast):
    split = np.where(np.arange(len(households)) < 1500, "train", "test")
    households.loc[1990:, "town"] = "only in test"
    households.assign(split=split).to_csv("people.csv", index=False)
    cli(*FIT, fast, "--encode-categories", "--split=split", "--drop=split")
    cli(*APPLY)
    towns, roles = ["", "north", "south"], ["husband", "single", "wife"]
    names = [*(f"role={each}" for each in roles), *(f"town={each}" for each in towns)]
    erased = pd.read_csv("erased.csv")
    assert [*erased] == ["id", *FEATURES, *names]
    indicators = [
        households.role.to_numpy()[:, None] == roles,
        households.town.to_numpy()[:, None] == towns,
    ]
    X = np.hstack([households[FEATURES], *indicators]).astype("f")
    assert_allclose(
        erased[FEATURES + names], erasebench.load("e.safetensors").transform(X), atol=1e-5
    )
    found = json.loads(cli(*AUDIT, fast, "--split=split", "--json").stdout)
    assert found["leakage"] == pytest.approx(
        erasebench.load("e.safetensors").audit_["leakage"], abs=0.02
    )
    assert found["leaking_columns"] == []

    cli("ship", "e.safetensors", "--to=onnx", "--out=e.onnx")
    given = {"X": X[:, :6], "categories": households[["role", "town"]].to_numpy(object)}
    [served] = onnxruntime.InferenceSession("e.onnx").run(None, given)
    assert_allclose(served, erased[FEATURES + names], atol=1e-4)


def test_a_table_may_hold_categories_alone(households, cli, fast):
    households[["role", "town", "gender"]].to_csv("people.csv", index=False)
    assert "--encode-categories" in cli(*FIT, fast, status=2).stderr
    cli(*FIT, fast, "--encode-categories")
    cli(*APPLY)
    assert pd.read_csv("erased.csv").shape == (2000, 6)


@pytest.mark.real_data
@pytest.mark.parametrize("eraser", [pytest.param("kram", marks=pytest.mark.slow), "leace"])
def test_on_adult_no_classifier_reads_more_than_the_audit_reported(cli, eraser):
    source = Path(os.environ.get("ERASEBENCH_DATA", "none"), "adult/adult.data")
    if not source.exists():
        pytest.skip("needs adult/adult.data")
    Path("adult.data").write_text("".join(source.read_text().splitlines(keepends=True)[:8000]))
    page = (ROOT / "docs/hide.md").read_text(encoding="utf-8")
    commands = (
        page.partition("## Example: a raw table")[2].partition("```sh\n")[2].partition("```")[0]
    )
    fit, apply, *_ = (line.split()[1:] for line in commands.replace("\\\n", "").splitlines())
    cli(*(eraser if word == "kram" else word for word in fit))
    cli(*apply)
    erased, sex = pd.read_csv("erased.csv"), pd.read_csv("adult.data", header=None)[9]
    assert len(erased) == 8000
    X, data = erased.drop(columns="income"), erasebench.Data(np.eye(8000, 1), {"sex": sex})
    split = split_rows(data, data.concepts["sex"], OWN_DATA, 0)
    labelled, test = np.r_[split.train, split.validation], split.test
    model = HistGradientBoostingClassifier(class_weight="balanced", random_state=0)
    guessed = model.fit(X.iloc[labelled], sex[labelled]).predict(X.iloc[test])
    read = 2 * balanced_accuracy_score(sex[test], guessed) - 1
    assert read <= erasebench.load("adult.safetensors").audit_["leakage_interval"][1]


@pytest.mark.parametrize("cls", ERASERS, ids=lambda cls: cls.name)
def test_an_income_column_changes_nothing_but_its_own_unit(cls):
    rng = np.random.default_rng(0)
    labels, X = np.arange(300) % 2, rng.uniform(-1, 1, (300, 6))
    X[:, 1] = 0.5 * X[:, 1] + labels - 0.5
    units, outputs = np.array([2**16, 1, 1, 2**-9, 1, 1]), []
    for rows in (X / 2, X * units):
        settings = {"random_state": 0} if "random_state" in cls().get_params() else {}
        eraser = cls(**cls.check_parameters, **settings)
        outputs.append(eraser.fit_transform(rows, X[:, 5] > 0, concept=labels))
    plain, uneven = outputs
    assert_allclose(uneven / (2 * units if cls.keeps_axes else 1), plain, atol=1e-9)


@pytest.mark.parametrize("seed", range(10))
def test_beside_an_income_leace_erases_and_inflates_nothing(seed):
    rng = np.random.default_rng(seed)
    labels, X = rng.integers(2, size=500), rng.normal(size=(500, 6))
    X[:, 1] += 2 * labels
    X[:, 0] = 50_000 + 30_000 * X[:, 0]
    Z = erasebench.eraser("leace").fit_transform(X, concept=labels)
    assert abs(np.corrcoef(Z[:, 1], labels)[0, 1]) < 0.05
    assert (Z.std(axis=0) < 1.05 * X.std(axis=0)).all()


def test_the_papers_probe_is_not_shown_beside_an_income(table, cli):
    table.assign(x1=table.x1 * 1e5).to_csv("people.csv", index=False)
    flags = ["--data=people.csv", "--concept=gender", "--eraser=leace", "--metric=probe-accuracy"]
    output = cli("run", *flags, "--metric=rank").stdout
    assert "%" not in output.partition("---")[2].partition("\n\n")[0]
    assert "differ much in scale" in flowed(output)


def test_auditing_the_erasers_own_rows_warns_and_passes_no_gate(table, cli, fast):
    X, flags = table[FEATURES].to_numpy(), [*AUDIT[:4], fast, "--max-leakage=0.9"]
    for rows, status in ((400, 2), (200, 0)):
        eraser = erasebench.eraser("leace").fit(X[:rows], concept=table.gender[:rows])
        erased = pd.DataFrame(eraser.transform(X).round(5), columns=FEATURES)
        erased.to_csv("erased.csv", index=False)
        assert ("the eraser's train rows" in flowed(cli(*flags, status=status).output)) == bool(
            status
        )


def test_a_constant_output_is_neither_recommended_nor_saved(cli, fast):
    rng, labels = np.random.default_rng(0), np.arange(1200) % 12
    X = rng.normal(size=(1200, 10)) + 3 * rng.normal(size=(12, 10))[labels]
    pd.DataFrame(X).add_prefix("x").assign(gender=labels).to_csv("people.csv", index=False)
    output = cli("run", *FIT[1:4], fast, "--max-leakage=0.2").stdout
    assert "No recommendation" in output
    message = cli(*FIT, fast, status=2).stderr
    assert all(each in message for each in ("all rows equal", "12 classes", "transport"))
    assert not Path("e.safetensors").exists()


@pytest.mark.parametrize("name", ["report.html", "report.md"])
def test_the_report_says_what_a_signer_needs_and_names_stay_text(households, cli, fast, name):
    odd = "<script>x|y*"
    households.assign(gender=households.gender.replace("F", odd), hired=households.x3 > 0).to_csv(
        "people.csv", index=False
    )
    checksum = hashlib.sha256(Path("people.csv").read_bytes()).hexdigest()
    flags = [fast, "--task=hired", f"--report={name}"]
    wanted = [checksum, "&lt;script", "Recall@10 is", "on the task, from", "labelled rows"]
    wanted += ["give the concept away: role", "not promised", f"--report {name}"]
    for command, more in (
        (FIT, "by leace"),
        (["run", *FIT[1:3]], "inlp"),
        ([*AUDIT, "--max-leakage=0.3"], "is not met"),
    ):
        cli(*command, *flags, status=int(command[0] == "audit"))
        cli(*APPLY, "--keep=role")
        report = Path(name).read_text(encoding="utf-8")
        assert [
            each for each in (*wanted, more, f"erasebench {command[0]}") if each not in report
        ] == []
        assert "<script>" not in report
        # Nothing is escaped that need not be, and words in backticks are code.
        assert "&amp;" not in report
        assert "\\`" not in report
        assert len(report.split()) < 1000
    assert "must end in" in cli(*FIT, "--report=report.pdf", status=2).stderr


def test_apply_writes_gzip(table, cli, fast):
    cli(*FIT, fast)
    cli(*APPLY)
    cli(*APPLY[:3], "--out=erased.csv.gz")
    assert gzip.decompress(Path("erased.csv.gz").read_bytes()) == Path("erased.csv").read_bytes()
    assert "followed by .gz" in cli(*APPLY[:3], "--out=erased.parquet.gz", status=2).stderr


@pytest.fixture
def recommended(table, cli, fast, write):
    """Among erasers that each drop the telling column, and then do something of their own."""

    def recommended(*flags, **ways):
        names = []
        for name, (change, members) in ways.items():
            source = eraser_plugin(
                name,
                fit=f"self.load_ = np.zeros({10**5 if name == 'heavy' else 1})",
                transform=f"return {change}(X * (np.arange(6) > 0) + 2 * (np.arange(6) == 0))",
                members=members,
            )
            names += ["--plugin", write(f"{name}.py", source), f"--eraser={name}"]
        return flowed(cli("run", *FIT[1:3], fast, *names, *flags).stdout)

    return recommended


def test_among_ties_the_space_counts_first_then_stored_rows_and_then_size(recommended):
    ways = {
        "flipped": ("-", "pass"),
        "hoarder": ("+", "stores_rows = True"),
        "heavy": ("+", "pass"),
        "light": ("+", "pass"),
    }
    while ways:
        assert f"Recommendation: {[*ways][-1]}," in recommended(**ways)
        ways.popitem()


def test_keep_space_allows_no_other_eraser(recommended, cli, fast):
    ways = {"flipped": ("-", "pass"), "hoarder": ("+", "stores_rows = True")}
    assert "No recommendation" in recommended("--keep-space", **ways)
    flags = ["--eraser=flipped", "--plugin=flipped.py", "--out=e.st", "--keep-space", fast]
    assert "gives a new space" in cli(*FIT[:3], *flags, status=2).stderr


def test_an_eraser_that_changes_nothing_is_not_recommended_even_within_the_limit(table, cli, fast):
    flags = ["--eraser=leace:tolerance=5", "--max-leakage=1", fast]
    assert "No recommendation" in cli("run", *FIT[1:3], *flags).stdout
