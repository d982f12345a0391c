"""Run cells on a real Dask scheduler and two workers, on loopback. Each has a folder of its own.

A cell is one eraser on one dataset with one seed. A worker runs each cell in a child process.
`toy_run` calls `erasebench run` on a small made-up suite, and `values()` returns its scores by
(dataset, eraser, seed, metric). `Forked` and `running` start the command in another process.
"""

import functools
import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

import erasebench
from manual import follow
from processes import TOY, Forked, is_alive, running, wait_until
from toys import eraser_plugin, flowed, score_rows, values
from upgrades import installing

DASK = [sys.executable, "-m", "dask"]
ON_LOOPBACK = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]

# A plugin whose metric returns the number in the data file factor.txt.
FILE_READING_METRIC = """
import erasebench

class Read(erasebench.Metric):
    name = "read"
    higher_is_better = True
    files = (erasebench.DataFile(path="factor.txt", url="", sha256=None, megabytes=None),)

    def score(self, evaluation):
        return int(self.files[0].get().read_text())

@erasebench.hookimpl
def erasebench_metrics():
    return [Read]
"""


@dataclass
class Cluster:
    """A running Dask cluster: its scheduler's address, scheduler file and process."""

    address: str
    scheduler_file: Path
    scheduler: subprocess.Popen

    @property
    def flag(self):
        """The flag that sends a run's cells to this cluster."""
        return f"--scheduler={self.address}"


@pytest.fixture
def toy_run(toy_run):
    """Return the usual `toy_run`, but with one worker process instead of none."""
    return functools.partial(toy_run, "--jobs=1")


@contextmanager
def dask_process(folder, *arguments):
    """Run a `dask` command in a new folder, and kill it and its children when the block ends.

    The process is offline, and has an empty cache and no data folder.
    """
    folder.mkdir()
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith("ERASEBENCH")
    }
    environment |= {"ERASEBENCH_CACHE": str(folder / "cache"), "ERASEBENCH_OFFLINE": "1"}
    command = [*DASK, *arguments, *ON_LOOPBACK]
    with subprocess.Popen(command, cwd=folder, env=environment, start_new_session=True) as process:
        try:
            yield process
        finally:
            os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def dask_cluster(folder, workers, *worker_flags):
    """Start a scheduler and this many workers, yield their `Cluster`, and then kill them."""
    file = folder / "scheduler.json"
    with ExitStack() as stack:
        command = ["scheduler", "--port=0", f"--scheduler-file={file}"]
        scheduler = stack.enter_context(dask_process(folder / "scheduler", *command))
        wait_until(lambda: file.exists() and file.read_text().endswith("}"), scheduler)
        address = json.loads(file.read_text())["address"]
        for number in range(workers):
            command = ["worker", address, "--nthreads=1", "--local-directory=.", *worker_flags]
            stack.enter_context(dask_process(folder / f"worker-{number}", *command))
        yield Cluster(address, file, scheduler)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Yield a cluster of two workers, which this file's tests share."""
    with dask_cluster(tmp_path_factory.mktemp("dask"), workers=2) as shared_cluster:
        yield shared_cluster


@pytest.mark.slow
def test_the_manuals_dask_example_runs(cluster, cli):
    flags = ["--dataset=synthetic:rows=300", "--eraser=leace", "--metric=rank", "--jobs=1"]
    follow(cli, "docs/clusters.md", "Dask", swaps={"tcp://HOST:8786": cluster.address}, run=flags)
    assert values()["synthetic:rows=300", "leace", 0, "rank"] > 0


def write_stalling_eraser(write):
    """Write p.py, whose eraser hangs in its first fit, and only in that one.

    Before it hangs, it writes the ids of its process and of its Dask worker to the file `pids`.
    """
    pids_file = str(Path("pids").resolve())
    fit = [
        "import multiprocessing",
        f"if not os.path.exists({pids_file!r}):",
        f"    with open({pids_file!r}, 'w') as file:",
        "        print(os.getpid(), multiprocessing.parent_process().pid, file=file)",
        "    time.sleep(600)",
        "self.w_ = np.random.rand(6)",
    ]
    write("p.py", eraser_plugin("slow", fit=fit, transform="return X * self.w_"))


def wait_for_stall(run):
    """Wait until the stalling eraser hangs, and return the process ids of its cell and worker."""
    pids_file = Path("pids")
    wait_until(lambda: pids_file.exists() and pids_file.read_text(), run)
    return [int(pid) for pid in pids_file.read_text().split()]


def test_a_cluster_gives_the_scores_of_one_job_with_no_shared_disk(
    cluster, toy_run, write, monkeypatch
):
    """The workers must be sent the plugins, a module that one imports, and a metric's data file."""
    data_folder = write("data/factor.txt", "7").parent
    monkeypatch.setenv("ERASEBENCH_DATA", str(data_folder))
    write("m.py", FILE_READING_METRIC)
    write("mine/cut_helper.py", "KEPT = 4")
    # Until the file `here` exists, the eraser insists on a copy of its helper in a worker's folder.
    fit = "assert 'worker-' in cut_helper.__file__ or os.path.exists('here')"
    eraser_source = eraser_plugin("cut", fit=fit, transform="return X[:, :cut_helper.KEPT]")
    write("mine/p.py", "import cut_helper" + eraser_source)
    flags = ["--plugin=mine/p.py", "--plugin=m.py", "--seeds=2", "--metric=read"]
    flags += ["--metric=alignment", "--metric=leakage", "--attacker=mlp"]
    flags += ["--eraser=cut", "--eraser=kram:epochs=3"]

    toy_run(*flags, cluster.flag)
    assert not Path("fits.log").exists()  # A fit in this folder would have written that file.

    write("here", "")
    toy_run(*flags, "--out=here-out")
    assert values() == values("here-out")
    assert values()["blobs", "cut", 1, "read"] == 7


