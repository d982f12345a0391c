"""A job and its data as bytes, for a worker's pipe and never for the disk."""

import io
import pickle
from collections.abc import Collection
from typing import Any

from erasebench.contracts.declarations import role_of
from erasebench.registry import Registry
from erasebench.running.jobs import Job
from erasebench.running.loading import Loaded


def packed(job: Job, loaded: Loaded, given: Collection[type]) -> bytes:
    """Plugins' classes go by name, as a hook may have made them. `given` are in no registry."""
    cell = job.cell
    others = [*(cell.finding.targets.values() if cell.finding else ()), *cell.metrics]
    others += [each for metric in cell.metrics for each in metric.panel]
    others += [cell.guide.finder] if cell.guide else []
    named = {each.cls for each in (cell.dataset, cell.eraser, *others)} - set(given)

    class Packer(pickle.Pickler):
        def persistent_id(self, item: Any) -> tuple[str, str] | None:
            is_named = isinstance(item, type) and item in named and "remade_by" not in vars(item)
            return (role_of(item), item.name) if is_named else None

        def reducer_override(self, item: Any) -> Any:
            """The class of a user's data says in `remade_by` how to make it again."""
            is_class = isinstance(item, type)
            return vars(item).get("remade_by", NotImplemented) if is_class else NotImplemented

    stream = io.BytesIO()
    Packer(stream, protocol=5).dump((job, loaded))  # This protocol keeps arrays read-only.
    return stream.getvalue()


def unpacked(message: bytes, registry: Registry) -> tuple[Job, Loaded]:
    class Unpacker(pickle.Unpickler):
        def persistent_load(self, name: Any) -> Any:
            return registry.get(*name).item

    job, loaded = Unpacker(io.BytesIO(message)).load()
    return job, loaded
