"""Leakage against the attackers' labelled rows. Importing this needs the `plots` extra."""

from collections.abc import Mapping

from matplotlib.figure import Figure

from erasebench.render.figures import plane
from erasebench.render.figures.canvas import rendered


def by_rows(curves: Mapping[str, Mapping[int, float]], form: str) -> bytes:
    """A line for each name, through its leakage at each number of rows."""

    def draw(figure: Figure) -> None:
        figure.set_size_inches(plane.NARROW)
        axes = figure.add_subplot(xscale="log", ylim=plane.LIMITS)
        axes.set(xlabel="Labelled rows that the attacker has", ylabel="Leakage (lower is better)")
        lines = [
            axes.plot([*curve], [*curve.values()], marker=shape, markersize=5)[0]
            for curve, shape in zip(curves.values(), plane.SHAPES, strict=False)
        ]
        counts = [*next(iter(curves.values()))]
        axes.set_xticks(counts, [f"{count:,}" for count in counts])
        axes.minorticks_off()
        axes.margins(x=0.1)
        names = [*map(plane.short, curves)]
        figure.legend(lines, names, loc="outside lower center", ncols=2, frameon=False, fontsize=8)

    return rendered(draw, form)
