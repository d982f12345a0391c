"""Leaderboards as plain text."""

from collections.abc import Sequence
from dataclasses import replace

from erasebench.reporting import layout
from erasebench.reporting.leaderboard import Table

# tabulate strips spaces, so this stands in for the room that a mark would take.
_ROOM = "\ue000"
_STYLE = layout.Style(str, lambda value, place: value + (f" ({place})" if place else _ROOM * 4))
_ASCII_STYLE = replace(_STYLE, up="^", down="v", plus_minus="+-")


def render(tables: Sequence[Table], *, ascii_only: bool = False) -> str:
    blocks = []
    for table in tables:
        grid = layout.grid(table, _ASCII_STYLE if ascii_only else _STYLE, "simple")
        rows = [line.replace(_ROOM, " ").rstrip() for line in grid.splitlines()]
        heading = filter(None, (layout.title(table), layout.description(table)))
        lines = [*heading, "", *rows, *([""] if table.notes else []), *table.notes]
        blocks.append("\n".join(map(layout.one_line, lines)))
    if any(map(layout.has_places, tables)):
        blocks.append(layout.LEGEND)
    return "\n\n".join(blocks) + "\n"
