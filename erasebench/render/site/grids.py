"""Tables in pieces that are narrow enough for a phone."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from markupsafe import Markup

from erasebench.ranking.table import Row, Table
from erasebench.render.columns import Column, columns
from erasebench.render.html import STYLE
from erasebench.render.sheet import Sheet
from erasebench.results.result import CURVE

#: Beside the names.
_MOST_COLUMNS = 4
#: Further measures can have long headings and cells.
_MOST_WIDE_COLUMNS = 3

#: The text of its cells is escaped already.
Piece = list[Column]


def breakable(name: str) -> Markup:
    """A long name may wrap after its punctuation."""
    return Markup("<wbr>").join(re.split(r"(?<=[/:=_,])(?=\w\w)", name))


_STYLE = replace(
    STYLE, escape=lambda text: str(breakable(text)), mark=lambda value, _: value, is_brief=True
)


def order(table: Table) -> list[int]:
    """The places of its rows, with each section's winner above its controls. A paper's stay."""
    places = [*range(len(table.rows))]
    return places if table.groups else sorted(places, key=lambda e: table.rows[e].controls_last)


def ranking(table: Table) -> tuple[Piece, list[Piece]]:
    """The rank, the score and its factors; and then all other columns."""
    found = [
        replace(each, heading="Rank") if each.heading == "Place" else each
        for each in columns(table, _STYLE)
    ]
    found.sort(key=lambda each: each.heading == "Seeds")
    return found[:_MOST_COLUMNS], _pieces(found[_MOST_COLUMNS:], _MOST_WIDE_COLUMNS)


def measures(table: Table) -> list[Piece]:
    return _pieces(columns(table, _STYLE), _MOST_WIDE_COLUMNS)


def by_dataset(table: Table) -> list[tuple[str, Piece]]:
    """A paper's table, with the heading of each dataset."""
    groups = groupby(columns(table, _STYLE), lambda each: each.group)
    return [(name, piece) for name, members in groups for piece in _pieces([*members])]


def by_seed(table: Table) -> list[Piece]:
    merits = [
        e.standing.merits[0].by_seed if e.standing and e.standing.merits else {} for e in table.rows
    ]
    return _pieces(
        [
            Column(f"Seed {seed}", [f"{e[seed][0]:.2f}" if seed in e else "" for e in merits])
            for seed in sorted({seed for each in merits for seed in each})
        ]
    )


def curve_of(table: Table, row: Row) -> dict[int, float]:
    """Its leakage, by the number of rows that attackers had."""
    figure = table.figure(row, table.ranking.leakage if table.ranking else None)
    return {int(rows): each.value for rows, each in figure.details.get(CURVE, {}).items()}


def by_rows(table: Table) -> list[Piece]:
    curves = [curve_of(table, row) for row in table.rows]
    return _pieces(
        [
            Column(f"{rows:,} rows", [f"{e[rows]:.2f}" if rows in e else "" for e in curves])
            for rows in sorted({rows for each in curves for rows in each})
        ]
    )


def folded(sheet: Sheet) -> list[list[int]]:
    """The numbers of each piece's columns. Those that name the rows are in all."""
    keys, size = [*range(sheet.keys)], max(_MOST_COLUMNS - sheet.keys, 1)
    values = range(sheet.keys, len(sheet.headings))
    return [[*keys, *values[start : start + size]] for start in range(0, len(values), size)]


def _pieces(found: Sequence[Column], size: int = _MOST_COLUMNS) -> list[Piece]:
    return [[*found[start : start + size]] for start in range(0, len(found), size)]
