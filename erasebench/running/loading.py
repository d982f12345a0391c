"""Load a cell's data, once for all its cells."""

import sys
from contextlib import redirect_stdout
from dataclasses import dataclass

from erasebench.contracts.concept import Concept
from erasebench.contracts.dataset import Data
from erasebench.errors import InputError
from erasebench.running.fingerprints import data_fingerprint
from erasebench.running.machine import limited_threads
from erasebench.running.plan import Cell, Component
from erasebench.running.seeds import seed_global_generators
from erasebench.running.split import Split, split_rows

_HELD_BYTES = 300_000_000


@dataclass(frozen=True)
class Loaded:
    data: Data
    concept: Concept
    content: str

    @property
    def size(self) -> int:
        words = self.data.vocabulary
        return self.data.X.nbytes + (words.vectors.nbytes if words else 0)

    def split(self, cell: Cell) -> Split:
        name, max_rows = cell.dataset.cls.name, cell.settings.max_rows
        return split_rows(self.data, self.concept, name, cell.seed, max_rows)


class Loader:
    """Holds the latest dataset and a few small ones, so memory does not grow with the suite."""

    def __init__(self) -> None:
        self._held: dict[Component, Loaded] = {}

    def holds(self, dataset: Component) -> bool:
        return dataset in self._held

    def load(self, cell: Cell) -> Loaded:
        if cell.dataset not in self._held:
            while sum(each.size for each in self._held.values()) > _HELD_BYTES:
                del self._held[next(iter(self._held))]
            self._held[cell.dataset] = _load(cell)
        return self._held[cell.dataset]


def _load(cell: Cell) -> Loaded:
    seed_global_generators(0)
    with redirect_stdout(sys.stderr), limited_threads(cell.settings.threads):
        data = cell.dataset.make().load()
    concept = checked_concept(data, cell.concept, cell.settings.concept_kind)
    return Loaded(data, concept, data_fingerprint(data, str(cell.concept)))


def checked_concept(data: object, name: str | None, kind: str) -> Concept:
    if not isinstance(data, Data):
        raise InputError(f"load() must return an erasebench.Data, not {type(data).__name__}.")
    if name is None or name not in data.concepts:
        raise InputError(f"load() returned no concept {name!r}, though the class declares it.")
    concept = data.concepts[name]
    if concept.kind != kind:
        raise InputError(
            f"{name!r} is declared {kind}, but its labels look {concept.kind}. "
            f"Return erasebench.Concept(labels, kind={kind!r})."
        )
    return concept
