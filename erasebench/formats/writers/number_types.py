"""Find the columns of a CSV file or a sheet that hold numbers, and convert them from text.

Such a file is read as text. When its columns are copied to a format that has types, such as
Parquet, the numbers among them should be numbers there.
"""

from collections.abc import Collection, Iterable

import pyarrow as pa
import pyarrow.compute as pc

from erasebench.formats.batch import Batch
from erasebench.formats.columns.values import column_as_text

# The texts that convert to each type without loss. They have no leading zero, and no more digits
# than the type holds. Only a column of floats may have empty values.
_PATTERNS_BY_TYPE = {
    pa.int64(): r"^(0|-?[1-9]\d{0,17}|[1-8]\d{18})$",
    pa.float64(): r"^(-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d\d?)?)?$",
}


def infer_number_types(
    batches: Iterable[Batch], left_out: Collection[str]
) -> dict[str, pa.DataType]:
    """Return int64 or float64 for each column that holds plain numbers in all of its rows."""
    possible_types: dict[str, list[pa.DataType]] = {}
    for batch in batches:
        has_decimal_points = "." in batch.origin.decimal_marks
        all_types = [pa.int64(), pa.float64()] if has_decimal_points else [pa.int64()]
        for name in set(batch.names) - set(left_out):
            texts = column_as_text(batch, name)
            remaining = possible_types.get(name, all_types)
            possible_types[name] = [
                data_type for data_type in remaining if _all_fit(texts, data_type)
            ]
    return {name: types[0] for name, types in possible_types.items() if types}


def _all_fit(texts: pa.Array, data_type: pa.DataType) -> bool:
    """Tell whether there are texts, and all of them are plain numbers of this type."""
    return bool(pc.all(pc.match_substring_regex(texts, _PATTERNS_BY_TYPE[data_type])).as_py())


def cast_text_column(batch: Batch, name: str, data_type: pa.DataType) -> pa.Array:
    """Convert a column of text to numbers of this type. An empty value becomes null."""
    texts = column_as_text(batch, name)
    return pc.if_else(pc.equal(texts, ""), None, texts).cast(data_type)
