"""Write .npy, .npz and safetensors. Their headers need the size, so batches are spooled first."""

import json
import math
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy

from erasebench.arrays import Array
from erasebench.formats.numbers import is_numeric
from erasebench.log import warn
from erasebench.text.wording import listed

Tables = Iterator[pa.Table]


@dataclass
class _Spooled:
    file: IO[bytes]
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    parts: int = 0

    def add(self, values: Array) -> None:
        np.save(self.file, values)
        self.dtype = np.result_type(self.dtype, values.dtype)
        self.shape = (self.shape[0] + len(values), *self.shape[1:])
        self.parts += 1

    def copy_to(self, stream: IO[bytes]) -> None:
        self.file.seek(0)
        for _ in range(self.parts):
            stream.write(np.load(self.file).astype(self.dtype).tobytes())

    def save_to(self, stream: IO[bytes]) -> None:
        header = {"descr": npy.dtype_to_descr(self.dtype), "fortran_order": False}
        npy.write_array_header_1_0(stream, header | {"shape": self.shape})
        self.copy_to(stream)


def write_npy(stream: IO[bytes], tables: Tables, vectors: str, folder: Path) -> None:
    with _spooled(tables, folder, lambda field: field.name == vectors) as arrays:
        arrays[vectors].save_to(stream)


def write_npz(stream: IO[bytes], tables: Tables, _: str, folder: Path) -> None:
    with (
        _spooled(tables, folder, lambda field: True) as arrays,
        zipfile.ZipFile(stream, "w") as archive,
    ):
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                array.save_to(member)


def write_safetensors(stream: IO[bytes], tables: Tables, _: str, folder: Path) -> None:
    """By hand, since the library writes only what is in memory."""

    def holds_numbers(field: pa.Field) -> bool:
        kind = field.type
        while _is_matrix(kind):
            kind = kind.value_type
        return is_numeric(kind)

    with _spooled(tables, folder, holds_numbers) as arrays:
        # The widest types first, which keeps every array aligned.
        arrays = dict(sorted(arrays.items(), key=lambda pair: -pair[1].dtype.itemsize))
        entries, end = {}, 0
        for name, array in arrays.items():
            kind, size = array.dtype.kind.upper(), array.dtype.itemsize
            start, end = end, end + size * math.prod(array.shape)
            code = "BOOL" if kind == "B" else f"{kind}{8 * size}"
            entries[name] = {"dtype": code, "shape": array.shape, "data_offsets": [start, end]}
        header = json.dumps(entries).encode()
        header += b" " * (-len(header) % 8)
        stream.write(len(header).to_bytes(8, "little") + header)
        for array in arrays.values():
            array.copy_to(stream)


@contextmanager
def _spooled(
    tables: Tables, folder: Path, keeps: Callable[[pa.Field], bool]
) -> Iterator[dict[str, _Spooled]]:
    arrays: dict[str, _Spooled] = {}
    with ExitStack() as stack:
        for table in tables:
            if not arrays and (lost := [each.name for each in table.schema if not keeps(each)]):
                warn(
                    f"The format has no room for the columns {listed(lost)}. Rows keep their order."
                )
            for name in (field.name for field in table.schema if keeps(field)):
                values = _array(table[name].combine_chunks())
                if name not in arrays:
                    # Beside the output: the temporary folder may be in memory.
                    file = stack.enter_context(tempfile.TemporaryFile(dir=folder))
                    arrays[name] = _Spooled(file, values.dtype, (0, *values.shape[1:]))
                arrays[name].add(values)
        yield arrays


def _is_matrix(kind: pa.DataType) -> bool:
    return bool(pa.types.is_fixed_size_list(kind))


def _is_long(column: pa.Array) -> bool:
    return any(abs(each or 0) > 2**53 for each in column.to_pylist())


def _array(column: pa.Array) -> Array:
    if _is_matrix(column.type):
        items = _array(column.flatten())
        return items.reshape(len(column), column.type.list_size, *items.shape[1:])
    # A gap would make floats of them, and round the last digits of an id.
    is_long_id = pa.types.is_integer(column.type) and column.null_count and _is_long(column)
    if is_numeric(column.type) and not is_long_id:
        values = np.asarray(column.to_numpy(zero_copy_only=False))
        return values.astype(np.float64) if values.dtype == object else values
    return np.array(["" if each is None else str(each) for each in column.to_pylist()], str)
