"""Columns of vectors: recognise them, read them, and write erased ones in the same form."""

import base64
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erasebench.arrays import Array
from erasebench.errors import InputError
from erasebench.formats.batch import Batch, as_column
from erasebench.formats.nesting import is_list, is_spark_vector, storage_of
from erasebench.formats.numbers import floats, is_numeric, is_text, mostly, texts

_NUMBER = r"[-+]?\d+(\.\d*)?([eE][-+]?\d+)?"
_DECIMAL = r"[-+]?\d*\.\d+([eE][-+]?\d+)?"
_WRITTEN_VECTOR = (
    r"^(\w+\()?((\[\s*)+\x22?([-+]?[\d.]|(?i:nan|null)|np\.)|[{(]\s*[-+]?[\d.]+([eE][-+]?\d+)?,\s*[^[])"
    # Without brackets: two decimals or more, or more numbers than a telephone's or a thousand's.
    rf"|^({_NUMBER}[ ,;]+)*{_DECIMAL}[ ,;]+({_NUMBER}[ ,;]+)*{_DECIMAL}([ ,;]+{_NUMBER})*$"
    rf"|^{_NUMBER}( +{_NUMBER}){{6,}}$"
)
# Two lists side by side, as in [[1, 2], [3, 4]]: a matrix, and no vector.
_WRITTEN_MATRIX = r"[\d.][,\s]+[-+\d.eE]+\s*\][,\s]*\["
# What Python, NumPy, torch and SQL write around the numbers.
_WRAPPING = re.compile(r'(dtype|device|grad_fn|requires_grad)=[^,)]*|[a-z][\w.]*\(|[][(){},;"]')
_BRACKETS = re.compile(r"[\[({]*")
_CLOSING = str.maketrans("[({", "])}")

# What may be a vector in a form that is not read: decimals in a run, or one in each of many
# small records; a long list of whole numbers; a long string of base64 or hexadecimal digits.
_TRACE_OF_A_VECTOR = re.compile(
    r"(\d\.\d+([eE][-+]?\d+)?[][(),;|:\s\"'][][(),;|:\s\"'\d+-]{0,20}?){3}\d\.\d"
    r"|^[\[{](.{0,60}?\d\.\d+.{0,9}?\}, ){4}"
    r"|(\d, ?-?\d{0,5}){16}"
    r"|(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{130}"
)
_NAME_OF_A_VECTOR = re.compile(r"embed|vector|(^|[._ ])(emb|vec)s?($|[._ ])", re.IGNORECASE)
_PACKED = re.compile(r"[A-Za-z0-9+/]{20,}={0,2}")
_LONGEST_DIGEST, _SHORTEST_PACKED = 64, 12
_INSPECTED_ROWS, _INSPECTED_CHARACTERS = 20, 20_000


def is_vector(batch: Batch, name: str) -> bool:
    """Whether the column holds one vector in each row, in a form that `vector_matrix` reads."""
    column = batch.column(name)
    if is_text(column.type):
        written = texts(batch, name)
        written = written.filter(pc.not_equal(written, ""))
        starts_as_one = np.asarray(pc.match_substring_regex(written, _WRITTEN_VECTOR))
        if not mostly(starts_as_one):
            return False
        return not mostly(np.asarray(pc.match_substring_regex(written, _WRITTEN_MATRIX)))
    return is_spark_vector(column.type) or _as_flat_lists(column) is not None


def may_hide_vectors(batch: Batch, name: str) -> bool:
    """Whether a column that `is_vector` rejects still looks as if it held vectors."""
    column = batch.column(name)
    if is_numeric(column.type):
        return False
    cells = [cell for cell in storage_of(column).drop_null()[:_INSPECTED_ROWS].to_pylist() if cell]
    has_telling_name = bool(_NAME_OF_A_VECTOR.search(name))
    if _are_packed_floats(cells):
        return True
    if all(isinstance(cell, bytes) for cell in cells):
        sizes = {len(cell) for cell in cells}
        return len(sizes) == 1 and (has_telling_name or min(sizes) > _LONGEST_DIGEST)

    def is_suspect(text: str) -> bool:
        if has_telling_name and _PACKED.fullmatch(text) and not text.isalpha():
            return True
        return bool(_TRACE_OF_A_VECTOR.search(text[:_INSPECTED_CHARACTERS]))

    return mostly(np.array([is_suspect(str(cell)) for cell in cells]))


def _are_packed_floats(cells: list[Any]) -> bool:
    """Whether these bytes, or this base64, are floats of a usual size, as random ones are not."""
    try:
        packed = [base64.b64decode(c, validate=True) if isinstance(c, str) else c for c in cells]
        content = b"".join(packed)
    except (ValueError, TypeError):
        return False
    sizes = {len(cell) for cell in packed}
    if len(sizes) != 1 or min(sizes) < _SHORTEST_PACKED or content.isascii():
        return False
    for kind in (np.dtype("<f4"), np.dtype("<f8")):
        if min(sizes) % kind.itemsize == 0:
            values = np.abs(np.frombuffer(content, kind))
            if ((values == 0) | ((values > 1e-12) & (values < 1e6))).all():
                return True
    return False


