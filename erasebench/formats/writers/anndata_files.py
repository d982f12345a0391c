"""Write erased vectors as an AnnData file (`.h5ad`), the usual format for data on single cells.

Such a file has a table `obs` with the labels of each row, and a group `obsm` of matrices that
have the same rows. The erased vectors become `obsm["X_erased"]`.
"""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from erasebench.errors import InputError
from erasebench.files import replacing
from erasebench.formats.readers.anndata_files import (
    ANNDATA_SUFFIX,
    ERASED_KEY,
    INDEX_COLUMN,
    ROW_NUMBER_INDEX,
    import_anndata_and_h5py,
    lenient_settings,
    open_anndata,
)
from erasebench.log import log, warn


def write_anndata(
    path: Path,
    tables: Iterator[pa.Table],
    vector_column: str,
    source: Path,
    withheld: Collection[str],
) -> None:
    """Write the tables' `vector_column` to obsm, and their other columns to obs.

    If the `source` file is AnnData too, its other parts and matrices are copied, except for the
    `withheld` ones. The output is built from nothing, and not by editing a copy of the source,
    because what is deleted from an HDF5 file stays among its bytes.
    """
    anndata, h5py = import_anndata_and_h5py()
    with replacing(path) as stream:
        with lenient_settings(anndata):
            anndata.AnnData().write_h5ad(stream.name)
        with h5py.File(stream.name, "r+") as output:
            label_tables = _write_vectors(anndata, output["obsm"], tables, vector_column)
            if source.suffix.lower() == ANNDATA_SUFFIX:
                with open_anndata(source) as original:
                    with lenient_settings(anndata):
                        obs = anndata.io.read_elem(original["obs"])
                    obs = _select_from_obs(obs, label_tables[0].column_names)
                    _copy_other_parts(original, output, vector_column, withheld)
            else:
                n_rows = len(output["obsm"][ERASED_KEY])
                obs = _table_to_obs(pa.concat_tables(label_tables), n_rows)
            with lenient_settings(anndata):
                anndata.io.write_elem(output, "obs", obs)
    log.info(f"The erased vectors are obsm[{ERASED_KEY!r}].")


def _write_vectors(
    anndata: Any, obsm: Any, tables: Iterator[pa.Table], vector_column: str
) -> list[pa.Table]:
    """Append each table's `vector_column` to obsm, and return the tables without that column."""
    label_tables = []
    n_rows = 0
    for table in tables:
        column = table[vector_column].combine_chunks()
        Z = column.flatten().to_numpy().reshape(len(table), column.type.list_size)
        if ERASED_KEY not in obsm:
            resizable = {"maxshape": (None, Z.shape[1]), "chunks": True}
            anndata.io.write_elem(obsm, ERASED_KEY, Z[:0], dataset_kwargs=resizable)
        obsm[ERASED_KEY].resize(n_rows + len(Z), axis=0)
        obsm[ERASED_KEY][n_rows:] = Z
        n_rows += len(Z)
        label_tables.append(table.drop_columns(vector_column))
    return label_tables


def _copy_other_parts(
    original: Any, output: Any, vector_column: str, withheld: Collection[str]
) -> None:
    """Copy the original HDF5 file's contents, except obs, `X_erased` and the `withheld` names.

    `vector_column` is the key in obsm of the vectors that were erased.
    """
    for part in original:
        if part not in ("obs", "obsm", *withheld):
            output.pop(part, None)
            original.copy(part, output)
    for key in original["obsm"]:
        if key not in (ERASED_KEY, *withheld):
            original["obsm"].copy(key, output["obsm"])
    if ERASED_KEY in original["obsm"] and vector_column != ERASED_KEY:
        warn(
            f"The output's obsm[{ERASED_KEY!r}] replaces the input's. To erase those vectors "
            f"further, give --obsm {ERASED_KEY}."
        )


def _select_from_obs(obs: pd.DataFrame, names: Collection[str]) -> pd.DataFrame:
    """Return these columns of obs. Unless `obs_id` is among them, row numbers replace the index."""
    obs = obs[[name for name in obs if name in names]]
    if INDEX_COLUMN in names:
        return obs
    return obs.set_axis(_row_number_index(len(obs)))


def _row_number_index(n_rows: int) -> "pd.Index[str]":
    """Return an index that only counts the rows, as text, which is what AnnData requires."""
    return pd.Index([str(row) for row in range(n_rows)], dtype=object, name=ROW_NUMBER_INDEX)


def _table_to_obs(table: pa.Table, n_rows: int) -> pd.DataFrame:
    """Convert a table, which may have no columns at all, to an obs with `n_rows` rows."""
    columns = {}
    for name in table.column_names:
        if "/" in name or pa.types.is_nested(table[name].type):
            raise InputError(f"obs cannot hold the column {name!r}. Leave it out with --drop.")
        values = table[name].to_pandas()
        is_numeric = values.dtype.kind in "biuf"
        columns[name] = values.array if is_numeric else _as_categories(table[name])
    return pd.DataFrame(columns, _row_number_index(n_rows))


def _as_categories(column: pa.ChunkedArray) -> pd.Categorical:
    """Return a column's values as categories of text, which unlike plain text may have gaps."""
    texts = ["" if value is None else str(value) for value in column.to_pylist()]
    categories = pd.Index(sorted(set(texts) - {""}), dtype=object)
    return pd.Categorical([text or None for text in texts], categories)
