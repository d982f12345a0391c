"""The code inside a worker process, which runs the jobs that it is sent and reports on them.

A *job* is the work that is left for one cell, which is one method on one dataset with one seed.
The *runner* is the process that planned the jobs and stores their results. `worker.py` has the
runner's side of the pipe.
"""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from erasebench.errors import PLUGIN_FAULTS, InputError
from erasebench.evaluation.devices import resolve_device
from erasebench.evaluation.job_runner import run_job
from erasebench.evaluation.jobs import Job
from erasebench.evaluation.loader import LoadedData
from erasebench.execution.messages import JobReport, unpickle_message, unsendable_report
from erasebench.protocol.sources import source_hash
from erasebench.registry import Registry
from erasebench.results.versions import installed_versions, version_changes

# These limit the threads of libraries that a plugin loads later, and of programs that it starts.
# threadpoolctl reaches only the libraries that are already loaded.
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "LOKY_MAX_CPU_COUNT",
)


def serve(
    connection: Connection, plugin_files: Sequence[Path], variables: Mapping[str, str]
) -> None:
    """Run jobs from the connection, with these environment variables, until the runner closes it.

    Each job comes as two messages. The first is its dataset, or is empty if the last job had the
    same one. The second is the job, with the hashes that its classes' source must have.
    """
    _set_up_process(variables)
    registry = Registry(plugin_files)
    loaded: Any = None
    with suppress(EOFError):
        while True:
            data_message = connection.recv_bytes()
            job_message = connection.recv_bytes()
            try:
                if data_message:
                    loaded = None  # Free the last dataset first, so that two are never held.
                    loaded = unpickle_message(data_message, registry)
                job, source_hashes = unpickle_message(job_message, registry)
            except PLUGIN_FAULTS as error:
                connection.send(unsendable_report(error))
                continue
            del data_message
            try:
                # Libraries come first, since another release of Python may hash source otherwise.
                _require_same_libraries(job.versions)
                _require_same_code(source_hashes)
                resolve_device(job.cell.settings.device)  # Raises if this machine lacks it.
            except InputError as error:
                connection.send(JobReport(fault=str(error), is_last=True))
            else:
                _run_and_report(job, loaded, connection)


def _run_and_report(job: Job, loaded: LoadedData, connection: Connection) -> None:
    """Run a job, and send a report after each step, so that a crash loses only the current one."""
    for name in _THREAD_VARIABLES:
        os.environ[name] = str(job.cell.settings.threads)
    report = JobReport(job.state)
    warnings.showwarning = lambda message, *_, **__: report.warnings.append(str(message))

    def send_report() -> None:
        """Send the job's state, with its new fit if that has not been sent yet."""
        report.fit = job.fit
        job.fit = None
        connection.send(report)

    run_job(job, loaded, after_step=send_report)
    report.is_last = True
    send_report()


def _require_same_code(source_hashes: Mapping[Any, str]) -> None:
    """Raise `InputError` if a class's source here has another hash than it has for the runner.

    The result would otherwise be stored as if the runner's code had computed it.
    """
    for cls, expected in source_hashes.items():
        if source_hash(cls) != expected:
            raise InputError(
                f"A worker has another version of {cls.name}. Install the same one on every "
                "machine, and restart the workers."
            )


def _require_same_libraries(versions: Mapping[str, str]) -> None:
    """Raise `InputError` if a library has another release here than the runner's `versions`."""
    changes = version_changes(versions, installed_versions(versions))
    if changes:
        raise InputError(
            f"Libraries differ from this machine to a worker: {', '.join(changes)}. Install the "
            "same versions on every machine, and restart the workers."
        )


def _set_up_process(variables: Mapping[str, str]) -> None:
    """Give this process the runner's environment, and put the runner in charge of ending it."""
    # The fork server's variables may be older than the runner's.
    os.environ.clear()
    os.environ.update(variables)
    os.dup2(2, 1)  # Stdout is for tables, so all that a plugin prints goes to stderr.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C the runner ends its workers.
    multiprocessing.set_start_method(None, force=True)  # A plugin's own pool gets the usual one.
    with suppress(OSError):  # When memory runs out, Linux is to end a cell and not the runner.
        Path("/proc/self/oom_score_adj").write_text("500")
    if sys.platform != "win32":
        os.setpgid(0, 0)  # In a group of its own, whatever a plugin starts can be ended with it.
    _exit_with_runner()


def _exit_with_runner() -> None:
    """Arrange for this process and its children to be killed as soon as the runner is gone."""
    runner = multiprocessing.parent_process()
    assert runner is not None
    if sys.platform == "linux":
        import fcntl

        # The kernel signals the group when this pipe closes, even if C code holds the GIL.
        with suppress(OSError):
            fcntl.fcntl(runner.sentinel, fcntl.F_SETOWN, -os.getpid())
            fcntl.fcntl(runner.sentinel, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(runner.sentinel, fcntl.F_SETFL, os.O_ASYNC)

    def watch_runner() -> None:
        """Wait for the runner to end, and then kill this process's group."""
        runner.join()
        if sys.platform != "win32":
            os.killpg(0, signal.SIGKILL)
        os._exit(1)

    threading.Thread(target=watch_runner, daemon=True).start()
