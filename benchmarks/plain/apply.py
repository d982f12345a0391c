"""Apply LEACE with pyarrow and NumPy alone: python benchmarks/plain/apply.py EDIT.npz IN OUT

All columns but the last are features, and are written. Nothing is checked.
"""

import sys

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet


def main(edit_file: str, source: str, out: str) -> None:
    """Read the whole file, edit its rows, and write them in the same format."""
    edit = np.load(edit_file)
    is_csv = source.endswith(".csv")
    read = pyarrow.csv.read_csv if is_csv else pyarrow.parquet.read_table
    write = pyarrow.csv.write_csv if is_csv else pyarrow.parquet.write_table

    table = read(source)
    X = np.column_stack([column.to_numpy() for column in table.columns[:-1]])
    Z = (X - (X - edit["mean"]) @ edit["read"] @ edit["write"]).astype(X.dtype)
    write(pa.table(list(Z.T), table.column_names[:-1]), out)


if __name__ == "__main__":
    main(*sys.argv[1:])
