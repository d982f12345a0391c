"""`score`: rank the vectors that another program made from the files of an `export`.

The vectors are scored as a *cell*, which is one method on one dataset with one seed. The cell of
the suite's *control*, the method that erases nothing, runs beside it. A *protocol* is a numbered
version of the rules for splitting and auditing.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from erasebench.arrays import Array
from erasebench.contracts.concept import KINDS, Concept
from erasebench.contracts.eraser import Eraser
from erasebench.errors import InputError, Unavailable
from erasebench.evaluation.loader import LoadedData, Loader
from erasebench.formats.batch import Batch, Origin, ReadOptions
from erasebench.formats.columns.row_matching import matching_rows
from erasebench.formats.names import VECTORS
from erasebench.formats.own.vectors import read_vectors
from erasebench.log import warn
from erasebench.planning.cell import Cell
from erasebench.planning.components import Component
from erasebench.planning.data_source import Columns, DataSource
from erasebench.planning.request import Execution
from erasebench.protocol.fingerprints import array_fingerprint, fingerprint
from erasebench.registry import Plugin
from erasebench.results.protocols import PROTOCOL
from erasebench.results.result import Result
from erasebench.results.store import Store
from erasebench.text.entries import Entry
from erasebench.workflows.export import (
    Manifest,
    control_cell,
    export_checksum,
    exported_rows,
    read_manifest,
)
from erasebench.workflows.runner import Runner
from erasebench.workflows.setup import Setup, prepare

# Tables list the method after all erasers of the suite.
_LAST_POSITION = 1000
# How far an encoder's vectors may differ between two machines.
_ROUNDING = 1e-4


class Scored(NamedTuple):
    """The results of `score`."""

    #: The results of the control and of the erased vectors.
    results: list[Result]
    #: Those two, and all other stored results that belong in the same table.
    with_rivals: list[Result]


def score(folder: Path, erased: Path, name: str, out: Path, plugins: Sequence[Plugin]) -> Scored:
    """Score the `erased` form of the export in `folder`, and store the result in `out`.

    The vectors run as a cell like any other, with an eraser called `name` that looks each row up.
    """
    is_one_line = name and name == name.strip() and name.isprintable()
    if not is_one_line or ":" in name:
        raise InputError(f"--name must be one line of text without a colon, not {name!r}.")
    manifest = read_manifest(folder)
    setup, cell = control_cell(manifest, plugins)
    loaded = Loader().load(cell)
    if manifest.protocol > PROTOCOL:
        raise InputError(f"{folder} is of protocol {manifest.protocol}. Upgrade erasebench.")
    if manifest.protocol < PROTOCOL:
        X = _exported_vectors(folder, "erase")
        trained_on = _exported_vectors(folder, "train")
        setup = _on_former_split(setup, cell, loaded, exported=X, trained_on=trained_on)
        cell = setup.cells()[0]
        warn(
            f"{folder} was exported under protocol {manifest.protocol}, with other train rows than "
            "today's. It is scored on the test rows that it did not train on, in a table of its "
            "own. To rank it among other erasers, export again and run your method on that."
        )
    else:
        rows = exported_rows(cell, loaded)
        if not _is_export_of(folder, manifest, loaded, rows):
            raise InputError(
                f"{manifest.dataset} has changed since {folder} was exported. Export again."
            )
        X = loaded.data.X[rows]

    Z = _read_in_order_of_ids(erased, folder, len(X))
    method = Component(
        _lookup_eraser(name, X, Z, with_task=manifest.with_task),
        Entry(name),
        # This hash stands for the eraser's code, so other vectors are scored anew.
        source=fingerprint(manifest.with_task, array_fingerprint(Z)),
        position=_LAST_POSITION,
        marks=" (file)",  # So its label is no installed eraser's, and replaces no result of one.
        is_from_file=True,
    )
    results = Runner(setup, Execution(out=out)).run([cell, replace(cell, method=method)])
    return Scored(results, _in_same_tables(results, out) or results)


def _is_export_of(folder: Path, manifest: Manifest, loaded: LoadedData, rows: Array) -> bool:
    """Return whether the export holds these rows of the data, in this order."""
    if export_checksum(loaded, rows) == manifest.checksum:
        return True
    if manifest.identifies_rows:
        return False
    # Its checksum is of a kind that is no longer computed, so the vectors themselves must tell.
    exported = _exported_vectors(folder, "erase")
    X = loaded.data.X[rows]
    return exported.shape == X.shape and np.allclose(exported, X, atol=_ROUNDING, rtol=_ROUNDING)


def _read_in_order_of_ids(erased: Path, folder: Path, row_count: int) -> Array:
    """Return the erased vector of each exported id, and refuse a file that lacks one."""
    vectors = read_vectors(erased, ReadOptions(), optional={"id"})
    ids = np.arange(row_count)
    origin = Origin(file=f"The export in {folder}", unit="row", n_rows=row_count)
    exported = Batch(pa.table({"id": ids}), ids, origin)
    # For each exported id: its row in the erased file, or −1 if that file lacks it.
    matches = matching_rows(exported, vectors.other_columns, taken=())
    missing_count = (matches < 0).sum()
    if missing_count:
        raise InputError(
            f"{erased} lacks {missing_count:,} of the {row_count:,} ids. Give a vector for "
            "every row of the file named erase."
        )
    return np.asarray(vectors.X[matches])


def _in_same_tables(results: Sequence[Result], out: Path) -> list[Result]:
    """Return the results in the folder that have the same suite and data as these."""
    tables = {(result.suite, result.data.table_id) for result in results if result.data}
    return [
        stored
        for stored in Store(out).read_all(warns=False)
        if stored.data and (stored.suite, stored.data.table_id) in tables
    ]


def _exported_vectors(folder: Path, name: str) -> Array:
    """Return the vectors of one of an export's two files, in the order of their ids."""
    paths = sorted(folder.glob(f"{name}.*"))
    if not paths:
        raise InputError(
            f"{folder} is an export of an earlier release, and lacks its file named {name}, which "
            "says what was exported. Put that back; or export again, and run your method on that."
        )
    return read_vectors(paths[0], ReadOptions(), columns=Columns(features=(f"{VECTORS}*",))).X


