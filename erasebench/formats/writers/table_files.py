"""Write Arrow tables as CSV, TSV, xlsx, Parquet or JSON Lines, one batch of rows at a time."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from erasebench.errors import InputError
from erasebench.formats.columns.values import is_numeric, to_floats
from erasebench.formats.names import UNNAMED
from erasebench.formats.nested_columns import storage_of
from erasebench.formats.readers.xlsx_files import import_openpyxl

_MOST_SHEET_ROWS = 1_048_576
_MOST_SHEET_COLUMNS = 16_384
_MOST_SHEET_CHARACTERS = 32_767
# Excel keeps 15 digits of a number, so a longer id must be written as text.
_SHEET_INTEGER_LIMIT = 10**15


def write_csv(
    stream: IO[bytes], tables: Iterator[pa.Table], *, separator: str, header: bool
) -> None:
    """Write tables as UTF-8 text with this separator. Each item of a vector gets a column."""
    for index, table in enumerate(tables):
        columns = _single_valued_columns(table)
        if header and index == 0:
            # A first column that had no name, such as pandas' index, gets none.
            names = ["" if name == f"{UNNAMED}0" else name for name in columns]
            line = io.StringIO()
            csv.writer(line, delimiter=separator, lineterminator="\n").writerow(names)
            stream.write(line.getvalue().encode())
        _write_lines(stream, list(columns.values()), separator)


def _write_lines(stream: IO[bytes], columns: list[pa.Array], separator: str) -> None:
    """Write a line for each row of these columns, with quotes only where a field needs them.

    Arrow's own writer would put quotes around all text, and so change the fields that are copied.
    """
    needs_quotes = f'["\r\n{separator}]'
    if len(columns) == 1:  # An empty field would be a blank line.
        needs_quotes += "|^$"
    fields = []
    for column in columns:
        # Arrow writes the shortest text that gives a float32 back.
        texts = column.cast(pa.large_string())
        if texts.null_count:
            texts = texts.fill_null("")
        if column.null_count or not is_numeric(column.type):
            quoted = _joined(['"', pc.replace_substring(texts, '"', '""'), '"'])
            texts = pc.if_else(pc.match_substring_regex(texts, needs_quotes), quoted, texts)
        fields.append(texts)
    lines = _joined([_joined(fields, separator), "\n"])
    stream.writelines(lines.cast(pa.large_binary()).to_pylist())


def _joined(parts: list[pa.Array | str], separator: str = "") -> pa.Array:
    """Return for each row the texts of these columns, and these constant texts, joined."""
    arguments = [
        pa.scalar(part, pa.large_string()) if isinstance(part, str) else part
        for part in [*parts, separator]
    ]
    return pc.binary_join_element_wise(*arguments)


def write_json_lines(stream: IO[bytes], records: Iterable[Any]) -> None:
    """Write each record as one line of JSON."""
    stream.writelines(f"{_to_json(record)}\n".encode() for record in records)


def write_parquet(stream: IO[bytes], tables: Iterator[pa.Table]) -> None:
    """Write tables as one Parquet file, with the schema of the first."""
    first = next(tables)
    # Erased values hardly ever repeat, so a dictionary of them would only cost time and space.
    repeating = [field.name for field in first.schema if not _holds_floats(field.type)]
    with pyarrow.parquet.ParquetWriter(stream, first.schema, use_dictionary=repeating) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _holds_floats(data_type: pa.DataType) -> bool:
    """Tell whether an Arrow type is that of floats, or of lists of them."""
    return bool(pa.types.is_floating(getattr(data_type, "value_type", data_type)))


def write_xlsx(stream: IO[bytes], tables: Iterator[pa.Table], *, header: bool) -> None:
    """Write tables as one sheet of an Excel workbook. Each item of a vector gets a column."""
    openpyxl = import_openpyxl()
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    n_rows = 1  # One row is set aside for the header.
    try:
        for index, table in enumerate(tables):
            columns = _single_valued_columns(table)
            rows = list(zip(*(column.to_pylist() for column in columns.values()), strict=True))
            n_rows += len(rows)
            if n_rows > _MOST_SHEET_ROWS or len(columns) > _MOST_SHEET_COLUMNS:
                raise InputError(
                    f"A sheet holds {_MOST_SHEET_ROWS:,} rows of {_MOST_SHEET_COLUMNS:,} columns, "
                    "and the output has more. Write Parquet or CSV."
                )
            if header and index == 0:
                rows.insert(0, tuple(columns))
            for row in rows:
                sheet.append([_to_sheet_value(value, sheet, openpyxl) for value in row])
    finally:
        workbook.save(stream)  # Also after an error, since only this closes its temporary file.


def _to_sheet_value(value: Any, sheet: Any, openpyxl: Any) -> Any:
    """Return a value for openpyxl to write: a number as it is, and anything else as plain text."""
    if isinstance(value, float | None):
        return value
    if isinstance(value, int) and abs(value) < _SHEET_INTEGER_LIMIT:
        return value
    text = openpyxl.cell.cell.ILLEGAL_CHARACTERS_RE.sub(" ", str(value))
    if len(text) > _MOST_SHEET_CHARACTERS:
        raise InputError(
            f"A value in a sheet can have {_MOST_SHEET_CHARACTERS:,} characters, and one in the "
            f"output has {len(text):,}. Write Parquet or CSV."
        )
    text_value = openpyxl.cell.WriteOnlyCell(sheet, text)
    text_value.data_type = "s"  # A string, and never a formula.
    return text_value


def _single_valued_columns(table: pa.Table) -> dict[str, pa.Array]:
    """Return a table's columns by name, in a form that has one plain value in each row.

    A column `X` of vectors of one size becomes `X_0`, `X_1` and so on. Any other nested column
    becomes JSON text.
    """
    columns: dict[str, pa.Array] = {}
    for name in table.column_names:
        column = storage_of(table[name].combine_chunks())
        has_fixed_size = pa.types.is_fixed_size_list(column.type)
        if has_fixed_size and is_numeric(column.type.value_type) and column.null_count == 0:
            matrix = to_floats(column.flatten()).reshape(len(column), column.type.list_size)
            for index, values in enumerate(matrix.T.copy()):
                columns[f"{name}_{index}"] = pa.array(values)
        elif pa.types.is_nested(column.type):
            columns[name] = pa.array([_to_json(value) for value in column.to_pylist()], pa.string())
        else:
            columns[name] = column
    return columns


def _to_json(value: Any) -> str:
    """Return a value as JSON. What JSON has no type for, such as a date, becomes text."""
    return json.dumps(value, ensure_ascii=False, default=str)
