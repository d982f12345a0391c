"""A table's rows as points of the two factors of their score, and how figures show them."""

from collections.abc import Sequence
from itertools import cycle
from typing import NamedTuple

from erasebench.ranking.table import Row, Table
from erasebench.render import layout
from erasebench.render.columns import one_line
from erasebench.render.figures.canvas import COLOURS
from erasebench.results.result import TUNED

GREY = "#666666"
SHAPES = "os^DvP*<>hp"
LIMITS = (-0.04, 1.04)
#: In inches. A phone shows such a figure at about its true size.
NARROW = (4.0, 5.2)
_LONGEST_LABEL = 24
_TITLE_WIDTH = 80

#: By family, a colour and a marker.
Looks = dict[str, tuple[str, str]]


class Point(NamedTuple):
    row: Row
    x: float
    y: float
    margins: tuple[float, float]


def points_of(table: Table, rows: Sequence[Row]) -> list[Point]:
    assert table.ranking is not None
    points = []
    for row in rows:
        x, y = (table.figure(row, e) for e in table.ranking.factors)
        if x.mean is not None and y.mean is not None and not row.superseded:
            points.append(Point(row, x.mean, y.mean, (x.margin or 0, y.margin or 0)))
    return points


def axis_labels(table: Table) -> list[str]:
    assert table.ranking is not None
    columns = {each.label: each for each in table.columns}
    return [
        f"{short(each.heading)} ({'higher' if each.higher_is_better else 'lower'} is better)"
        for each in map(columns.__getitem__, table.ranking.factors)
    ]


def coordinates(points: Sequence[Point]) -> tuple[list[float], list[float]]:
    return [each.x for each in points], [each.y for each in points]


def front(points: Sequence[Point]) -> list[Point]:
    """Of the main ranking, from left to right."""
    members = (
        e for e in points if e.row.standing and e.row.standing.on_front and not e.row.section
    )
    return sorted(members, key=lambda point: (point.x, point.y))


def looks_of(families: Sequence[str]) -> Looks:
    """A family's place decides its look in every figure. Shapes tell them apart without colour."""
    looks = zip(cycle(COLOURS), cycle(SHAPES))
    rivals = (each for each in families if each != "control")
    return dict(zip(rivals, looks, strict=False)) | {"control": (GREY, "X")}


def title_of(table: Table) -> str:
    return layout.wrapped(one_line(layout.title(table)), _TITLE_WIDTH, split_words=True)


def short(name: str, *, is_tuned: bool = False) -> str:
    name = one_line(f"{name.removesuffix(TUNED)}†" if is_tuned else name)
    return name if len(name) <= _LONGEST_LABEL else name[: _LONGEST_LABEL - 1] + "…"
