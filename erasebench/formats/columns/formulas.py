"""Escape the text in Arrow columns that a spreadsheet would run as a formula, and undo that."""

import pyarrow as pa
import pyarrow.compute as pc

from erasebench.formats.columns.values import is_text
from erasebench.text.formulas import FORMULA_START, escape_formula


def escape_formulas(table: pa.Table) -> pa.Table:
    """Put an apostrophe before each column name and text that a spreadsheet would run."""
    names = [escape_formula(name) for name in table.column_names]
    columns = [_escape_column(column) for column in table.columns]
    return pa.table(columns, names)


def unescape_formulas(texts: pa.Array) -> pa.Array:
    """Remove the apostrophe from each text that has one before a formula."""
    return pc.replace_substring_regex(texts, f"^'({FORMULA_START})", r"\1")


def _escape_column(column: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Escape the formulas in a column of text. Return any other column as it is."""
    if not is_text(column.type):
        return column
    # Few columns have such text, and Arrow finds that out far faster than Python.
    if not pc.any(pc.match_substring_regex(column, f"^{FORMULA_START}")).as_py():
        return column
    escaped = [None if text is None else escape_formula(text) for text in column.to_pylist()]
    return pa.array(escaped, column.type)
