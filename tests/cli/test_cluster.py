"""Cells on a real Dask scheduler and two workers, on loopback. Each has its own folder."""

import functools
import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

import erasebench
from manual import follow
from processes import TOY, Forked, is_alive, running, wait_until
from toys import eraser_plugin, flowed, score_rows, values
from upgrades import installing

DASK = [sys.executable, "-m", "dask"]
ON_LOOPBACK = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]


@pytest.fixture
def toy_run(toy_run):
    return functools.partial(toy_run, "--jobs=1")


@contextmanager
def started(folder, *arguments):
    folder.mkdir()
    variables = {name: v for name, v in os.environ.items() if not name.startswith("ERASEBENCH")}
    variables |= {"ERASEBENCH_CACHE": str(folder / "cache"), "ERASEBENCH_OFFLINE": "1"}
    command = [*DASK, *arguments, *ON_LOOPBACK]
    with subprocess.Popen(command, cwd=folder, env=variables, start_new_session=True) as process:
        try:
            yield process
        finally:
            os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def dask_cluster(folder, workers, *more):
    file = folder / "scheduler.json"
    with ExitStack() as stack:
        flags = ["scheduler", "--port=0", f"--scheduler-file={file}"]
        scheduler = stack.enter_context(started(folder / "scheduler", *flags))
        wait_until(lambda: file.exists() and file.read_text().endswith("}"), scheduler)
        address = json.loads(file.read_text())["address"]
        for number in range(workers):
            flags = ["worker", address, "--nthreads=1", "--local-directory=.", *more]
            stack.enter_context(started(folder / f"worker-{number}", *flags))
        yield SimpleNamespace(
            address=address, flag=f"--scheduler={address}", file=file, scheduler=scheduler
        )


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with dask_cluster(tmp_path_factory.mktemp("dask"), workers=2) as made:
        yield made


def test_the_manuals_command(cluster, cli):
    flags = ["--dataset=synthetic:rows=300", "--eraser=leace", "--metric=rank", "--jobs=1"]
    follow(cli, "docs/clusters.md", "Dask", swaps={"tcp://HOST:8786": cluster.address}, run=flags)
    assert values()["synthetic:rows=300", "leace", 0, "rank"] > 0


def stalling(write):
    """An eraser that hangs the first time, after it has written down its process and its host's."""
    host = "__import__('multiprocessing').parent_process().pid"
    mark = repr(str(Path("pids").resolve()))
    note = f"print(os.getpid(), {host}, file=open({mark}, 'w'), flush=True)"
    stall = f"os.path.exists({mark}) or {note} or time.sleep(600); self.w_ = np.random.rand(6)"
    write("p.py", eraser_plugin("slow", fit=stall, transform="return X * self.w_"))


def stalled(run):
    wait_until(lambda: Path("pids").exists() and Path("pids").read_text(), run)
    return [int(each) for each in Path("pids").read_text().split()]


def test_a_cluster_gives_the_scores_of_one_job_with_no_shared_disk(
    cluster, toy_run, write, monkeypatch
):
    monkeypatch.setenv("ERASEBENCH_DATA", str(write("data/factor.txt", "7").parent))
    write("mine/cut_helper.py", "KEPT = 4")
    fit = "assert 'worker-' in cut_helper.__file__ or os.path.exists('here')"
    cut = eraser_plugin("cut", fit=fit, transform="return X[:, :cut_helper.KEPT]")
    write("mine/p.py", "import cut_helper" + cut)
    write(
        "m.py",
        """
        import erasebench
        class Read(erasebench.Metric):
            name, higher_is_better = "read", True
            files = (erasebench.DataFile(path="factor.txt", url="", sha256=None, megabytes=None),)
            def score(self, evaluation):
                return int(self.files[0].get().read_text())
        @erasebench.hookimpl
        def erasebench_metrics():
            return [Read]
        """,
    )
    flags = ["--plugin=mine/p.py", "--plugin=m.py", "--seeds=2", "--metric=read"]
    flags += ["--metric=alignment", "--metric=leakage", "--attacker=mlp"]
    flags += ["--eraser=cut", "--eraser=kram:epochs=3"]
    toy_run(*flags, cluster.flag)
    assert not Path("fits.log").exists()
    write("here", "")
    toy_run(*flags, "--out=here-out")
    assert values() == values("here-out")
    assert values()["blobs", "cut", 1, "read"] == 7


