"""Leakage against retention, for one table. Importing this needs the `plots` extra."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Annotation
from matplotlib.transforms import Bbox

from erasebench.reporting import layout
from erasebench.reporting.canvas import COLOURS, rendered
from erasebench.reporting.columns import one_line
from erasebench.reporting.table import Row, Table

# Each colour has its own shape too.
_LOOKS = tuple(zip(COLOURS, "os^DvPh", strict=True))
_CONTROL_LOOK = ("#666666", "X")
_SIDES = ((-1, 1), (1, 1), (1, -1), (-1, -1), (0, 1), (0, -1), (1, 0), (-1, 0))
_LABEL_OFFSETS = [(radius * x, radius * y) for radius in (4, 12, 22, 34) for x, y in _SIDES]
_LEADER = {"arrowstyle": "-", "color": "#999999", "linewidth": 0.5, "shrinkA": 0}
_LONGEST_LABEL = 24


class _Point(NamedTuple):
    row: Row
    leakage: float
    retention: float
    margins: tuple[float, float]


def trade_off(table: Table, families: Sequence[str], form: str) -> bytes:
    """As "svg" or "pdf". A family's place in `families` decides its look in every figure."""
    looks = dict(zip((each for each in families if each != "control"), cycle(_LOOKS)))
    looks["control"] = _CONTROL_LOOK
    points = list(_points(table))
    ranked = [point for point in points if not point.row.eraser.curve]

    def draw(figure: Figure) -> None:
        axes = figure.add_subplot(xlim=(-0.04, 1.04), ylim=(-0.04, 1.04))
        axes.set_title(one_line(layout.title(table)), loc="left")
        axes.set_xlabel("Leakage (lower is better)")
        axes.set_ylabel("Retention (higher is better)")
        _draw_curves(axes, points, looks)
        _draw_front(axes, ranked)
        _draw_points(axes, ranked, looks)
        if any(point.row.eraser.tuning for point in ranked):
            axes.plot([], [], " ", label="† tuned")
        figure.legend(loc="outside lower center", ncols=5, frameon=False, fontsize=8)
        _label(axes, ranked, FigureCanvasAgg(figure))

    return rendered(draw, form)


def _points(table: Table) -> Iterator[_Point]:
    assert table.ranking is not None
    for row in table.rows:
        x, y = (table.figure(row, e) for e in (table.ranking.leakage, table.ranking.retention))
        if x.mean is not None and y.mean is not None and not row.superseded:
            yield _Point(row, x.mean, y.mean, (x.margin or 0, y.margin or 0))


def _draw_curves(axes: Axes, points: list[_Point], looks: dict[str, tuple[str, str]]) -> None:
    curves = defaultdict(list)
    for point in points:  # They are in the order of their parameter.
        if point.row.eraser.curve:
            curves[point.row.eraser.curve.of].append(point)
    for name, curve in curves.items():
        xs, ys = [each.leakage for each in curve], [each.retention for each in curve]
        colour, shape = looks[curve[0].row.family]
        axes.plot(xs, ys, f"{shape}-", color=colour, markersize=2.5, linewidth=0.8, alpha=0.6)
        axes.annotate(_short(name), (xs[-1], ys[-1]), fontsize=6, color=colour, style="italic")
    if curves:
        axes.plot([], [], "-", color="#666666", linewidth=0.8, label="trade-off curve")


def _draw_front(axes: Axes, points: list[_Point]) -> None:
    front = sorted(
        (point.leakage, point.retention)
        for point in points
        if point.row.standing and point.row.standing.on_front and not point.row.section
    )
    if front:
        axes.step(*zip(*front, strict=True), "k--", where="post", linewidth=1, label="Pareto front")


def _draw_points(axes: Axes, points: list[_Point], looks: dict[str, tuple[str, str]]) -> None:
    for family, (colour, shape) in looks.items():
        members = [point for point in points if point.row.family == family]
        for point in members:
            x, y, (across, up) = point.leakage, point.retention, point.margins
            axes.errorbar(x, y, up, across, color=colour, linewidth=0.7, alpha=0.5)
            axes.plot(
                x, y, shape, color=colour, markerfacecolor="white" if point.row.section else colour
            )
        if members:
            axes.plot([], [], shape, color=colour, label=_short(family))
    if any(point.row.section for point in points):
        axes.plot([], [], "o", color="#666666", markerfacecolor="white", label="ranked apart")


def _label(axes: Axes, points: list[_Point], canvas: FigureCanvasAgg) -> None:
    """Best rows first, each at the nearest free spot. One that finds none stays unnamed."""
    canvas.draw()  # type: ignore[no-untyped-call]
    canvas.figure.set_layout_engine("none")
    places = [axes.transData.transform((each.leakage, each.retention)) for each in points]
    taken = [Bbox.from_bounds(x - 4, y - 4, 8, 8) for x, y in places]
    for point in points:
        for offset in _LABEL_OFFSETS:
            trial = _annotate(axes, point, offset)
            box = trial.get_window_extent()
            trial.remove()
            if not box.count_overlaps(taken) and axes.bbox.x0 < box.x0 < box.x1 < axes.bbox.x1 + 8:
                is_far = max(map(abs, offset)) > _LABEL_OFFSETS[0][0]
                _annotate(axes, point, offset, _LEADER if is_far else None)
                taken.append(box)
                break


def _annotate(
    axes: Axes, point: _Point, offset: tuple[int, int], leader: dict[str, Any] | None = None
) -> Annotation:
    x, y = offset
    return axes.annotate(
        _short(point.row.shown),
        (point.leakage, point.retention),
        offset,
        textcoords="offset points",
        ha="left" if x > 0 else "right" if x < 0 else "center",
        va="bottom" if y > 0 else "top" if y < 0 else "center",
        fontsize=7,
        arrowprops=leader,
        bbox={"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0},
    )


def _short(name: str) -> str:
    name = one_line(name).removesuffix(" (tuned)") + "†" * name.endswith(" (tuned)")
    return name if len(name) <= _LONGEST_LABEL else name[: _LONGEST_LABEL - 1] + "…"
