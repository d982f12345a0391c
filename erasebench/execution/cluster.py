"""Run jobs on Dask. Data, plugin files and results all pass through its scheduler.

A *cell* is one method on one dataset with one seed, and a *job* is the work that is left for one
cell. A worker answers each job with a `JobReport`, which holds its scores or an error message.
"""

import json
import logging
import re
import time
import uuid
import warnings
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from erasebench.downloads.data_file import find_on_disk
from erasebench.errors import PLUGIN_FAULTS, InputError, describe, needs_extra
from erasebench.evaluation.jobs import Job
from erasebench.evaluation.loader import LoadedData
from erasebench.execution.cluster_task import Parcel, run_parcel
from erasebench.execution.messages import (
    JobReport,
    classes_sent_by_name,
    pickle_message,
    unsendable_report,
)
from erasebench.execution.pool import Work
from erasebench.execution.worker import Limits
from erasebench.log import log
from erasebench.planning.cell import Cell
from erasebench.planning.request import Workers
from erasebench.protocol.sources import imported_files, source_hash
from erasebench.registry import Plugin
from erasebench.version import __version__

_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.05
_ADDRESS_HINT = (
    "Give what `dask scheduler` prints, such as tcp://HOST:8786, or its --scheduler-file."
)


def needs_local_files(cell: Cell) -> bool:
    """Return whether the cell reads files that a Dask worker may lack.

    Only a finder, a method that estimates the concept, has such files: its lists of terms.
    """
    return any(component.files for component in cell.components)


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Yield a Dask client for the scheduler at this address or in this file, and then close it."""
    with needs_extra("dask", "--scheduler needs"):
        from distributed import Client
    # A file is what `dask scheduler --scheduler-file` writes.
    is_file = Path(address).is_file()
    if is_file and not _names_an_address(Path(address)):  # Dask would wait for it for ever.
        raise InputError(f"{address} is no scheduler file. {_ADDRESS_HINT}")
    if not (is_file or re.fullmatch(r"((tcp|tls|ucx|wss?)://)?[^/]+:\d{1,5}/?", address)):
        raise InputError(f"{address} is neither a file nor an address with a port. {_ADDRESS_HINT}")
    location = {"scheduler_file" if is_file else "address": address}
    try:
        client: Any = Client(**location, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, KeyError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({describe(error)}). {_ADDRESS_HINT}"
        ) from None
    # The client would log a traceback for each error that it raises.
    client_log = logging.getLogger("distributed.client")
    was_disabled = client_log.disabled
    client_log.disabled = True
    try:
        yield client
    finally:
        client.close()  # This cancels the cells that are left, and their workers end them.
        client_log.disabled = was_disabled


def _names_an_address(file: Path) -> bool:
    """Return whether the file is JSON with an address, as a Dask scheduler writes it."""
    try:
        return isinstance(json.loads(file.read_bytes())["address"], str)
    except (OSError, ValueError, KeyError, TypeError):
        return False


def slots(client: Any) -> int:
    """Return how many cells the cluster can run at once at this moment."""
    with _explain_connection_errors():
        return int(sum(client.nthreads().values()))


def on_cluster(
    work: Work, client: Any, workers: Workers, plugins: Sequence[Plugin]
) -> Generator[Job, None, None]:
    """Submit the jobs, and yield each as it finishes. Dask reruns one whose machine is lost.

    `work` yields each job with its data, or with None if the job has failed already. `workers` has
    the limits on each cell's time and memory, and `plugins` are those of `--plugin`.
    """
    sender = _Sender(client, workers, plugins)
    jobs_by_future: dict[Any, Job] = {}
    most_submitted = 0
    counted_at = 0.0  # When the cluster's slots were last counted, which is done once a second.
    if not slots(client):
        log.info("The scheduler has no workers yet. The cells wait for some.")
    while True:
        if time.monotonic() > counted_at + 1:
            # A surplus lets an adaptive cluster grow. All jobs at once would fill the scheduler.
            most_submitted = 2 * slots(client) + 2
            counted_at = time.monotonic()

        item = next(work, None) if len(jobs_by_future) < most_submitted else None
        if item:
            job, loaded = item
            # This is a future, or a report if the job does not go to the cluster.
            sent = sender.send(job, loaded) if loaded else JobReport()
            if isinstance(sent, JobReport):
                yield sent.apply_to(job)
            else:
                jobs_by_future[sent] = job
        elif jobs_by_future:
            time.sleep(_POLL_SECONDS)
        else:
            return

        for future in list(jobs_by_future):
            if future.done():
                yield _report_of(future).apply_to(jobs_by_future.pop(future))


class _Sender:
    """Submits jobs to Dask, each with the data, plugin files and raw files that it needs."""

    def __init__(self, client: Any, workers: Workers, plugins: Sequence[Plugin]) -> None:
        self._client = client
        self._limits = Limits(workers.timeout, workers.max_memory)
        self._plugins = plugins
        self._plugin_files = [_plugin_sources(path) for path in plugins if isinstance(path, Path)]
        self._source_hash = cache(source_hash)
        # Jobs come dataset by dataset, so only the latest data is kept, with its Dask future.
        self._latest_data: LoadedData | None = None
        self._latest_future: Any = None
        self._submitted_count = 0

    def send(self, job: Job, loaded: LoadedData) -> Any:
        """Submit the job and return its future. If it cannot be pickled, return a `JobReport`."""
        named_classes = classes_sent_by_name(job, self._plugins)
        # The worker must have the same source for these classes. It never runs the dataset's.
        worker_classes = named_classes - {job.cell.dataset.cls}
        try:
            data = b"" if self._latest_data is loaded else pickle_message(loaded, named_classes)
            source_hashes = {cls: self._source_hash(cls) for cls in worker_classes}
            message = pickle_message((job, source_hashes), named_classes)
        except PLUGIN_FAULTS as error:
            return unsendable_report(error)
        if data:
            # The data is a task, because scattered data would be lost with the worker that has it.
            self._latest_future = self._submit("data", bytes, data)
            self._latest_data = loaded
        raw_files = _raw_files(metric.cls for metric in (*job.cell.metrics, *job.earlier_metrics))
        parcel = Parcel(message, self._plugin_files, raw_files, self._limits)
        return self._submit("cell", run_parcel, __version__, parcel, self._latest_future)

    def _submit(self, kind: str, *call: Any) -> Any:
        """Submit `call`, a function and its arguments, and return the future.

        Earlier calls have priority. `kind` is the word for the task on Dask's dashboard.
        """
        self._submitted_count += 1
        key = f"erasebench_{kind}-{uuid.uuid4().hex}"
        with _explain_connection_errors(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(*call, key=key, priority=-self._submitted_count)


def _plugin_sources(plugin: Path) -> dict[str, bytes]:
    """Return the source of a plugin file, and then of the files beside it that it imports.

    The keys are paths relative to the plugin's folder.
    """
    plugin = plugin.resolve()
    modules = imported_files([(plugin, "plugin")])
    return {
        path.relative_to(plugin.parent).as_posix(): module.source
        for path, module in modules.items()
    }


def _raw_files(metrics: Iterable[Any]) -> dict[str, bytes]:
    """Return the bytes of each data file that these metric classes read, if this machine has it.

    The keys are paths relative to the folder ERASEBENCH_DATA.
    """
    contents = {}
    for metric in metrics:
        for file in metric.files:
            path = find_on_disk(file)
            if path:
                name = next(name for name in (*file.alternatives, file.path) if path.match(name))
                contents[name] = path.read_bytes()
    return contents


def _report_of(future: Any) -> JobReport:
    """Return the worker's report from a finished future, or a report of why there is none."""
    from distributed import KilledWorker

    if future.status != "error":
        with _explain_connection_errors():
            report: JobReport = future.result()
        return report
    error = future.exception()
    if isinstance(error, KilledWorker):
        return JobReport(fault="Each Dask worker that ran the cell died. It may need more memory.")
    return JobReport(fault=f"A Dask worker could not run the cell: {describe(error)}")


@contextmanager
def _explain_connection_errors() -> Iterator[None]:
    """Within the block, turn any error of Dask into an InputError that says how to go on."""
    try:
        yield
    except Exception as error:  # Dask has many kinds for this, and a plain Exception too.
        raise InputError(
            f"The Dask scheduler was lost or refused the work ({describe(error)}). Check that it "
            "runs, with erasebench installed. Finished cells are stored, and the same command "
            "resumes."
        ) from None
