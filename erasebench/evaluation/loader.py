"""Load each dataset once for all the cells that use it.

A *cell* is one method on one dataset with one seed. A `Component` is a plugin, such as a dataset,
with its parameters. A *finder* is a method that estimates which groups a row belongs to, such as
"gender/female". It is also scored on the test rows of other datasets.
"""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import TracebackType

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.concept import Concept, rows_of_classes
from erasebench.contracts.dataset import Data
from erasebench.downloads.data_file import candidate_paths, obtain, sha256_of
from erasebench.downloads.stamps import Stamps, collect_stamps, watch
from erasebench.errors import PLUGIN_FAULTS, InputError, Unavailable
from erasebench.evaluation.machine import on_machine
from erasebench.planning.cell import Cell
from erasebench.planning.components import Component
from erasebench.protocol.fingerprints import array_fingerprint, data_fingerprint, fingerprint
from erasebench.protocol.seeds import seed_global_generators
from erasebench.protocol.split import Split, split_rows

# Before a dataset is loaded, earlier ones are dropped until they take no more than this.
_HELD_BYTES = 300_000_000


@dataclass(frozen=True)
class LabelledRows:
    """Vectors with their concept, such as a test set that a finder is scored on."""

    X: Array
    concept: Concept
    #: A hash of `X` and `concept`. It is empty for rows of the cell's own split, which need none.
    content: str = ""


@dataclass(frozen=True)
class LoadedData:
    """A dataset in memory, with the one of its concepts that the run is about."""

    data: Data
    concept: Concept
    #: A hash of all the numbers that a method or a metric can see.
    content: str
    #: For a finder, the test rows of other data, by name.
    test_sets: Mapping[str, LabelledRows] = field(default_factory=dict)

    @property
    def size(self) -> int:
        """The bytes that the vectors take, with those of the vocabulary."""
        vocabulary = self.data.vocabulary
        return self.data.X.nbytes + (vocabulary.vectors.nbytes if vocabulary else 0)

    @property
    def is_probed(self) -> Array:
        """A mask of the rows whose class is among `probed_classes`, or of all if none is named."""
        return rows_of_classes(self.concept, self.data.probed_classes)

    def split(self, cell: Cell) -> Split:
        """Return the protocol's split of the rows for a cell's seed and row limit."""
        split = split_rows(
            self.data,
            self.concept,
            cell.dataset.cls.name,
            cell.seed,
            cell.settings.max_rows,
            is_tuning=cell.settings.is_tuning,
        )
        return split if cell.settings.has_spare_rows else split.without_spare_rows()


