"""Test a raw table with categories, from the first command to the file that is handed on.

`people` makes a table with an id, the features x0 to x5, and a gender that only x0 shows. The
`table` fixture is 400 such rows, also saved as people.csv. The `fast` fixture writes the small
suite fast.yaml, and gives its flag. `flowed` joins the wrapped lines of a terminal's output.
"""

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

DATA = ["--data=people.csv", "--concept=gender"]
FIT = ["fit", *DATA, "--eraser=leace", "--out=e.safetensors"]
APPLY = ["apply", "e.safetensors", "--data=people.csv", "--out=erased.csv"]
AUDIT = ["audit", *DATA, "--erased=erased.csv", "--model=e.safetensors"]
ERASERS = [
    offer.item for offer in Registry().all("eraser") if offer.built_in and not offer.item.is_control
]


@pytest.fixture
def households():
    """Return people with a town, and a role that gives the gender of 70% of them away.

    They are also saved as people.csv.
    """
    frame = people(2000)
    rng = np.random.default_rng(1)
    is_married = rng.random(len(frame)) < 0.7
    frame["role"] = np.where(is_married, frame.gender.map({"F": "wife", "M": "husband"}), "single")
    frame["town"] = rng.choice(["north", "south", ""], len(frame))
    frame.to_csv("people.csv", index=False)
    return frame


def test_a_copied_column_is_named_and_counts_until_it_is_dropped(households, cli, fast):
    fit_result = cli(*FIT, fast)
    assert "Give --encode-categories" in fit_result.stderr
    assert "give the concept away: role (" in flowed(fit_result.stdout)

    cli(*APPLY, "--keep=role", "--keep=gend*")
    result = cli(*AUDIT, fast, "--max-leakage=0.3", "--json", status=1)
    audit = json.loads(result.stdout)
    assert audit["leakage"] < 0.15
    assert audit["leaking_columns"] == ["role"]
    assert audit["leakage_by_column"]["role"] == pytest.approx(0.7, abs=0.07)
    assert audit["file_leakage"] >= audit["leakage_by_column"]["role"]
    assert "the concept's own column" in " ".join(audit["warnings"])

    cli(*APPLY)
    assert list(pd.read_csv("erased.csv").columns) == ["id", *FEATURES, "town"]
    assert "own column" not in cli(*AUDIT, fast, "--max-leakage=0.3").output


def test_columns_that_leak_only_together_count_too(households, cli, fast, write):
    # Neither column shows the gender alone, but the two differ exactly for the men.
    is_even = np.arange(len(households)) % 2 == 0
    a = np.where(is_even, "u", "v")
    b = np.where(is_even == (households.gender == "F"), "u", "v")
    households.drop(columns=["role", "x0"]).assign(a=a, b=b).to_csv("people.csv", index=False)
    write("fast.yaml", Path("fast.yaml").read_text().replace("[linear]", "[linear, neighbours]"))

    result = cli("audit", *DATA, fast, "--max-leakage=0.3", "--json", status=1)

    assert json.loads(result.stdout)["leaking_columns"] == []
    assert "The leakage of the whole file is" in result.stderr


def test_categories_come_from_the_train_rows_and_become_sorted_indicators(households, cli, fast):
    split = np.where(np.arange(len(households)) < 1500, "train", "test")
    households.loc[1990:, "town"] = "only in test"
    households.assign(split=split).to_csv("people.csv", index=False)

    cli(*FIT, fast, "--encode-categories", "--split=split", "--drop=split")
    cli(*APPLY)

    roles = ["husband", "single", "wife"]
    towns = ["", "north", "south"]
    columns = FEATURES + [f"role={role}" for role in roles] + [f"town={town}" for town in towns]
    erased = pd.read_csv("erased.csv")
    assert list(erased.columns) == ["id", *columns]

    has_role = households.role.to_numpy()[:, None] == roles
    has_town = households.town.to_numpy()[:, None] == towns
    X = np.hstack([households[FEATURES], has_role, has_town]).astype(np.float32)
    eraser = erasebench.load("e.safetensors")
    assert_allclose(erased[columns], eraser.transform(X), atol=1e-5)

    audit = json.loads(cli(*AUDIT, fast, "--split=split", "--json").stdout)
    assert audit["leakage"] == pytest.approx(eraser.audit_["leakage"], abs=0.02)
    assert audit["leaking_columns"] == []

    cli("ship", "e.safetensors", "--to=onnx", "--out=e.onnx")
    inputs = {"X": X[:, :6], "categories": households[["role", "town"]].to_numpy(object)}
    [served] = onnxruntime.InferenceSession("e.onnx").run(None, inputs)
    assert_allclose(served, erased[columns], atol=1e-4)


def test_a_table_may_hold_categories_alone(households, cli, fast):
    households[["role", "town", "gender"]].to_csv("people.csv", index=False)
    assert "--encode-categories" in cli(*FIT, fast, status=2).stderr
    cli(*FIT, fast, "--encode-categories")
    cli(*APPLY)
    assert pd.read_csv("erased.csv").shape == (2000, 6)