def test_faults_on_a_cluster_fail_only_their_cells(cluster, toy_run, write):
    faults = {"exits": "os._exit(3)", "hangs": "time.sleep(600)", "raises": "1 / 0"}
    flags = [f"--plugin={write(f'{n}.py', eraser_plugin(n, fit=fit))}" for n, fit in faults.items()]
    toy_run(*flags, f"--scheduler={cluster.file}", "--timeout=3", status=1)
    reasons = {row["eraser"]: row["reason"] for row in score_rows() if row["status"] == "failed"}
    assert reasons.keys() == faults.keys()
    assert "status 3" in reasons["exits"]
    assert "after 3 s" in reasons["hangs"]
    assert "1 / 0" in next(Path().rglob("raises/*.traceback.txt")).read_text()


def test_a_cell_whose_worker_is_killed_runs_again(cluster, toy_run, write):
    stalling(write)
    with Forked("run", *TOY, "--plugin=p.py", cluster.flag) as run:
        cell, host = stalled(run)
        os.kill(host, signal.SIGKILL)
        assert run.wait() == 0, run.communicate()
    wait_until(lambda: not is_alive(cell))
    toy_run("--plugin=p.py", "--out=unbroken")
    assert values() == values("unbroken")


@pytest.mark.parametrize(
    "how", [pytest.param(signal.SIGINT, marks=pytest.mark.slow), signal.SIGKILL]
)
def test_no_cell_outlives_its_run_on_a_cluster(cluster, toy_run, write, how):
    stalling(write)
    with Forked("run", *TOY, "--plugin=p.py", cluster.flag) as run:
        cell, host = stalled(run)
        run.send_signal(how)
        assert "Traceback" not in run.communicate()[1]
    wait_until(lambda: not is_alive(cell))
    assert is_alive(host)


def test_a_worker_with_other_code_or_no_such_device_computes_nothing(cluster, toy_run, monkeypatch):
    shown = toy_run(cluster.flag, "--eraser=original", "--device=cuda:99", status=1).stdout
    assert "'cuda:99' is not available" in flowed(shown)
    monkeypatch.setattr("erasebench.execution.cluster.source_hash", lambda cls: "other")
    shown = toy_run(cluster.flag, "--eraser=original", status=1).stdout
    assert "A worker has another version of" in flowed(shown)


def test_a_worker_with_other_libraries_computes_nothing(cluster, toy_run, monkeypatch):
    with installing(monkeypatch) as install:
        install("torch", "99.0")
        shown = toy_run(cluster.flag, "--eraser=original", status=1).stdout
    assert "Libraries differ from this machine to a worker: torch 99.0 to" in flowed(shown)
    assert values() == {}


def test_own_data_runs_on_a_cluster_from_python(cluster, table, fast):
    call = {"data": table, "concept": "gender", "erasers": ["leace"]}
    there = erasebench.run("fast.yaml", **call, scheduler=cluster.address)
    assert there.score.tolist() == erasebench.run("fast.yaml", **call, out="here").score.tolist()


@pytest.mark.slow
def test_a_lost_scheduler_ends_the_run_and_its_cells(toy_run, write, tmp_path):
    stalling(write)
    with (
        dask_cluster(tmp_path, 1, "--no-nanny") as lost,
        running("run", *TOY, "--plugin=p.py", lost.flag) as run,
    ):
        cell, _ = stalled(run)
        lost.scheduler.kill()
        message = run.communicate()[1]
        wait_until(lambda: not is_alive(cell))
    assert run.returncode == 2
    assert "the same command resumes" in message
    assert "Traceback" not in message


def test_a_wrong_address_or_a_missing_extra_is_named(toy_run, monkeypatch):
    monkeypatch.setattr("erasebench.execution.cluster._CONNECT_SECONDS", 0.2)
    for wrong, cause in {"127.0.0.1": "with a port", "toy.yaml": "no scheduler file"}.items():
        assert cause in toy_run(f"--scheduler={wrong}", status=2).stderr
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        flag = f"--scheduler=tcp://127.0.0.1:{unused.getsockname()[1]}"
        assert "No Dask scheduler answers" in toy_run(flag, status=2).stderr
        monkeypatch.setitem(sys.modules, "distributed", None)
        assert 'pip install ".[dask]"' in toy_run(flag, status=2).stderr
