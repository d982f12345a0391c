"""Read one sheet of an Excel workbook. Its values become text, and are then read as in CSV."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any

from erasebench.errors import InputError, describe, needs_extra, unknown_name
from erasebench.formats.batch import Batch, Origin, ReadOptions
from erasebench.formats.readers.header import Line, names_any_column
from erasebench.formats.readers.text_tables import HEAD_LINES, TextTable
from erasebench.log import log


def import_openpyxl() -> ModuleType:
    """Import the optional openpyxl, or raise an error that says how to install it."""
    with needs_extra("xlsx", "xlsx files need", ", or use CSV"):
        import openpyxl
    return openpyxl


def read_xlsx(path: Path, options: ReadOptions) -> Iterator[Batch]:
    """Yield the rows of one sheet in batches. A formula gives the value that was saved with it."""
    openpyxl = import_openpyxl()
    with path.open("rb") as stream:
        try:
            workbook = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        except Exception as error:  # openpyxl's errors have no common base.
            raise InputError(
                f"{path} is no xlsx workbook, or is damaged or has a password ({describe(error)}). "
                "Save it again as xlsx or CSV."
            ) from None
        with closing(workbook):
            sheet = _choose_sheet(workbook, path, options)
            origin = Origin(str(path), "row", n_rows=0)
            yield from TextTable(_read_lines(sheet), origin, options).batches()


def _choose_sheet(workbook: Any, path: Path, options: ReadOptions) -> Any:
    """Return the sheet that `--sheet` names, or else the one that most likely has the table."""
    sheets = {sheet.title: sheet for sheet in workbook.worksheets}
    if options.sheet is not None:
        if options.sheet not in sheets:
            raise InputError(f"{path}: {unknown_name('sheet', options.sheet, sheets)}")
        return sheets[options.sheet]
    title = max(sheets, key=lambda title: _score_sheet(sheets[title], options.wanted))
    if len(sheets) > 1:
        log.info(f"{path} has {len(sheets)} sheets; {title!r} is read. --sheet names another.")
    return sheets[title]


def _score_sheet(sheet: Any, wanted: Sequence[str]) -> tuple[bool, bool, int]:
    """Return a sort key that prefers a sheet with a wanted column, then visible, then longer.

    The `wanted` columns are those that the user named, such as the concept.
    """
    first_rows = [fields for _, fields in islice(_read_lines(sheet), HEAD_LINES) if any(fields)]
    has_wanted_column = any(names_any_column(fields, wanted) for fields in first_rows)
    return has_wanted_column, sheet.sheet_state == "visible", len(first_rows)


def _read_lines(sheet: Any) -> Iterator[Line]:
    """Yield each row's number and its values as text."""
    sheet.reset_dimensions()  # Some programs state a wrong size, which would cut the table short.
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        yield number, [_as_text(value) for value in values]


def _as_text(value: object) -> str:
    """Return a sheet's value as text that is read back as the same value."""
    if value is None:
        return ""
    if not isinstance(value, float):
        return str(value)
    text = repr(value).removesuffix(".0")
    has_three_decimals = text[-4:-3] == "." and "e" not in text
    # A fourth decimal keeps 1.234 from being taken for 1234 with a mark for thousands.
    return f"{text}0" if has_three_decimals else text