@pytest.mark.real_data
@pytest.mark.parametrize("eraser", [pytest.param("kram", marks=pytest.mark.slow), "leace"])
@pytest.mark.slow
def test_on_adult_no_classifier_reads_more_than_the_audit_reported(cli, eraser):
    source = Path(os.environ.get("ERASEBENCH_DATA", "none"), "adult/adult.data")
    if not source.exists():
        pytest.skip("needs adult/adult.data")
    Path("adult.data").write_text("".join(source.read_text().splitlines(keepends=True)[:8000]))

    # Run the first two commands of the manual's example, with this eraser in place of KRaM.
    page = (ROOT / "docs/hide.md").read_text(encoding="utf-8")
    section = page.partition("## Example: a raw table")[2]
    commands = section.partition("```sh\n")[2].partition("```")[0]
    fit, apply, *_ = (line.split()[1:] for line in commands.replace("\\\n", "").splitlines())
    cli(*(eraser if word == "kram" else word for word in fit))
    cli(*apply)
    erased = pd.read_csv("erased.csv")
    assert len(erased) == 8000

    # Train a stock classifier on the audit's split, which does not depend on the vectors.
    sex = pd.read_csv("adult.data", header=None)[9]
    data = erasebench.Data(np.eye(8000, 1), {"sex": sex})
    split = split_rows(data, data.concepts["sex"], OWN_DATA, 0)
    labelled = np.concatenate([split.train, split.validation])
    X = erased.drop(columns="income")
    model = HistGradientBoostingClassifier(class_weight="balanced", random_state=0)
    guessed = model.fit(X.iloc[labelled], sex[labelled]).predict(X.iloc[split.test])

    leakage = 2 * balanced_accuracy_score(sex[split.test], guessed) - 1
    assert leakage <= erasebench.load("adult.safetensors").audit_["leakage_interval"][1]


@pytest.mark.parametrize("cls", ERASERS, ids=lambda cls: cls.name)
def test_an_income_column_changes_nothing_but_its_own_unit(cls):
    labels = np.arange(300) % 2
    X = np.random.default_rng(0).uniform(-1, 1, (300, 6))
    X[:, 1] = 0.5 * X[:, 1] + labels - 0.5
    task = X[:, 5] > 0
    units = np.array([2**16, 1, 1, 2**-9, 1, 1])  # Powers of two cause no rounding.
    seed = {"random_state": 0} if "random_state" in cls().get_params() else {}

    plain = cls(**cls.check_parameters, **seed).fit_transform(X / 2, task, concept=labels)
    uneven = cls(**cls.check_parameters, **seed).fit_transform(X * units, task, concept=labels)

    # An eraser that keeps the input's axes gives each column back in its own unit.
    if cls(**cls.check_parameters).keeps_axes:
        uneven = uneven / (2 * units)
    assert_allclose(uneven, plain, atol=1e-9)


@pytest.mark.parametrize("seed", range(10))
def test_beside_an_income_leace_erases_and_inflates_nothing(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=500)
    X = rng.normal(size=(500, 6))
    X[:, 1] += 2 * labels
    X[:, 0] = 50_000 + 30_000 * X[:, 0]
    Z = erasebench.eraser("leace").fit_transform(X, concept=labels)
    assert abs(np.corrcoef(Z[:, 1], labels)[0, 1]) < 0.05
    assert (Z.std(axis=0) < 1.05 * X.std(axis=0)).all()


def test_the_papers_probes_learn_beside_an_income():
    frame = people(rows=3000)
    frame = frame.assign(x1=frame.x1 * 1e5, hired=frame.x0 > 2)
    metrics = ["probe-accuracy", "task-accuracy", "dp"]
    results = erasebench.run(
        data=frame, concept="gender", task="hired", erasers=["leace"], metrics=metrics, jobs=1
    ).set_index("eraser")

    assert (results.loc["original", metrics] > [0.93, 0.93, 1.7]).all()
    assert results.loc["leace", "probe-accuracy"] < 0.6


def test_auditing_the_erasers_own_rows_warns_and_passes_no_gate(table, cli, fast):
    X = table[FEATURES].to_numpy()
    command = ["audit", *DATA, "--erased=erased.csv", fast, "--max-leakage=0.9"]

    for n_train in (400, 200):
        saw_all_rows = n_train == len(X)
        eraser = erasebench.eraser("leace").fit(X[:n_train], concept=table.gender[:n_train])
        erased = pd.DataFrame(eraser.transform(X).round(5), columns=FEATURES)
        erased.to_csv("erased.csv", index=False)

        result = cli(*command, status=2 if saw_all_rows else 0)

        assert ("the eraser's train rows" in flowed(result.output)) == saw_all_rows


