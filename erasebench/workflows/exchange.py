"""`export` and `score`: write a dataset's rows, and score the vectors that come back."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import BaseModel

from erasebench.arrays import Array
from erasebench.contracts.concept import KINDS, Concept
from erasebench.contracts.eraser import Eraser
from erasebench.errors import InputError, Unavailable
from erasebench.evaluation.loading import Loaded, Loader
from erasebench.files import draft_in, require_writable, write_atomically
from erasebench.formats.batch import VECTORS, Batch, Origin, ReadOptions, as_column, batch_rows
from erasebench.formats.matching import matching_rows
from erasebench.formats.own.sources import read_vectors
from erasebench.formats.writing import write_tables
from erasebench.log import warn
from erasebench.planning.cell import Cell
from erasebench.planning.components import Component
from erasebench.planning.request import Choices, Request
from erasebench.planning.suite import ProfileName
from erasebench.protocol.fingerprints import array_fingerprint, fingerprint
from erasebench.protocol.seeds import derive_seed
from erasebench.results.migrations import with_protocol
from erasebench.results.protocols import PROTOCOL
from erasebench.results.result import Result
from erasebench.results.store import Store
from erasebench.results.versioned import parse
from erasebench.text.entries import Entry
from erasebench.workflows.cells import run_cells
from erasebench.workflows.preparing import Setup, prepare

_MANIFEST = "manifest.json"


class Manifest(BaseModel):
    """Says which rows were exported, but not which of them are test rows."""

    format: Literal[1] = 1
    suite: str
    profile: ProfileName
    protocol: int
    dataset: str
    seed: int
    with_task: bool
    concept: str = ""
    concept_kind: str = ""
    #: Of the data, and of the order of the rows.
    checksum: str = ""


def export(manifest: Manifest, folder: Path, suffix: str, plugins: Sequence[Path]) -> list[Path]:
    if (folder / _MANIFEST).exists() or any(folder.glob("train.*")) or any(folder.glob("erase.*")):
        raise InputError(f"{folder} holds an export or files of its names. Choose another --out.")
    setup, cell = _control_cell(manifest, plugins=plugins)
    if not setup.registry.has("suite", manifest.suite):
        manifest.suite = str(Path(manifest.suite).resolve())
    loaded = Loader().load(cell)
    rows = _exported_rows(cell, loaded)
    labels = _label_columns("concept", loaded.concept)
    if manifest.with_task:
        if loaded.data.task is None:
            raise InputError(f"{cell.dataset.label} has no task. Leave out --with-task.")
        labels |= _label_columns("task", loaded.data.task)

    def tables(ids: Array, columns: dict[str, pa.Array]) -> Iterator[pa.Table]:
        step = batch_rows(loaded.data.X.shape[1])
        for part in np.split(ids, range(step, len(ids), step)):
            own = {name: column.take(rows[part]) for name, column in columns.items()}
            yield pa.table({"id": part, **own, VECTORS: as_column(loaded.data.X[rows[part]])})

    paths = [folder / f"train.{suffix}", folder / f"erase.{suffix}"]
    training = np.flatnonzero(np.isin(rows, loaded.split(cell).train))
    require_writable(folder)
    # Neither file appears before both are whole, since half an export would bar the next try.
    with draft_in(folder) as draft:
        write_tables(draft / paths[0].name, tables(training, labels), VECTORS)
        write_tables(draft / paths[1].name, tables(np.arange(len(rows)), {}), VECTORS)
        for path in paths:
            (draft / path.name).replace(path)
    manifest.concept, manifest.concept_kind = str(cell.concept), loaded.concept.kind
    manifest.checksum = _checksum(loaded, rows)
    write_atomically(folder / _MANIFEST, manifest.model_dump_json(indent=1) + "\n")
    return paths


def score(
    folder: Path, erased: Path, name: str, **options: Any
) -> tuple[list[Result], list[Result]]:
    """Run the control, and an eraser that looks each row up. Returns those, and their tables'."""
    if not (name and name == name.strip() and name.isprintable()) or ":" in name:
        raise InputError(f"--name must be one line of text without a colon, not {name!r}.")
    manifest = _read_manifest(folder / _MANIFEST)
    setup, cell = _control_cell(manifest, **options)
    loaded = Loader().load(cell)
    if manifest.protocol > PROTOCOL:
        raise InputError(f"{folder} is of protocol {manifest.protocol}. Upgrade erasebench.")
    if manifest.protocol < PROTOCOL:
        X = _exported_vectors(folder, "erase")
        setup, cell = _on_former_split(setup, cell, loaded, X, _exported_vectors(folder, "train"))
        warn(
            f"{folder} was exported under protocol {manifest.protocol}, with other train rows than "
            "today's. It is scored on the test rows that it did not train on, in a table of its "
            "own. To rank it among other erasers, export again and run your method on that."
        )
    else:
        rows = _exported_rows(cell, loaded)
        if _checksum(loaded, rows) != manifest.checksum:
            raise InputError(
                f"{manifest.dataset} has changed since {folder} was exported. Export again."
            )
        X = loaded.data.X[rows]
    Z, _, rest = read_vectors(erased, ReadOptions(), optional={"id"})
    ids = np.arange(len(X))
    asked = Batch(pa.table({"id": ids}), ids, Origin(f"The export in {folder}", "row", len(ids)))
    matches = matching_rows(asked, rest, ())
    if (matches < 0).any():
        raise InputError(
            f"{erased} lacks {(matches < 0).sum():,} of the {len(X):,} ids. Give a vector for "
            "every row of the file named erase."
        )
    cls = _lookup(name, X, Z[matches], manifest.with_task)
    source = fingerprint(manifest.with_task, array_fingerprint(Z[matches]))
    # The label cannot be an installed eraser's, so it replaces no result of one.
    method = Component(cls, Entry(name), {}, source, 1000, marks=" (file)", is_from_file=True)
    results = run_cells([cell, replace(cell, method=method)], setup)
    tables = {(each.suite, each.data.table_id) for each in results if each.data}
    stored = Store(setup.request.out).read_all(warns=False)
    return results, [
        e for e in stored if e.data and (e.suite, e.data.table_id) in tables
    ] or results


