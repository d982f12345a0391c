"""AnnData files: the vectors are an entry of obsm, and the other columns are obs."""

import shutil
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from erasebench.errors import InputError, needs_extra, unknown_name
from erasebench.files import replacing
from erasebench.formats.batch import (
    Batch,
    Origin,
    Reading,
    as_column,
    batch_rows,
)
from erasebench.formats.frames import frame_batch
from erasebench.log import log, warn

SUFFIX, ERASED, _INDEX = ".h5ad", "X_erased", "obs_id"
_USUAL = "X_pca"


def _libraries() -> tuple[Any, Any]:
    with needs_extra("cells", "AnnData files need"):
        import anndata
        import h5py
    return anndata, h5py


def read_annotated(path: Path, reading: Reading) -> Iterator[Batch]:
    anndata, h5py = _libraries()
    with h5py.File(path) as file:
        if not isinstance(file.get("obs"), h5py.Group):
            raise InputError(f"{path} is not in AnnData's current format. Save it with anndata.")
        key = _key([*file.get("obsm", ())], path, reading)
        stored, obs = file["obsm"][key], _read(anndata, file["obs"])
        if not isinstance(stored, h5py.Dataset):  # A data frame, or a sparse matrix.
            stored = _read(anndata, stored)
        if len(stored.shape) != 2 or not stored.shape[1]:
            raise InputError(f"{path}: obsm[{key!r}] is no matrix. Choose another with --obsm.")
        hint = f" For the erased ones, give --obsm {ERASED}." * (key != ERASED in file["obsm"])
        log.info(f"The vectors of {path} are obsm[{key!r}].{hint}")
        others = [
            f".{name}" for name in ("X", "raw", "layers", "obsp") if len(file.get(name) or ())
        ]
        others += [f"obsm[{name!r}]" for name in file["obsm"] if name != key]
        origin = Origin(str(path), "row (from 0)", len(obs), obsm=key, unread=tuple(others))
        origin = replace(origin, obsm_columns=tuple(map(str, getattr(stored, "columns", ()))))
        for name in {key, _INDEX} & {*obs}:
            raise InputError(f"{path}: obs has a column {name!r}, which is needed. Rename it.")
        labels = frame_batch(obs.reset_index(drop=True).assign(**{_INDEX: [*obs.index]})).table
        step = batch_rows(stored.shape[1])
        for start in range(0, max(len(obs), 1), step):
            part = stored[start : start + step]
            vectors = np.asarray(part.toarray() if hasattr(part, "toarray") else part)
            table = labels.slice(start, step).append_column(key, as_column(vectors))
            yield Batch(table, start + np.arange(len(table)), origin)


def _read(anndata: Any, element: Any) -> Any:
    with warnings.catch_warnings(action="ignore"):  # Of older versions of the format.
        return anndata.io.read_elem(element)


def _key(keys: list[str], path: Path, reading: Reading) -> str:
    """An erased file has its output beside the input's vectors."""
    if reading.is_erased and ERASED in keys:
        return ERASED
    if (key := reading.obsm or (keys[0] if len(keys) == 1 else _USUAL)) in keys:
        return key
    if not keys:
        raise InputError(
            f"{path} has no vectors in obsm. Compute some, as with scanpy.pp.pca, and save it."
        )
    problem = unknown_name("obsm key", key, keys) if reading.obsm else f"It has {', '.join(keys)}."
    raise InputError(f"{path}: {problem} Name the vectors with --obsm KEY.")


def write_annotated(path: Path, tables: Iterator[pa.Table], vectors: str, source: Path) -> None:
    """From an AnnData `source` all is kept, but for the columns of obs that the tables lack."""
    anndata, h5py = _libraries()
    is_copy, labels = source.suffix.lower() == SUFFIX, []
    with replacing(path) as stream:
        if is_copy:
            shutil.copyfile(source, stream.name)
        else:
            anndata.AnnData().write_h5ad(stream.name)
        with h5py.File(stream.name, "r+") as file:
            obsm, count = file["obsm"], 0
            if obsm.pop(ERASED, None) is not None and vectors != ERASED:
                warn(
                    f"The output's obsm[{ERASED!r}] replaces the input's. To erase those vectors "
                    f"further, give --obsm {ERASED}."
                )
            for table in tables:
                column = table[vectors].combine_chunks()
                Z = column.flatten().to_numpy().reshape(len(table), column.type.list_size)
                if ERASED not in obsm:
                    sizes = {"maxshape": (None, Z.shape[1]), "chunks": True}
                    anndata.io.write_elem(obsm, ERASED, Z[:0], dataset_kwargs=sizes)
                obsm[ERASED].resize(count := count + len(Z), axis=0)
                obsm[ERASED][count - len(Z) :] = Z
                labels.append(table.drop_columns(vectors))
            if not is_copy:
                anndata.io.write_elem(file, "obs", _as_obs(pa.concat_tables(labels), count))
            elif dropped := {*file["obs"].attrs["column-order"]} - {*labels[0].column_names}:
                obs = _read(anndata, file["obs"]).drop(columns=[*dropped])
                anndata.io.write_elem(file, "obs", obs)
    log.info(f"The erased vectors are obsm[{ERASED!r}].{' All else is as it was.' * is_copy}")


def _as_obs(table: pa.Table, count: int) -> pd.DataFrame:
    """Text becomes categories, which may have gaps."""
    columns = {}
    for name in table.column_names:
        if "/" in name or pa.types.is_nested(table[name].type):
            raise InputError(f"obs cannot hold the column {name!r}. Leave it out with --drop.")
        values = table[name].to_pandas()
        if values.dtype.kind not in "biuf":
            texts = [None if each is None else str(each) for each in table[name].to_pylist()]
            levels = pd.Index(sorted({*filter(None, texts)}), dtype=object)
            values = pd.Categorical([each or None for each in texts], levels)
        columns[name] = getattr(values, "array", values)
    return pd.DataFrame(columns, pd.Index([*map(str, range(count))], dtype=object))
