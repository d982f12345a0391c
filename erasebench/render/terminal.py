"""Leaderboards as plain text."""

from collections.abc import Sequence
from dataclasses import replace

from erasebench.ranking.table import NAME_WIDTH, Table
from erasebench.render import layout
from erasebench.render.columns import Style, one_line
from erasebench.render.sheet import Sheet

# tabulate strips spaces, so this stands in for the room that a mark would take.
_ROOM = "\ue000"
_STYLE = Style(
    escape=lambda text: (
        text if len(text) <= NAME_WIDTH else layout.wrapped(text, NAME_WIDTH, split_words=True)
    ),
    mark=lambda value, place: value + (f" ({place})" if place else _ROOM * 4),
    blank=_ROOM,
)
_ASCII_STYLE = replace(_STYLE, up="^", down="v", plus_minus="+-", dash="-")


def render(
    tables: Sequence[Table], sheets: Sequence[Sheet] = (), *, ascii_only: bool = False
) -> str:
    blocks, style = [], _ASCII_STYLE if ascii_only else _STYLE
    for sheet in sheets:
        description = sheet.description.replace("±", style.plus_minus)
        blocks += [paragraphs([sheet.title, description]), *sheet.grids(style, "simple")]
        blocks.append(paragraphs(sheet.notes))
    for table in tables:
        blocks.append(paragraphs([layout.title(table), layout.description(table)]))
        for grid in layout.grids(table, style, "simple"):
            blocks.append("\n".join(line.replace(_ROOM, " ").rstrip() for line in grid.split("\n")))
        blocks.append(paragraphs(table.notes))
    blocks.append(paragraphs([*layout.legend(tables), *layout.remarks(tables)]))
    return "\n\n".join(filter(None, blocks)) + "\n"


def paragraphs(texts: Sequence[str]) -> str:
    """Paths and addresses are never split, so that they can be copied."""
    lines = (layout.wrapped(one_line(text), layout.WIDTH, split_words=False) for text in texts)
    return "\n".join(filter(None, lines))
