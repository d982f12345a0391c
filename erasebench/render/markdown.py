"""Leaderboards as Markdown."""

import html
import re
from collections.abc import Iterator, Sequence

from erasebench.ranking.table import Table
from erasebench.render import layout
from erasebench.render.columns import Style
from erasebench.render.sheet import Sheet


def _escape(text: str) -> str:
    return re.sub(r"[\\`*_\[\]|~$#]", r"\\\g<0>", html.escape(text, quote=False))


_STYLE = Style(_escape, lambda value, place: f"**{value}** ({place})" if place else value)


def render(tables: Sequence[Table], sheets: Sequence[Sheet] = ()) -> str:
    blocks = []
    for title, description, grids, notes in _sections(tables, sheets):
        blocks += [f"### {_STYLE.text(title)}", _STYLE.text(description), *grids]
        blocks.append("\n".join(f"- Note: {_STYLE.text(note)}" for note in notes))
    blocks += map(_STYLE.text, [*layout.legend(tables), *layout.remarks(tables)])
    return "\n\n".join(filter(None, blocks)) + "\n"


def _sections(
    tables: Sequence[Table], sheets: Sequence[Sheet]
) -> Iterator[tuple[str, str, list[str], list[str]]]:
    for sheet in sheets:
        yield sheet.title, sheet.description, sheet.grids(_STYLE, "pipe"), sheet.notes
    for table in tables:
        grids = layout.grids(table, _STYLE, "pipe")
        yield layout.title(table), layout.description(table), grids, table.notes
