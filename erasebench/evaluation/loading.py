"""Load a cell's data, once for all its cells."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from erasebench.arrays import Array
from erasebench.contracts.concept import Concept, rows_of_classes
from erasebench.contracts.dataset import Data
from erasebench.downloads.data_file import obtain, places_of, sha256_of
from erasebench.downloads.watching import Stamps, watch, watching
from erasebench.errors import PLUGIN_FAULTS, InputError, Unavailable
from erasebench.evaluation.machine import on_machine
from erasebench.planning.cell import Cell
from erasebench.planning.components import Component
from erasebench.protocol.fingerprints import array_fingerprint, data_fingerprint, fingerprint
from erasebench.protocol.seeds import seed_global_generators
from erasebench.protocol.split import Split, split_rows

_HELD_BYTES = 300_000_000


@dataclass(frozen=True)
class TestSet:
    X: Array
    concept: Concept
    content: str


@dataclass(frozen=True)
class Loaded:
    data: Data
    concept: Concept
    content: str
    #: For a finder: the test rows of other data, by name.
    test_sets: Mapping[str, TestSet] = field(default_factory=dict)

    @property
    def size(self) -> int:
        words = self.data.vocabulary
        return self.data.X.nbytes + (words.vectors.nbytes if words else 0)

    @property
    def is_probed(self) -> Array:
        """For each row."""
        return rows_of_classes(self.concept, self.data.probed_classes)

    def split(self, cell: Cell) -> Split:
        name, settings = cell.dataset.cls.name, cell.settings
        split = split_rows(
            self.data,
            self.concept,
            name,
            cell.seed,
            settings.max_rows,
            is_tuning=settings.is_tuning,
        )
        # An oracle cannot erase a row that lacks a label, and a guided eraser is fitted on those.
        if cell.method.guide or getattr(cell.method.cls, "needs_concept", False):
            split = split.without_partial_rows()
        if not cell.withholds_class:
            return split
        return replace(split, train=split.train[self.concept.values[split.train] != self.unseen])

    @property
    def unseen(self) -> int:
        """The code of the class to withhold: the last to occur, however it is spelt."""
        values = self.concept.values[self.concept.known]
        if not self.concept.classes or len(np.unique(values)) < 3:
            raise Unavailable("It takes three classes to fit without one of them.")
        return int(pd.unique(values)[-1])


class Loader:
    """Holds the latest dataset and a few small ones, so memory does not grow with the suite."""

    def __init__(self) -> None:
        self._held: dict[Component, Loaded] = {}
        self._test_sets: dict[tuple[Component, int], TestSet | None] = {}
        self._checksums: dict[Component, list[str]] = {}
        # What failed, such as a download, is not tried again for every cell.
        self._faults: dict[Component, tuple[BaseException, Any]] = {}
        #: Of each dataset that was loaded.
        self.files_read: dict[Component, Stamps] = {}

    def holds(self, dataset: Component) -> bool:
        return dataset in self._held

    def load(self, cell: Cell) -> Loaded:
        if cell.dataset not in self._held:
            while sum(each.size for each in self._held.values()) > _HELD_BYTES:
                del self._held[next(iter(self._held))]
            self.file_checksums(cell.dataset)
            with watching() as stamps:
                watch(*_named_files(cell.dataset))
                self._held[cell.dataset] = self._tried(cell.dataset, lambda: _load(cell))
            self.files_read.setdefault(cell.dataset, stamps)
        return self._held[cell.dataset]

    def file_checksums(self, owner: Component) -> list[str]:
        """Of the files that a dataset or metric needs. They are downloaded if need be."""
        if owner not in self._checksums:
            paths = (obtain(file, owner.cls.name) for file in owner.cls.files if not file.optional)
            self._checksums[owner] = self._tried(owner, lambda: [*map(sha256_of, paths)])
        return self._checksums[owner]

    def _tried(self, owner: Component, work: Callable[[], Any]) -> Any:
        if owner in self._faults:
            fault, trace = self._faults[owner]
            raise fault.with_traceback(trace)
        try:
            return work()
        except PLUGIN_FAULTS as error:
            self._faults[owner] = error, error.__traceback__
            raise

    def test_sets(self, cell: Cell) -> dict[str, TestSet]:
        """The dataset's further test sets, and the test rows of the finder's other datasets."""
        targets = cell.finding.targets if cell.finding else {}
        found = {}
        for name, data in self.load(cell).data.test_sets.items():
            concept = checked_concept(data, cell.concept, cell.settings.concept_kind)
            found[name] = _test_set(data.X, concept, np.flatnonzero(concept.known))
        if targets:  # Those of other encoders are no longer needed.
            wanted = {cell.dataset, *targets.values()}
            self._test_sets = {
                key: each for key, each in self._test_sets.items() if key[0] in wanted
            }
        for name, dataset in targets.items():
            if (dataset, cell.seed) not in self._test_sets:
                self._test_sets[dataset, cell.seed] = self._test_rows(
                    replace(cell, dataset=dataset)
                )
            if each := self._test_sets[dataset, cell.seed]:
                found[name] = each
        return found

    def _test_rows(self, cell: Cell) -> TestSet | None:
        """None if that dataset cannot be had, which its own cells report."""
        try:
            loaded = self.load(cell)
            require_groups(loaded.concept)
            return _test_set(loaded.data.X, loaded.concept, loaded.split(cell).test)
        except PLUGIN_FAULTS:
            return None


def require_groups(concept: Concept) -> None:
    if not np.isin(concept.values[concept.known], (0, 1)).all():
        raise Unavailable(
            "Finders need a 0 or 1 for each group, and this concept has other values."
        )


def _test_set(X: Array, concept: Concept, rows: Array) -> TestSet:
    X, concept = X[rows], concept[rows]
    content = fingerprint(
        array_fingerprint(X), array_fingerprint(concept.values), concept.dimensions
    )
    return TestSet(X, concept, content)


def _named_files(dataset: Component) -> Iterator[Path]:
    """Those that it declares, and whatever its parameters may name."""
    yield from (place for file in dataset.cls.files for place in places_of(file))
    for value in dataset.parameters.values():
        for each in value if isinstance(value, list | tuple) else [value]:
            if isinstance(each, str | Path) and each:
                with suppress(OSError, ValueError, RuntimeError):
                    yield (path := Path(each).expanduser())
                    yield from path.iterdir()


def _load(cell: Cell) -> Loaded:
    seed_global_generators(0)
    with redirect_stdout(sys.stderr), on_machine(cell.settings.threads, cell.settings.device):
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
