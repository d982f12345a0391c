"""Read the columns that a dataset needs from its publisher's table."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd
import pyarrow.parquet

from erasebench_plugins.common.archives import damaged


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
            table = pd.read_csv(
                path,
                usecols=lambda name: name in wanted,
                dtype=dict.fromkeys(texts, str),
                keep_default_na=False,
                na_values={name: [""] for name in wanted - {*texts}},
                index_col=False,
            )
        if absent := {*texts, *numbers} - {*table.columns}:
            raise ValueError(f"it has no column {min(absent)!r}")
        if table.empty:
            raise ValueError("it has no rows")
        for name in table.columns:
            table[name] = table[name].fillna("") if name in texts else pd.to_numeric(table[name])
    except (OSError, ValueError) as error:
        raise damaged(path, str(error).strip().rstrip(".")) from None
    return table
