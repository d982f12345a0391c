"""The figure of one factor of the score against the other, such as leakage against retention.

A *family* is a kind of method, and has one colour and marker. A *control* is a point of reference,
such as the untouched vectors. A *trade-off curve* is one eraser at several values of a parameter.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Annotation
from matplotlib.transforms import Bbox

from erasebench.ranking.standings import Section
from erasebench.render.figures import plane
from erasebench.render.figures.canvas import COLOURS, render_figure
from erasebench.render.figures.plane import GREY, LIMITS, Look, Point, coordinates, short_label
from erasebench.render.table import ColumnKind, Table

# The offsets from a point at which its label is tried, nearest first, in typographic points.
_DIRECTIONS = ((-1, 1), (1, 1), (1, -1), (-1, -1), (0, 1), (0, -1), (1, 0), (-1, 0))
_LABEL_OFFSETS = [
    (distance * x, distance * y) for distance in (4, 12, 22, 34) for x, y in _DIRECTIONS
]
# The line from a label to its point.
_LEADER_LINE = {"arrowstyle": "-", "color": "#555555", "linewidth": 0.6, "shrinkA": 0}
# No label may cover a square of so many pixels around a point.
_MARKER_PIXELS = 8
# A narrow figure names so many of the best methods.
_NAMED_WHEN_NARROW = 6

#: A text, and the position of the point that it names.
_Label = tuple[str, tuple[float, float]]


def trade_off(
    table: Table,
    families: Sequence[str],
    file_format: str,
    *,
    with_curves: bool,
    is_narrow: bool = False,
) -> bytes:
    """Return an "svg" or "pdf" plot of a ranked dataset's methods, with the Pareto front.

    `families` are those of all tables that are shown together, and decide the colours. A narrow
    figure has no title, and names only its leading methods.
    """
    looks = plane.looks_of(families)
    points = plane.ranked_points(table)
    if is_narrow:  # Only the suite's main control is shown, which leaves more room for the erasers.
        control = table.datasets[0].control
        points = [point for point in points if point.method.competes or point.method is control]

    def draw(figure: Figure) -> None:
        """Fill the figure."""
        across, up = plane.axis_labels(table)
        axes = figure.add_subplot(xlim=LIMITS, ylim=LIMITS, xlabel=across, ylabel=up)
        if is_narrow:
            figure.set_size_inches(plane.NARROW)
            leftmost = min((point.x for point in points), default=0)
            axes.set_xlim(left=max(leftmost - 0.2, LIMITS[0]))
        else:
            axes.set_title(plane.title_of(table), loc="left")
        if with_curves:
            _draw_curves(axes, table, looks)
        _draw_front(axes, table, points)
        _draw_points(axes, points, looks)
        figure.legend(
            loc="outside lower center", ncols=2 if is_narrow else 5, frameon=False, fontsize=8
        )
        named = _leading_points(points) if is_narrow else points
        labels = [(point.label, (point.x, point.y)) for point in named]
        _add_labels(figure, axes, labels, [(point.x, point.y) for point in points])

    return render_figure(draw, file_format)


def leakage_against_retention(points: Mapping[str, tuple[float, float]]) -> bytes:
    """Draw a narrow SVG of some named points, each of which is a leakage and a retention."""

    def draw(figure: Figure) -> None:
        """Fill the figure."""
        figure.set_size_inches(4.0, 3.6)
        axes = figure.add_subplot(xlim=LIMITS, ylim=LIMITS)
        axes.set(xlabel="Leakage (lower is better)", ylabel="Retention (higher is better)")
        for leakage, retention in points.values():
            axes.plot(leakage, retention, "o", color=COLOURS[0])
        labels = [(short_label(name), position) for name, position in points.items()]
        _add_labels(figure, axes, labels, list(points.values()))

    return render_figure(draw, "svg")


def _leading_points(points: Sequence[Point]) -> list[Point]:
    """Return the best methods' points, then the others on the front, and then the control's."""
    rivals = [
        point for point in points if point.method.competes and point.method.section is Section.MAIN
    ]
    on_front = [point for point in rivals[_NAMED_WHEN_NARROW:] if point.is_on_front]
    controls = [point for point in points if not point.method.competes]
    return rivals[:_NAMED_WHEN_NARROW] + on_front + controls


def _draw_curves(axes: Axes, table: Table, looks: Mapping[str, Look]) -> None:
    """Draw the table's trade-off curves, each with its eraser's name at its end."""
    has_curves = False
    for label, methods in table.curves.items():
        curve = plane.points_of(table, methods)
        if not curve:
            continue
        has_curves = True
        xs, ys = coordinates(curve)
        colour, shape = looks[curve[0].method.family]
        axes.plot(xs, ys, f"{shape}-", color=colour, markersize=2.5, linewidth=0.8, alpha=0.6)
        name = short_label(label, is_tuned=bool(curve[0].method.record.tuning))
        axes.annotate(name, (xs[-1], ys[-1]), fontsize=6, color=colour, style="italic")
    if has_curves:
        axes.plot([], [], "-", color=GREY, linewidth=0.8, label="trade-off curve")


def _draw_front(axes: Axes, table: Table, points: Sequence[Point]) -> None:
    """Draw the Pareto front as steps that enclose all the points which it dominates."""
    on_front = plane.front(points)
    if on_front:
        across, _ = table.columns_of(ColumnKind.FACTOR)
        where: Literal["pre", "post"] = "pre" if across.higher_is_better else "post"
        axes.step(*coordinates(on_front), "k--", where=where, linewidth=1, label="Pareto front")


def _draw_points(axes: Axes, points: Sequence[Point], looks: Mapping[str, Look]) -> None:
    """Draw the points with their intervals, and add their keys to the legend.

    A method that is ranked apart, since it gets extra labels, has a hollow marker.
    """
    for family, (colour, shape) in looks.items():
        members = [point for point in points if point.method.family == family]
        for point in members:
            axes.errorbar(
                point.x,
                point.y,
                yerr=point.y_margin,
                xerr=point.x_margin,
                color=colour,
                linewidth=0.7,
                alpha=0.5,
            )
            fill = colour if point.method.section is Section.MAIN else "white"
            axes.plot(point.x, point.y, shape, color=colour, markerfacecolor=fill)
        if members:
            axes.plot([], [], shape, color=colour, label=short_label(family))
    if any(point.method.section is not Section.MAIN for point in points):
        axes.plot([], [], "o", color=GREY, markerfacecolor="white", label="ranked apart")
    if any(point.method.record.tuning for point in points):
        axes.plot([], [], " ", label="† tuned")


def _add_labels(
    figure: Figure, axes: Axes, labels: Sequence[_Label], markers: Sequence[tuple[float, float]]
) -> None:
    """Put each label in turn at the nearest spot that covers no marker and no other label.

    A label that finds no such spot within the axes is left out.
    """
    # The layout must be final before anything is measured in pixels.
    FigureCanvasAgg(figure).draw()  # type: ignore[no-untyped-call]
    figure.set_layout_engine("none")
    half = _MARKER_PIXELS / 2
    pixels = (axes.transData.transform(position) for position in markers)
    taken = [
        Bbox.from_bounds(x - half, y - half, _MARKER_PIXELS, _MARKER_PIXELS) for x, y in pixels
    ]
    for label in labels:
        for offset in _LABEL_OFFSETS:
            trial = _annotate(axes, label, offset)
            box = trial.get_window_extent()
            trial.remove()
            corners = box.corners()
            is_inside = axes.bbox.count_contains(corners) == len(corners)
            if is_inside and not box.count_overlaps(taken):
                _annotate(axes, label, offset, _LEADER_LINE)
                taken.append(box)
                break


def _annotate(
    axes: Axes, label: _Label, offset: tuple[int, int], line: dict[str, Any] | None = None
) -> Annotation:
    """Write a label at an offset from its point, aligned so that it runs away from the point."""
    text, position = label
    x, y = offset
    return axes.annotate(
        text,
        position,
        offset,
        textcoords="offset points",
        ha=_alignment(x, "left", "right"),
        va=_alignment(y, "bottom", "top"),
        fontsize=7,
        arrowprops=line,
        bbox={"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0},
    )


def _alignment(offset: int, if_positive: str, if_negative: str) -> str:
    """Return one of two alignments by the sign of an offset, or "center" for no offset."""
    if offset == 0:
        return "center"
    return if_positive if offset > 0 else if_negative
