"""What a second run reuses, what it fits again, and that no interruption loses a result.

`toy_run` calls `erasebench run` on a made-up suite of four erasers, and `eraser_plugin` returns the
source of a further one. `fits()` lists the fits of such erasers so far, and `values()` returns the
scores by (dataset, eraser, seed, metric).
"""

import errno
import json
import os
import signal
from functools import partial
from pathlib import Path

import pytest

from processes import TOY, Forked, running, wait_until
from toys import TOY_PLUGIN, TOY_SUITE, eraser_plugin, fits, score_rows, values

STORED = Path("erasebench-out/results/toy/quick/blobs")


@pytest.fixture
def run(toy_run, write):
    """Return a `toy_run` with two more erasers: `one` keeps two columns, and `two` keeps all."""
    source_of_one = eraser_plugin("one", fit="self.keep_ = 2", transform="return X[:, :self.keep_]")
    write("one.py", source_of_one)
    write("two.py", eraser_plugin("two"))
    return partial(toy_run, "--plugin=one.py", "--plugin=two.py")


def snapshot():
    """Return the bytes of every file in the output folder, by path."""
    return {path: path.read_bytes() for path in Path("erasebench-out").rglob("*.*")}


def test_a_second_run_in_any_order_fits_nothing_and_changes_no_file(run):
    first = run("--eraser=one", "--eraser=two")
    files = snapshot()

    second = run("--eraser=two", "--eraser=one")

    assert second.stdout == first.stdout
    assert fits() == ["one", "two"]
    assert snapshot() == files


def test_another_suite_reuses_equal_cells(run, write):
    run()
    run("--suite", write("copy.yaml", TOY_SUITE))
    assert fits() == ["one", "two"]
    assert {row["suite"] for row in score_rows()} == {"toy", "copy"}


def test_one_more_metric_comes_from_the_stored_fit_and_stored_scores_stay(run):
    run("--metric=fit-seconds")
    timings = score_rows()

    run("--metric=rank")
    assert values()["blobs", "one", 0, "rank"] == 2
    assert [row for row in score_rows() if row["metric"] == "fit-seconds"] == timings
    run("--metric=rank", "--metric=fit-seconds")
    assert fits() == ["one", "two"]


def test_editing_a_plugin_reruns_its_cells_and_no_others(run, write):
    run()
    write("one.py", Path("one.py").read_text().replace("keep_ = 2", "keep_ = 3"))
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


def test_a_dataset_that_has_gone_missing_leaves_its_stored_results_untouched(run, write):
    run()
    files = snapshot()
    write("toy.py", TOY_PLUGIN.replace("X = np", "raise erasebench.Unavailable('Gone.'); X = np"))
    assert "Gone." in run(status=2).stderr
    assert snapshot() == files


def test_a_damaged_result_is_reported_and_made_again(run, cli):
    run()
    scores_before = values()
    path = STORED / "one/seed-0.json"
    path.write_bytes(path.read_bytes()[:100])

    assert f"{path} is damaged" in cli("leaderboard").stderr

    run()
    assert values() == scores_before
    assert fits() == ["one", "two", "one"]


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
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", fail_on_content)
    write("one.py", eraser_plugin("one"))
    assert "No space left on device" in run(status=2).stderr
    assert snapshot() == files


@pytest.mark.parametrize(
    ("stop_signal", "status"),
    [
        (signal.SIGKILL, -9),
        (signal.SIGINT, 130),
        pytest.param(signal.SIGTERM, 143, marks=pytest.mark.slow),
    ],
)
def test_a_run_killed_midway_resumes_to_the_same_numbers(toy_run, write, stop_signal, status):
    fit = ["if os.path.exists('stall'): time.sleep(60)", "self.w_ = np.random.rand(6)"]
    write("slow.py", eraser_plugin("slow", fit=fit, transform="return X * self.w_"))
    stall_marker = write("stall", "")
    flags = ["--plugin=slow.py", "--eraser=slow", "--eraser=kram:epochs=3", "--seeds=2"]
    # One case starts a new interpreter, as a user would. The others fork, which is faster.
    start = running if stop_signal == signal.SIGINT else Forked
    jobs = 0 if stop_signal == signal.SIGKILL else 1

    with start("run", *TOY, *flags, f"--jobs={jobs}") as process:
        wait_until(fits, process)  # The eraser `slow` has begun to fit.
        process.send_signal(stop_signal)
        _, stderr = process.communicate()
    assert "Traceback" not in stderr
    assert process.wait() == status

    stall_marker.unlink()
    assert "2 stored, 4 to run" in toy_run(*flags).stderr
    toy_run(*flags, "--out=unbroken")
    assert values() == values("unbroken")


@pytest.mark.parametrize("caught", ["KeyboardInterrupt", "BaseException"])
def test_ctrl_c_stores_nothing_half_trained_even_if_it_is_caught(toy_run, write, caught):
    fit = f"with contextlib.suppress({caught}): signal.raise_signal(signal.SIGINT)"
    write("deaf.py", "import contextlib, signal" + eraser_plugin("deaf", fit=fit))

    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        toy_run("--plugin=deaf.py", "--eraser=deaf", "--jobs=0", status=130)
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    assert {row["eraser"] for row in score_rows()} == {"original"}
