"""Excel workbooks."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any

from erasebench.errors import InputError, describe, needs_extra, unknown_name
from erasebench.formats.batch import Batch, Origin, ReadOptions
from erasebench.formats.grid import HEAD_LINES, grid_batches
from erasebench.formats.header import Line, has_wanted
from erasebench.log import log


def import_openpyxl() -> ModuleType:
    with needs_extra("xlsx", "xlsx files need", ", or use CSV"):
        import openpyxl
    return openpyxl


def read_workbook(path: Path, reading: ReadOptions) -> Iterator[Batch]:
    openpyxl = import_openpyxl()
    with path.open("rb") as stream:
        try:
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        except Exception as error:  # Its errors have no common base.
            raise InputError(
                f"{path} is no xlsx workbook, or is damaged or has a password ({describe(error)}). "
                "Save it again as xlsx or CSV."
            ) from None
        with closing(book):
            sheet = _sheet(book, path, reading)
            yield from grid_batches(_lines(sheet), Origin(str(path), "row", 0), reading)


def _sheet(book: Any, path: Path, reading: ReadOptions) -> Any:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if reading.sheet is not None:
        if reading.sheet not in sheets:
            raise InputError(f"{path}: {unknown_name('sheet', reading.sheet, sheets)}")
        return sheets[reading.sheet]

    def merit(title: str) -> tuple[bool, bool, int]:
        head = [cells for _, cells in islice(_lines(sheets[title]), HEAD_LINES) if any(cells)]
        is_named = any(has_wanted(cells, reading.wanted) for cells in head)
        return is_named, sheets[title].sheet_state == "visible", len(head)

    title = max(sheets, key=merit)
    if len(sheets) > 1:
        log.info(f"{path} has {len(sheets)} sheets; {title!r} is read. --sheet names another.")
    return sheets[title]


def _lines(sheet: Any) -> Iterator[Line]:
    sheet.reset_dimensions()  # Some programs state a wrong size, which would cut the table short.
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        yield number, [_text(value) for value in values]


def _text(value: Any) -> str:
    if not isinstance(value, float):
        return "" if value is None else str(value)
    text = repr(value).removesuffix(".0")
    # A fourth decimal keeps a true number from being taken for thousands.
    return f"{text}0" if text[-4:-3] == "." and "e" not in text else text
