import json
import os
import subprocess
from pathlib import Path

import pytest

from toys import COMMAND, eraser_plugin, fits, score_rows, values


def test_a_run_prints_a_table_and_stores_its_scores(toy_run):
    result = toy_run()
    lines = result.stdout.splitlines()
    assert lines[0] == "blobs: side (suite toy, profile quick, protocol 3)"
    assert lines[3].split() == ["Method", "A_k", "↑", "Rank", "↑", "Fit", "(s)", "↓"]
    assert [line.split()[0] for line in lines[5:9]] == ["original", "random", "leace", "inlp"]
    assert "[1/4] original on blobs, seed 0: ok" in result.stderr
    assert "left" in result.stderr
    assert "\x1b" not in result.output

    fields = ["suite", "dataset", "eraser", "seed", "metric", "value", "status"]
    assert list(score_rows()[0])[:7] == fields
    assert values()["blobs", "original", 0, "alignment"] == 1
    assert values()["blobs", "leace", 0, "rank"] == 5
    stored = json.loads(Path("erasebench-out/results/toy/quick/blobs/inlp/seed-0.json").read_text())
    assert (stored["format"], stored["status"], stored["data"]["rows"]) == (1, "ok", [100, 50, 50])
    assert stored["eraser"]["parameters"] == {"rounds": None, "C": 1.0, "bins": 10}
    assert stored["environment"]["threads"] == 1
    assert "torch" in stored["environment"]["versions"]


def test_seeds_give_one_row_with_a_spread(toy_run):
    output = toy_run("--seeds", 5, "--eraser", "random").stdout
    [row] = [line for line in output.splitlines() if line.startswith("random")]
    assert "±" in row
    assert "Over 5 seeds" in output
    assert len({values()["blobs", "random", seed, "alignment"] for seed in range(5)}) == 5


def test_order_and_company_change_no_number(toy_run, write):
    fit = "self.w_ = np.random.randn(6, 6)"
    write("noisy.py", eraser_plugin("noisy", fit=fit, transform="return X @ self.w_"))
    write("vandal.py", eraser_plugin("a-vandal", fit="X[:] = 0", transform="X[:] = 1; return X"))
    toy_run("--plugin=noisy.py", "--eraser=noisy", "--eraser=leace", "--out=few")
    toy_run("--plugin=noisy.py", "--plugin=vandal.py", "--out=all")
    assert len(values("few")) == 6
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
    assert (fits(), result.stdout) == ([], "")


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
def test_a_failure_stops_nobody_and_is_not_cached(toy_run, write, fault, reason):
    write("bad.py", eraser_plugin("bad", **fault))
    for attempts in (1, 2):
        result = toy_run("--plugin=bad.py", status=1)
        assert len(fits()) == attempts
    assert reason in result.stdout
    outcomes = {(row["eraser"] == "bad", row["status"], row["value"] == "") for row in score_rows()}
    assert outcomes == {(True, "failed", True), (False, "ok", False)}
    details = Path("erasebench-out/results/toy/quick/blobs/bad/seed-0.traceback.txt")
    assert str(details) in result.stderr
    assert "Traceback" in details.read_text()
    write("bad.py", eraser_plugin("bad"))
    toy_run("--plugin=bad.py")
    assert not details.exists()


def test_what_does_not_apply_is_skipped_with_its_reason(toy_run, write):
    write("narrow.py", eraser_plugin("narrow", members='concept_kinds = {"vector"}'))
    flags = ["--plugin=narrow.py", "--eraser=narrow", "--metric=ws353", "--metric=rank"]
    output = toy_run(*flags, "--dataset=blobs", "--dataset=glove").stdout
    assert "narrow skipped: It takes no categorical concept." in output
    assert "ws353 of original skipped: It needs a vocabulary" in output
    assert "erasebench data fetch glove" in output
    assert fits() == []


def test_an_eraser_sees_only_training_rows_and_the_labels_it_declares(toy_run, write):
    sorts = {
        "plain": ("pass", "y is None", "concept is None"),
        "oracle": ("needs_concept = True", "y is None", "len(concept) == len(X)"),
        "supervised": ("needs_task = True", "(y == (X[:, 1] > 0)).all()", "concept is None"),
    }
    for name, (members, at_fit, at_transform) in sorts.items():
        fit = f"assert {at_fit}; self.seen_ = X[:, 0]; print('chatter')"
        transform = f"assert {at_transform}; return np.isin(X[:, :1], self.seen_)"
        write(f"{name}.py", eraser_plugin(name, members=members, fit=fit, transform=transform))
    write(
        "seen.py",
        """
        import erasebench

        class Seen(erasebench.Metric):
            name, higher_is_better = "seen", False

            def score(self, evaluation):
                assert evaluation.train.Z.all()
                return evaluation.holdout.Z.sum() + evaluation.test.Z.sum()

        @erasebench.hookimpl
        def erasebench_metrics():
            return [Seen]
        """,
    )
    output = toy_run(*(f"--plugin={name}.py" for name in [*sorts, "seen"]), "--metric=seen").stdout
    assert [values()["blobs", name, 0, "seen"] for name in sorts] == [0, 0, 0]
    assert "chatter" not in output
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


def test_an_ascii_terminal_and_a_closed_pipe(toy_run, write):
    write("good.py", eraser_plugin("café"))
    toy_run("--plugin=good.py")
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run(
        [*COMMAND, "leaderboard"], env=ascii_only, capture_output=True, check=True
    )
    assert "A_k ^" in done.stdout.decode("ascii")

    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "leaderboard"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.stderr == b""


def test_max_rows_and_all_pairs_override_the_profile(toy_run, write):
    profiles = "profiles: {quick: {max_rows: 400, without: [inlp]}}"
    write("toy.yaml", Path("toy.yaml").read_text() + profiles)
    shown = toy_run("--dataset=blobs:rows=600", "--max-rows=300", "--all-pairs").stdout
    assert "150 train" in shown
    assert "inlp" in shown
