"""The messages between the runner and a worker process.

The *runner* is the process that plans jobs and stores their results. A *job* is the work that is
left for one method on one dataset with one seed. The runner pickles a job and its data, and the
worker answers with reports. Pickles only go through pipes or through Dask, and never to the disk.

Most plugin classes are not pickled, but sent as their name and their *role*, such as "eraser" or
"metric". The worker looks them up in its own registry of plugins.
"""

import io
import pickle
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from erasebench.contracts.declarations import role_of
from erasebench.errors import InputError, describe
from erasebench.evaluation.job_state import JobState
from erasebench.log import warn
from erasebench.registry import Plugin, Registry
from erasebench.results.fits import StoredFit

if TYPE_CHECKING:
    from erasebench.evaluation.jobs import Job

# From this version of pickle's format on, a read-only array stays read-only when it is unpickled.
_PICKLE_PROTOCOL = 5


@dataclass
class JobReport:
    """How far a worker has come with a job. It sends one at the start and after each step."""

    #: The job's scores and failures so far, or None if the job has not started.
    state: JobState | None = None
    #: A new fit to store. The worker sends it only once.
    fit: StoredFit | None = None
    #: The texts of the warnings that the job has raised so far.
    warnings: list[str] = field(default_factory=list)
    #: Whether the worker is done with this job.
    is_last: bool = False
    #: An error message, if the job ended before every metric had an outcome.
    fault: str = ""
    #: Whether the job never started, because it could not be pickled or unpickled.
    #: `unsendable_report` makes such a report.
    is_unsendable: bool = False

    def apply_to(self, job: "Job") -> "Job":
        """Copy this report into the runner's job, repeat its warnings, and return the job.

        Call this only once the job has ended, because every metric that has no outcome yet is
        marked as failed, with `fault` as its reason.
        """
        if self.state is not None:
            job.state = self.state
        job.fit = self.fit
        if job.pending:
            job.give_up(InputError(self.fault))
        for warning in self.warnings:
            warn(warning)
        return job


def unsendable_report(error: BaseException) -> JobReport:
    """Return the report for a job that could not be pickled or unpickled, with advice."""
    if isinstance(error, InputError):  # The worker's registry lacks a name.
        advice = "Install the same plugins on every machine."
    else:
        advice = (
            "Define its classes at the top level of a plugin file, or use one job and no limit."
        )
    fault = f"The cell cannot be sent to a worker ({describe(error)}). {advice}"
    return JobReport(fault=fault, is_unsendable=True, is_last=True)


def classes_sent_by_name(job: "Job", plugins: Collection[Plugin]) -> set[Any]:
    """Return the job's plugin classes that a worker must look up by name in its own registry.

    Pickle would import each class, which fails for one that a plugin's hook made at run time.
    Two sorts of class are left out, because no worker's registry has them: a class that was itself
    given among `plugins`, and the dataset class that is made for a user's own data. The latter has
    the attribute `remade_by`, a function and a tuple of arguments that make the class again.
    """
    components = list(job.cell.components)
    for metric in job.earlier_metrics:
        components.extend(metric.with_attackers_and_guide())
    classes = {component.cls for component in components}
    return {cls for cls in classes if "remade_by" not in cls.__dict__} - set(plugins)


def pickle_message(content: object, by_name: Collection[type]) -> bytes:
    """Pickle a job or its data, with only the role and name of each class in `by_name`."""
    stream = io.BytesIO()
    _Pickler(stream, by_name).dump(content)
    return stream.getvalue()


def unpickle_message(message: bytes, registry: Registry) -> Any:
    """Unpickle a job or its data, and look up the classes that were sent by name."""
    return _Unpickler(io.BytesIO(message), registry).load()


class _Pickler(pickle.Pickler):
    """A pickler that writes some plugin classes as their role and name."""

    def __init__(self, stream: io.BytesIO, by_name: Collection[type]) -> None:
        super().__init__(stream, protocol=_PICKLE_PROTOCOL)
        self._by_name = by_name

    def persistent_id(self, item: Any) -> tuple[str, str] | None:
        """Return the role and name of a class that is sent by name, and None for anything else."""
        if isinstance(item, type) and item in self._by_name:
            return role_of(item), item.name  # type: ignore[attr-defined]
        return None

    def reducer_override(self, item: Any) -> Any:
        """Return the (function, arguments) of a class that has `remade_by` and cannot be imported.

        For anything else return `NotImplemented`, which tells pickle to proceed as usual.
        """
        if isinstance(item, type):
            return item.__dict__.get("remade_by", NotImplemented)
        return NotImplemented


class _Unpickler(pickle.Unpickler):
    """An unpickler that finds plugin classes in a registry."""

    def __init__(self, stream: io.BytesIO, registry: Registry) -> None:
        super().__init__(stream)
        self._registry = registry

    def persistent_load(self, role_and_name: Any) -> Any:
        """Return the installed class with this role and name."""
        return self._registry.get(*role_and_name).item
