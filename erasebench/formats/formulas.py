"""Keep a spreadsheet from running text as a formula, by an apostrophe before it."""

import pyarrow as pa
import pyarrow.compute as pc

from erasebench.formats.numbers import is_text

_FORMULA = r"\s*[=+\-@]"
_HARMLESS = r"^\s*([-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|[-+=@])\s*$"


def with_formula_guards(table: pa.Table) -> pa.Table:
    """Guard the names of the columns, and every text but a plain number."""
    names = _guarded(pa.array(table.column_names, pa.string())).to_pylist()
    columns = [_guarded(column) if is_text(column.type) else column for column in table.columns]
    return pa.table(columns, names)


def without_formula_guards(cells: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(cells, f"^'({_FORMULA})", r"\1")


def _guarded(cells: pa.Array) -> pa.Array:
    guarded = pc.replace_substring_regex(cells, f"^({_FORMULA})", r"'\1")
    return pc.if_else(pc.match_substring_regex(cells, _HARMLESS), cells, guarded)
