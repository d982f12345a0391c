"""The task that a Dask worker runs for a cell: start a process for the cell, and wait for it.

A cell is one method on one dataset with one seed. It cannot run in one of Dask's own threads,
because threads share the global random generators, and cannot be stopped at a time limit. This
module does not import torch.
"""

import multiprocessing
import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from erasebench.execution.messages import JobReport
from erasebench.execution.worker import Limits, Worker, wait_for
from erasebench.version import __version__

# The statuses of a Dask worker that is shutting down.
_CLOSING = ("closing", "closed")


@dataclass(frozen=True)
class Parcel:
    """All that a Dask worker needs for one cell, apart from the dataset, which cells share."""

    #: The pickled job, which is the cell together with what is already stored for it.
    job: bytes
    #: For each `--plugin`, the contents of its files by relative path. The plugin's own file comes
    #: first, and then those that it imports.
    plugins: Sequence[Mapping[str, bytes]]
    #: The contents of the files that the metrics read, by their path under ERASEBENCH_DATA.
    data_files: Mapping[str, bytes]
    #: The time and the memory that the cell may take.
    limits: Limits


def run_parcel(runner_version: str, parcel: Parcel, data: bytes) -> JobReport:
    """Run one cell on the pickled dataset in a new process, and return that process's report.

    `runner_version` is the version of erasebench on the machine that sent the cell.
    """
    from distributed import get_worker

    if runner_version != __version__:
        return JobReport(
            fault=f"A Dask worker has erasebench {__version__}, and this is {runner_version}. "
            "Install the same one on every machine."
        )
    dask_worker = get_worker()
    task = dask_worker.state.tasks[dask_worker.get_current_task()]
    # Dask's workers are daemons, which may start no process. Ours end with their parent anyway.
    multiprocessing.current_process().daemon = False

    with tempfile.TemporaryDirectory(dir=dask_worker.local_directory) as folder:
        process = _start_worker(parcel, Path(folder))
        try:
            process.send(data, parcel.job)
            # Dask cancels the task when the run ends, and closes if it loses its scheduler.
            while task.state != "cancelled" and dask_worker.status.name not in _CLOSING:
                report = process.poll()
                if report:
                    return report
                wait_for([process])
            return JobReport(fault="The cell was cancelled.")
        finally:
            process.stop()


def _start_worker(parcel: Parcel, folder: Path) -> Worker:
    """Write the parcel's plugins and data files into a folder, and start a process on them."""
    plugin_files = []
    for index, files in enumerate(parcel.plugins):
        paths = _write_files(folder / str(index), files)
        plugin_files.append(paths[0])
    environment_variables = dict(os.environ)
    if parcel.data_files:
        _write_files(folder / "data", parcel.data_files)
        environment_variables["ERASEBENCH_DATA"] = str(folder / "data")
    return Worker(plugin_files, parcel.limits, environment_variables)


def _write_files(folder: Path, files: Mapping[str, bytes]) -> list[Path]:
    """Write each file's bytes to its relative path in the folder, and return the paths in order."""
    paths = []
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        paths.append(path)
    return paths
