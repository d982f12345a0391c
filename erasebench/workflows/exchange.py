"""Enter a method through files: export a dataset's rows, and score the vectors that come back."""

import json
from collections.abc import Iterator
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
from erasebench.errors import InputError, Note, Unavailable, newer_format
from erasebench.evaluation.loading import Loaded, Loader
from erasebench.files import write_atomically
from erasebench.formats.batch import VECTORS, Batch, Origin, Reading, as_column, batch_rows
from erasebench.formats.matching import matching_rows
from erasebench.formats.own.sources import read_vectors
from erasebench.formats.writing import write_tables
from erasebench.planning.cell import Cell
from erasebench.planning.components import Component
from erasebench.planning.plan import make_plan
from erasebench.planning.suite import ProfileName, find_suite, read_suite
from erasebench.protocol.fingerprints import array_fingerprint, fingerprint
from erasebench.protocol.seeds import derive_seed
from erasebench.registry import Registry
from erasebench.text.entries import parse_entry

FORMAT = 1
_MANIFEST = "manifest.json"


class Manifest(BaseModel):
    """Says which rows were exported, but not which of them are test rows."""

    format: Literal[1] = 1
    suite: str
    profile: ProfileName
    dataset: str
    seed: int
    with_task: bool
    concept: str = ""
    concept_kind: str = ""
    #: Of the data, and of the order of the rows.
    checksum: str = ""


def export(
    manifest: Manifest, folder: Path, suffix: str, registry: Registry, warn: Note
) -> list[Path]:
    if (folder / _MANIFEST).exists() or any(folder.glob("train.*")) or any(folder.glob("erase.*")):
        raise InputError(f"{folder} holds an export or files of its names. Choose another --out.")
    cell = _control_cell(manifest, registry, warn)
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
    write_tables(paths[0], tables(training, labels), VECTORS, warn)
    write_tables(paths[1], tables(np.arange(len(rows)), {}), VECTORS, warn)
    manifest.concept, manifest.concept_kind = str(cell.concept), loaded.concept.kind
    manifest.checksum = _checksum(loaded, rows)
    write_atomically(folder / _MANIFEST, manifest.model_dump_json(indent=1) + "\n")
    return paths


def submitted_cells(
    folder: Path, erased: Path, name: str, registry: Registry, note: Note, warn: Note
) -> list[Cell]:
    """The control's cell, and one whose eraser looks each row up in the submitted file."""
    if not (name and name == name.strip() and name.isprintable()) or ":" in name:
        raise InputError(f"--name must be one line of text without a colon, not {name!r}.")
    manifest = _read_manifest(folder / _MANIFEST)
    cell = _control_cell(manifest, registry, warn)
    loaded = Loader().load(cell)
    rows = _exported_rows(cell, loaded)
    if _checksum(loaded, rows) != manifest.checksum:
        raise InputError(
            f"{manifest.dataset} has changed since {folder} was exported. Export again."
        )
    Z, _, rest = read_vectors(erased, Reading(note), optional={"id"})
    ids = np.arange(len(rows))
    asked = Batch(pa.table({"id": ids}), ids, Origin(f"The export in {folder}", "row", len(ids)))
    matches = matching_rows(asked, rest, (), note)
    if (matches < 0).any():
        raise InputError(
            f"{erased} lacks {(matches < 0).sum():,} of the {len(rows):,} ids. Give a vector for "
            "every row of the file named erase."
        )
    cls = _lookup(name, loaded.data.X[rows], Z[matches], manifest.with_task)
    version = fingerprint(manifest.with_task, array_fingerprint(Z[matches]))
    # The label cannot be an installed eraser's, so it replaces no result of one.
    return [cell, replace(cell, eraser=Component(cls, f"{name} (file)", {}, 1000, version))]


def _control_cell(manifest: Manifest, registry: Registry, warn: Note) -> Cell:
    suite = read_suite(find_suite(manifest.suite, registry))
    if suite.control is None:
        raise InputError(f"The suite {suite.name} has no control to compare with. Add that key.")
    [cell] = make_plan(
        suite,
        registry,
        warn,
        profile=manifest.profile,
        erasers=[suite.control],
        datasets=[parse_entry(manifest.dataset)],
        seeds=1,
    )
    if cell.concept is None:
        raise InputError(
            f"{manifest.dataset} has no {suite.concept_kind} concept. Choose another suite."
        )
    return replace(cell, seed=manifest.seed)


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
    try:
        content = json.loads(path.read_bytes())
        version = content["format"]
        if version <= FORMAT:
            return Manifest.model_validate(content)
    except (OSError, ValueError, TypeError, KeyError):
        raise InputError(
            f"{path} is missing or damaged. Give the folder that `erasebench export` wrote."
        ) from None
    raise newer_format(path, version, FORMAT)


def _lookup(title: str, before: Array, after: Array, with_task: bool) -> Any:
    # Of equal rows the first counts, since an eraser is a function of the row.
    places = {row.tobytes(): place for place, row in reversed([*enumerate(before)])}

    class Submitted(Eraser):
        name = title
        concept_kinds = KINDS
        needs_task = with_task
        was_fitted_elsewhere = True

        def fit(self, X: Array, y: Array | None = None, *, concept: Concept) -> Self:
            return self

        def transform(self, X: Array) -> Array:
            try:
                return after[[places[row.tobytes()] for row in X]]
            except KeyError:
                raise Unavailable("Only the exported rows were erased.") from None

    return Submitted
