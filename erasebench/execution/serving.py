"""The inside of a worker process: it runs the cells that it is sent, and reports on them."""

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
from erasebench.evaluation.jobs import Job
from erasebench.evaluation.loading import Loaded
from erasebench.evaluation.machine import resolve_device
from erasebench.evaluation.running import run_job
from erasebench.execution.messages import Report, unpacked, unsendable
from erasebench.protocol.sources import source_key
from erasebench.registry import Registry
from erasebench.results.versions import installed_versions, version_changes

# For libraries and programs that a plugin starts later, which no thread limit reaches.
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "LOKY_MAX_CPU_COUNT",
)


def serve(connection: Connection, plugins: Sequence[Path], variables: Mapping[str, str]) -> None:
    """Each request is two messages: the data, which is empty if it is the last, and the job."""
    _settle_in(variables)
    registry = Registry(plugins)
    loaded: Any = None
    with suppress(EOFError):
        while True:
            data, message = connection.recv_bytes(), connection.recv_bytes()
            try:
                if data:
                    loaded = None  # Two datasets are never held at once.
                    loaded = unpacked(data, registry)
                job, codes = unpacked(message, registry)
            except PLUGIN_FAULTS as error:
                connection.send(unsendable(error))
                continue
            del data
            try:
                _require_same_code(codes)
                _require_same_libraries(job.versions)
                resolve_device(job.cell.settings.device)
            except InputError as error:
                connection.send(Report(fault=str(error), is_last=True))
            else:
                _run(job, loaded, connection)


def _run(job: Job, loaded: Loaded, connection: Connection) -> None:
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(job.cell.settings.threads)))
    report = Report(job.state)
    warnings.showwarning = lambda message, *_, **__: report.warnings.append(str(message))

    def send() -> None:
        report.fit, job.fit = job.fit, None
        connection.send(report)

    run_job(job, loaded, send)
    report.is_last = True
    send()


def _require_same_code(codes: Mapping[Any, str]) -> None:
    """A result is stored under the runner's code, so no other may compute it."""
    for cls, code in codes.items():
        if source_key(cls) != code:
            raise InputError(
                f"A worker has another version of {cls.name}. Install the same one on every "
                "machine, and restart the workers."
            )


def _require_same_libraries(versions: Mapping[str, str]) -> None:
    """Refuse to compute a result that the runner could never reuse, or mix with its own."""
    if changes := version_changes(versions, installed_versions(versions)):
        raise InputError(
            f"Libraries differ from this machine to a worker: {', '.join(changes)}. Install the "
            "same versions on every machine, and restart the workers."
        )


def _settle_in(variables: Mapping[str, str]) -> None:
    os.environ.clear()
    os.environ.update(variables)  # The fork server's may be older.
    os.dup2(2, 1)  # Stdout is for tables.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C the runner ends its workers.
    multiprocessing.set_start_method(None, force=True)  # A plugin's own pool gets the usual one.
    with suppress(OSError):  # When memory runs out, Linux is to end a cell and not the runner.
        Path("/proc/self/oom_score_adj").write_text("500")
    if sys.platform != "win32":
        os.setpgid(0, 0)  # So that whatever a plugin starts can be ended with it.
    _die_with_runner()


def _die_with_runner() -> None:
    runner = multiprocessing.parent_process()
    assert runner is not None
    if sys.platform == "linux":
        import fcntl

        # The kernel signals the group when this pipe closes, even if C code holds the GIL.
        with suppress(OSError):
            fcntl.fcntl(runner.sentinel, fcntl.F_SETOWN, -os.getpid())
            fcntl.fcntl(runner.sentinel, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(runner.sentinel, fcntl.F_SETFL, os.O_ASYNC)

    def watch() -> None:
        runner.join()
        if sys.platform != "win32":
            os.killpg(0, signal.SIGKILL)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
