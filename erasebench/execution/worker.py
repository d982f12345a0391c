"""A worker process from the outside: send it a cell, hold it to its limits, and end it."""

import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

import psutil

from erasebench.execution.messages import Report

_POLL_SECONDS = 0.05
#: For each cell: seconds, and gigabytes.
Limits = tuple[float | None, float | None]


class Worker:
    """One that crashes or breaks a limit is ended. What it had reported stays."""

    def __init__(
        self, plugins: Sequence[Path], limits: Limits, variables: Mapping[str, str] = os.environ
    ) -> None:
        # A fork of this process could inherit locked thread pools. A fork server has none, and
        # pays for the imports only once.
        context: Any = multiprocessing.get_context(
            "forkserver" if sys.platform == "linux" else "spawn"
        )
        context.set_forkserver_preload(["erasebench.execution.preload"])
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, plugins, dict(variables)))
        self._process.start()
        theirs.close()
        self._limits = limits
        self._report = Report()
        self._start: float | None = None
        self._is_stopped = False
        #: Whatever tells its owner which data it has.
        self.holds: object = None

    def send(self, data: bytes, job: bytes) -> None:
        self._report, self._start = Report(), None
        with suppress(OSError):  # It has died, which `result` will find.
            self._connection.send_bytes(data)
            self._connection.send_bytes(job)

    def result(self) -> Report | None:
        """None while the cell runs."""
        try:
            while not self._report.is_last and self._connection.poll():
                fit, self._report = self._report.fit, self._connection.recv()
                self._report.fit = self._report.fit or fit
                if found := self._report.found:
                    self._start = time.monotonic() - found.seconds
        except (EOFError, OSError):
            self._process.join(5)
            return self._end(_death(self._process.exitcode))
        if self._report.is_last:
            return self._report
        if not self._process.is_alive() and not self._connection.poll():  # Its child has the pipe.
            return self._end(_death(self._process.exitcode))
        fault = self._broken_limit()
        return self._end(fault) if fault else None

    def stop(self) -> None:
        if self._is_stopped:
            return
        self._is_stopped = True
        if sys.platform != "win32":
            with suppress(OSError):  # It has no group yet, or no longer.
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.join()
        self._connection.close()

    def _broken_limit(self) -> str:
        seconds, gigabytes = self._limits
        if seconds and self._seconds > seconds:
            return (
                f"The cell was stopped after {seconds:g} s. Raise --timeout, or lower its budget."
            )
        if gigabytes and self._resident_bytes() > gigabytes * 1e9:
            return (
                f"The cell was stopped for taking more than {gigabytes:g} GB of memory. Raise "
                "--max-memory; the libraries alone take about 0.4 GB."
            )
        return ""

    @property
    def _seconds(self) -> float:
        """Since the cell began. Starting a worker and sending it data do not count."""
        return 0.0 if self._start is None else time.monotonic() - self._start

    def _resident_bytes(self) -> int:
        total = 0
        with suppress(psutil.Error):
            process = psutil.Process(self._process.pid)
            for each in (process, *process.children(recursive=True)):
                total += each.memory_info().rss
        return total

    def _end(self, fault: str) -> Report:
        self._report.fault = fault
        if self._report.found:
            self._report.found.seconds = self._seconds
        self.stop()
        return self._report


def wait_for(workers: Sequence[Worker]) -> None:
    """Until one has news, or it is time to look at the limits again."""
    wait([worker._connection for worker in workers], _POLL_SECONDS)


def _serve(*arguments: Any) -> None:
    """Imported late, so that a Dask worker's own process needs no torch."""
    from erasebench.execution.serving import serve

    serve(*arguments)


def _death(code: int | None) -> str:
    if code is not None and code < 0:
        hint = " It may have run out of memory." if -code == signal.SIGKILL else ""
        return f"The cell's process was ended by {signal.Signals(-code).name}.{hint}"
    return f"The cell's process ended with status {code}, and gave no result."
