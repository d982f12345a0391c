"""The figure of a user's rows in two dimensions, before and after erasure."""

from collections import Counter
from collections.abc import Mapping
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from erasebench.arrays import Array
from erasebench.render.fields import one_line
from erasebench.render.figures.canvas import render_figure
from erasebench.render.figures.looks import COLOURS

_MOST_LABELS = 12
_LONGEST_TEXT = 24


def neighbour_map(positions: Mapping[str, Array], labels: Mapping[str, Array]) -> bytes:
    """Return an SVG grid of scatter plots of the same rows.

    The grid has a column for each key of `positions`, such as "Before", whose array holds an x and
    a y for each data row. It has a line of plots for each key of `labels`, whose array holds each
    data row's class as text, or "" for none. The classes decide the colours.
    """

    def draw(figure: Figure) -> None:
        """Fill the figure."""
        figure.set_size_inches(1.5 + 2.9 * len(positions), 2.5 * len(labels))
        grid = figure.subplots(len(labels), len(positions), squeeze=False)
        for panels, (name, texts) in zip(grid, labels.items(), strict=True):
            for axes, (stage, points) in zip(panels, positions.items(), strict=True):
                axes.set(title=f"{stage}, by {_shortened(name)}", xticks=[], yticks=[])
                axes.spines[:].set(visible=True, color="#bbbbbb")
                handles = _scatter(axes, points, texts)
            panels[-1].legend(
                list(handles.values()),
                [_shortened(text) for text in handles],
                loc="center left",
                bbox_to_anchor=(1, 0.5),
                frameon=False,
                fontsize=7,
                markerscale=1.6,
            )

    return render_figure(draw, "svg")


def _scatter(axes: Axes, points: Array, texts: Array) -> dict[str, Line2D]:
    """Plot the points, and return the legend's handle for each label.

    The commonest labels each get a colour and a shape, and all other points are small and grey.
    """
    commonest = sorted(text for text, _ in Counter(texts[texts != ""]).most_common(_MOST_LABELS))
    is_other = ~np.isin(texts, commonest)
    size = 4.5 if is_other.mean() > 0.8 else 2.5  # A few coloured points must stand out.
    handles = {}
    for text, colour, shape in zip(commonest, cycle(COLOURS), cycle("os^Dv")):
        x, y = points[texts == text].T
        [handles[text]] = axes.plot(x, y, shape, color=colour, ms=size, mew=0, alpha=0.7)
    if is_other.any():
        x, y = points[is_other].T
        [handles["(others)"]] = axes.plot(x, y, ".", color="#cccccc", ms=2, zorder=1)
    return handles


def _shortened(text: str) -> str:
    """Return a user's text as one short line, since a cell of their table may hold a paragraph."""
    text = one_line(text)
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…"