@pytest.mark.slow
def test_a_constant_output_is_neither_recommended_nor_saved(cli, fast):
    # The means of 12 classes span all 10 dimensions, so LEACE removes everything.
    rng = np.random.default_rng(0)
    labels = np.arange(1200) % 12
    X = rng.normal(size=(1200, 10)) + 3 * rng.normal(size=(12, 10))[labels]
    pd.DataFrame(X).add_prefix("x").assign(gender=labels).to_csv("people.csv", index=False)

    output = cli("run", *DATA, "--eraser=leace", fast, "--max-leakage=0.2").stdout
    assert "No recommendation" in output

    message = cli(*FIT, fast, status=2).stderr
    assert all(phrase in message for phrase in ("all rows equal", "12 classes", "transport"))
    assert not Path("e.safetensors").exists()


@pytest.mark.parametrize("name", ["report.html", "report.md"])
def test_the_report_says_what_a_signer_needs_and_names_stay_text(households, cli, fast, name):
    genders = households.gender.replace("F", "<script>x|y*")
    households.assign(gender=genders, hired=households.x3 > 0).to_csv("people.csv", index=False)
    checksum = hashlib.sha256(Path("people.csv").read_bytes()).hexdigest()
    flags = [fast, "--task=hired", f"--report={name}"]
    common_phrases = [
        checksum,
        "&lt;script",
        "Recall@10 is",
        "on the task, from",
        "labelled rows",
        "give the concept away: role",
        "not promised",
        f"--report {name}",
    ]

    for command, status, special_phrase in (
        (FIT, 0, "by leace"),
        (["run", *DATA], 0, "inlp"),
        ([*AUDIT, "--max-leakage=0.3"], 1, "is not met"),
    ):
        cli(*command, *flags, status=status)
        cli(*APPLY, "--keep=role")  # This writes the file that the last command audits.

        report = Path(name).read_text(encoding="utf-8")
        for phrase in (*common_phrases, special_phrase, f"erasebench {command[0]}"):
            assert phrase in report
        assert "<script>" not in report
        # Nothing is escaped that need not be, and words in backticks are code.
        assert "&amp;" not in report
        assert "\\`" not in report
        assert len(report.split()) < 1000

    assert "must end in" in cli(*FIT, "--report=report.pdf", status=2).stderr


def test_apply_writes_gzip(table, cli, fast):
    apply = ["apply", "e.safetensors", "--data=people.csv"]
    cli(*FIT, fast)

    cli(*apply, "--out=erased.csv")
    cli(*apply, "--out=erased.csv.gz")

    assert gzip.decompress(Path("erased.csv.gz").read_bytes()) == Path("erased.csv").read_bytes()
    assert "followed by .gz" in cli(*apply, "--out=erased.parquet.gz", status=2).stderr


def tied_eraser_plugin(name):
    """Return the source of an eraser that sets x0 to its mean of 2, so that all such erasers tie.

    The name gives it one drawback, or none: "flipped" negates its output and so leaves the input's
    space, "hoarder" says that it stores train rows, and "heavy" saves a large array.
    """
    sign = "-" if name == "flipped" else "+"
    n_values = 10**5 if name == "heavy" else 1
    return eraser_plugin(
        name,
        fit=f"self.load_ = np.zeros({n_values})",
        transform=f"return {sign}np.where(np.arange(6) == 0, 2, X)",
        members="stores_rows = True" if name == "hoarder" else "pass",
    )


@pytest.fixture
def run_tied_erasers(table, cli, fast, write):
    """Return a function that runs the named erasers on people.csv, and returns the output."""

    def run(names, *flags):
        eraser_flags = []
        for name in names:
            plugin_path = write(f"{name}.py", tied_eraser_plugin(name))
            eraser_flags += ["--plugin", plugin_path, f"--eraser={name}"]
        return flowed(cli("run", *DATA, fast, *eraser_flags, *flags).stdout)

    return run


def test_among_ties_the_space_counts_first_then_stored_rows_and_then_size(run_tied_erasers):
    worst_to_best = ["flipped", "hoarder", "heavy", "light"]

    while worst_to_best:
        assert f"Recommendation: {worst_to_best[-1]}," in run_tied_erasers(worst_to_best)
        worst_to_best.pop()


def test_keep_space_allows_no_other_eraser(run_tied_erasers, cli, fast):
    assert "No recommendation" in run_tied_erasers(["flipped", "hoarder"], "--keep-space")

    flags = ["--eraser=flipped", "--plugin=flipped.py", "--out=e.st", "--keep-space", fast]
    assert "gives a new space" in cli("fit", *DATA, *flags, status=2).stderr


def test_an_eraser_that_changes_nothing_is_not_recommended_even_within_the_limit(table, cli, fast):
    flags = ["--eraser=leace:tolerance=5", "--max-leakage=1", fast]
    assert "No recommendation" in cli("run", *DATA, *flags).stdout