def test_faults_on_a_cluster_fail_only_their_cells(cluster, toy_run, write):
    fault_by_eraser = {"exits": "os._exit(3)", "hangs": "time.sleep(600)", "raises": "1 / 0"}
    for name, fault in fault_by_eraser.items():
        write(f"{name}.py", eraser_plugin(name, fit=fault))
    plugins = [f"--plugin={name}.py" for name in fault_by_eraser]

    toy_run(*plugins, f"--scheduler={cluster.scheduler_file}", "--timeout=3", status=1)

    reasons = {row["eraser"]: row["reason"] for row in score_rows() if row["status"] == "failed"}
    assert reasons.keys() == fault_by_eraser.keys()
    assert "status 3" in reasons["exits"]
    assert "after 3 s" in reasons["hangs"]
    traceback_file = next(Path().rglob("raises/*.traceback.txt"))
    assert "1 / 0" in traceback_file.read_text()


def test_a_cell_whose_worker_is_killed_runs_again(cluster, toy_run, write):
    write_stalling_eraser(write)
    with Forked("run", *TOY, "--plugin=p.py", cluster.flag) as run:
        cell_pid, worker_pid = wait_for_stall(run)
        os.kill(worker_pid, signal.SIGKILL)
        assert run.wait() == 0, run.communicate()
    wait_until(lambda: not is_alive(cell_pid))
    toy_run("--plugin=p.py", "--out=unbroken")
    assert values() == values("unbroken")


@pytest.mark.parametrize(
    "stop_signal", [pytest.param(signal.SIGINT, marks=pytest.mark.slow), signal.SIGKILL]
)
def test_no_cell_outlives_its_run_on_a_cluster(cluster, toy_run, write, stop_signal):
    write_stalling_eraser(write)
    with Forked("run", *TOY, "--plugin=p.py", cluster.flag) as run:
        cell_pid, worker_pid = wait_for_stall(run)
        run.send_signal(stop_signal)
        assert "Traceback" not in run.communicate()[1]
    wait_until(lambda: not is_alive(cell_pid))
    assert is_alive(worker_pid)


def test_a_worker_without_the_device_computes_nothing(cluster, toy_run):
    result = toy_run(cluster.flag, "--eraser=original", "--device=cuda:99", status=1)

    assert "'cuda:99' is not available" in flowed(result.stdout)


def test_a_worker_with_other_code_computes_nothing(cluster, toy_run, monkeypatch):
    monkeypatch.setattr("erasebench.execution.cluster.source_hash", lambda cls: "other")

    result = toy_run(cluster.flag, "--eraser=original", status=1)

    assert "A worker has another version of" in flowed(result.stdout)


def test_a_worker_with_other_libraries_computes_nothing(cluster, toy_run, monkeypatch):
    with installing(monkeypatch) as install:
        install("torch", "99.0")
        shown = toy_run(cluster.flag, "--eraser=original", status=1).stdout
    assert "Libraries differ from this machine to a worker: torch 99.0 to" in flowed(shown)
    assert values() == {}


def test_own_data_runs_on_a_cluster_from_python(cluster, table, fast):
    arguments = {"data": table, "concept": "gender", "erasers": ["leace"]}

    on_cluster = erasebench.run("fast.yaml", **arguments, scheduler=cluster.address)
    local = erasebench.run("fast.yaml", **arguments, out="here")

    assert on_cluster.score.tolist() == local.score.tolist()


@pytest.mark.slow
def test_a_lost_scheduler_ends_the_run_and_its_cells(toy_run, write, tmp_path):
    write_stalling_eraser(write)
    with (
        dask_cluster(tmp_path, 1, "--no-nanny") as doomed_cluster,
        running("run", *TOY, "--plugin=p.py", doomed_cluster.flag) as run,
    ):
        cell_pid, _ = wait_for_stall(run)
        doomed_cluster.scheduler.kill()
        message = run.communicate()[1]
        wait_until(lambda: not is_alive(cell_pid))
    assert run.returncode == 2
    assert "the same command resumes" in message
    assert "Traceback" not in message


def test_a_wrong_address_or_a_missing_extra_is_named(toy_run, monkeypatch):
    monkeypatch.setattr("erasebench.execution.cluster._CONNECT_SECONDS", 0.2)
    assert "with a port" in toy_run("--scheduler=127.0.0.1", status=2).stderr
    assert "no scheduler file" in toy_run("--scheduler=toy.yaml", status=2).stderr

    with socket.socket() as silent_socket:
        silent_socket.bind(("127.0.0.1", 0))  # It holds a port, and does not listen on it.
        flag = f"--scheduler=tcp://127.0.0.1:{silent_socket.getsockname()[1]}"
        assert "No Dask scheduler answers" in toy_run(flag, status=2).stderr

        monkeypatch.setitem(sys.modules, "distributed", None)  # This makes its import fail.
        assert 'pip install ".[dask]"' in toy_run(flag, status=2).stderr
