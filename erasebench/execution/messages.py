"""What passes between the runner and a worker. Pickles go through pipes, and never to the disk."""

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


@dataclass
class Report:
    """How far a cell has come. A worker sends one at the start and after each step."""

    found: JobState | None = None
    #: A new fit, which is sent only once.
    fit: StoredFit | None = None
    warnings: list[str] = field(default_factory=list)
    is_last: bool = False
    #: Why the other metrics have no outcome.
    fault: str = ""
    #: The cell never started, since the worker could not rebuild it.
    is_unreadable: bool = False

    def settle(self, job: "Job") -> "Job":
        """Metrics that the worker did not reach have failed."""
        job.state, job.fit = self.found or job.state, self.fit
        if job.pending:
            job.give_up(InputError(self.fault))
        for warning in self.warnings:
            warn(warning)
        return job


def classes_by_name(job: "Job", plugins: Collection[Plugin]) -> set[Any]:
    """Those that a worker finds in its registry. A hook may have made them, so no import would."""
    parts = [*job.cell.components, *(e for metric in job.others for e in metric.with_helpers())]
    return {each.cls for each in parts if "remade_by" not in vars(each.cls)} - set(plugins)


def packed(content: object, named: Collection[type]) -> bytes:
    class Packer(pickle.Pickler):
        def persistent_id(self, item: Any) -> tuple[str, str] | None:
            is_named = isinstance(item, type) and item in named
            return (role_of(item), item.name) if is_named else None

        def reducer_override(self, item: Any) -> Any:
            """The class of a user's data says in `remade_by` how to make it again."""
            is_class = isinstance(item, type)
            return vars(item).get("remade_by", NotImplemented) if is_class else NotImplemented

    stream = io.BytesIO()
    Packer(stream, protocol=5).dump(content)  # This protocol keeps arrays read-only.
    return stream.getvalue()


def unpacked(message: bytes, registry: Registry) -> Any:
    class Unpacker(pickle.Unpickler):
        def persistent_load(self, name: Any) -> Any:
            return registry.get(*name).item

    return Unpacker(io.BytesIO(message)).load()


def unsendable(error: BaseException) -> Report:
    fix = "Define its classes at the top level of a plugin file, or use one job and no limit."
    if isinstance(error, InputError):  # The worker's registry lacks a name.
        fix = "Install the same plugins on every machine."
    fault = f"The cell cannot be sent to a worker ({describe(error)}). {fix}"
    return Report(fault=fault, is_unreadable=True, is_last=True)
