"""Test methods that enter without a plugin: as a scikit-learn transformer, or as files.

The `toy_run` fixture runs a small suite on "blobs", a dataset of 200 rows and six columns.
`values()` returns the stored scores by dataset, eraser, seed and metric.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import erasebench
from toys import CENTRE, TOY_SUITE, eraser_plugin, flowed, score_rows, values

PCA = "sklearn.decomposition.PCA"


def test_a_transformer_is_entered_by_its_path(toy_run):
    supervised = "sklearn.feature_selection.SelectKBest:k=2"
    output = toy_run(f"--eraser={PCA}:n_components=3", f"--eraser={supervised}").stdout
    assert values()["blobs", f"{PCA}:n_components=3", 0, "rank"] == 3
    assert values()["blobs", supervised, 0, "rank"] == 2
    assert "Ranked apart: uses task labels" in output


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("sklearn.decomposition.PAC", "Did you mean 'PCA'"),
        ("sklearn.decompsition.PCA", "cannot be imported"),
        (f"{PCA}:n_component=3", "Did you mean 'n_components'"),
        (f"{PCA}:n_components=-1", "'n_components' parameter of PCA"),
        ("sklearn.manifold.TSNE", "no plain transformer"),
        ("os.getcwd", "no plain transformer"),
    ],
)
def test_a_wrong_path_or_parameter_ends_the_call(toy_run, entry, message):
    assert message in toy_run(f"--eraser={entry}", status=2).stderr


def test_a_transformer_passes_the_checks_and_is_saved(cli):
    cli("check", f"{PCA}:n_components=50")
    X = np.random.default_rng(0).normal(size=(50, 5))
    eraser = erasebench.eraser(PCA, n_components=2).fit(X, concept=X[:, 0])
    eraser.save("model")
    assert np.allclose(erasebench.load("model").transform(X), eraser.transform(X))


@pytest.fixture
def exported(toy_run, cli, write):
    """Export blobs to the folder "work". Return its train rows, and all rows that need erasing."""
    suite = TOY_SUITE.replace("[alignment,", "[leakage, retention,")
    suite += "attackers: [linear]\nranking: {leakage: leakage, retention: retention}"
    write("toy.yaml", suite)
    cli("export", "--suite=toy.yaml", "--plugin=toy.py", "--dataset=blobs", "--out=work")
    return pd.read_csv("work/train.csv"), pd.read_csv("work/erase.csv")


def test_files_get_the_scores_of_the_same_method_as_a_plugin(exported, toy_run, cli, write):
    train, all_rows = exported
    # Compute by hand what the plugin "centre" does with a strength of 0.5.
    X_train = train.filter(like="X_").to_numpy()
    X = all_rows.filter(like="X_").to_numpy()
    direction = (train.concept - train.concept.mean()) @ X_train
    Z = X - 0.5 * np.outer(X @ direction, direction) / (direction @ direction)
    # Send it back in another order and another dialect of CSV.
    erased = pd.DataFrame(Z).assign(id=all_rows.id)
    erased[::-1].to_csv("back.csv", index=False, sep=";", decimal=",")

    toy_run("--plugin", write("centre.py", CENTRE), "--eraser=centre:strength=0.5")
    output = cli("score", "work", "--erased=back.csv", "--name=in R", "--plugin=toy.py").stdout

    for metric in ("leakage", "retention"):
        expected = values()["blobs", "centre:strength=0.5", 0, metric]
        assert values()["blobs", "in R (file)", 0, metric] == pytest.approx(expected, abs=1e-6)
    assert "centre" in output
    assert "fit-seconds of in R (file) skipped: It was fitted elsewhere" in flowed(output)


def test_a_file_is_not_verified_by_the_eraser_whose_name_it_took(exported, cli):
    _, all_rows = exported
    all_rows.to_csv("back.csv", index=False)
    cli("score", "work", "--erased=back.csv", "--name=leace", "--plugin=toy.py")
    output = cli("verify", "--eraser=leace (file)", "--plugin=toy.py", status=2).stdout
    assert "files that the result does not hold" in output


def test_an_export_does_not_say_which_rows_are_test_rows(exported):
    train, all_rows = exported

    assert len(train) == 100
    assert all_rows.id.tolist() == list(range(200))
    assert list(all_rows.columns) == ["id", *(f"X_{column}" for column in range(6))]
    # The train rows' ids are spread over the whole range, so ids do not follow the split.
    assert abs(train.id.mean() - 100) < 15
    # The manifest holds single values only, and so no list of rows.
    manifest = json.loads(Path("work/manifest.json").read_text())
    assert not any(isinstance(value, list | dict) for value in manifest.values())


def test_vectors_for_other_rows_or_other_data_are_refused(exported, cli, write):
    flags = ["score", "work", "--erased=back.csv", "--name=mine", "--plugin=toy.py"]
    _, all_rows = exported

    all_rows[5:].to_csv("back.csv", index=False)
    assert "lacks 5 of the 200 ids" in cli(*flags, status=2).stderr

    write("toy.py", Path("toy.py").read_text().replace("default_rng(0)", "default_rng(1)"))
    assert "has changed" in cli(*flags, status=2).stderr

    write("work/manifest.json", json.dumps({"format": 2}))
    assert "Upgrade" in cli(*flags, status=2).stderr


@pytest.mark.slow
def test_worker_processes_change_no_score(toy_run, write):
    # This eraser draws from NumPy's global generator, which the runner must seed for each cell.
    noisy = eraser_plugin(
        "noisy", fit="self.w_ = np.random.rand(6)", transform="return X * self.w_"
    )
    write("noisy.py", noisy)
    flags = ["--plugin=noisy.py", "--eraser=noisy", f"--eraser={PCA}:n_components=2", "--seeds=2"]

    toy_run(*flags, "--out=one")
    toy_run(*flags, "--out=two", "--jobs=2")

    assert values("one") == values("two")
    assert {row["status"] for row in score_rows("two")} == {"ok"}


def test_own_data_goes_to_workers_too(table, cli, fast):
    for jobs in ("1", "2"):
        cli("run", "--data=people.csv", "--concept=gender", fast, "--jobs", jobs, "--out", jobs)
    assert values("1") == values("2")
