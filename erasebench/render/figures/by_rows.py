"""The figure of leakage against the number of labelled rows that the attackers had."""

from collections.abc import Mapping

from matplotlib.figure import Figure

from erasebench.render.figures.canvas import render_figure
from erasebench.render.figures.plane import LIMITS, NARROW, SHAPES, short_label


def by_rows(curves: Mapping[str, Mapping[int, float]], file_format: str) -> bytes:
    """Return a plot of each method's leakage by number of rows, as an "svg" or "pdf" file.

    `curves` maps each method's name to its leakage by the number of rows, and must not be empty.
    """

    def draw(figure: Figure) -> None:
        """Fill the figure."""
        figure.set_size_inches(NARROW)
        axes = figure.add_subplot(xscale="log", ylim=LIMITS)
        axes.set(xlabel="Labelled rows that the attacker has", ylabel="Leakage (lower is better)")
        lines = []
        for curve, shape in zip(curves.values(), SHAPES, strict=False):
            lines += axes.plot(list(curve), list(curve.values()), marker=shape, markersize=5)
        row_counts = list(next(iter(curves.values())))
        axes.set_xticks(row_counts, [f"{count:,}" for count in row_counts])
        axes.minorticks_off()
        axes.margins(x=0.1)
        names = [short_label(name) for name in curves]
        figure.legend(lines, names, loc="outside lower center", ncols=2, frameon=False, fontsize=8)

    return render_figure(draw, file_format)
