"""Read AnnData files: the vectors are an entry of obsm, and the other columns are obs."""

import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from erasebench.errors import InputError, needs_extra, unknown_name
from erasebench.formats.batch import Batch, Origin, ReadOptions, as_column, batch_rows
from erasebench.formats.frames import frame_batch
from erasebench.log import log

SUFFIX = ".h5ad"
#: The entry of obsm that erased vectors are written to.
ERASED = "X_erased"
#: The column that the names of the rows are read as.
INDEX = "obs_id"
#: An index of this name only counts the rows, and so identifies none.
ROW_NUMBER = "row_number"
#: The part that holds whatever tools have noted, such as a table of the donors.
NOTES = "uns"
_USUAL = "X_pca"
#: Beside obs and obsm, these hold something about the rows.
_ARRAYS = ("X", "raw", "layers", "obsp")
_CURRENT_FRAMES = "0.2.0"


def libraries() -> tuple[Any, Any]:
    with needs_extra("cells", "AnnData files need"):
        import anndata
        import h5py
    return anndata, h5py


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """Yield the HDF5 file in AnnData's current layout. anndata converts an older one first."""
    anndata, h5py = libraries()
    with h5py.File(path) as file:
        if "obs" not in file:
            raise InputError(f"{path} is no AnnData file, since it has no obs. Save it again.")
        if file["obs"].attrs.get("encoding-version") == _CURRENT_FRAMES:
            yield file
            return
    with tempfile.TemporaryFile() as converted, h5py.File(converted, "w") as file:
        with any_version(anndata):
            anndata.io.write_elem(file, "/", anndata.read_h5ad(path))
        yield file


@contextmanager
def any_version(anndata: Any) -> Iterator[None]:
    """Have anndata read older layouts without warnings, and write the strings of pandas 3."""
    with (
        warnings.catch_warnings(action="ignore"),
        anndata.settings.override(allow_write_nullable_strings=True),
    ):
        yield


def read_annotated(path: Path, reading: ReadOptions) -> Iterator[Batch]:
    anndata, h5py = libraries()
    with opened(path) as file:
        keys = [*file.get("obsm", ())]
        key = _key(keys, path, reading)
        with any_version(anndata):
            stored, obs = file["obsm"][key], anndata.io.read_elem(file["obs"])
            if not isinstance(stored, h5py.Dataset):  # A data frame, or a sparse matrix.
                stored = anndata.io.read_elem(stored)
        if len(stored.shape) != 2 or not stored.shape[1]:
            raise InputError(f"{path}: obsm[{key!r}] is no matrix. Choose another with --obsm.")
        _tell_of_choice(key, keys, path, reading)
        for name in {key, INDEX} & {*obs}:
            raise InputError(f"{path}: obs has a column {name!r}, which is needed. Rename it.")

        arrays = {name: f".{name}" for name in _ARRAYS if _is_filled(file.get(name))}
        arrays |= {name: f"obsm[{name!r}]" for name in keys if name != key}
        origin = Origin(
            str(path),
            "row (from 0)",
            len(obs),
            obsm=key,
            obsm_columns=tuple(map(str, getattr(stored, "columns", ()))),
            unread=arrays,
        )
        if obs.index.name != ROW_NUMBER:
            obs = obs.assign(**{INDEX: [*obs.index]})
        labels = frame_batch(obs.reset_index(drop=True)).table
        step = batch_rows(stored.shape[1])
        for start in range(0, max(len(obs), 1), step):
            part = stored[start : start + step]
            vectors = np.asarray(part.toarray() if hasattr(part, "toarray") else part)
            columns = dict(zip(labels.column_names, labels.slice(start, step).columns, strict=True))
            table = pa.table(columns | {key: as_column(vectors)})
            yield Batch(table, start + np.arange(len(table)), origin)


def _is_filled(element: Any) -> bool:
    """anndata stores a missing part as an empty group, or as an array without a shape."""
    if element is None:
        return False
    return bool(element.size if hasattr(element, "size") else len(element))


def _key(keys: list[str], path: Path, reading: ReadOptions) -> str:
    if not keys:
        raise InputError(
            f"{path} has no vectors in obsm. Compute some, as with scanpy.pp.pca, and save it."
        )
    # A second file is given the first one's key, as a hint.
    is_named = reading.obsm is not None and not reading.is_hint
    if reading.is_erased and ERASED in keys and not is_named:
        return ERASED
    key = reading.obsm or (keys[0] if len(keys) == 1 else _USUAL)
    if key in keys:
        return key
    problem = unknown_name("obsm key", key, keys) if is_named else f"It has {', '.join(keys)}."
    flag = "--erased-obsm" if reading.is_erased else "--obsm"
    raise InputError(f"{path}: {problem} Name the vectors with {flag} KEY.")


def _tell_of_choice(key: str, keys: list[str], path: Path, reading: ReadOptions) -> None:
    note = f"The vectors of {path} are obsm[{key!r}]."
    if others := [other for other in keys if other != key]:
        flag = "--erased-obsm" if reading.is_erased else "--obsm"
        note += f" {flag} names another: {', '.join(others)}."
    log.info(note)
