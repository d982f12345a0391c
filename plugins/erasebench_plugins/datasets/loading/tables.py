"""Read the columns that a dataset needs from its publisher's table."""

import warnings
from collections.abc import Collection
from pathlib import Path

import pandas as pd
import pyarrow.parquet

from erasebench_plugins.raw_files import damaged


def read_table(
    path: Path, texts: Collection[str], numbers: Collection[str], optional: Collection[str] = ()
) -> pd.DataFrame:
    """From Parquet or CSV. An empty number is NaN; a text such as "NA" stays text."""
    wanted = {*texts, *numbers, *optional}
    try:
        if path.suffix == ".parquet":
            table = pd.read_parquet(
                path, columns=[*wanted & {*pyarrow.parquet.read_schema(path).names}]
            )
        else:
            table = _read_csv(path, texts, wanted)
        if absent := {*texts, *numbers} - {*table.columns}:
            raise ValueError(f"it has no column {min(absent)!r}")
        if table.empty:
            raise ValueError("it has no rows")
        for name in table.columns:
            table[name] = table[name].fillna("") if name in texts else pd.to_numeric(table[name])
    except (OSError, ValueError, pd.errors.ParserWarning) as error:
        raise damaged(path, str(error).strip().rstrip(".")) from None
    return table


def _read_csv(path: Path, texts: Collection[str], wanted: set[str]) -> pd.DataFrame:
    """Read UTF-8 with commas, under a header."""
    # With `usecols`, pandas would cut short a row that is too long, as one with a decimal comma is.
    # Of the first row it only warns.
    with (
        warnings.catch_warnings(action="error", category=pd.errors.ParserWarning),
        pd.read_csv(
            path,
            index_col=False,
            dtype=str,
            keep_default_na=False,
            na_values={name: [""] for name in wanted - {*texts}},
            # Some published texts start with a space, and stored results were made without it.
            skipinitialspace=True,
            chunksize=100_000,
        ) as parts,
    ):
        table = pd.concat(part.loc[:, part.columns.isin(wanted)] for part in parts)
    # A row without its text is no record.
    return table[(table.filter(items=list(texts)) != "").all(axis=1)].copy()
