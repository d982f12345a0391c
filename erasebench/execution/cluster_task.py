"""What a Dask worker does with a cell: it runs it in a process of its own.

Dask's threads would share the random generators, and none of them can be stopped.
"""

import multiprocessing
import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from erasebench.execution.messages import Report
from erasebench.execution.worker import Limits, Worker, wait_for
from erasebench.version import __version__


@dataclass(frozen=True)
class Parcel:
    job: bytes
    #: For each plugin: its file, first, and those that it imports.
    plugins: Sequence[Mapping[str, bytes]]
    #: The files that the metrics read.
    data_files: Mapping[str, bytes]
    limits: Limits


def run_parcel(version: str, parcel: Parcel, data: bytes) -> Report:
    from distributed import get_worker

    if version != __version__:
        return Report(
            fault=f"A Dask worker has erasebench {__version__}, and this is {version}. Install the "
            "same one on every machine."
        )
    host = get_worker()
    task = host.state.tasks[host.get_current_task()]
    # Dask's workers are daemons, which may start no process. Ours end with their parent anyway.
    multiprocessing.current_process().daemon = False
    with tempfile.TemporaryDirectory(dir=host.local_directory) as name:
        folder = Path(name)
        plugins = [_written(folder / str(i), each)[0] for i, each in enumerate(parcel.plugins)]
        variables = dict(os.environ)
        if _written(folder / "data", parcel.data_files):
            variables["ERASEBENCH_DATA"] = str(folder / "data")
        worker = Worker(plugins, parcel.limits, variables)
        try:
            worker.send(data, parcel.job)
            # The task is cancelled once the run has ended, and the host closes without a scheduler.
            while task.state != "cancelled" and host.status.name not in ("closing", "closed"):
                if report := worker.result():
                    return report
                wait_for([worker])
            return Report(fault="The cell was cancelled.")
        finally:
            worker.stop()


def _written(folder: Path, files: Mapping[str, bytes]) -> list[Path]:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return [folder / name for name in files]
