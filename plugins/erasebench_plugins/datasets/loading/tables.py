"""Read the columns that a dataset needs from its publisher's table."""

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
    except (OSError, ValueError) as error:
        raise damaged(path, str(error).strip().rstrip(".")) from None
    return table


def _read_csv(path: Path, texts: Collection[str], wanted: set[str]) -> pd.DataFrame:
    """Also after a spreadsheet has changed the separator or the header's case, or added rows."""
    with path.open(encoding="utf-8-sig") as stream:
        header = next(filter(str.strip, stream), "")
    table = pd.read_csv(
        path,
        sep=max(",;\t", key=header.count),
        usecols=lambda name: name.strip().lower() in wanted,
        dtype=str,
        keep_default_na=False,
        skipinitialspace=True,
        index_col=False,
    ).rename(columns=lambda name: name.strip().lower())
    for name in {*table.columns} - {*texts}:
        table[name] = table[name].mask(table[name].isin(["", "NaN", "nan"]))
    # A row without its text, such as a blank or a total, is no record.
    return table[(table.filter(items=list(texts)).fillna("") != "").all(axis=1)].copy()