def _on_former_split(
    setup: Setup, cell: Cell, loaded: LoadedData, exported: Array, trained_on: Array
) -> Setup:
    """Return a setup for an export of an earlier protocol, whose split cannot be made again.

    The `exported` vectors are treated as the user's own data. Those in `trained_on` are its train
    rows, today's test rows among the others are its test rows, and the rest are validation rows.
    """
    data = loaded.data
    rows = np.flatnonzero(_is_among(data.X, exported) & loaded.concept.known)
    if not len(rows):
        raise InputError(f"{cell.dataset.label} has changed since the export. Export again.")
    splits = np.full(len(data.X), "validation")
    splits[loaded.split(cell).test] = "test"
    splits[_is_among(data.X, trained_on)] = "train"
    columns = Columns(
        concept=loaded.concept[rows],
        task=None if data.task is None else data.task[rows],
        group=None if data.groups is None else data.groups[rows],
        split=splits[rows],
    )
    selection = replace(setup.selection, datasets=())
    return prepare(selection, setup.hardware, DataSource(data=data.X[rows], columns=columns))


def _is_among(X: Array, vectors: Array) -> Array:
    """Return for each row of `X` whether it equals one of the vectors exactly."""
    known = {row.tobytes() for row in vectors.astype(X.dtype)}
    return np.array([row.tobytes() in known for row in X])


def _lookup_eraser(title: str, before: Array, after: Array, *, with_task: bool) -> type[Eraser]:
    """Return an eraser class called `title`, which maps row i of `before` to row i of `after`."""
    index_of: dict[bytes, int] = {}
    for index, row in enumerate(before):
        # Of equal rows the first counts, since an eraser is a function of the row.
        index_of.setdefault(row.tobytes(), index)

    class Submitted(Eraser):
        """Vectors that were erased by another program."""

        name = title
        concept_kinds = KINDS
        needs_task = with_task

        def fit(self, X: Array, y: Array | None = None, *, concept: Concept) -> Self:
            """Do nothing, since the fit was made elsewhere."""
            return self

        def transform(self, X: Array) -> Array:
            """Look up the erased form of each row."""
            try:
                return after[[index_of[row.tobytes()] for row in X]]
            except KeyError:
                raise Unavailable("Only the exported rows were erased.") from None

    return Submitted
