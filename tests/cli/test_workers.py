"""Cells in worker processes: what they survive, and that they change no score."""

import functools
import signal
import sys
from pathlib import Path

import psutil
import pytest

import erasebench
from processes import TOY, Forked, is_alive, wait_until
from toys import eraser_plugin, fits, flowed, score_rows, values

OTHERS = {"original", "random", "leace", "inlp"}
# It holds the GIL for years, so no thread of its process can act.
STUCK_IN_C = "__import__('re').match('(a*)*b', 'a' * 99)"
START_CHILD = "open('child', 'w').write(str(__import__('subprocess').Popen(['sleep', '600']).pid))"


@pytest.fixture
def toy_run(toy_run):
    return functools.partial(toy_run, "--jobs=1")


@pytest.fixture(autouse=True)
def _four_cores(monkeypatch):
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
    fit = f"os.path.exists('broken') and {fault}; self.w_ = np.random.rand(6)"
    write("p.py", eraser_plugin("frail", fit=fit, transform="return X * self.w_"))
    marker = write("broken", "")
    assert reason in flowed(toy_run("--plugin=p.py", f"--jobs={jobs}", *flags, status=1).stdout)
    assert {key[1] for key in values()} == OTHERS

    marker.unlink()
    assert "4 stored, 1 to run" in toy_run("--plugin=p.py", f"--jobs={jobs}").stderr
    toy_run("--plugin=p.py", "--jobs=0", "--out=unbroken")
    assert values() == values("unbroken")


def test_scores_that_came_before_a_crash_are_kept(toy_run, write):
    write(
        "m.py",
        """
        import os, erasebench
        class Fatal(erasebench.Metric):
            name, higher_is_better = "fatal", True
            def score(self, evaluation):
                os._exit(1)
        @erasebench.hookimpl
        def erasebench_metrics():
            return [Fatal]
        """,
    )
    toy_run("--plugin=m.py", "--metric=rank", "--metric=fatal", "--eraser=original", status=1)
    assert {row["metric"]: row["status"] for row in score_rows()} == {
        "rank": "ok",
        "fatal": "failed",
    }


def test_a_timeout_ends_what_the_cell_started(toy_run, write):
    write("p.py", eraser_plugin("slow", fit=f"{START_CHILD}; time.sleep(600)"))
    toy_run("--plugin=p.py", "--eraser=slow", "--timeout=3s", status=1)
    wait_until(lambda: not is_alive(int(Path("child").read_text())))


@pytest.mark.parametrize(("how", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_no_process_outlives_its_run(toy_run, write, how, status):
    write("p.py", eraser_plugin("slow", fit=f"{START_CHILD}; {STUCK_IN_C}"))
    with Forked("run", *TOY, "--plugin=p.py", "--jobs=2") as run:
        wait_until(lambda: Path("child").exists() and Path("child").read_text(), run)
        family = [each.pid for each in psutil.Process(run.pid).children(recursive=True)]
        run.send_signal(how)
        assert run.wait() == status
    assert int(Path("child").read_text()) in family
    wait_until(lambda: not any(map(is_alive, family)))


def test_a_class_that_a_hook_makes_reaches_the_workers(toy_run, write):
    made = 'return [type("Made", (Mine,), {"name": "made", "__module__": __name__})]'
    write("p.py", eraser_plugin("base").replace("return [Mine]", made))
    toy_run("--plugin=p.py", "--jobs=2")
    assert values()["blobs", "made", 0, "rank"] == 6


def test_data_that_cannot_be_sent_still_runs_with_one_job(toy_run, write):
    odd = "data = erasebench.Data(X, {'side': right}); vars(data)['odd'] = lambda: 0; return data #"
    write("toy.py", Path("toy.py").read_text().replace("return erasebench.Data", odd))
    assert "cannot be sent to a worker" in flowed(toy_run("--jobs=2", status=1).stdout)
    toy_run()
    assert {key[1] for key in values()} == OTHERS


def test_a_plugin_can_warn_and_use_a_pool_of_its_own(toy_run, write):
    fit = "import multiprocessing as m, warnings; warnings.warn(str(m.Pool(1).apply(twice, [21])))"
    write("p.py", "def twice(x): return 2 * x" + eraser_plugin("pooled", fit=fit))
    assert "Warning: 42" in toy_run("--plugin=p.py", "--eraser=pooled").stderr


def test_the_cores_are_not_oversubscribed(toy_run, write):
    threads = "__import__('torch').get_num_threads(), os.environ['OMP_NUM_THREADS']"
    write("p.py", eraser_plugin("p", fit=f"print(os.getpid(), {threads}, file=open('seen', 'a'))"))
    shown = toy_run("--plugin=p.py", "--eraser=p", "--seeds=6", "--jobs=9", "--threads=2").stderr
    assert "--jobs is lowered to 2" in shown
    seen = [line.split() for line in Path("seen").read_text().splitlines()]
    assert len({pid for pid, *_ in seen}) <= 2
    assert {tuple(rest) for _, *rest in seen} == {("2", "2")}


def test_the_longest_cells_start_first(toy_run, write):
    for name, seconds in {"a": 1, "b": 2, "y": 50, "z": 90}.items():
        guess = f"expected_seconds = lambda *_: {seconds}"
        # Neither of the first two ends before the other has begun.
        meet = "while len(open('fits.log').readlines()) < 2: time.sleep(0.01)"
        write(f"{name}.py", eraser_plugin(name, members=guess, fit=meet))
    toy_run(*(f"--plugin={name}.py" for name in "abyz"), "--jobs=2")
    assert set(fits()[:2]) == {"y", "z"}


def test_python_takes_the_limits_too(toy_run, write):
    write("p.py", eraser_plugin("slow", fit="time.sleep(600)"))
    frame = erasebench.run("toy.yaml", plugins=["toy.py", "p.py"], erasers=["slow"], timeout=3)
    assert dict(zip(frame.eraser, frame.status, strict=True)) == {
        "original": "ok",
        "slow": "failed",
    }
    with pytest.raises(erasebench.InputError, match=r"timeout cannot be 0: .* greater than 0"):
        erasebench.run("toy.yaml", timeout=0)


@pytest.mark.parametrize(
    "flags", ["--timeout=0", "--timeout=nan", "--max-memory=4TiB", "--jobs=0 --timeout=5"]
)
def test_a_wrong_limit_is_refused(toy_run, flags):
    assert flags.partition("=")[0] in toy_run(*flags.split(), status=2).stderr


@pytest.mark.parametrize(("threads", "seen"), [(1, "True"), (2, "False")])
def test_subnormals_are_zero_in_a_cell_and_not_after(toy_run, write, threads, seen):
    fit = "print(sys.float_info.min / 2 == 0, end='', file=open('seen', 'w'), flush=True)"
    write("p.py", eraser_plugin("p", fit=fit))
    toy_run("--plugin=p.py", "--eraser=p", "--jobs=0", f"--threads={threads}")
    assert Path("seen").read_text() == seen
    assert sys.float_info.min / 2 > 0
