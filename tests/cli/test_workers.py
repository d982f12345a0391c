"""Cells in worker processes: what a run survives, and that workers change no score.

A cell is one eraser on one dataset with one seed. `--jobs` is the number of workers, and with 0 the
cells run in the command's own process. `toy_run` calls `erasebench run` on a made-up suite,
`eraser_plugin` returns the source of a further eraser, and `values()` returns the scores by
(dataset, eraser, seed, metric). `Forked` starts the command in another process.
"""

import functools
import re
import signal
import sys
from pathlib import Path

import psutil
import pytest

import erasebench
from processes import TOY, Forked, is_alive, wait_until
from toys import eraser_plugin, fits, flowed, score_rows, values

TOY_ERASERS = {"original", "random", "leace", "inlp"}

# Code for an eraser's `fit`. This match holds the GIL for years, so no other thread can act.
STUCK_IN_C = "__import__('re').match('(a*)*b', 'a' * 99)"
# Code for an eraser's `fit`, which starts a long-lived process and writes its id to `child`.
START_CHILD = [
    "import subprocess",
    "child = subprocess.Popen(['sleep', '600'])",
    "with open('child', 'w') as file: file.write(str(child.pid))",
]

# A plugin whose metric ends its process at once.
FATAL_METRIC = """
import os
import erasebench

class Fatal(erasebench.Metric):
    name = "fatal"
    higher_is_better = True

    def score(self, evaluation):
        os._exit(1)

@erasebench.hookimpl
def erasebench_metrics():
    return [Fatal]
"""


def scored_erasers():
    """Return the names of the erasers that have a successful score in the output folder."""
    return {eraser for _, eraser, _, _ in values()}


@pytest.fixture
def toy_run(toy_run):
    """Return the usual `toy_run`, but with one worker process instead of none."""
    return functools.partial(toy_run, "--jobs=1")


@pytest.fixture(autouse=True)
def _four_cores(monkeypatch):
    """Make every machine seem to have four cores, which limit the number of workers."""
    monkeypatch.setattr("joblib.cpu_count", lambda: 4)


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize(
    ("fault", "flags", "reason"),
    [
        ("1 / 0", [], "ZeroDivisionError"),
        ("os._exit(3)", [], "status 3"),
        ("os.kill(os.getpid(), 9)", [], "SIGKILL"),
        ("np.empty(10**18, 'b')", [], "MemoryError"),
        (STUCK_IN_C, ["--timeout=3"], "stopped after 3 s"),
        ("(np.ones(2 * 10**9, 'b'), time.sleep(600))", ["--max-memory=1800MB"], "more than 1.8 GB"),
    ],
)
def test_a_fault_fails_only_its_cell_and_a_rerun_mends_it(
    toy_run, write, jobs, fault, flags, reason
):
    fit = [f"if os.path.exists('broken'): {fault}", "self.w_ = np.random.rand(6)"]
    write("p.py", eraser_plugin("frail", fit=fit, transform="return X * self.w_"))
    marker = write("broken", "")

    result = toy_run("--plugin=p.py", f"--jobs={jobs}", *flags, status=1)
    assert reason in flowed(result.stdout)
    assert scored_erasers() == TOY_ERASERS

    marker.unlink()
    assert "4 stored, 1 to run" in toy_run("--plugin=p.py", f"--jobs={jobs}").stderr
    toy_run("--plugin=p.py", "--jobs=0", "--out=unbroken")
    assert values() == values("unbroken")


def test_scores_that_came_before_a_crash_are_kept(toy_run, write):
    write("m.py", FATAL_METRIC)

    toy_run("--plugin=m.py", "--metric=rank", "--metric=fatal", "--eraser=original", status=1)

    status_by_metric = {row["metric"]: row["status"] for row in score_rows()}
    assert status_by_metric == {"rank": "ok", "fatal": "failed"}


def test_a_timeout_also_ends_the_processes_that_the_cell_started(toy_run, write):
    write("p.py", eraser_plugin("slow", fit=[*START_CHILD, "time.sleep(600)"]))

    toy_run("--plugin=p.py", "--eraser=slow", "--timeout=3s", status=1)

    child_pid = int(Path("child").read_text())
    wait_until(lambda: not is_alive(child_pid))


