"""Tables as Markdown. Text is escaped only where Markdown would read it as markup."""

import re
from collections.abc import Sequence
from dataclasses import replace

from erasebench.render.fields import one_line
from erasebench.render.grid import POINTER, Grid, Style, grids
from erasebench.render.legend import legend_lines, remark_lines
from erasebench.render.table import Row, Table, TableKind
from erasebench.results.notes import note_lines

_NEEDS_BACKSLASH = re.compile(
    r"""
    [\\`*\[\]|~$]
    | (?<![^\W_])_ | _(?![^\W_])  # An underscore between letters or digits is no emphasis.
    | (?<!\S)\#                   # Only a hash at the start of a word can mark a heading.
    | ^>
    """,
    re.VERBOSE,
)
_STARTS_ENTITY = re.compile(r"&(?=#?\w+;)")
_STARTS_TAG = re.compile(r"<(?=\S)")
_CODE_SPAN = re.compile(r"(?<!`)(`[^`]+`)(?!`)")


def escape(text: str) -> str:
    """Return any text as one line that Markdown shows as it is."""
    text = _STARTS_ENTITY.sub("&amp;", one_line(text))
    text = _STARTS_TAG.sub("&lt;", text)
    return _NEEDS_BACKSLASH.sub(r"\\\g<0>", text)


def prose(text: str) -> str:
    """Escape a sentence, but keep its words in backticks, which Markdown shows as inert code."""
    pieces = _CODE_SPAN.split(one_line(text))
    # The pieces alternate between ordinary text and code.
    return "".join(piece if index % 2 else escape(piece) for index, piece in enumerate(pieces))


def _with_top_rank(value: str, rank: int | None) -> str:
    """Return a value in bold and with its rank, if it is among its column's best three."""
    return f"**{value}** ({rank})" if rank else value


def _row_name(name: str, row: Row) -> str:
    """Return a row's name, in bold and with a pointer if the row is highlighted."""
    return f"**{name}**{POINTER}" if row.is_highlighted else name


_STYLE = Style(escape=escape, with_top_rank=_with_top_rank, row_name=_row_name)
_PAPER_STYLE = replace(_STYLE, paper_value="*(paper: {})*".format, has_paper_beside=True)


def render(tables: Sequence[Table], width: int = _STYLE.width) -> str:
    """Return the tables under headings and with their notes, followed by one legend for all."""
    blocks = []
    for table in tables:
        blocks.append(f"### {escape(table.caption.title)}")
        if table.caption.description:
            blocks.append(prose(table.caption.description))
        blocks += pipe_tables(table, width)
        if table.notes:
            blocks.append("\n".join(f"- Note: {prose(line)}" for line in note_lines(table.notes)))
    blocks += [prose(line) for line in (*legend_lines(tables), *remark_lines(tables))]
    return "\n\n".join(blocks) + "\n"


def pipe_tables(table: Table, width: int = _STYLE.width) -> list[str]:
    """Return a table's rows, without caption or notes, in as many pieces as the width needs."""
    style = _PAPER_STYLE if table.kind is TableKind.PAPER else _STYLE
    return [_pipe_table(grid) for grid in grids(table, replace(style, width=width))]


def _pipe_table(grid: Grid) -> str:
    """Return one grid as a table of pipes.

    Markdown has one line of headings. If columns stand in groups under shared headings, those take
    that line, and the columns' own headings become the first row.
    """
    if grid.groups:
        group_headings = []
        for heading, count in grid.spans:
            group_headings += [heading, *("" for _ in range(count - 1))]
        first_row = [f"**{heading}**" for heading in grid.headings]
        grid = replace(grid, headings=group_headings, lines=[first_row, *grid.lines])
    return grid.text("pipe")
