"""Many trade-off curves, in a panel each. Importing this needs the `plots` extra."""

import math
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from erasebench.ranking.table import Row, Table
from erasebench.render.figures import plane
from erasebench.render.figures.canvas import rendered
from erasebench.render.figures.plane import GREY, LIMITS, Point, coordinates, points_of, short
from erasebench.text.entries import written_value

_ACROSS = 4
_WIDTH, _PANEL_HEIGHT, _MARGINS = 7.2, 1.7, 0.9


def curve_panels(table: Table, families: Sequence[str], form: str) -> bytes:
    """As "svg" or "pdf"."""
    looks = plane.looks_of(families)
    ranked = points_of(table, [row for row in table.rows if not row.eraser.curve])
    down = math.ceil(len(table.curves) / _ACROSS)

    def draw(figure: Figure) -> None:
        figure.set_size_inches(_WIDTH, _MARGINS + _PANEL_HEIGHT * down)
        figure.suptitle(plane.title_of(table), x=0.02, ha="left")
        across, up = plane.axis_labels(table)
        figure.supxlabel(across, fontsize=9)
        figure.supylabel(up, fontsize=9)
        for place, (name, rows) in enumerate(table.curves.items(), 1):
            axes = figure.add_subplot(down, _ACROSS, place, xticks=(0, 0.5, 1), yticks=(0, 0.5, 1))
            axes.set(xlim=LIMITS, ylim=(LIMITS[0] - 0.12, LIMITS[1] + 0.12))
            axes.tick_params(labelsize=7)
            title = short(name, is_tuned=bool(rows[0].eraser.tuning))
            axes.set_title(f"{title}\nby {short(_parameter(rows[0]))}", loc="left", fontsize=8)
            axes.step(
                *coordinates(plane.front(ranked)), "--", where="post", color=GREY, linewidth=0.6
            )
            own = [point for point in ranked if point.row.label == name]
            axes.plot(*coordinates(own), "k*", markersize=7, zorder=3)
            _draw_curve(axes, points_of(table, rows), *looks[rows[0].family])
        keys = [
            Line2D([], [], color=GREY, marker="o", markersize=3, label="trade-off curve"),
            Line2D([], [], color="k", marker="*", linestyle="", label="its row in the table"),
            Line2D([], [], color=GREY, linestyle="--", linewidth=0.6, label="Pareto front"),
        ]
        if any(rows[0].eraser.tuning for rows in table.curves.values()):
            keys.append(Line2D([], [], linestyle="", label="† tuned"))
        figure.legend(handles=keys, loc="outside lower right", frameon=False, fontsize=7)

    return rendered(draw, form)


def _draw_curve(axes: Axes, curve: Sequence[Point], colour: str, shape: str) -> None:
    """The ends show their values, on opposite sides since they may lie close."""
    axes.plot(*coordinates(curve), f"{shape}-", color=colour, markersize=3, linewidth=1)
    ends = sorted([*curve[:1], *curve[1:][-1:]], key=lambda point: -point.y)
    for point, side in zip(ends, (1, -1), strict=False):
        label = axes.annotate(
            short(written_value(point.row.eraser.parameters.get(_parameter(point.row)))),
            (point.x, point.y),
            (0, 8 * side),
            textcoords="offset points",
            ha="center",
            va="center",
            fontsize=6,
            zorder=4,
            bbox={"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0},
        )
        label.set_in_layout(False)


def _parameter(row: Row) -> str:
    return row.eraser.curve.parameter if row.eraser.curve else ""
