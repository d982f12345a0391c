"""The figure for many trade-off curves, with a small panel for each.

A trade-off curve shows one eraser at several values of a parameter, in the plane of the two metrics
that the score is made of, such as leakage and retention.
"""

import math
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from erasebench.ranking.standings import MethodResults
from erasebench.render.figures import plane
from erasebench.render.figures.canvas import render_figure
from erasebench.render.figures.plane import GREY, LIMITS, Look, Point, coordinates, short_label
from erasebench.render.table import Table
from erasebench.text.entries import format_value

_PANELS_ACROSS = 4
# In inches.
_WIDTH = 7.2
_PANEL_HEIGHT = 1.7
_MARGINS = 0.9
# The room above and below a panel's values, for the labels at the ends of its curve.
_LABEL_ROOM = 0.12


def curve_panels(table: Table, families: Sequence[str], file_format: str) -> bytes:
    """Return an "svg" or "pdf" file with a panel for each trade-off curve of a dataset's table.

    Each panel also shows the Pareto front, and the eraser as it was ranked. `families` are the
    families of methods in all tables that are shown together, and decide the colours.
    """
    looks = plane.looks_of(families)
    ranked = plane.ranked_points(table)
    curves = table.curves
    panels_down = math.ceil(len(curves) / _PANELS_ACROSS)

    def draw(figure: Figure) -> None:
        """Fill the figure."""
        figure.set_size_inches(_WIDTH, _MARGINS + _PANEL_HEIGHT * panels_down)
        figure.suptitle(plane.title_of(table), x=0.02, ha="left")
        across, up = plane.axis_labels(table)
        figure.supxlabel(across, fontsize=9)
        figure.supylabel(up, fontsize=9)
        for number, (label, methods) in enumerate(curves.items(), 1):
            ticks = (0, 0.5, 1)
            axes = figure.add_subplot(
                panels_down, _PANELS_ACROSS, number, xticks=ticks, yticks=ticks
            )
            _draw_background(axes, label, methods[0], ranked)
            _draw_curve(axes, plane.points_of(table, methods), looks[methods[0].family])
        keys = [
            Line2D([], [], color=GREY, marker="o", markersize=3, label="trade-off curve"),
            Line2D([], [], color="k", marker="*", linestyle="", label="its row in the table"),
            Line2D([], [], color=GREY, linestyle="--", linewidth=0.6, label="Pareto front"),
        ]
        if any(methods[0].record.tuning for methods in curves.values()):
            keys.append(Line2D([], [], linestyle="", label="† tuned"))
        figure.legend(handles=keys, loc="outside lower right", frameon=False, fontsize=7)

    return render_figure(draw, file_format)


def _draw_background(axes: Axes, label: str, swept: MethodResults, ranked: Sequence[Point]) -> None:
    """Draw a panel's title, the Pareto front, and a star for the ranked eraser with this label.

    `swept` is any point of the panel's curve.
    """
    axes.set(xlim=LIMITS, ylim=(LIMITS[0] - _LABEL_ROOM, LIMITS[1] + _LABEL_ROOM))
    axes.tick_params(labelsize=7)
    title = short_label(label, is_tuned=bool(swept.record.tuning))
    axes.set_title(f"{title}\nby {short_label(_swept_parameter(swept))}", loc="left", fontsize=8)
    axes.step(*coordinates(plane.front(ranked)), "--", where="post", color=GREY, linewidth=0.6)
    in_table = [point for point in ranked if point.method.label == label]
    axes.plot(*coordinates(in_table), "k*", markersize=7, zorder=3)


def _draw_curve(axes: Axes, curve: Sequence[Point], look: Look) -> None:
    """Draw a curve, and label its ends with the parameter's value.

    The higher end is labelled above and the lower one below, since the two may lie close.
    """
    axes.plot(*coordinates(curve), f"{look.shape}-", color=look.colour, markersize=3, linewidth=1)
    ends = [curve[0], curve[-1]] if len(curve) > 1 else curve
    for point, direction in zip(sorted(ends, key=lambda point: -point.y), (1, -1), strict=False):
        value = point.method.record.parameters.get(_swept_parameter(point.method))
        label = axes.annotate(
            short_label(format_value(value)),
            (point.x, point.y),
            (0, 8 * direction),
            textcoords="offset points",
            ha="center",
            va="center",
            fontsize=6,
            zorder=4,
            bbox={"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0},
        )
        label.set_in_layout(False)


def _swept_parameter(method: MethodResults) -> str:
    """Return the name of the parameter that varies along the curve which this method is on."""
    return method.record.curve.parameter if method.record.curve else ""
