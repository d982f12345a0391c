"""Read the columns that a dataset needs from its publisher's table."""

import csv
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
    except (OSError, ValueError, csv.Error) as error:
        raise damaged(path, str(error).strip().rstrip(".")) from None
    return table


def _read_csv(path: Path, texts: Collection[str], wanted: set[str]) -> pd.DataFrame:
    """UTF-8 with commas, under a header."""
    _require_even_rows(path)
    table = pd.read_csv(
        path,
        usecols=lambda name: name in wanted,
        dtype=str,
        keep_default_na=False,
        na_values={name: [""] for name in wanted - {*texts}},
        # Some published texts start with a space, and stored results were made without it.
        skipinitialspace=True,
    )
    # A row without its text is no record.
    return table[(table.filter(items=list(texts)) != "").all(axis=1)].copy()


def _require_even_rows(path: Path) -> None:
    """pandas would pad a short row and cut a long one, such as one with a decimal comma."""
    with path.open(encoding="utf-8-sig", newline="") as stream:
        rows = csv.reader(stream, skipinitialspace=True)
        width = len(next(rows, []))
        for row in rows:
            if row and len(row) != width:
                raise ValueError(
                    f"line {rows.line_num} has {len(row)} comma-separated fields, and the header "
                    f"has {width}"
                )
