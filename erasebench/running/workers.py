"""Run jobs in worker processes. One that dies fails its own cell, and is replaced."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

from erasebench.errors import PLUGIN_FAULTS, InputError, describe
from erasebench.registry import Plugin, Registry
from erasebench.running.cell import run_job
from erasebench.running.jobs import Job
from erasebench.running.loading import Loaded
from erasebench.running.messages import packed, unpacked


def in_workers(
    work: Iterator[tuple[Job, Loaded | None]], count: int, plugins: Sequence[Plugin]
) -> Generator[Job, None, None]:
    """Yields the jobs as they finish. They are independent, so the order changes no result."""
    files = [each for each in plugins if isinstance(each, Path)]
    given = [each for each in plugins if isinstance(each, type)]
    idle: list[_Worker] = []
    busy: dict[Any, tuple[_Worker, Job]] = {}
    try:
        while True:
            while len(busy) < count and (item := next(work, None)):
                job, loaded = item
                try:
                    message = packed(job, loaded, given) if loaded else None
                except PLUGIN_FAULTS as error:
                    job.give_up(job.pending, _unsendable(error))
                    message = None
                if message is None:
                    yield job
                    continue
                worker = idle.pop() if idle else _Worker(files)
                busy[worker.connection] = (worker, job)
                worker.send(message)
            if not busy:
                return
            worker, job = busy.pop(wait(list(busy))[0])
            if worker.settle(job):
                idle.append(worker)
            yield job
    finally:
        for worker in (*idle, *(worker for worker, _ in busy.values())):
            worker.stop()


class _Worker:
    def __init__(self, plugins: Sequence[Path]) -> None:
        # A fork of this process could inherit locked thread pools. A fork server has none, and
        # pays for the imports only once.
        context: Any = multiprocessing.get_context(
            "forkserver" if sys.platform == "linux" else "spawn"
        )
        context.set_forkserver_preload([__name__, "torch._dynamo"])
        self.connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, plugins, dict(os.environ)))
        self._process.start()
        theirs.close()

    def send(self, message: bytes) -> None:
        with suppress(OSError):  # It has died, which `settle` will find.
            self.connection.send_bytes(message)

    def settle(self, job: Job) -> bool:
        """Take its answer. False if the worker is gone."""
        try:
            answer = self.connection.recv()
        except (EOFError, OSError):
            self._process.join(5)
            job.give_up(job.pending, InputError(_death(self._process.exitcode)))
            self.stop()
            return False
        if isinstance(answer, InputError):
            job.give_up(job.pending, answer)
        else:
            job.outcomes, job.traceback, job.same_space = answer
        return True

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self.connection.close()


def _death(code: int | None) -> str:
    if code is not None and code < 0:
        hint = " It may have run out of memory." * (-code == signal.SIGKILL)
        return f"The cell's process was ended by {signal.Signals(-code).name}.{hint}"
    return f"The cell's process ended with status {code}, and gave no result."


def _unsendable(error: BaseException) -> InputError:
    return InputError(
        f"The cell cannot be sent to a worker ({describe(error)}). Define its classes at the top "
        "level of a plugin file, or use one job."
    )


def _serve(connection: Connection, plugins: Sequence[Path], environment: dict[str, str]) -> None:
    os.environ.clear()
    os.environ.update(environment)  # The fork server's may be older.
    os.dup2(2, 1)  # Stdout is for tables.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C the runner ends its workers.
    threading.Thread(target=_die_with_runner, daemon=True).start()
    registry = Registry(plugins)
    with suppress(EOFError):
        while True:
            message = connection.recv_bytes()
            try:
                job, loaded = unpacked(message, registry)
            except PLUGIN_FAULTS as error:
                connection.send(_unsendable(error))
                continue
            del message
            run_job(job, loaded)
            connection.send((job.outcomes, job.traceback, job.same_space))


def _die_with_runner() -> None:
    if runner := multiprocessing.parent_process():
        runner.join()
        os._exit(1)
