"""Tables as plain text."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

from erasebench.render.fields import one_line
from erasebench.render.grid import GAP, NAME_WIDTH, Grid, Style, grids, wrap
from erasebench.render.legend import legend_lines, remark_lines
from erasebench.render.table import Row, Table, TableKind
from erasebench.results.notes import note_lines

# tabulate strips spaces, so this private character holds the room that a mark would take.
_BLANK = "\ue000"
_TO_ASCII = str.maketrans({"±": "+-", "–": "-", "≠": "x"})


def _wrap_long(text: str) -> str:
    """Break a text that is too long for a column into lines."""
    return text if len(text) <= NAME_WIDTH else wrap(text, NAME_WIDTH, split_words=True)


def _with_top_rank(value: str, rank: int | None) -> str:
    """Return the value followed by its rank in brackets, or by as much blank room."""
    return f"{value} ({rank})" if rank else value + _BLANK * len(" (1)")


def _with_ascii_pointer(name: str, row: Row) -> str:
    """Return a row's name, followed by "<" if the row is highlighted."""
    return f"{name} <" if row.is_highlighted else name


_STYLE = Style(escape=_wrap_long, with_top_rank=_with_top_rank, blank=_BLANK)
_ASCII_STYLE = replace(
    _STYLE,
    escape=lambda text: _wrap_long(text.translate(_TO_ASCII)),
    row_name=_with_ascii_pointer,
    up="^",
    down="v",
)


def render(tables: Sequence[Table], *, ascii_only: bool = False, width: int = _STYLE.width) -> str:
    """Return the tables with their notes, followed by one legend for all."""
    style = replace(_ASCII_STYLE if ascii_only else _STYLE, width=width)
    blocks = []
    printed_notes: set[str] = set()
    for table in tables:
        # These two kinds of table make up a run's summary, which must fit a screen.
        is_tight = table.kind in (TableKind.SUMMARY, TableKind.PAPER)
        notes = note_lines(table.notes)
        if is_tight:
            notes = [note for note in notes if note not in printed_notes]
        printed_notes.update(notes)

        description = table.caption.description
        if ascii_only:
            description = description.translate(_TO_ASCII)
        parts = [paragraphs([table.caption.title, description], width)]
        parts += [_grid_text(grid) for grid in grids(table, style)]
        if notes:
            parts.append(paragraphs(notes, width))
        separator = "\n" if is_tight else "\n\n"
        blocks.append(separator.join(parts))
    legend = [*legend_lines(tables), *remark_lines(tables)]
    if legend:
        blocks.append(paragraphs(legend, width))
    return "\n\n".join(blocks) + "\n"


def paragraphs(texts: Sequence[str], width: int = _STYLE.width) -> str:
    """Wrap each text that is not empty. Paths and addresses stay whole, so they can be copied."""
    wrapped = (wrap(one_line(text), width, split_words=False) for text in texts)
    return "\n".join(text for text in wrapped if text)


def _grid_text(grid: Grid) -> str:
    """Return a grid as aligned columns, below the headings of any groups."""
    lines = grid.text("simple").replace(_BLANK, " ").split("\n")
    if grid.groups:
        # The line of dashes below the headings shows how wide tabulate made each column.
        rule = next(line for line in lines if set(line) == {"-", " "})
        column_widths = [len(dashes) for dashes in re.findall("-+", rule)]
        lines = _group_headings(grid, column_widths) + lines
    return "\n".join(line.rstrip() for line in lines)


def _group_headings(grid: Grid, column_widths: Sequence[int]) -> list[str]:
    """Return the lines that centre each group's heading above its columns."""
    widths = []
    headings = []
    start = 0
    for heading, count in grid.spans:
        width = sum(column_widths[start : start + count]) + GAP * (count - 1)
        lines = wrap(heading, width, split_words=True).split("\n")
        headings.append([line.center(width) for line in lines])
        widths.append(width)
        start += count
    return [
        (" " * GAP).join(part.ljust(width) for part, width in zip(parts, widths, strict=True))
        for parts in zip_longest(*headings, fillvalue="")
    ]
