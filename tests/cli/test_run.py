"""What `erasebench run` prints and stores, and how it treats wrong flags and failing erasers.

`toy_run` runs the erasers original, random, leace and inlp on `blobs`, a made-up dataset of 200
rows and six columns. `eraser_plugin` returns the source of a further eraser, and `fits()` lists the
fits of such erasers. `values()` returns the scores by (dataset, eraser, seed, metric). The exit
status is 1 if a cell failed, and 2 if the call was wrong.
"""

import json
import os
import subprocess
from pathlib import Path

import pytest

from toys import COMMAND, eraser_plugin, fits, score_rows, values

# A plugin whose metric goes with erasers that output 1 for a row they were fitted on, and else 0.
# It insists that they saw every train row, and counts the other rows that they saw.
SEEN_ROWS_METRIC = """
import erasebench

class Seen(erasebench.Metric):
    name = "seen"
    higher_is_better = False

    def score(self, evaluation):
        assert evaluation.train.Z.all()
        return evaluation.holdout.Z.sum() + evaluation.test.Z.sum()

@erasebench.hookimpl
def erasebench_metrics():
    return [Seen]
"""


def test_a_run_prints_a_table_and_stores_its_scores(toy_run):
    result = toy_run()

    lines = result.stdout.splitlines()
    assert lines[0] == "blobs: side (suite toy, profile quick, protocol 3)"
    assert lines[3].split() == ["Method", "A_k", "↑", "Matrix", "rank", "↑", "Fit", "(s)", "↓"]
    assert [line.split()[0] for line in lines[5:9]] == ["original", "random", "leace", "inlp"]
    assert "[1/4] original on blobs, seed 0: ok" in result.stderr
    assert "left" in result.stderr  # The estimate of the time left.
    assert "\x1b" not in result.output  # Outside a terminal there are no escape codes.

    fields = ["suite", "dataset", "eraser", "seed", "metric", "value", "status"]
    assert list(score_rows()[0])[:7] == fields
    assert values()["blobs", "original", 0, "alignment"] == 1
    assert values()["blobs", "leace", 0, "rank"] == 5

    stored = json.loads(Path("erasebench-out/results/toy/quick/blobs/inlp/seed-0.json").read_text())
    assert stored["format"] == 1
    assert stored["status"] == "ok"
    assert stored["data"]["rows"] == [100, 50, 50]  # Train, validation and test.
    defaults = {"rounds": None, "C": 1.0, "bins": 10, "classifier": "svm"}
    assert stored["eraser"]["parameters"] == defaults
    assert stored["environment"]["threads"] == 1
    assert "torch" in stored["environment"]["versions"]


def test_seeds_give_one_row_with_a_spread(toy_run):
    output = toy_run("--seeds", 5, "--eraser", "random").stdout
    [row] = [line for line in output.splitlines() if line.startswith("random")]
    assert "±" in row
    assert "Over 5 seeds" in output
    assert len({values()["blobs", "random", seed, "alignment"] for seed in range(5)}) == 5


def test_an_erasers_scores_do_not_depend_on_which_others_run_or_in_what_order(toy_run, write):
    # `noisy` draws from NumPy's global generator, and `a-vandal` overwrites its input.
    fit = "self.w_ = np.random.randn(6, 6)"
    write("noisy.py", eraser_plugin("noisy", fit=fit, transform="return X @ self.w_"))
    write("vandal.py", eraser_plugin("a-vandal", fit="X[:] = 0", transform="X[:] = 1; return X"))

    toy_run("--plugin=noisy.py", "--eraser=noisy", "--eraser=leace", "--out=few")
    toy_run("--plugin=noisy.py", "--plugin=vandal.py", "--out=all")

    assert len(values("few")) == 6  # Two metrics each for original, noisy and leace.
    assert values("few").items() < values("all").items()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--eraser=laece"], "Unknown eraser 'laece'. Did you mean 'leace'?"),
        (["--dataset=glove50d"], "Did you mean 'glove-50d'?"),
        (["--metric=aligment"], "Did you mean 'alignment'?"),
        (["--suite=categorial"], "Did you mean 'categorical'?"),
        (["--suite=missing.yaml"], "missing.yaml cannot be read"),
        (["--eraser=kram:epoch=5"], "Did you mean 'epochs'?"),
        (["--eraser=kram:epochs=-1"], "epochs=-1 is not valid; it should be greater than or equal"),
        (["--eraser=kram:epochs=many"], "should be a valid integer"),
        (["--eraser=kram:epochs=true"], "should be a valid integer"),
        (["--eraser=kram:kernel=rbf"], "'gaussian', 'laplace' or 'cauchy'"),
        (["--eraser=kram:lam=0,5"], "is not key=value"),
        (["--eraser=kram:lam=1,lam=2"], "sets lam twice"),
        (["--eraser=kram:random_state=3"], "Use --seeds"),
        (["--dataset=blobs:rows=1.5"], "should be a valid integer"),
        (["--device=abacus"], "Choose from: auto, cpu"),
        (["--plugin=missing.py"], "does not exist"),
        (["--out=toy.py/inside"], "choose another place with --out"),
    ],
)
def test_a_wrong_call_stops_before_anything_is_fitted(toy_run, write, flags, message):
    write("good.py", eraser_plugin("good"))

    result = toy_run("--plugin=good.py", "--eraser=good", *flags, status=2)

    assert message in result.stderr
    assert result.stdout == ""
    assert fits() == []


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"fit": "1 / 0"}, "ZeroDivisionError"),
        ({"fit": "sys.exit(0)"}, "SystemExit"),
        ({"transform": "return X * np.nan"}, "output holds nan at row 0"),
        ({"transform": "return X[1:]"}, "returned 199 rows for 200"),
        ({"transform": "return None"}, "must be 2-D"),
    ],
)
def test_a_failed_eraser_stops_no_other_and_is_tried_again(toy_run, write, fault, reason):
    write("bad.py", eraser_plugin("bad", **fault))

    for attempts in (1, 2):
        result = toy_run("--plugin=bad.py", status=1)
        assert len(fits()) == attempts

    assert reason in result.stdout
    bad_rows = [row for row in score_rows() if row["eraser"] == "bad"]
    other_rows = [row for row in score_rows() if row["eraser"] != "bad"]
    assert {(row["status"], row["value"]) for row in bad_rows} == {("failed", "")}
    assert {row["status"] for row in other_rows} == {"ok"}
    assert all(row["value"] != "" for row in other_rows)

    traceback_file = Path("erasebench-out/results/toy/quick/blobs/bad/seed-0.traceback.txt")
    assert str(traceback_file) in result.stderr
    assert "Traceback" in traceback_file.read_text()

    write("bad.py", eraser_plugin("bad"))  # Now it works.
    toy_run("--plugin=bad.py")
    assert not traceback_file.exists()