class Loader:
    """A cache of the latest dataset and a few small ones, so memory does not grow with a suite."""

    def __init__(self) -> None:
        #: For each dataset that was loaded, the size and times of the files that it read.
        self.files_read: dict[Component, Stamps] = {}
        self._in_memory: dict[Component, LoadedData] = {}
        self._test_rows: dict[tuple[Component, int], LabelledRows | None] = {}
        self._checksums: dict[Component, list[str]] = {}
        self._errors: dict[Component, tuple[BaseException, TracebackType | None]] = {}

    def holds(self, dataset: Component) -> bool:
        """Return whether the dataset is in memory."""
        return dataset in self._in_memory

    def load(self, cell: Cell) -> LoadedData:
        """Return a cell's dataset, and download and load it unless it is in memory."""
        dataset = cell.dataset
        if dataset not in self._in_memory:
            while sum(loaded.size for loaded in self._in_memory.values()) > _HELD_BYTES:
                oldest = next(iter(self._in_memory))
                del self._in_memory[oldest]
            self.file_checksums(dataset)  # Downloads missing files, or raises.
            with collect_stamps() as stamps:
                watch(*_possible_files(dataset))
                with self._remember_errors(dataset):
                    self._in_memory[dataset] = _load_dataset(cell)
            self.files_read.setdefault(dataset, stamps)
        return self._in_memory[dataset]

    def file_checksums(self, plugin: Component) -> list[str]:
        """Return the checksums of the files that a dataset or metric needs, downloading any."""
        if plugin not in self._checksums:
            with self._remember_errors(plugin):
                self._checksums[plugin] = [
                    sha256_of(obtain(file, plugin.cls.name))
                    for file in plugin.cls.files
                    if not file.optional
                ]
        return self._checksums[plugin]

    def test_sets(self, cell: Cell) -> dict[str, LabelledRows]:
        """Return by name the further test sets of a cell's dataset, and its other datasets' tests.

        Another dataset that cannot be loaded is left out. Its own cells report why.
        """
        test_sets = {}
        for name, data in self.load(cell).data.test_sets.items():
            concept = require_concept(data, cell.concept, cell.settings.concept_kind)
            test_sets[name] = _select_rows(data.X, concept, np.flatnonzero(concept.known))
        if cell.other_datasets:
            self._forget_test_rows(keep={cell.dataset, *cell.other_datasets.values()})
        for name, dataset in cell.other_datasets.items():
            key = (dataset, cell.seed)
            if key not in self._test_rows:
                self._test_rows[key] = self._load_test_rows(replace(cell, dataset=dataset))
            rows = self._test_rows[key]
            if rows is not None:
                test_sets[name] = rows
        return test_sets

    def _forget_test_rows(self, keep: set[Component]) -> None:
        """Free the test rows of all datasets but these.

        Cells run encoder by encoder, so the other datasets' rows will not be needed again.
        """
        for dataset, seed in list(self._test_rows):
            if dataset not in keep:
                del self._test_rows[dataset, seed]

    def _load_test_rows(self, cell: Cell) -> LabelledRows | None:
        """Return the test rows of a cell's dataset, or None if a finder cannot use that dataset."""
        try:
            loaded = self.load(cell)
            require_groups(loaded.concept)
            return _select_rows(loaded.data.X, loaded.concept, loaded.split(cell).test)
        except PLUGIN_FAULTS:
            return None

    @contextmanager
    def _remember_errors(self, plugin: Component) -> Iterator[None]:
        """Remember an error in the block. For this plugin, later blocks raise it without running.

        A download that failed is then not tried again for every cell.
        """
        if plugin in self._errors:
            earlier_error, traceback = self._errors[plugin]
            raise earlier_error.with_traceback(traceback)
        try:
            yield
        except PLUGIN_FAULTS as error:
            self._errors[plugin] = (error, error.__traceback__)
            raise


def require_groups(concept: Concept) -> None:
    """Raise `Unavailable` unless every known label is 0 or 1, as membership of a group is."""
    if not np.isin(concept.values[concept.known], (0, 1)).all():
        raise Unavailable(
            "Finders need a 0 or 1 for each group, and this concept has other values."
        )


def require_concept(data: object, name: str | None, kind: str) -> Concept:
    """Return the named concept of what a dataset's `load` returned, which is `data`.

    Raise an InputError unless the concept exists and has the `kind` that the dataset declares.
    """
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


def _load_dataset(cell: Cell) -> LoadedData:
    """Call a dataset's `load` with fixed seeds, and check and hash what it returns."""
    seed_global_generators(0)
    with redirect_stdout(sys.stderr), on_machine(cell.settings.threads, cell.settings.device):
        data = cell.dataset.make().load()
    concept = require_concept(data, cell.concept, cell.settings.concept_kind)
    return LoadedData(data, concept, data_fingerprint(data, str(cell.concept)))


def _select_rows(X: Array, concept: Concept, rows: Array) -> LabelledRows:
    """Return these rows of the vectors and the concept, with a hash of them."""
    X = X[rows]
    concept = concept[rows]
    content = fingerprint(
        array_fingerprint(X), array_fingerprint(concept.values), concept.dimensions
    )
    return LabelledRows(X, concept, content)


def _possible_files(dataset: Component) -> Iterator[Path]:
    """Yield the paths that a dataset may read: its declared files, and what its parameters name.

    Any text among the parameters is taken for a path. For a folder, its entries are yielded too.
    """
    for file in dataset.cls.files:
        yield from candidate_paths(file)
    for parameter in dataset.parameters.values():
        values = parameter if isinstance(parameter, list | tuple) else [parameter]
        for value in values:
            if isinstance(value, str | Path) and value:
                with suppress(OSError, ValueError, RuntimeError):
                    path = Path(value).expanduser()
                    yield path
                    yield from path.iterdir()
