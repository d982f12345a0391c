"""Write Arrow tables as `.npy`, `.npz` or safetensors, with an array for each column.

These formats state an array's size before its values. So each column is first collected in a
temporary file, and the output can be larger than memory.
"""

import json
import math
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy

from erasebench.arrays import Array
from erasebench.formats.columns.values import is_numeric
from erasebench.log import warn
from erasebench.text.wording import format_list

# float64 holds every integer up to this one exactly.
_LARGEST_EXACT_INTEGER = 2**53


@dataclass
class _CollectedArray:
    """An array whose rows are collected in a temporary file, one part at a time."""

    file: IO[bytes]
    #: A type that can hold all parts so far. Later text may be longer, for example.
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    n_parts: int = 0

    def append(self, rows: Array) -> None:
        """Add rows to the end of the array."""
        np.save(self.file, rows)
        self.dtype = np.result_type(self.dtype, rows.dtype)
        self.shape = (self.shape[0] + len(rows), *self.shape[1:])
        self.n_parts += 1

    def write_values(self, stream: IO[bytes]) -> None:
        """Write the bytes of all values, without a header."""
        self.file.seek(0)
        for _ in range(self.n_parts):
            stream.write(np.load(self.file).astype(self.dtype).tobytes())

    def write_as_npy(self, stream: IO[bytes]) -> None:
        """Write the whole array in the `.npy` format."""
        header = {
            "descr": npy.dtype_to_descr(self.dtype),
            "fortran_order": False,
            "shape": self.shape,
        }
        npy.write_array_header_1_0(stream, header)
        self.write_values(stream)


def write_npy(
    stream: IO[bytes], tables: Iterator[pa.Table], vector_column: str, folder: Path
) -> None:
    """Write only the `vector_column`, as `.npy`. Temporary files go in `folder`."""
    with _collect_arrays(
        tables, folder, should_keep=lambda field: field.name == vector_column
    ) as arrays:
        arrays[vector_column].write_as_npy(stream)


def write_npz(stream: IO[bytes], tables: Iterator[pa.Table], folder: Path) -> None:
    """Write every column into a `.npz` archive. Temporary files go in `folder`."""
    with (
        _collect_arrays(tables, folder, should_keep=lambda field: True) as arrays,
        zipfile.ZipFile(stream, "w") as archive,
    ):
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                array.write_as_npy(member)


def write_safetensors(stream: IO[bytes], tables: Iterator[pa.Table], folder: Path) -> None:
    """Write the columns of numbers as a safetensors file. Temporary files go in `folder`.

    The safetensors library is not used, since it writes only what is in memory.
    """
    with _collect_arrays(tables, folder, should_keep=_holds_numbers) as arrays:
        # With the widest types first, every array starts at a multiple of its item size.
        names = sorted(arrays, key=lambda name: -arrays[name].dtype.itemsize)
        stream.write(_safetensors_header({name: arrays[name] for name in names}))
        for name in names:
            arrays[name].write_values(stream)


def _safetensors_header(arrays: Mapping[str, _CollectedArray]) -> bytes:
    """Return the start of a safetensors file that will hold these arrays in this order.

    That is the header's length, and then JSON with each array's type, shape and range of bytes.
    """
    entries = {}
    start = 0
    for name, array in arrays.items():
        dtype = array.dtype
        end = start + dtype.itemsize * math.prod(array.shape)
        type_code = "BOOL" if dtype.kind == "b" else f"{dtype.kind.upper()}{8 * dtype.itemsize}"
        entries[name] = {"dtype": type_code, "shape": array.shape, "data_offsets": [start, end]}
        start = end
    header = json.dumps(entries).encode()
    header += b" " * (-len(header) % 8)  # The values must start at a multiple of 8 bytes.
    return len(header).to_bytes(8, "little") + header


def _holds_numbers(field: pa.Field) -> bool:
    """Tell whether a column holds numbers, either singly or in lists of a fixed size."""
    data_type = field.type
    while pa.types.is_fixed_size_list(data_type):
        data_type = data_type.value_type
    return is_numeric(data_type)


def warn_of_lost_columns(names: Sequence[str]) -> None:
    """Warn that the output's format cannot hold these columns, if there are any."""
    if names:
        warn(f"The format has no room for the columns {format_list(names)}. Rows keep their order.")


@contextmanager
def _collect_arrays(
    tables: Iterator[pa.Table], folder: Path, should_keep: Callable[[pa.Field], bool]
) -> Iterator[dict[str, _CollectedArray]]:
    """Collect each column that `should_keep` accepts in a temporary file, and warn of the others.

    `folder` should be the output's, because the system's temporary folder may be in memory.
    """
    arrays: dict[str, _CollectedArray] = {}
    with ExitStack() as stack:
        for table in tables:
            kept_names = [field.name for field in table.schema if should_keep(field)]
            if not arrays:
                warn_of_lost_columns(
                    [field.name for field in table.schema if not should_keep(field)]
                )
            for name in kept_names:
                rows = _to_numpy(table[name].combine_chunks())
                if name not in arrays:
                    file = stack.enter_context(tempfile.TemporaryFile(dir=folder))
                    arrays[name] = _CollectedArray(file, rows.dtype, (0, *rows.shape[1:]))
                arrays[name].append(rows)
        yield arrays


def _to_numpy(column: pa.Array) -> Array:
    """Convert a column to an array of numbers or of text, which NumPy can save without pickle."""
    if pa.types.is_fixed_size_list(column.type):
        items = _to_numpy(column.flatten())
        return items.reshape(len(column), column.type.list_size, *items.shape[1:])
    if is_numeric(column.type) and not _would_be_rounded(column):
        values = np.asarray(column.to_numpy(zero_copy_only=False))
        return values.astype(np.float64) if values.dtype == object else values
    return np.array(["" if value is None else str(value) for value in column.to_pylist()], str)


def _would_be_rounded(column: pa.Array) -> bool:
    """Tell whether a column has long integers, such as ids, and gaps that make floats of them."""
    if not pa.types.is_integer(column.type) or column.null_count == 0:
        return False
    return any(abs(value) > _LARGEST_EXACT_INTEGER for value in column.drop_null().to_pylist())
