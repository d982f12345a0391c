"""Write erased vectors as an AnnData file."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from erasebench.errors import InputError
from erasebench.files import replacing
from erasebench.formats.annotated import (
    ERASED,
    INDEX,
    ROW_NUMBER,
    SUFFIX,
    any_version,
    libraries,
    opened,
)
from erasebench.log import log, warn


def write_annotated(
    path: Path, tables: Iterator[pa.Table], vectors: str, source: Path, withheld: Collection[str]
) -> None:
    """Write the column `vectors` to obsm, and the others to obs.

    From an AnnData `source` the rest is copied too, but for the `withheld` parts and entries of
    obsm. The file is built afresh, because what is deleted from HDF5 stays among its bytes.
    """
    anndata, h5py = libraries()
    with replacing(path) as stream:
        with any_version(anndata):
            anndata.AnnData().write_h5ad(stream.name)
        with h5py.File(stream.name, "r+") as file:
            labels, count = _write_vectors(anndata, file["obsm"], tables, vectors)
            if source.suffix.lower() == SUFFIX:
                with opened(source) as original:
                    with any_version(anndata):
                        obs = anndata.io.read_elem(original["obs"])
                    obs = _kept_obs(obs, labels[0].column_names)
                    _copy_rest(original, file, vectors, withheld)
            else:
                obs = _as_obs(pa.concat_tables(labels), count)
            with any_version(anndata):
                anndata.io.write_elem(file, "obs", obs)
    log.info(f"The erased vectors are obsm[{ERASED!r}].")


def _write_vectors(
    anndata: Any, obsm: Any, tables: Iterator[pa.Table], vectors: str
) -> tuple[list[pa.Table], int]:
    """Return the tables' other columns, and the number of rows."""
    labels, count = [], 0
    for table in tables:
        column = table[vectors].combine_chunks()
        Z = column.flatten().to_numpy().reshape(len(table), column.type.list_size)
        if ERASED not in obsm:
            sizes = {"maxshape": (None, Z.shape[1]), "chunks": True}
            anndata.io.write_elem(obsm, ERASED, Z[:0], dataset_kwargs=sizes)
        count += len(Z)
        obsm[ERASED].resize(count, axis=0)
        obsm[ERASED][count - len(Z) :] = Z
        labels.append(table.drop_columns(vectors))
    return labels, count


def _copy_rest(original: Any, file: Any, vectors: str, withheld: Collection[str]) -> None:
    for part in original:
        if part not in ("obs", "obsm", *withheld):
            file.pop(part, None)
            original.copy(part, file)
    for key in original["obsm"]:
        if key not in (ERASED, *withheld):
            original["obsm"].copy(key, file["obsm"])
    if ERASED in original["obsm"] and vectors != ERASED:
        warn(
            f"The output's obsm[{ERASED!r}] replaces the input's. To erase those vectors further, "
            f"give --obsm {ERASED}."
        )


def _kept_obs(obs: pd.DataFrame, names: Collection[str]) -> pd.DataFrame:
    obs = obs[[name for name in obs if name in names]]
    return obs if INDEX in names else obs.set_axis(_row_numbers(len(obs)))


def _row_numbers(count: int) -> "pd.Index[str]":
    return pd.Index([*map(str, range(count))], dtype=object, name=ROW_NUMBER)


def _as_obs(table: pa.Table, count: int) -> pd.DataFrame:
    """Text becomes categories, which may have gaps."""
    columns = {}
    for name in table.column_names:
        if "/" in name or pa.types.is_nested(table[name].type):
            raise InputError(f"obs cannot hold the column {name!r}. Leave it out with --drop.")
        values = table[name].to_pandas()
        if values.dtype.kind not in "biuf":
            texts = [None if cell is None else str(cell) for cell in table[name].to_pylist()]
            levels = pd.Index(sorted({*filter(None, texts)}), dtype=object)
            values = pd.Categorical([text or None for text in texts], levels)
        columns[name] = getattr(values, "array", values)
    return pd.DataFrame(columns, _row_numbers(count))
