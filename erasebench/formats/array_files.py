"""Arrays by name: .npz and safetensors, and .npy, whose one array is X."""

import math
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy
from safetensors import safe_open

from erasebench.arrays import Array, to_numpy
from erasebench.errors import InputError
from erasebench.formats.batch import (
    VECTORS,
    Batch,
    Origin,
    ReadOptions,
    as_column,
    batch_rows,
    folded,
)
from erasebench.log import log


@dataclass(frozen=True)
class _Stored:
    shape: tuple[int, ...]
    #: Rows from a start to an end. They are asked for in order.
    read: Callable[[int, int], Array]


def read_npy(path: Path, reading: ReadOptions) -> Iterator[Batch]:
    with path.open("rb") as stream:
        yield from _batches({VECTORS: _npy(stream, path, VECTORS, is_file=True)}, path, reading)


def read_npz(path: Path, reading: ReadOptions) -> Iterator[Batch]:
    with zipfile.ZipFile(path) as archive, ExitStack() as stack:
        names = {each.removesuffix(".npy"): each for each in archive.namelist()}
        streams = {name: stack.enter_context(archive.open(each)) for name, each in names.items()}
        yield from _batches({n: _npy(each, path, n) for n, each in streams.items()}, path, reading)


def read_safetensors(path: Path, reading: ReadOptions) -> Iterator[Batch]:
    def stored(name: str) -> _Stored:
        tensor = file.get_slice(name)
        return _Stored(tuple(tensor.get_shape()), lambda start, end: to_numpy(tensor[start:end]))

    # Through torch, because NumPy has no bfloat16.
    with safe_open(path, "pt") as file:
        yield from _batches({name: stored(name) for name in file.keys()}, path, reading)  # noqa: SIM118


def _npy(stream: IO[bytes], path: Path, name: str, *, is_file: bool = False) -> _Stored:
    is_first = npy.read_magic(stream) == (1, 0)
    header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
    shape, by_column, dtype = header(stream)
    if dtype.hasobject:
        raise InputError(
            f"{path}: {name!r} holds pickled objects, which are never loaded. Save text with "
            "labels.astype(str), and numbers with astype('float32')."
        )
    if dtype.kind not in "biufSUM":
        raise InputError(f"{path}: {name!r} holds {dtype}. Save real numbers or text.")
    whole: list[Array] = []

    def read(start: int, end: int) -> Array:
        if not by_column:
            size = (end - start) * math.prod(shape[1:])
            return np.frombuffer(stream.read(size * dtype.itemsize), dtype, size).reshape(
                end - start, *shape[1:]
            )
        if not whole:
            flat = None if is_file else np.frombuffer(stream.read(), dtype)
            whole.append(np.load(path, "r") if flat is None else flat.reshape(shape, order="F"))
        return whole[0][start:end]

    return _Stored(shape, read)


def _batches(arrays: Mapping[str, _Stored], path: Path, reading: ReadOptions) -> Iterator[Batch]:
    if not arrays:
        raise InputError(f"{path} holds no array. Save the vectors as {VECTORS}.")
    main = VECTORS if VECTORS in arrays else max(arrays, key=lambda n: math.prod(arrays[n].shape))
    shape = arrays[main].shape
    if not _is_a_column(shape):
        raise InputError(f"{path}: {main!r} has the shape {shape}. Give one vector per row.")
    columns = {}
    for name, array in arrays.items():
        if array.shape[:1] == shape[:1] and _is_a_column(array.shape):
            columns[name] = array
        elif folded(name) in map(folded, reading.wanted):
            raise InputError(
                f"{path}: {main!r} has {shape[0]} rows, but {name!r} has the shape {array.shape}. "
                "Give one label for each vector."
            )
        else:
            log.info(f"{path}: {name!r} has the shape {array.shape}, and is left out.")
    origin = Origin(str(path), "row (from 0)", shape[0])
    step = batch_rows(sum(math.prod(array.shape[1:]) for array in columns.values()))
    for start in range(0, max(shape[0], 1), step):
        end = min(start + step, shape[0])
        parts = {
            name: _native(array.read(start, end), name == main) for name, array in columns.items()
        }
        table = pa.table({name: as_column(part) for name, part in parts.items()})
        yield Batch(table, np.arange(start, end), origin)


def _is_a_column(shape: tuple[int, ...]) -> bool:
    """Whether each row is one value or one vector, which may have the shape (1, d)."""
    return bool(shape) and 0 not in shape[1:] and sum(size > 1 for size in shape[1:]) <= 1


def _native(values: Array, is_main: bool) -> Array:
    if values.ndim == 2 and values.shape[1] == 1 and not is_main:
        values = values[:, 0]
    if values.dtype.kind == "S":
        return np.strings.decode(values, "utf-8", "replace")
    return np.ascontiguousarray(values, values.dtype.newbyteorder("="))