@pytest.mark.parametrize(("stop_signal", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_no_process_outlives_its_run(toy_run, write, stop_signal, status):
    write("p.py", eraser_plugin("slow", fit=[*START_CHILD, STUCK_IN_C]))
    child_file = Path("child")

    with Forked("run", *TOY, "--plugin=p.py", "--jobs=2") as run:
        wait_until(lambda: child_file.exists() and child_file.read_text(), run)
        descendants = psutil.Process(run.pid).children(recursive=True)
        descendant_pids = [process.pid for process in descendants]
        run.send_signal(stop_signal)
        assert run.wait() == status

    assert int(child_file.read_text()) in descendant_pids
    wait_until(lambda: not any(is_alive(pid) for pid in descendant_pids))


def test_a_class_that_a_hook_makes_reaches_the_workers(toy_run, write):
    """A worker cannot import such a class by its name, as it would any other."""
    hook_body = 'return [type("Made", (Mine,), {"name": "made", "__module__": __name__})]'
    write("p.py", eraser_plugin("base").replace("return [Mine]", hook_body))

    toy_run("--plugin=p.py", "--jobs=2")

    assert values()["blobs", "made", 0, "rank"] == 6


def test_data_that_cannot_be_sent_still_runs_with_one_job(toy_run, write):
    # The dataset's `load` now returns data that holds a lambda, which cannot be pickled.
    new_ending = (
        "data = erasebench.Data(X, {'side': right})\n"
        "        vars(data)['odd'] = lambda: 0\n"
        "        return data"
    )
    write("toy.py", re.sub(r"return erasebench\.Data.*", new_ending, Path("toy.py").read_text()))

    assert "cannot be sent to a worker" in flowed(toy_run("--jobs=2", status=1).stdout)

    toy_run()
    assert scored_erasers() == TOY_ERASERS


def test_a_plugin_can_warn_and_use_a_pool_of_its_own(toy_run, write):
    fit = [
        "import multiprocessing, warnings",
        "answer = multiprocessing.Pool(1).apply(twice, [21])",
        "warnings.warn(str(answer))",
    ]
    write("p.py", "def twice(x): return 2 * x" + eraser_plugin("pooled", fit=fit))

    assert "Warning: 42" in toy_run("--plugin=p.py", "--eraser=pooled").stderr


def test_the_cores_are_not_oversubscribed(toy_run, write):
    """Four cores have room for two workers of two threads each."""
    fit = [
        "import torch",
        "threads = torch.get_num_threads(), os.environ['OMP_NUM_THREADS']",
        "with open('seen', 'a') as file: print(os.getpid(), *threads, file=file)",
    ]
    write("p.py", eraser_plugin("p", fit=fit))

    result = toy_run("--plugin=p.py", "--eraser=p", "--seeds=6", "--jobs=9", "--threads=2")

    assert "--jobs is lowered to 2" in result.stderr
    fit_records = [line.split() for line in Path("seen").read_text().splitlines()]
    assert len({pid for pid, *_ in fit_records}) <= 2
    assert {tuple(thread_counts) for _, *thread_counts in fit_records} == {("2", "2")}


def test_the_longest_cells_start_first(toy_run, write):
    seconds_by_eraser = {"a": 1, "b": 2, "y": 50, "z": 90}
    # Neither of the first two fits ends before the other has begun.
    wait_for_second_fit = "while len(open('fits.log').readlines()) < 2: time.sleep(0.01)"
    for name, seconds in seconds_by_eraser.items():
        estimate = f"expected_seconds = lambda *_: {seconds}"
        write(f"{name}.py", eraser_plugin(name, members=estimate, fit=wait_for_second_fit))
    plugins = [f"--plugin={name}.py" for name in seconds_by_eraser]

    toy_run(*plugins, "--jobs=2")

    first_two_fits = fits()[:2]
    assert set(first_two_fits) == {"y", "z"}


def test_a_timeout_can_be_given_from_python(toy_run, write):
    write("p.py", eraser_plugin("slow", fit="time.sleep(600)"))

    frame = erasebench.run("toy.yaml", plugins=["toy.py", "p.py"], erasers=["slow"], timeout=3)

    status_by_eraser = dict(zip(frame.eraser, frame.status, strict=True))
    assert status_by_eraser == {"original": "ok", "slow": "failed"}


def test_a_timeout_of_zero_is_refused_from_python(toy_run):
    with pytest.raises(erasebench.InputError, match=r"timeout cannot be 0: .* greater than 0"):
        erasebench.run("toy.yaml", timeout=0)


@pytest.mark.parametrize(
    "flags", ["--timeout=0", "--timeout=nan", "--max-memory=4TiB", "--jobs=0 --timeout=5"]
)
def test_a_wrong_limit_is_refused_with_the_name_of_its_flag(toy_run, flags):
    first_flag = flags.partition("=")[0]
    assert first_flag in toy_run(*flags.split(), status=2).stderr


@pytest.mark.parametrize(("threads", "is_zero_in_cell"), [(1, True), (2, False)])
def test_subnormals_are_zero_in_a_cell_of_one_thread_and_not_after(
    toy_run, write, threads, is_zero_in_cell
):
    """Subnormal numbers, which lie below `float_info.min`, are slow on some processors."""
    fit = "with open('seen', 'w') as file: file.write(str(sys.float_info.min / 2 == 0))"
    write("p.py", eraser_plugin("p", fit=fit))

    toy_run("--plugin=p.py", "--eraser=p", "--jobs=0", f"--threads={threads}")

    assert Path("seen").read_text() == str(is_zero_in_cell)
    assert sys.float_info.min / 2 > 0