def vector_matrix(batch: Batch, name: str) -> Array:
    """Return the column's vectors as rows. A missing vector is all NaN."""
    if not len(batch.places):
        return np.empty((0, 0))
    column = _lists(batch, name)
    lengths = _lengths(column)
    width = int(np.bincount(lengths[lengths > 0], minlength=2)[1:].argmax()) + 1
    is_odd = (lengths != width) & (lengths > 0)
    if is_odd.any():
        row = int(is_odd.argmax())
        raise InputError(
            f"{batch.where(row, name)}: this vector has {lengths[row]} values, and the others "
            f"have {width}. Mend or remove the row."
        )
    values = floats(column.flatten()).reshape(-1, width)
    if lengths.all():
        return values
    matrix = np.full((len(lengths), width), np.nan, values.dtype)
    matrix[lengths > 0] = values
    return matrix


def in_form_of(column: pa.Array, Z: Array) -> pa.Array:
    """Return the rows of `Z` in the form of this column of vectors. Their width may differ."""
    if is_text(column.type):
        return _as_text(Z, like=next(filter(None, column[:_INSPECTED_ROWS].to_pylist()), "["))
    if is_spark_vector(column.type):
        return _as_spark_vectors(Z, column.type)
    if isinstance(column.type, pa.FixedShapeTensorType):
        shape = [1] * len(column.type.shape)
        shape[int(np.argmax(column.type.shape))] = Z.shape[1]
        kind = pa.fixed_shape_tensor(
            pa.from_numpy_dtype(Z.dtype), shape, column.type.dim_names, column.type.permutation
        )
        return pa.ExtensionArray.from_storage(kind, as_column(Z))
    shape = [1] * max(len(sizes := _sizes_by_depth(column)), 1)
    shape[int(np.argmax(sizes or [1]))] = Z.shape[1]
    return as_column(Z.reshape(len(Z), *shape))


def _lists(batch: Batch, name: str) -> pa.Array:
    column = batch.column(name)
    if is_text(column.type):
        return _parsed(batch, name)
    if is_spark_vector(column.type):
        return _dense(column)
    lists = _as_flat_lists(column)
    assert lists is not None, "Callers ask is_vector first."
    return lists


def _lengths(lists: pa.Array) -> Array:
    return np.asarray(lists.value_lengths().fill_null(0))


def _sizes_by_depth(column: pa.Array) -> list[int]:
    """Return the longest list at each depth, such as [1, 384] for vectors of that shape."""
    sizes, column = [], storage_of(column)
    while is_list(column.type):
        sizes.append(int(_lengths(column).max(initial=0)))
        column = column.flatten()
    return sizes


def _as_flat_lists(column: pa.Array) -> pa.Array | None:
    """Return one list of numbers for each row; or None, if the rows hold anything else."""
    shape = getattr(column.type, "shape", None) or _sizes_by_depth(column)
    if not shape or sum(size > 1 for size in shape) > 1:
        return None
    values = storage_of(column)
    if is_list(values.type) and is_numeric(values.type.value_type):
        return values
    ends = np.arange(len(values) + 1)
    while is_list(values.type):
        ends = np.concatenate([[0], np.cumsum(_lengths(values))])[ends]
        values = values.flatten()
    return pa.LargeListArray.from_arrays(ends, values) if is_numeric(values.type) else None


def _parsed(batch: Batch, name: str) -> pa.Array:
    """Read vectors as JSON, Python, NumPy or SQL print them."""
    rows = []
    for row, text in enumerate(texts(batch, name).to_pylist()):
        try:
            rows.append(np.array(_WRAPPING.sub(" ", text).split(), float))
        except ValueError as error:
            raise InputError(
                f"{batch.where(row, name)} is no list of numbers ({error}). If it has '...', the "
                "vector was shortened when it was printed: save it with tolist()."
            ) from None
    return pa.array(rows, pa.large_list(pa.float64()))


def _as_text(Z: Array, like: str) -> pa.Array:
    """Write each row with the brackets and the separator of an example."""
    like = like.strip()
    opening = _BRACKETS.findall(like)[0]
    separator = next((mark for mark in (", ", ",", ";") if mark in like), " ")
    if like[0].isalpha():  # As in array([1, 2]), which only Python would read.
        opening, separator = "[", ", "
    digits = pa.array(Z.ravel()).cast(pa.large_string())
    rows = pa.LargeListArray.from_arrays(np.arange(len(Z) + 1) * Z.shape[1], digits)
    joined = pc.binary_join(rows, pa.scalar(separator, pa.large_string())).to_pylist()
    closing = opening[::-1].translate(_CLOSING)
    return pa.array([f"{opening}{row}{closing}" for row in joined], pa.large_string())


def _dense(column: pa.Array) -> pa.Array:
    """Spark marks a vector as sparse with the type 0, and then lists its indices."""
    fields = dict(zip((field.name for field in column.type), column.flatten(), strict=True))
    rows = fields["values"].to_numpy(zero_copy_only=False).tolist()
    for row in np.flatnonzero(fields["type"].fill_null(1).to_numpy() == 0):
        vector = np.zeros(fields["size"][row].as_py())
        vector[fields["indices"][row].as_py()] = rows[row]
        rows[row] = vector
    return pa.array(rows, pa.large_list(pa.float64()))


def _as_spark_vectors(Z: Array, kind: pa.StructType) -> pa.Array:
    filled = {
        "type": pa.array(np.ones(len(Z), np.int8)),
        "values": pa.ListArray.from_arrays(np.arange(len(Z) + 1) * Z.shape[1], Z.ravel()),
    }
    children = [
        filled[field.name].cast(field.type)
        if field.name in filled
        else pa.nulls(len(Z), field.type)
        for field in kind
    ]
    return pa.StructArray.from_arrays(children, fields=[*kind])
