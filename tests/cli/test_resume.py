"""What is reused, what is refitted, and that nothing is lost."""

import json
import os
import signal
from pathlib import Path

import pytest

from processes import TOY, Forked, running, wait_until
from toys import TOY_PLUGIN, TOY_SUITE, eraser_plugin, fits, score_rows, values

STORED = Path("erasebench-out/results/toy/quick/blobs")


@pytest.fixture
def run(toy_run, write):
    """Runs two erasers that log their fits."""
    write(
        "one.py", eraser_plugin("one", fit="self.keep_ = 2", transform="return X[:, :self.keep_]")
    )
    write("two.py", eraser_plugin("two"))
    return lambda *flags, **options: toy_run(
        "--plugin=one.py", "--plugin=two.py", *flags, **options
    )


def snapshot():
    return {path: path.read_bytes() for path in Path("erasebench-out").rglob("*.*")}


def test_a_second_run_in_any_order_refits_and_changes_nothing(run):
    first, files = run("--eraser=one", "--eraser=two").stdout, snapshot()
    assert run("--eraser=two", "--eraser=one").stdout == first
    assert fits() == ["one", "two"]
    assert snapshot() == files


def test_another_suite_reuses_equal_cells(run, write):
    run()
    run("--suite", write("copy.yaml", TOY_SUITE))
    assert fits() == ["one", "two"]
    assert {row["suite"] for row in score_rows()} == {"toy", "copy"}


def test_one_more_metric_comes_from_the_stored_fit_and_stored_scores_stay(run):
    run("--metric=fit-seconds")
    before = score_rows()
    run("--metric=rank")
    assert values()["blobs", "one", 0, "rank"] == 2
    assert [row for row in score_rows() if row["metric"] == "fit-seconds"] == before
    run("--metric=rank", "--metric=fit-seconds")
    assert fits() == ["one", "two"]


def test_editing_a_plugin_reruns_its_cells_and_no_others(run, write):
    run()
    write("one.py", Path("one.py").read_text().replace("= 2", "= 3"))
    assert "5 stored, 1 to run" in run().stderr
    assert fits() == ["one", "two", "one"]
    assert values()["blobs", "one", 0, "rank"] == 3


def test_editing_a_file_that_a_plugin_imports_reruns_it(run, write):
    write("two_helper.py", "")
    write("two.py", "import two_helper" + eraser_plugin("two"))
    run()
    write("two_helper.py", "EDITED = True")
    run()
    assert fits() == ["one", "two", "two"]


def test_other_data_or_threads_refit_but_a_comment_in_the_dataset_does_not(run, write):
    run("--eraser=one")
    write("toy.py", TOY_PLUGIN + "# A comment.")
    run("--eraser=one")
    assert len(fits()) == 1
    write("toy.py", TOY_PLUGIN.replace("default_rng(0)", "default_rng(1)"))
    run("--eraser=one")
    assert len(fits()) == 2
    run("--eraser=one", "--threads=2")
    assert len(fits()) == 3


def test_missing_data_does_not_overwrite_what_it_gave(run, write):
    run()
    files = snapshot()
    write("toy.py", TOY_PLUGIN.replace("X = np", "raise erasebench.Unavailable('Gone.'); X = np"))
    assert "Gone." in run(status=2).stderr
    assert snapshot() == files


def test_a_damaged_result_is_reported_and_made_again(run, cli):
    run()
    before, path = values(), STORED / "one/seed-0.json"
    path.write_bytes(path.read_bytes()[:100])
    assert f"{path} is damaged" in cli("leaderboard").stderr
    run()
    assert (values(), fits()) == (before, ["one", "two", "one"])


def test_a_result_from_a_newer_release_is_refused_and_kept(run):
    run()
    (STORED / "one/seed-0.json").write_text(json.dumps({"format": 2}))
    files = snapshot()
    assert "Upgrade erasebench" in run(status=2).stderr
    assert snapshot() == files


def test_a_full_disk_leaves_the_old_results_whole(run, write, monkeypatch):
    run()
    files = snapshot()

    def fail_on_content(descriptor):
        if os.fstat(descriptor).st_size:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", fail_on_content)
    write("one.py", eraser_plugin("one"))
    assert "No space left on device" in run(status=2).stderr
    assert snapshot() == files


@pytest.mark.parametrize(
    ("how", "status"),
    [
        (signal.SIGKILL, -9),
        (signal.SIGINT, 130),
        pytest.param(signal.SIGTERM, 143, marks=pytest.mark.slow),
    ],
)
def test_a_run_killed_midway_resumes_to_the_same_numbers(toy_run, write, how, status):
    stall = "time.sleep(60 * os.path.exists('stall')); self.w_ = np.random.rand(6)"
    write("slow.py", eraser_plugin("slow", fit=stall, transform="return X * self.w_"))
    flags = ["--plugin=slow.py", "--eraser=slow", "--eraser=kram:epochs=3", "--seeds=2"]
    marker = write("stall", "")
    start = running if how == signal.SIGINT else Forked  # One in an interpreter of its own.
    with start("run", *TOY, *flags, f"--jobs={int(how != signal.SIGKILL)}") as process:
        wait_until(fits, process)
        process.send_signal(how)
        assert "Traceback" not in process.communicate()[1]
    assert process.wait() == status
    marker.unlink()

    assert "2 stored, 4 to run" in toy_run(*flags).stderr
    toy_run(*flags, "--out=unbroken")
    assert values() == values("unbroken")


@pytest.mark.parametrize("caught", ["KeyboardInterrupt", "BaseException"])
def test_ctrl_c_stores_nothing_half_trained_even_if_it_is_caught(toy_run, write, caught):
    fit = f"with contextlib.suppress({caught}): signal.raise_signal(signal.SIGINT)"
    write("deaf.py", "import contextlib, signal" + eraser_plugin("deaf", fit=fit))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        toy_run("--plugin=deaf.py", "--eraser=deaf", "--jobs=0", status=130)
    finally:
        signal.signal(signal.SIGINT, before)
    assert {row["eraser"] for row in score_rows()} == {"original"}
