"""Pass a data frame or a matrix through `apply`, which reads and writes files.

The rows go through files in a temporary folder, so they are erased, and their other columns are
withheld, exactly as the command would do it.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from erasebench.arrays import as_matrix
from erasebench.errors import InputError
from erasebench.formats.readers.data_frames import index_column_names, with_index_as_columns


def write_temporary_file(data: Any, folder: Path) -> Path:
    """Write a data frame as Parquet, or a matrix as a NumPy file, and return the file's path."""
    if not isinstance(data, pd.DataFrame):
        np.save(folder / "data.npy", as_matrix(data))
        return folder / "data.npy"
    path = folder / "data.parquet"
    try:
        with_index_as_columns(data).rename(columns=str).to_parquet(path, index=False)
    except (pa.ArrowException, ValueError) as error:
        raise InputError(
            f"The data frame cannot be read ({error}). Give each column one name and one type."
        ) from None
    return path


def read_erased_frame(path: Path, original: pd.DataFrame) -> pd.DataFrame:
    """Read the erased Parquet file as a data frame with the original's index and column labels.

    The index went through the file as columns. A level that was withheld there stays out.
    """
    erased = pd.read_parquet(path)
    level_columns = index_column_names(original)
    if not level_columns:  # The index only numbers the rows.
        erased = erased.set_axis(original.index)
    levels = [
        pd.Index(erased[column]).set_names([level_name])
        for level_name, column in zip(original.index.names, level_columns, strict=False)
        if column in erased.columns
    ]
    if levels:
        erased = erased.set_index(levels)

    label_by_text = {str(label): label for label in original.columns}
    only_in_index = [column for column in level_columns if column not in label_by_text]
    return erased.drop(columns=only_in_index, errors="ignore").rename(columns=label_by_text)
