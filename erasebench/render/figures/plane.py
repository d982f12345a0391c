"""A ranked table's methods as points in the plane of the score's two factors, and their looks.

The *factors* are the metrics that the score is made of, such as leakage and retention. A *family*
is a kind of method, and has one colour and marker. The *main ranking* leaves out the erasers that
get extra labels, which are ranked apart.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import NamedTuple

from erasebench.ranking.standings import MethodResults, Section
from erasebench.render.fields import one_line
from erasebench.render.figures.canvas import COLOURS
from erasebench.render.grid import wrap
from erasebench.render.table import ColumnKind, Table
from erasebench.results.result import TUNED

GREY = "#666666"
#: matplotlib's markers, which tell families apart without colour.
SHAPES = "os^DvP*<>hp"
#: The ends of an axis whose values lie from 0 to 1.
LIMITS = (-0.04, 1.04)
#: A size in inches at which a phone shows a figure about as large as it was drawn.
NARROW = (4.0, 5.2)
_LONGEST_LABEL = 24
_TITLE_WIDTH = 80


class Look(NamedTuple):
    """The colour and the marker of one family of methods."""

    colour: str
    shape: str


@dataclass(frozen=True)
class Point:
    """One method's mean of each factor, with half the width of each mean's 95% interval."""

    method: MethodResults
    x: float
    y: float
    x_margin: float
    y_margin: float

    @property
    def is_on_front(self) -> bool:
        """Whether it is on the Pareto front of the main ranking."""
        standing = self.method.standing
        return bool(standing and standing.is_on_front and self.method.section is Section.MAIN)

    @property
    def label(self) -> str:
        """The method's name as a figure shows it."""
        return short_label(self.method.name, is_tuned=bool(self.method.record.tuning))


def points_of(table: Table, methods: Iterable[MethodResults]) -> list[Point]:
    """Return a point for each of these methods that has both factors, and no newer version."""
    across, up = table.columns_of(ColumnKind.FACTOR)
    points = []
    for method in methods:
        x = method.estimate(across.metric)
        y = method.estimate(up.metric)
        if x.mean is not None and y.mean is not None and not method.is_superseded:
            points.append(Point(method, x.mean, y.mean, x.margin or 0, y.margin or 0))
    return points


def ranked_points(table: Table) -> list[Point]:
    """Return the points of the table's methods, without those of trade-off curves."""
    return points_of(table, (method for method in table.methods if not method.record.curve))


def axis_labels(table: Table) -> list[str]:
    """Return the labels of the horizontal and of the vertical axis."""
    labels = []
    for column in table.columns_of(ColumnKind.FACTOR):
        better = "higher" if column.higher_is_better else "lower"
        labels.append(f"{short_label(column.heading)} ({better} is better)")
    return labels


def coordinates(points: Sequence[Point]) -> tuple[list[float], list[float]]:
    """Return the points' x values and their y values."""
    return [point.x for point in points], [point.y for point in points]


def front(points: Iterable[Point]) -> list[Point]:
    """Return the points on the Pareto front of the main ranking, from left to right."""
    on_front = (point for point in points if point.is_on_front)
    return sorted(on_front, key=lambda point: (point.x, point.y))


def looks_of(families: Iterable[str]) -> dict[str, Look]:
    """Give each family a look by its position, so that it looks the same in every figure."""
    rivals = (family for family in families if family != "control")
    looks = dict(zip(rivals, map(Look, cycle(COLOURS), cycle(SHAPES)), strict=False))
    return looks | {"control": Look(GREY, "X")}


def title_of(table: Table) -> str:
    """Return the table's title, wrapped to the width of a figure."""
    return wrap(one_line(table.caption.title), _TITLE_WIDTH, split_words=True)


def short_label(name: str, *, is_tuned: bool = False) -> str:
    """Return a name as one short line. For a tuned method, a dagger replaces "(tuned)"."""
    if is_tuned:
        name = name.replace(TUNED, "") + "†"
    name = one_line(name)
    return name if len(name) <= _LONGEST_LABEL else name[: _LONGEST_LABEL - 1] + "…"
