"""Read the columns that a dataset needs from its publisher's table."""

import warnings
from collections.abc import Collection
from pathlib import Path

import pandas as pd
import pyarrow.parquet

from erasebench_plugins.raw_files import damaged_file_error

_CHUNK_ROWS = 100_000


def read_table(
    path: Path, texts: Collection[str], numbers: Collection[str], optional: Collection[str] = ()
) -> pd.DataFrame:
    """Return some columns of a Parquet or CSV file, or raise `Unavailable` if it is damaged.

    Args:
        path: the file.
        texts: required columns of text. A value such as "NA" stays text.
        numbers: required columns of numbers. An empty field becomes NaN.
        optional: further columns of numbers, which the file may lack.
    """
    required = {*texts, *numbers}
    wanted = required.union(optional)
    try:
        if path.suffix == ".parquet":
            available = pyarrow.parquet.read_schema(path).names
            table = pd.read_parquet(path, columns=list(wanted.intersection(available)))
        else:
            table = _read_csv(path, texts, wanted)

        missing = required.difference(table.columns)
        if missing:
            raise ValueError(f"it has no column {min(missing)!r}")
        if table.empty:
            raise ValueError("it has no rows")
        for name in table.columns:
            if name in texts:
                table[name] = table[name].fillna("")
            else:
                table[name] = pd.to_numeric(table[name])
    except (OSError, ValueError, pd.errors.ParserWarning) as error:
        raise damaged_file_error(path, str(error).strip().rstrip(".")) from None
    return table


def _read_csv(path: Path, texts: Collection[str], wanted: set[str]) -> pd.DataFrame:
    """Return the wanted columns of a UTF-8 file with commas and a header, all as strings.

    A row in which one of the `texts` columns is empty is left out.
    """
    # All columns are parsed, since with `usecols` pandas would cut short a row that is too long,
    # as one with a decimal comma is. If the first row is too long, pandas only warns, so that
    # warning is made an error.
    with (
        warnings.catch_warnings(action="error", category=pd.errors.ParserWarning),
        pd.read_csv(
            path,
            index_col=False,
            dtype=str,
            keep_default_na=False,
            na_values={name: [""] for name in wanted.difference(texts)},
            # Some published texts start with a space, and stored results were made without it.
            skipinitialspace=True,
            chunksize=_CHUNK_ROWS,
        ) as chunks,
    ):
        table = pd.concat(chunk.loc[:, chunk.columns.isin(wanted)] for chunk in chunks)
    has_texts = (table.filter(items=list(texts)) != "").all(axis=1)
    return table[has_texts].copy()