def _control_cell(manifest: Manifest, **options: Any) -> tuple[Setup, Cell]:
    options |= {"profile": manifest.profile, "first_seed": manifest.seed, "seeds": 1}
    setup = prepare(Request.of(suite=manifest.suite, datasets=manifest.dataset, **options))
    suite = setup.suite
    if suite.control is None:
        raise InputError(f"The suite {suite.name} has no control to compare with. Add that key.")
    [cell] = replace(setup, request=replace(setup.request, erasers=(suite.control,))).cells()
    if cell.concept is None:
        raise InputError(
            f"{manifest.dataset} has no {suite.concept_kind} concept. Choose another suite."
        )
    return setup, cell


def _exported_vectors(folder: Path, name: str) -> Array:
    """Return the vectors of one of an export's two files, in the order of their ids."""
    if not (paths := sorted(folder.glob(f"{name}.*"))):
        raise InputError(
            f"{folder} is an export of an earlier protocol, and lacks its file named {name}, which "
            "says what was exported. Put that back; or export again, and run your method on that."
        )
    return read_vectors(paths[0], ReadOptions(), choices=Choices(features=(f"{VECTORS}*",)))[0]


def _on_former_split(
    setup: Setup, cell: Cell, loaded: Loaded, exported: Array, trained_on: Array
) -> tuple[Setup, Cell]:
    """Return the control's cell on the exported rows, split so that no test row was trained on."""
    data = loaded.data

    def are_among(vectors: Array) -> Array:
        known = {row.tobytes() for row in vectors.astype(data.X.dtype)}
        return np.array([row.tobytes() in known for row in data.X])

    rows = np.flatnonzero(are_among(exported) & loaded.concept.known)
    if not len(rows):
        raise InputError(f"{cell.dataset.label} has changed since the export. Export again.")
    splits = np.full(len(data.X), "holdout")
    splits[loaded.split(cell).test] = "test"
    splits[are_among(trained_on)] = "train"
    columns = Choices(
        concept=loaded.concept[rows],
        task=None if data.task is None else data.task[rows],
        group=None if data.groups is None else data.groups[rows],
        split=splits[rows],
    )
    erasers = (cell.method.entry,)
    own = prepare(
        replace(setup.request, data=data.X[rows], columns=columns, datasets=(), erasers=erasers)
    )
    return own, own.cells()[0]


def _exported_rows(cell: Cell, loaded: Loaded) -> Array:
    rng = np.random.default_rng(derive_seed("export", cell.dataset.cls.name, cell.seed))
    return rng.permutation(loaded.split(cell).rows)


def _checksum(loaded: Loaded, rows: Array) -> str:
    return fingerprint(loaded.data.checksum or loaded.content, array_fingerprint(rows))


def _label_columns(role: str, labels: Concept) -> dict[str, pa.Array]:
    if labels.kind != "categorical":
        return {role: as_column(np.array(labels.values))}
    return {role: pa.array(pd.Series(labels.values).where(labels.known).astype("Int64"))}


def _read_manifest(path: Path) -> Manifest:
    with suppress(OSError):
        if manifest := parse(Manifest, path.read_bytes(), path, with_protocol):
            return manifest
    raise InputError(
        f"{path} is missing or damaged. Give the folder that `erasebench export` wrote."
    )


def _lookup(title: str, before: Array, after: Array, with_task: bool) -> Any:
    # Of equal rows the first counts, since an eraser is a function of the row.
    places = {row.tobytes(): place for place, row in reversed([*enumerate(before)])}

    class Submitted(Eraser):
        name = title
        concept_kinds = KINDS
        needs_task = with_task

        def fit(self, X: Array, y: Array | None = None, *, concept: Concept) -> Self:
            return self

        def transform(self, X: Array) -> Array:
            try:
                return after[[places[row.tobytes()] for row in X]]
            except KeyError:
                raise Unavailable("Only the exported rows were erased.") from None

    return Submitted