def test_what_does_not_apply_is_skipped_with_its_reason(toy_run, write):
    write("narrow.py", eraser_plugin("narrow", members='concept_kinds = {"vector"}'))
    flags = ["--plugin=narrow.py", "--eraser=narrow", "--metric=ws353", "--metric=rank"]

    output = toy_run(*flags, "--dataset=blobs", "--dataset=glove").stdout
    assert "narrow skipped: It takes no categorical concept." in output
    assert "ws353 of original skipped: It needs a vocabulary" in output
    assert "erasebench data fetch glove" in output
    assert fits() == []


def test_an_eraser_sees_only_training_rows_and_the_labels_it_declares(toy_run, write):
    # For each eraser: what it declares, what must hold in `fit`, and what must hold in `transform`.
    erasers = {
        "plain": ("pass", "y is None", "concept is None"),
        "oracle": ("needs_concept = True", "y is None", "len(concept) == len(X)"),
        "supervised": ("needs_task = True", "(y == (X[:, 1] > 0)).all()", "concept is None"),
    }
    for name, (declaration, at_fit, at_transform) in erasers.items():
        fit = [f"assert {at_fit}", "self.seen_ = X[:, 0]", "print('chatter')"]
        transform = [f"assert {at_transform}", "return np.isin(X[:, :1], self.seen_)"]
        write(f"{name}.py", eraser_plugin(name, members=declaration, fit=fit, transform=transform))
    write("seen.py", SEEN_ROWS_METRIC)
    plugins = [f"--plugin={name}.py" for name in erasers]

    output = toy_run(*plugins, "--plugin=seen.py", "--metric=seen").stdout

    assert [values()["blobs", name, 0, "seen"] for name in erasers] == [0, 0, 0]
    assert "chatter" not in output  # What a plugin prints stays out of the table.
    # Erasers that are given more than the others stand under headings of their own.
    order = ["\nplain", "Ranked apart: oracle", "\noracle", "apart: uses task", "\nsupervised"]
    assert sorted(order, key=output.index) == order


def test_a_dry_run_fits_and_writes_nothing(toy_run, write):
    write("good.py", eraser_plugin("good"))
    flags = ["--plugin=good.py", "--dataset=blobs", "--dataset=minilm-words", "--dry-run"]

    result = toy_run(*flags)
    assert "good on blobs, seed 0: to run" in result.stdout
    assert "would first download" in result.stdout
    assert fits() == []
    assert not Path("erasebench-out").exists()

    toy_run()
    assert "leace on blobs, seed 0: stored" in toy_run(*flags).stdout


def test_the_leaderboard_prints_to_an_ascii_terminal_and_quietly_to_a_closed_pipe(toy_run, write):
    write("good.py", eraser_plugin("café"))
    toy_run("--plugin=good.py")
    leaderboard = [*COMMAND, "leaderboard"]

    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    process = subprocess.run(leaderboard, env=ascii_only, capture_output=True, check=True)
    assert "A_k ^" in process.stdout.decode("ascii")  # The caret stands for the arrow.

    read_end, write_end = os.pipe()
    os.close(read_end)
    process = subprocess.run(leaderboard, stdout=write_end, stderr=subprocess.PIPE)
    os.close(write_end)
    assert process.stderr == b""


def test_max_rows_and_all_pairs_override_the_profile(toy_run, write):
    profiles = "profiles: {quick: {max_rows: 400, without: [inlp]}}"
    write("toy.yaml", Path("toy.yaml").read_text() + profiles)

    output = toy_run("--dataset=blobs:rows=600", "--max-rows=300", "--all-pairs").stdout

    assert "150 train" in output  # Half of the 300 rows.
    assert "inlp" in output
