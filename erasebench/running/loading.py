"""Load a cell's data, once for all the cells that follow one another on it."""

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


@dataclass(frozen=True)
class Loaded:
    data: Data
    concept: Concept
    content: str

    def split(self, cell: Cell) -> Split:
        name, max_rows = cell.dataset.cls.name, cell.settings.max_rows
        return split_rows(self.data, self.concept, name, cell.seed, max_rows)


class Loader:
    """Holds one dataset at a time, so that memory does not grow with the suite."""

    def __init__(self) -> None:
        self._held: dict[Component, Loaded] = {}

    def load(self, cell: Cell) -> Loaded:
        if cell.dataset not in self._held:
            self._held.clear()
            self._held[cell.dataset] = _load(cell)
        return self._held[cell.dataset]


def _load(cell: Cell) -> Loaded:
    seed_global_generators(0)
    with redirect_stdout(sys.stderr), limited_threads(cell.settings.threads):
        data = cell.dataset.make().load()
    if not isinstance(data, Data):
        raise InputError(f"load() must return an erasebench.Data, not {type(data).__name__}.")
    name, kind = cell.concept, cell.settings.concept_kind
    if name is None or name not in data.concepts:
        raise InputError(f"load() returned no concept {name!r}, though the class declares it.")
    concept = data.concepts[name]
    if concept.kind != kind:
        raise InputError(
            f"{name!r} is declared {kind}, but its labels look {concept.kind}. "
            f"Return erasebench.Concept(labels, kind={kind!r})."
        )
    return Loaded(data, concept, data_fingerprint(data, name))
