"""Run jobs on Dask. Data, plugin files and results all pass through its scheduler."""

import json
import logging
import re
import time
import uuid
import warnings
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from erasebench.downloads.data_file import find
from erasebench.errors import PLUGIN_FAULTS, InputError, describe, needs_extra
from erasebench.evaluation.jobs import Job
from erasebench.evaluation.loading import Loaded
from erasebench.execution.cluster_task import Parcel, run_parcel
from erasebench.execution.messages import Report, classes_by_name, packed, unsendable
from erasebench.execution.pool import Work
from erasebench.log import log
from erasebench.planning.cell import Cell
from erasebench.planning.request import Request
from erasebench.protocol.sources import imported_files, source_key
from erasebench.version import __version__

_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.05
_WHICH = "Give what `dask scheduler` prints, such as tcp://HOST:8786, or its --scheduler-file."


def needs_local_files(cell: Cell) -> bool:
    """A finder's `sources` are paths on this machine."""
    return any(each.files for each in cell.components)


@contextmanager
def connected(address: str) -> Iterator[Any]:
    with needs_extra("dask", "--scheduler needs"):
        from distributed import Client
    # A file is what `dask scheduler --scheduler-file` writes.
    is_file = Path(address).is_file()
    if is_file and not _names_an_address(Path(address)):  # Dask would wait for it for ever.
        raise InputError(f"{address} is no scheduler file. {_WHICH}")
    if not (is_file or re.fullmatch(r"((tcp|tls|ucx|wss?)://)?[^/]+:\d{1,5}/?", address)):
        raise InputError(f"{address} is neither a file nor an address with a port. {_WHICH}")
    place = {"scheduler_file" if is_file else "address": address}
    try:
        client: Any = Client(**place, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, KeyError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({describe(error)}). {_WHICH}"
        ) from None
    its_log = logging.getLogger("distributed.client")  # It logs the tracebacks of what it raises.
    was_disabled, its_log.disabled = its_log.disabled, True
    try:
        yield client
    finally:
        client.close()  # This cancels the cells that are left, and their workers end them.
        its_log.disabled = was_disabled


def _names_an_address(file: Path) -> bool:
    try:
        return isinstance(json.loads(file.read_bytes())["address"], str)
    except (OSError, ValueError, KeyError, TypeError):
        return False


def slots(client: Any) -> int:
    """How many cells the cluster runs at once, for now."""
    with _connection_faults():
        return int(sum(client.nthreads().values()))


def on_cluster(work: Work, client: Any, request: Request) -> Generator[Job, None, None]:
    """Yields the jobs as they finish. Dask runs a cell again if its machine is lost."""
    sender, running = _Sender(client, request), dict[Any, Job]()
    room, counted = 0, 0.0
    if not slots(client):
        log.info("The scheduler has no workers yet. The cells wait for some.")
    while True:
        if time.monotonic() > counted + 1:
            # A surplus lets an adaptive cluster grow. All at once would fill the scheduler.
            room, counted = 2 * slots(client) + 2, time.monotonic()
        if len(running) < room and (item := next(work, None)):
            job, loaded = item
            sent = sender.send(job, loaded) if loaded else Report()
            if isinstance(sent, Report):
                yield sent.settle(job)
            else:
                running[sent] = job
        elif running:
            time.sleep(_POLL_SECONDS)
        else:
            return
        for future in [each for each in running if each.done()]:
            yield _report(future).settle(running.pop(future))


class _Sender:
    def __init__(self, client: Any, request: Request):
        self._client, self._request = client, request
        self._plugins = [*map(_with_imports, request.plugin_files)]
        self._code = cache(source_key)
        self._latest: tuple[Loaded | None, Any] = None, None
        self._count = 0

    def send(self, job: Job, loaded: Loaded) -> Any:
        """A future, or a report if the cell cannot be sent."""
        named = classes_by_name(job, self._request.plugins)
        used = named - {job.cell.dataset.cls}  # The data is loaded here.
        try:
            data = b"" if self._latest[0] is loaded else packed(loaded, named)
            message = packed((job, {cls: self._code(cls) for cls in used}), named)
        except PLUGIN_FAULTS as error:
            return unsendable(error)
        if data:  # As a task: scattered data would be lost with the worker that holds it.
            self._latest = loaded, self._submit("data", bytes, data)
        files = _data_files(each.cls for each in (*job.cell.metrics, *job.others))
        parcel = Parcel(
            message, self._plugins, files, (self._request.timeout, self._request.max_memory)
        )
        return self._submit("cell", run_parcel, __version__, parcel, self._latest[1])

    def _submit(self, kind: str, *call: Any) -> Any:
        self._count += 1
        key = f"erasebench_{kind}-{uuid.uuid4().hex}"
        with _connection_faults(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(*call, key=key, priority=-self._count)


def _with_imports(plugin: Path) -> dict[str, bytes]:
    """The file, first, and the neighbours that it imports."""
    plugin = plugin.resolve()
    paths = imported_files([(plugin, "plugin")])
    return {path.relative_to(plugin.parent).as_posix(): each.source for path, each in paths.items()}


def _data_files(metrics: Iterable[Any]) -> dict[str, bytes]:
    """By their places under ERASEBENCH_DATA."""
    found = {}
    for file in (file for metric in metrics for file in metric.files):
        if path := find(file):
            place = next(each for each in (*file.alternatives, file.path) if path.match(each))
            found[place] = path.read_bytes()
    return found


def _report(future: Any) -> Report:
    from distributed import KilledWorker

    if future.status != "error":
        with _connection_faults():
            report: Report = future.result()
        return report
    error = future.exception()
    if isinstance(error, KilledWorker):
        return Report(fault="Each Dask worker that ran the cell died. It may need more memory.")
    return Report(fault=f"A Dask worker could not run the cell: {describe(error)}")


@contextmanager
def _connection_faults() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Dask has many kinds for this, and a plain Exception too.
        raise InputError(
            f"The Dask scheduler was lost or refused the work ({describe(error)}). Check that it "
            "runs, with erasebench installed. Finished cells are stored, and the same command "
            "resumes."
        ) from None
