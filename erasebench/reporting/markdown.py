"""Leaderboards as Markdown."""

import html
import re
from collections.abc import Sequence

from erasebench.reporting import layout
from erasebench.reporting.columns import Style
from erasebench.reporting.table import Table


def _escape(text: str) -> str:
    return re.sub(r"[\\`*_\[\]|~$#]", r"\\\g<0>", html.escape(text, quote=False))


_STYLE = Style(_escape, lambda value, place: f"**{value}** ({place})" if place else value)


def render(tables: Sequence[Table]) -> str:
    blocks = []
    for table in tables:
        blocks += [
            f"### {_STYLE.text(layout.title(table))}",
            _STYLE.text(layout.description(table)),
            *layout.grids(table, _STYLE, "pipe"),
            "\n".join(f"- Note: {_STYLE.text(note)}" for note in table.notes),
        ]
    blocks += map(_STYLE.text, layout.legend(tables))
    return "\n\n".join(filter(None, blocks)) + "\n"
