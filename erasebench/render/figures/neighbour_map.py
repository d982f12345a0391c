"""Rows in two dimensions, before and after erasure. Importing this needs the `plots` extra."""

from collections import Counter
from collections.abc import Mapping
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from erasebench.arrays import Array
from erasebench.render.figures.canvas import COLOURS, rendered
from erasebench.render.figures.plane import short

_MOST_LABELS = 12


def neighbour_map(places: Mapping[str, Array], labels: Mapping[str, Array]) -> bytes:
    """As SVG: a column for each set of places, and a row for each way to colour them."""

    def draw(figure: Figure) -> None:
        figure.set_size_inches(1.5 + 2.9 * len(places), 2.5 * len(labels))
        grid = figure.subplots(len(labels), len(places), squeeze=False)
        for panels, (name, texts) in zip(grid, labels.items(), strict=True):
            for axes, (stage, points) in zip(panels, places.items(), strict=True):
                axes.set(title=f"{stage}, by {short(name)}", xticks=[], yticks=[])
                axes.spines[:].set(visible=True, color="#bbbbbb")
                handles = _scatter(axes, points, texts)
            panels[-1].legend(
                [*handles.values()],
                [*map(short, handles)],
                loc="center left",
                bbox_to_anchor=(1, 0.5),
                frameon=False,
                fontsize=7,
                markerscale=1.6,
            )

    return rendered(draw, "svg")


def _scatter(axes: Axes, points: Array, texts: Array) -> dict[str, object]:
    """The commonest labels each get a colour and a shape."""
    shown = sorted(text for text, _ in Counter(texts[texts != ""]).most_common(_MOST_LABELS))
    rest, handles = ~np.isin(texts, shown), {}
    size = 4.5 if rest.mean() > 0.8 else 2.5
    for text, colour, shape in zip(shown, cycle(COLOURS), cycle("os^Dv")):
        own = points[texts == text].T
        [handles[text]] = axes.plot(*own, shape, color=colour, ms=size, mew=0, alpha=0.7)
    if rest.any():
        [handles["(others)"]] = axes.plot(*points[rest].T, ".", color="#cccccc", ms=2, zorder=1)
    return {**handles}
