"""Notice a column that seems to hold vectors in a form that is not read, such as base64.

Such a column must not go unnoticed. Other columns would be erased in its place, and the output
would still hold the original vectors.
"""

import base64
import re
from typing import Any

import numpy as np

from erasebench.formats.batch import Batch
from erasebench.formats.columns.values import is_mostly_true, is_numeric
from erasebench.formats.nested_columns import storage_of

_TRACE_OF_A_VECTOR = re.compile(
    # Several decimals in a run.
    r"(\d\.\d+([eE][-+]?\d+)?[][(),;|:\s\"'][][(),;|:\s\"'\d+-]{0,20}?){3}\d\.\d"
    # A decimal in each of several small records.
    r"|^[\[{](.{0,60}?\d\.\d+.{0,9}?\}, ){4}"
    # A long list of whole numbers.
    r"|(\d, ?-?\d{0,5}){16}"
    # A long string of base64 or hexadecimal digits.
    r"|(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{130}"
)
_NAME_OF_A_VECTOR = re.compile(r"embed|vector|(^|[._ ])(emb|vec)s?($|[._ ])", re.IGNORECASE)
_BASE64 = re.compile(r"[A-Za-z0-9+/]{20,}={0,2}")
# Bytes up to this length may be a hash.
_LONGEST_HASH_BYTES = 64
_SHORTEST_VECTOR_BYTES = 12  # Three values of float32.
# Random bytes, if they are read as floats, soon give a magnitude outside this range.
_SMALLEST_USUAL_FLOAT = 1e-12
_LARGEST_USUAL_FLOAT = 1e6
_INSPECTED_ROWS = 20
_INSPECTED_CHARACTERS = 20_000


def may_hide_vectors(batch: Batch, name: str) -> bool:
    """Tell whether the first values of a column look like vectors in some form or encoding."""
    column = batch.column(name)
    if is_numeric(column.type):
        return False
    first_values = storage_of(column).drop_null()[:_INSPECTED_ROWS].to_pylist()
    values = [value for value in first_values if value]
    if _are_packed_floats(values):
        return True
    has_vector_name = bool(_NAME_OF_A_VECTOR.search(name))
    if all(isinstance(value, bytes) for value in values):
        sizes = {len(value) for value in values}
        return len(sizes) == 1 and (has_vector_name or min(sizes) > _LONGEST_HASH_BYTES)
    is_suspect = [_may_be_vector(str(value), has_vector_name=has_vector_name) for value in values]
    return is_mostly_true(np.array(is_suspect))


def _may_be_vector(text: str, *, has_vector_name: bool) -> bool:
    """Tell whether a text may be a vector. Short base64 counts if its column is named like one."""
    if has_vector_name and _BASE64.fullmatch(text) and not text.isalpha():
        return True
    return bool(_TRACE_OF_A_VECTOR.search(text[:_INSPECTED_CHARACTERS]))


def _are_packed_floats(values: list[Any]) -> bool:
    """Tell whether these are bytes or base64, all of one length, that hold floats of usual size."""
    try:
        byte_strings = [
            base64.b64decode(value, validate=True) if isinstance(value, str) else value
            for value in values
        ]
        content = b"".join(byte_strings)
    except (ValueError, TypeError):
        return False
    sizes = {len(byte_string) for byte_string in byte_strings}
    if len(sizes) != 1:
        return False
    [size] = sizes
    if size < _SHORTEST_VECTOR_BYTES or content.isascii():
        return False
    for dtype in (np.dtype("<f4"), np.dtype("<f8")):
        if size % dtype.itemsize == 0:
            magnitudes = np.abs(np.frombuffer(content, dtype))
            is_usual = (magnitudes > _SMALLEST_USUAL_FLOAT) & (magnitudes < _LARGEST_USUAL_FLOAT)
            if (is_usual | (magnitudes == 0)).all():
                return True
    return False
