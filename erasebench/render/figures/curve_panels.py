"""The figure for many trade-off curves, with a small panel for each.

A trade-off curve shows one eraser at several values of a parameter, in the plane of the two metrics
that the score is made of, such as leakage and retention.
"""

from collections.abc import Sequence
from dataclasses import replace

from erasebench.render.figures.axes import Axis
from erasebench.render.figures.looks import Looks
from erasebench.render.figures.plane import Plane, factors_of
from erasebench.render.figures.plot import Plot, Point, Trace
from erasebench.render.figures.trade_off import curve_trace
from erasebench.render.table import Table
from erasebench.text.entries import format_value


def curve_panels(table: Table, looks: Looks) -> list[Plot]:
    """Return a plot for each trade-off curve of a dataset's table.

    Each also shows the Pareto front, and the eraser as it was ranked, with a larger marker.
    """
    factors = factors_of(table.datasets[0])
    if factors is None:
        return []
    plane = Plane(table.datasets, *factors, looks)
    ranked = plane.points(method for method in table.methods if method.is_entrant)
    axes = plane.factor_axes(plane.points(table.methods))
    front = plane.front(ranked)
    panels = []
    for label, methods in table.curves.items():
        curve = plane.points(methods)
        if curve:
            in_table = [point for point in ranked if point.method.label == label]
            panels.append(_panel(label, curve, in_table, axes, front))
    return panels


def _panel(
    label: str,
    curve: Sequence[Point],
    in_table: Sequence[Point],
    axes: tuple[Axis, Axis],
    front: Trace,
) -> Plot:
    """Return the plot of one curve, whose ends are labelled with the parameter's value."""
    swept = curve[0].method.record.curve
    assert swept is not None
    points = []
    for point in curve:
        value = point.method.record.parameters.get(swept.parameter)
        is_end = point is curve[0] or point is curve[-1]
        points.append(replace(point, label=format_value(value) if is_end else ""))
    points += [replace(point, label="as ranked") for point in in_table]
    return Plot(
        *axes,
        points,
        [front, curve_trace(curve)],
        heading=f"{label}, by {swept.parameter}",
    )
