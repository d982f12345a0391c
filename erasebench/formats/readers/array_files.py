"""Read files of arrays: `.npz`, safetensors and `.npy`.

Each array becomes a column of the same name. The one array of a `.npy` file is called `X`.
"""

import math
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any, Protocol

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy
from safetensors import safe_open

from erasebench.arrays import Array, to_numpy
from erasebench.errors import InputError
from erasebench.formats.batch import Batch, Origin, ReadOptions, as_column, rows_per_batch
from erasebench.formats.names import VECTORS, normalise_text
from erasebench.log import log

# NumPy's codes for booleans, integers, floats, bytes, text and dates.
_READABLE_DTYPE_KINDS = "biufSUM"


class _StoredArray(Protocol):
    """An array in a file, which is read a few rows at a time."""

    shape: tuple[int, ...]

    def read_rows(self, start: int, end: int) -> Array:
        """Return the rows from `start` up to `end`. Each call starts where the last one ended."""


class _NpyArray:
    """An array in NumPy's format, which is a whole `.npy` file or a member of a `.npz` archive."""

    def __init__(self, stream: IO[bytes], path: Path, name: str, *, is_whole_file: bool) -> None:
        if npy.read_magic(stream) == (1, 0):
            shape, is_fortran_order, dtype = npy.read_array_header_1_0(stream)
        else:
            shape, is_fortran_order, dtype = npy.read_array_header_2_0(stream)
        if dtype.hasobject:
            raise InputError(
                f"{path}: {name!r} holds pickled objects, which are never loaded. Save text with "
                "labels.astype(str), and numbers with astype('float32')."
            )
        if dtype.kind not in _READABLE_DTYPE_KINDS:
            raise InputError(f"{path}: {name!r} holds {dtype}. Save real numbers or text.")
        self.shape: tuple[int, ...] = shape
        self._dtype = dtype
        self._is_fortran_order = is_fortran_order
        self._stream = stream
        self._path = path
        self._is_whole_file = is_whole_file
        self._all_rows: Array | None = None

    def read_rows(self, start: int, end: int) -> Array:
        """Return the rows from `start` up to `end`. Each call starts where the last one ended."""
        if self._is_fortran_order:  # The array is stored by column, so rows cannot be streamed.
            if self._all_rows is None:
                self._all_rows = self._load_all_rows()
            return self._all_rows[start:end]
        n_values = (end - start) * math.prod(self.shape[1:])
        content = self._stream.read(n_values * self._dtype.itemsize)
        return np.frombuffer(content, self._dtype, n_values).reshape(end - start, *self.shape[1:])

    def _load_all_rows(self) -> Array:
        """Return an array that is stored by column: memory-mapped if possible, or else read."""
        if self._is_whole_file:
            mapped: Array = np.load(self._path, mmap_mode="r")
            return mapped
        return np.frombuffer(self._stream.read(), self._dtype).reshape(self.shape, order="F")


class _Tensor:
    """A tensor in a safetensors file."""

    def __init__(self, file: Any, name: str) -> None:
        self._slice = file.get_slice(name)
        self.shape: tuple[int, ...] = tuple(self._slice.get_shape())

    def read_rows(self, start: int, end: int) -> Array:
        """Return the rows from `start` up to `end`."""
        return to_numpy(self._slice[start:end])


def read_npy(path: Path, options: ReadOptions) -> Iterator[Batch]:
    """Yield the array of a `.npy` file in batches, as the column `X`."""
    with path.open("rb") as stream:
        array = _NpyArray(stream, path, VECTORS, is_whole_file=True)
        yield from _read_arrays({VECTORS: array}, path, options)


def read_npz(path: Path, options: ReadOptions) -> Iterator[Batch]:
    """Yield the arrays of a `.npz` archive in batches."""
    with zipfile.ZipFile(path) as archive, ExitStack() as stack:
        arrays = {}
        for member in archive.namelist():
            name = member.removesuffix(".npy")
            stream = stack.enter_context(archive.open(member))
            arrays[name] = _NpyArray(stream, path, name, is_whole_file=False)
        yield from _read_arrays(arrays, path, options)


def read_safetensors(path: Path, options: ReadOptions) -> Iterator[Batch]:
    """Yield the tensors of a safetensors file in batches."""
    # They are read through torch, because NumPy has no bfloat16.
    with safe_open(path, "pt") as file:
        names = file.keys()
        yield from _read_arrays({name: _Tensor(file, name) for name in names}, path, options)


def _read_arrays(
    arrays: Mapping[str, _StoredArray], path: Path, options: ReadOptions
) -> Iterator[Batch]:
    """Yield batches with a column for each array that has as many rows as the vectors."""
    vectors_name = _find_vectors(arrays, path)
    columns = _select_columns(arrays, vectors_name, path, options)
    n_rows = arrays[vectors_name].shape[0]
    origin = Origin(str(path), "row (from 0)", n_rows)
    batch_size = rows_per_batch(sum(math.prod(array.shape[1:]) for array in columns.values()))
    for start in range(0, max(n_rows, 1), batch_size):
        end = min(start + batch_size, n_rows)
        table = pa.table(
            {
                name: _to_arrow(array.read_rows(start, end), is_vectors=name == vectors_name)
                for name, array in columns.items()
            }
        )
        yield Batch(table, np.arange(start, end), origin)


def _find_vectors(arrays: Mapping[str, _StoredArray], path: Path) -> str:
    """Return the name of the array that holds the vectors: `X`, or else the largest one."""
    if not arrays:
        raise InputError(f"{path} holds no array. Save the vectors as {VECTORS}.")
    if VECTORS in arrays:
        name = VECTORS
    else:
        name = max(arrays, key=lambda name: math.prod(arrays[name].shape))
    shape = arrays[name].shape
    if not _can_be_column(shape):
        raise InputError(f"{path}: {name!r} has the shape {shape}. Give one vector per row.")
    return name


def _select_columns(
    arrays: Mapping[str, _StoredArray], vectors_name: str, path: Path, options: ReadOptions
) -> dict[str, _StoredArray]:
    """Return the arrays that have a value or a vector for each row of the vectors.

    Any other array is left out and logged. If it is in `options.wanted`, raise an InputError.
    """
    n_rows = arrays[vectors_name].shape[0]
    wanted = {normalise_text(name) for name in options.wanted}
    columns = {}
    for name, array in arrays.items():
        if _can_be_column(array.shape) and array.shape[0] == n_rows:
            columns[name] = array
        elif normalise_text(name) in wanted:
            raise InputError(
                f"{path}: {vectors_name!r} has {n_rows} rows, but {name!r} has the shape "
                f"{array.shape}. Give one label for each vector."
            )
        else:
            log.info(f"{path}: {name!r} has the shape {array.shape}, and is left out.")
    return columns


def _can_be_column(shape: tuple[int, ...]) -> bool:
    """Tell whether each row of such an array is one value or one vector, which may be (1, d)."""
    if not shape:
        return False
    row_shape = shape[1:]
    return 0 not in row_shape and sum(size > 1 for size in row_shape) <= 1


def _to_arrow(values: Array, *, is_vectors: bool) -> pa.Array:
    """Convert rows to an Arrow column. Bytes become text.

    A matrix with one column becomes a column of single values, unless it holds the vectors.
    """
    if values.ndim == 2 and values.shape[1] == 1 and not is_vectors:
        values = values[:, 0]
    if values.dtype.kind == "S":
        return as_column(np.strings.decode(values, "utf-8", "replace"))
    # Arrow takes only this machine's byte order.
    return as_column(np.ascontiguousarray(values, values.dtype.newbyteorder("=")))
