"""Start a worker process, send it jobs, hold it to its limits, and end it.

A *job* is the work that is left for one cell, which is one method on one dataset with one seed.
The process sends a `JobReport` after each step. `worker_process.py` has the code that runs in it.
"""

import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from erasebench.execution.messages import JobReport

# The limits are checked this often.
_POLL_SECONDS = 0.05
# A process whose pipe has closed gets this long to exit, so that its status can be read.
_EXIT_SECONDS = 5


class Limits(NamedTuple):
    """The time and the memory that one cell may take. None is no limit."""

    seconds: float | None
    gigabytes: float | None


class Worker:
    """A process that runs one job at a time.

    If it crashes or breaks a limit it is ended, and the job keeps what had been reported.
    `variables` are the process's environment variables.
    """

    def __init__(
        self,
        plugin_files: Sequence[Path],
        limits: Limits,
        variables: Mapping[str, str] = os.environ,
    ) -> None:
        #: The dataset that the process was last sent. Whoever sends jobs keeps this up to date.
        self.last_data: object = None
        self._limits = limits
        self._report = JobReport()
        self._job_start: float | None = None
        self._is_stopped = False

        # A fork of this process could inherit locked thread pools. A fork server has none, and
        # pays for the imports only once.
        start_method = "forkserver" if sys.platform == "linux" else "spawn"
        context: Any = multiprocessing.get_context(start_method)
        context.set_forkserver_preload(["erasebench.execution.preload"])
        self._connection, worker_end = context.Pipe()
        self._process = context.Process(
            target=_serve, args=(worker_end, plugin_files, dict(variables))
        )
        self._process.start()
        worker_end.close()

    def send(self, data: bytes, job: bytes) -> None:
        """Start a pickled job on pickled data. If `data` is empty, the last job's is reused."""
        self._report = JobReport()
        self._job_start = None
        with suppress(OSError):  # The process has died, which `poll` will find.
            self._connection.send_bytes(data)
            self._connection.send_bytes(job)

    def poll(self) -> JobReport | None:
        """Return the job's last report if it has ended, or None while it runs.

        If the process has died or broken a limit, it is stopped, and `report.fault` says why.
        """
        try:
            self._receive_reports()
        except (EOFError, OSError):
            self._process.join(_EXIT_SECONDS)
            return self._abort(_describe_exit(self._process.exitcode))
        if self._report.is_last:
            return self._report
        # A child of a dead process may still hold the pipe open, so that reading raised nothing.
        if not self._process.is_alive() and not self._connection.poll():
            return self._abort(_describe_exit(self._process.exitcode))
        fault = self._broken_limit()
        if fault:
            return self._abort(fault)
        return None

    def stop(self) -> None:
        """Kill the process and all that it started. Calling this again does nothing."""
        if self._is_stopped:
            return
        self._is_stopped = True
        if sys.platform != "win32":
            with suppress(OSError):  # It has no process group yet, or no longer.
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.join()
        self._connection.close()

    @property
    def _job_seconds(self) -> float:
        """The time since the job began. Starting the process and sending data do not count."""
        if self._job_start is None:
            return 0.0
        return time.monotonic() - self._job_start

    def _receive_reports(self) -> None:
        """Read all waiting reports, and keep the latest. A fit is sent once, so carry it over."""
        while not self._report.is_last and self._connection.poll():
            report = self._connection.recv()
            report.fit = report.fit or self._report.fit
            self._report = report
            if report.state:
                self._job_start = time.monotonic() - report.state.seconds

    def _broken_limit(self) -> str:
        """Return a message if the job has taken too much time or memory, or an empty string."""
        seconds, gigabytes = self._limits
        if seconds and self._job_seconds > seconds:
            return (
                f"The cell was stopped after {seconds:g} s. Raise --timeout, or lower its budget."
            )
        if gigabytes and self._resident_bytes() > gigabytes * 1e9:
            return (
                f"The cell was stopped for taking more than {gigabytes:g} GB of memory. Raise "
                "--max-memory; the libraries alone take about 0.4 GB."
            )
        return ""

    def _resident_bytes(self) -> int:
        """Return the resident memory of the process and its children."""
        total = 0
        with suppress(psutil.Error):  # The process or a child has just ended.
            parent = psutil.Process(self._process.pid)
            for process in (parent, *parent.children(recursive=True)):
                total += process.memory_info().rss
        return total

    def _abort(self, fault: str) -> JobReport:
        """Stop the process, and return its latest report with `fault` as the error message."""
        self._report.fault = fault
        if self._report.state:
            self._report.state.seconds = self._job_seconds
        self.stop()
        return self._report


def wait_for(workers: Sequence[Worker]) -> None:
    """Block until one of the workers has sent a report, or it is time to check the limits again."""
    wait([worker._connection for worker in workers], _POLL_SECONDS)


def _serve(
    connection: Connection, plugin_files: Sequence[Path], variables: Mapping[str, str]
) -> None:
    """Run the worker's loop. It is imported late, so that Dask's own processes need no torch."""
    from erasebench.execution.worker_process import serve

    serve(connection, plugin_files, variables)


def _describe_exit(exit_code: int | None) -> str:
    """Explain why a process ended without a result. A negative code is the number of a signal."""
    if exit_code is None or exit_code >= 0:
        return f"The cell's process ended with status {exit_code}, and gave no result."
    message = f"The cell's process was ended by {signal.Signals(-exit_code).name}."
    if -exit_code == signal.SIGKILL:
        message += " It may have run out of memory."
    return message
