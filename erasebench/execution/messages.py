"""The messages between the runner and a worker process.

The runner pickles a job and its data, and the worker answers with reports. Pickles only go through
pipes or through Dask, and never to the disk.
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

# From this protocol on, an array that was read-only is so after unpickling too.
_PICKLE_PROTOCOL = 5


@dataclass
class JobReport:
    """How far a worker has come with a job. It sends one at the start and after each step."""

    #: None if the job has not started.
    state: JobState | None = None
    #: A new fit to store. The worker sends it only once.
    fit: StoredFit | None = None
    #: The texts of the warnings that the job has raised so far.
    warnings: list[str] = field(default_factory=list)
    #: Whether the worker is done with this job.
    is_last: bool = False
    #: Why the job ended before every metric had an outcome, if it did.
    fault: str = ""
    #: Whether the job never started, because it could not be pickled or unpickled.
    is_unreadable: bool = False

    def apply_to(self, job: "Job") -> "Job":
        """Copy this report into the runner's job, repeat its warnings, and return the job.

        Any metric that the worker did not reach fails, with the fault as its reason.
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
    return JobReport(fault=fault, is_unreadable=True, is_last=True)


def classes_sent_by_name(job: "Job", plugins: Collection[Plugin]) -> set[Any]:
    """Return the job's plugin classes that a worker must look up by name in its own registry.

    Pickle would import them, which fails for a class that a hook has made. Two sorts are not in
    a worker's registry: a class that was itself given among `plugins`, and that of a user's data,
    which says in `remade_by` how to make it again.
    """
    components = list(job.cell.components)
    for metric in job.earlier_metrics:
        components.extend(metric.with_helpers())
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
        """Return the call that makes the class of a user's data again, as it cannot be imported."""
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
