"""`export`: write a dataset's rows as files, for a method that is written in another language.

The method is fitted on the file named train, and erases every row of the file named erase. `score`
then ranks the erased vectors. Neither file says which rows are test rows.

A *cell* is one method on one dataset with one seed. The cell of the suite's *control*, the method
that erases nothing, serves to load and split the data as a run would. An exported row's *id* is its
position in the file named erase.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import BaseModel

from erasebench.arrays import Array
from erasebench.contracts.concept import Concept
from erasebench.errors import InputError
from erasebench.evaluation.loader import LoadedData, Loader
from erasebench.files import draft_in, require_writable, write_atomically
from erasebench.formats.batch import as_column, rows_per_batch
from erasebench.formats.names import VECTORS
from erasebench.formats.writers.dispatch import write_tables
from erasebench.planning.cell import Cell
from erasebench.planning.request import Hardware, Selection
from erasebench.planning.suite import ProfileName
from erasebench.protocol.fingerprints import array_fingerprint, fingerprint
from erasebench.protocol.seeds import derive_seed
from erasebench.registry import Plugin
from erasebench.results.protocols import PROTOCOL, with_protocol
from erasebench.results.versioned import parse
from erasebench.text.entries import parse_entry
from erasebench.workflows.setup import Setup, prepare

ExportFormat = Literal["csv", "parquet", "npz"]
_MANIFEST = "manifest.json"


class Manifest(BaseModel):
    """The stored record of an export, from which `score` finds the same rows again."""

    format: Literal[1] = 1
    suite: str
    profile: ProfileName
    protocol: int
    dataset: str
    seed: int
    #: The train file has task labels, so the method is ranked apart.
    with_task: bool
    concept: str = ""
    concept_kind: str = ""
    #: The kind of data, such as "words", if the dataset declares it.
    modality: str = ""
    #: A hash of the data, and of the order of the exported rows.
    checksum: str = ""
    #: In older exports this is False: built-in datasets were identified by their files then.
    identifies_rows: bool = False


class ExportedFiles(NamedTuple):
    """The two files of an export."""

    #: The train rows, with their labels.
    train: Path
    #: All rows, without labels.
    erase: Path


def export(
    folder: Path,
    *,
    suite: str,
    dataset: str,
    profile: ProfileName,
    seed: int,
    with_task: bool,
    file_format: ExportFormat,
    plugins: Sequence[Plugin],
) -> ExportedFiles:
    """Write the rows of one of the suite's datasets into the folder, with a manifest."""
    if (folder / _MANIFEST).exists() or any(folder.glob("train.*")) or any(folder.glob("erase.*")):
        raise InputError(f"{folder} holds an export or files of its names. Choose another --out.")
    manifest = Manifest(
        suite=suite,
        profile=profile,
        protocol=PROTOCOL,
        dataset=dataset,
        seed=seed,
        with_task=with_task,
    )
    setup, cell = control_cell(manifest, plugins)
    if not setup.registry.has("suite", suite):  # `score` may run in another folder.
        manifest.suite = str(Path(suite).resolve())

    loaded = Loader().load(cell)
    labels = {"concept": _label_column(loaded.concept)}
    if with_task:
        if loaded.data.task is None:
            raise InputError(f"{cell.dataset.label} has no task. Leave out --with-task.")
        labels["task"] = _label_column(loaded.data.task)

    rows = exported_rows(cell, loaded)
    all_ids = np.arange(len(rows))
    train_ids = np.flatnonzero(np.isin(rows, loaded.split(cell).train))
    files = ExportedFiles(folder / f"train.{file_format}", folder / f"erase.{file_format}")
    require_writable(folder)
    # Neither file appears before both are whole, since half an export would bar the next try.
    with draft_in(folder) as draft:
        X = loaded.data.X
        write_tables(draft / files.train.name, _tables(X, rows, train_ids, labels), VECTORS)
        write_tables(draft / files.erase.name, _tables(X, rows, all_ids, labels={}), VECTORS)
        for path in files:
            (draft / path.name).replace(path)

    manifest.concept = str(cell.concept)
    manifest.concept_kind = loaded.concept.kind
    manifest.modality = cell.dataset.cls.modality
    manifest.checksum = export_checksum(loaded, rows)
    manifest.identifies_rows = True
    write_atomically(folder / _MANIFEST, manifest.model_dump_json(indent=1) + "\n")
    return files


def read_manifest(folder: Path) -> Manifest:
    """Read the manifest of the export in this folder."""
    path = folder / _MANIFEST
    with suppress(OSError):
        manifest = parse(Manifest, path.read_bytes(), path, with_protocol)
        if manifest:
            return manifest
    raise InputError(
        f"{path} is missing or damaged. Give the folder that `erasebench export` wrote."
    )


def control_cell(manifest: Manifest, plugins: Sequence[Plugin]) -> tuple[Setup, Cell]:
    """Return the setup of the manifest's suite, and its control's cell on its dataset."""
    selection = Selection(
        suite=manifest.suite,
        plugins=tuple(plugins),
        datasets=(parse_entry(manifest.dataset),),
        profile=manifest.profile,
        first_seed=manifest.seed,
        seeds=1,
    )
    setup = prepare(selection, Hardware())
    suite = setup.suite
    if suite.control is None:
        raise InputError(f"The suite {suite.name} has no control to compare with. Add that key.")
    setup = replace(setup, selection=replace(selection, erasers=(suite.control,)))
    cell = setup.cells()[0]
    if cell.concept is None:
        raise InputError(
            f"{manifest.dataset} has no {suite.concept_kind} concept. Choose another suite."
        )
    return setup, cell


def exported_rows(cell: Cell, loaded: LoadedData) -> Array:
    """Return the dataset's row for each id. They are shuffled, so that ids hide the split."""
    rng = np.random.default_rng(derive_seed("export", cell.dataset.cls.name, cell.seed))
    return rng.permutation(loaded.split(cell).rows)


def export_checksum(loaded: LoadedData, rows: Array) -> str:
    """Return a hash of the data, and of `rows`, which maps each id to a row of the data."""
    # `checksum` is a hash of the raw rows, and `content` one of the arrays made from them.
    return fingerprint(loaded.data.checksum or loaded.content, array_fingerprint(rows))


def _tables(
    X: Array, rows: Array, ids: Array, labels: Mapping[str, pa.Array]
) -> Iterator[pa.Table]:
    """Yield these ids in batches, with their labels and vectors. `rows` maps ids to rows of `X`."""
    step = rows_per_batch(X.shape[1])
    for batch_ids in np.split(ids, range(step, len(ids), step)):
        batch = rows[batch_ids]
        batch_labels = {name: column.take(batch) for name, column in labels.items()}
        yield pa.table({"id": batch_ids, **batch_labels, VECTORS: as_column(X[batch])})


def _label_column(labels: Concept) -> pa.Array:
    """Return labels as a column: numbers, vectors, or class codes that are null where missing."""
    if labels.kind != "categorical":
        return as_column(np.array(labels.values))
    return pa.array(pd.Series(labels.values).where(labels.known).astype("Int64"))
