"""One factor of the score against the other. Importing this needs the `plots` extra."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Annotation
from matplotlib.transforms import Bbox

from erasebench.ranking.table import Table
from erasebench.render.figures import plane
from erasebench.render.figures.canvas import rendered
from erasebench.render.figures.plane import GREY, LIMITS, Point, coordinates, points_of, short

_SIDES = ((-1, 1), (1, 1), (1, -1), (-1, -1), (0, 1), (0, -1), (1, 0), (-1, 0))
_LABEL_OFFSETS = [(radius * x, radius * y) for radius in (4, 12, 22, 34) for x, y in _SIDES]
_NAMED = 6
_LEADER = {"arrowstyle": "-", "color": "#555555", "linewidth": 0.6, "shrinkA": 0}


def trade_off(
    table: Table, families: Sequence[str], form: str, *, with_curves: bool, is_narrow: bool = False
) -> bytes:
    """As "svg" or "pdf". A narrow one has no title, and names only its leading rows."""
    looks = plane.looks_of(families)
    ranked = points_of(table, [row for row in table.rows if not row.eraser.curve])
    if is_narrow and table.ranking:  # Without the other controls, the rest get more room.
        ranked = [e for e in ranked if e.row.competes or e.row.label == table.ranking.control]

    def draw(figure: Figure) -> None:
        across, up = plane.axis_labels(table)
        axes = figure.add_subplot(xlim=LIMITS, ylim=LIMITS, xlabel=across, ylabel=up)
        if is_narrow:
            figure.set_size_inches(plane.NARROW)
            axes.set_xlim(left=max(min((each.x for each in ranked), default=0) - 0.2, LIMITS[0]))
        else:
            axes.set_title(plane.title_of(table), loc="left")
        if with_curves:
            _draw_curves(axes, table, looks)
        if best := plane.front(ranked):
            where: Any = "pre" if table.product else "post"
            axes.step(*coordinates(best), "k--", where=where, linewidth=1, label="Pareto front")
        _draw_points(axes, ranked, looks)
        if any(point.row.eraser.tuning for point in ranked):
            axes.plot([], [], " ", label="† tuned")
        columns, named = (2, _leading(ranked)) if is_narrow else (5, ranked)
        figure.legend(loc="outside lower center", ncols=columns, frameon=False, fontsize=8)
        _label(axes, ranked, named, FigureCanvasAgg(figure))

    return rendered(draw, form)


def _leading(points: list[Point]) -> list[Point]:
    """The best rows, then those on the front, then the control."""
    rivals = [each for each in points if each.row.competes and not each.row.section]
    front = [e for e in rivals[_NAMED:] if e.row.standing and e.row.standing.on_front]
    return [*rivals[:_NAMED], *front, *(each for each in points if not each.row.competes)]


def _draw_curves(axes: Axes, table: Table, looks: plane.Looks) -> None:
    curves = {
        name: found for name, rows in table.curves.items() if (found := points_of(table, rows))
    }
    for name, curve in curves.items():
        xs, ys = coordinates(curve)
        colour, shape = looks[curve[0].row.family]
        axes.plot(xs, ys, f"{shape}-", color=colour, markersize=2.5, linewidth=0.8, alpha=0.6)
        label = short(name, is_tuned=bool(curve[0].row.eraser.tuning))
        axes.annotate(label, (xs[-1], ys[-1]), fontsize=6, color=colour, style="italic")
    if curves:
        axes.plot([], [], "-", color=GREY, linewidth=0.8, label="trade-off curve")


def _draw_points(axes: Axes, points: list[Point], looks: plane.Looks) -> None:
    for family, (colour, shape) in looks.items():
        members = [point for point in points if point.row.family == family]
        for point in members:
            x, y, (across, up) = point.x, point.y, point.margins
            axes.errorbar(x, y, up, across, color=colour, linewidth=0.7, alpha=0.5)
            axes.plot(
                x, y, shape, color=colour, markerfacecolor="white" if point.row.section else colour
            )
        if members:
            axes.plot([], [], shape, color=colour, label=short(family))
    if any(point.row.section for point in points):
        axes.plot([], [], "o", color=GREY, markerfacecolor="white", label="ranked apart")


def _label(axes: Axes, points: list[Point], named: list[Point], canvas: FigureCanvasAgg) -> None:
    """Best rows first, each at the nearest free spot. One that finds none stays unnamed."""
    canvas.draw()  # type: ignore[no-untyped-call]
    canvas.figure.set_layout_engine("none")
    places = [axes.transData.transform((each.x, each.y)) for each in points]
    taken = [Bbox.from_bounds(x - 4, y - 4, 8, 8) for x, y in places]
    for point in named:
        for offset in _LABEL_OFFSETS:
            trial = _annotate(axes, point, offset)
            box = trial.get_window_extent()
            trial.remove()
            if not box.count_overlaps(taken) and axes.bbox.count_contains(box.corners()) == 4:
                is_far = max(map(abs, offset)) > _LABEL_OFFSETS[0][0]
                _annotate(axes, point, offset, _LEADER if is_far else None)
                taken.append(box)
                break


def _annotate(
    axes: Axes, point: Point, offset: tuple[int, int], leader: dict[str, Any] | None = None
) -> Annotation:
    x, y = offset
    return axes.annotate(
        short(point.row.shown, is_tuned=bool(point.row.eraser.tuning)),
        (point.x, point.y),
        offset,
        textcoords="offset points",
        ha="left" if x > 0 else "right" if x < 0 else "center",
        va="bottom" if y > 0 else "top" if y < 0 else "center",
        fontsize=7,
        arrowprops=leader,
        bbox={"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0},
    )
