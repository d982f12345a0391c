"""Leaderboards as Markdown."""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from erasebench.ranking.table import Table
from erasebench.render import layout
from erasebench.render.columns import POINTER, Style
from erasebench.render.grid import Grid
from erasebench.render.sheet import Sheet


def _escape(text: str) -> str:
    return re.sub(r"[\\`*_\[\]|~$#]", r"\\\g<0>", html.escape(text, quote=False))


_STYLE = Style(
    _escape,
    lambda value, place: f"**{value}** ({place})" if place else value,
    name=lambda name, row: f"**{name}**{POINTER}" if row.is_marked else name,
)
_PAPER_STYLE = replace(_STYLE, quoted="*(paper: {})*".format, quotes_beside=True)


def render(tables: Sequence[Table], sheets: Sequence[Sheet] = (), width: int = _STYLE.width) -> str:
    blocks = []
    for title, description, grids, notes in _sections(tables, sheets, width):
        blocks += [f"### {_STYLE.text(title)}", _STYLE.text(description), *map(_pipes, grids)]
        blocks.append("\n".join(f"- Note: {_STYLE.text(note)}" for note in notes))
    blocks += map(_STYLE.text, [*layout.legend(tables), *layout.remarks(tables)])
    return "\n\n".join(filter(None, blocks)) + "\n"


def text(raw: str) -> str:
    return _STYLE.text(raw)


def _pipes(grid: Grid) -> str:
    """Markdown has one line of headings, so with groups the columns' own become the first row."""
    if grid.groups:
        groups = [each for name, count in grid.spans for each in (name, *[""] * (count - 1))]
        lines = [[f"**{each}**" for each in grid.headings], *grid.lines]
        grid = replace(grid, headings=groups, lines=lines)
    return grid.text("pipe")


def _sections(
    tables: Sequence[Table], sheets: Sequence[Sheet], width: int
) -> Iterator[tuple[str, str, list[Grid], list[str]]]:
    plain, quoting = (replace(each, width=width) for each in (_STYLE, _PAPER_STYLE))
    for sheet in sheets:
        yield sheet.title, sheet.description, sheet.grids(plain), sheet.notes
    for table in tables:
        grids = layout.grids(table, quoting if table.groups else plain)
        yield layout.title(table), layout.description(table), grids, table.notes
