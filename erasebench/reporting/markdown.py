"""Leaderboards as Markdown."""

import html
import re
from collections.abc import Sequence

from erasebench.reporting import layout
from erasebench.reporting.leaderboard import Table


def _escape(text: str) -> str:
    return re.sub(r"[\\`*_\[\]|~$#]", r"\\\g<0>", html.escape(text, quote=False))


_STYLE = layout.Style(_escape, lambda value, place: f"**{value}** ({place})" if place else value)


def render(tables: Sequence[Table]) -> str:
    blocks = []
    for table in tables:
        blocks += [
            f"### {_STYLE.text(layout.title(table))}",
            _STYLE.text(layout.description(table)),
            layout.grid(table, _STYLE, "pipe"),
            "\n".join(f"- Note: {_STYLE.text(note)}" for note in table.notes),
        ]
    if any(map(layout.has_places, tables)):
        blocks.append(layout.LEGEND)
    return "\n\n".join(filter(None, blocks)) + "\n"
