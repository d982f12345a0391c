"""Read AnnData files (`.h5ad`), the usual format for data on single cells.

Such a file has a table `obs` with the labels of each row, and a group `obsm` of matrices that
have the same rows. One matrix of obsm is read as the vectors, and obs gives the other columns.
"""

import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from erasebench.errors import InputError, needs_extra, unknown_name
from erasebench.formats.batch import Batch, Origin, ReadOptions, as_column, rows_per_batch
from erasebench.formats.readers.data_frames import frame_to_batch
from erasebench.log import log

ANNDATA_SUFFIX = ".h5ad"
#: The key in obsm that erased vectors are written to.
ERASED_KEY = "X_erased"
#: The index of obs, which names the rows, is read as a column of this name.
INDEX_COLUMN = "obs_id"
#: An index of this name only counts the rows, and so identifies none.
ROW_NUMBER_INDEX = "row_number"
#: The part of the file that holds whatever tools have noted, such as a table of the donors.
UNSTRUCTURED_PART = "uns"
_DEFAULT_KEY = "X_pca"
# Beside obs and obsm, these parts of the file hold something about each row.
_ARRAY_PARTS = ("X", "raw", "layers", "obsp")
# The version of the encoding in which anndata stores a data frame today.
_CURRENT_FRAME_ENCODING = "0.2.0"


def import_anndata_and_h5py() -> tuple[Any, Any]:
    """Import the optional anndata and h5py, or raise an error that says how to install them."""
    with needs_extra("cells", "AnnData files need"):
        import anndata
        import h5py
    return anndata, h5py


@contextmanager
def open_anndata(path: Path) -> Iterator[Any]:
    """Open an AnnData file with h5py. One in an older layout is converted to a temporary file."""
    anndata, h5py = import_anndata_and_h5py()
    with h5py.File(path) as file:
        if "obs" not in file:
            raise InputError(f"{path} is no AnnData file, since it has no obs. Save it again.")
        if file["obs"].attrs.get("encoding-version") == _CURRENT_FRAME_ENCODING:
            yield file
            return
    with tempfile.TemporaryFile() as converted, h5py.File(converted, "w") as file:
        with lenient_settings(anndata):
            anndata.io.write_elem(file, "/", anndata.read_h5ad(path))
        yield file


@contextmanager
def lenient_settings(anndata: Any) -> Iterator[None]:
    """Have anndata read older layouts without warnings, and write the strings of pandas 3."""
    with (
        warnings.catch_warnings(action="ignore"),
        anndata.settings.override(allow_write_nullable_strings=True),
    ):
        yield


def read_anndata(path: Path, options: ReadOptions) -> Iterator[Batch]:
    """Yield batches with the columns of obs, and the vectors in a column named as in obsm."""
    anndata, h5py = import_anndata_and_h5py()
    with open_anndata(path) as file:
        keys = list(file.get("obsm", ()))
        key = _choose_key(keys, path, options)
        with lenient_settings(anndata):
            matrix = file["obsm"][key]
            obs = anndata.io.read_elem(file["obs"])
            # A dense matrix is read in batches, but a data frame or a sparse one is read whole.
            if not isinstance(matrix, h5py.Dataset):
                matrix = anndata.io.read_elem(matrix)
        if len(matrix.shape) != 2 or matrix.shape[1] == 0:
            raise InputError(f"{path}: obsm[{key!r}] is no matrix. Choose another with --obsm.")
        _log_chosen_key(key, keys, path, options)
        for name in (key, INDEX_COLUMN):
            if name in obs:
                raise InputError(f"{path}: obs has a column {name!r}, which is needed. Rename it.")

        origin = Origin(
            str(path),
            "row (from 0)",
            len(obs),
            obsm=key,
            obsm_columns=tuple(str(name) for name in getattr(matrix, "columns", ())),
            unread_arrays=_unread_arrays(file, key),
        )
        labels = _obs_to_table(obs)
        batch_size = rows_per_batch(matrix.shape[1])
        for start in range(0, max(len(obs), 1), batch_size):
            rows = matrix[start : start + batch_size]
            vectors = np.asarray(rows.toarray() if hasattr(rows, "toarray") else rows)
            label_columns = labels.slice(start, batch_size).columns
            columns = dict(zip(labels.column_names, label_columns, strict=True))
            table = pa.table(columns | {key: as_column(vectors)})
            yield Batch(table, start + np.arange(len(table)), origin)


def _obs_to_table(obs: pd.DataFrame) -> pa.Table:
    """Convert obs to an Arrow table. Its index becomes a column, unless it only counts the rows."""
    if obs.index.name != ROW_NUMBER_INDEX:
        obs = obs.assign(**{INDEX_COLUMN: list(obs.index)})
    return frame_to_batch(obs.reset_index(drop=True)).table


def _unread_arrays(file: Any, vectors_key: str) -> dict[str, str]:
    """Map the name of each array but the vectors to its form in messages, such as `.layers`."""
    arrays = {part: f".{part}" for part in _ARRAY_PARTS if _has_content(file.get(part))}
    for key in file["obsm"]:
        if key != vectors_key:
            arrays[key] = f"obsm[{key!r}]"
    return arrays


def _has_content(part: Any) -> bool:
    """Tell whether a part of the HDF5 file exists and holds anything.

    anndata stores a missing part as an empty group, or as an array without a shape.
    """
    if part is None:
        return False
    return bool(part.size if hasattr(part, "size") else len(part))


def _choose_key(keys: list[str], path: Path, options: ReadOptions) -> str:
    """Return the key in obsm that has the vectors.

    The first of these that applies is taken: the key that the user named for this file; `X_erased`
    in an erased file; the key that the user named for another file; the only key; and `X_pca`.
    Raise an InputError if the file lacks that key.
    """
    if not keys:
        raise InputError(
            f"{path} has no vectors in obsm. Compute some, as with scanpy.pp.pca, and save it."
        )
    is_named = options.obsm is not None and not options.from_other_file
    if options.is_erased and ERASED_KEY in keys and not is_named:
        return ERASED_KEY
    if options.obsm:
        key = options.obsm
    elif len(keys) == 1:
        key = keys[0]
    else:
        key = _DEFAULT_KEY
    if key in keys:
        return key
    problem = unknown_name("obsm key", key, keys) if is_named else f"It has {', '.join(keys)}."
    raise InputError(f"{path}: {problem} Name the vectors with {_key_flag(options)} KEY.")


def _log_chosen_key(key: str, keys: list[str], path: Path, options: ReadOptions) -> None:
    """Tell the user which matrix of obsm is read, and which others there are."""
    message = f"The vectors of {path} are obsm[{key!r}]."
    others = [other for other in keys if other != key]
    if others:
        message += f" {_key_flag(options)} names another: {', '.join(others)}."
    log.info(message)


def _key_flag(options: ReadOptions) -> str:
    """Return the flag that names the key in obsm for the file that is being read."""
    return "--erased-obsm" if options.is_erased else "--obsm"
