"""Leaderboards as plain text."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise, zip_longest

from erasebench.ranking.table import NAME_WIDTH, Table
from erasebench.render import layout
from erasebench.render.columns import Style, one_line
from erasebench.render.grid import Grid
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
_ASCII_STYLE = replace(
    _STYLE,
    up="^",
    down="v",
    plus_minus="+-",
    dash="-",
    name=lambda e, row: e + " <" * row.is_marked,
)


def render(
    tables: Sequence[Table],
    sheets: Sequence[Sheet] = (),
    *,
    ascii_only: bool = False,
    width: int = _STYLE.width,
) -> str:
    blocks, style = [], replace(_ASCII_STYLE if ascii_only else _STYLE, width=width)
    for sheet in sheets:
        description = sheet.description.replace("±", style.plus_minus)
        blocks += [paragraphs([sheet.title, description], width), *map(_text, sheet.grids(style))]
        blocks.append(paragraphs(sheet.notes, width))
    said: set[str] = set()
    for table in tables:
        heading = paragraphs([layout.title(table), layout.description(table)], width)
        notes = [each for each in table.notes if not (table.caption and each in said)]
        said |= {*notes}
        parts = [heading, *map(_text, layout.grids(table, style)), paragraphs(notes, width)]
        blocks += ["\n".join(filter(None, parts))] if table.caption else parts
    blocks.append(paragraphs([*layout.legend(tables), *layout.remarks(tables)], width))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _text(grid: Grid) -> str:
    lines = grid.text("simple").replace(_ROOM, " ").split("\n")
    if spans := grid.spans:
        rule = next(line for line in lines if set(line) == {"-", " "})
        starts = [*(each.start() for each in re.finditer("-+", rule)), len(rule) + layout.GAP]
        edges = [starts[each] for each in (0, *accumulate(count for _, count in spans))]
        widths = [end - start - layout.GAP for start, end in pairwise(edges)]
        texts = [
            [
                line.center(width)
                for line in layout.wrapped(text, width, split_words=True).split("\n")
            ]
            for (text, _), width in zip(spans, widths, strict=True)
        ]
        lines[:0] = (
            (" " * layout.GAP).join(map(str.ljust, parts, widths))
            for parts in zip_longest(*texts, fillvalue="")
        )
    return "\n".join(map(str.rstrip, lines))


def paragraphs(texts: Sequence[str], width: int = _STYLE.width) -> str:
    """Paths and addresses are never split, so that they can be copied."""
    lines = (layout.wrapped(one_line(text), width, split_words=False) for text in texts)
    return "\n".join(filter(None, lines))
