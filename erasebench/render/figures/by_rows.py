"""The figure of leakage against the number of labelled rows that the attackers had."""

from erasebench.ranking.standings import DatasetRanking
from erasebench.render.figures.axes import count_axis, linear_axis
from erasebench.render.figures.looks import Looks
from erasebench.render.figures.plot import Plot, Point
from erasebench.render.figures.trade_off import curve_trace

# So many of the best erasers get a line.
_MOST_LINES = 5


def by_rows(dataset: DatasetRanking, looks: Looks) -> Plot | None:
    """Return a plot of the best erasers and the untouched vectors, or None if none has a curve."""
    if dataset.ranking is None or dataset.control is None:
        return None
    curves = []
    for method in dict.fromkeys([*dataset.leaders[:_MOST_LINES], dataset.control]):
        leakages = method.estimate(dataset.ranking.leakage).by_attacker_rows
        curve = [
            Point(
                method,
                looks.of(method),
                (rows, leakage),
                description=f"{method.name}: Leakage {leakage:.2f} from {rows:,} rows",
                label=method.name if rows == max(leakages) else "",
            )
            for rows, leakage in leakages.items()
        ]
        if len(curve) > 1:
            curves.append(curve)
    if not curves:
        return None

    points = [point for curve in curves for point in curve]
    counts, leakages_shown = zip(*(point.position for point in points), strict=True)
    return Plot(
        count_axis("Labelled rows that the attacker has", {int(count) for count in counts}),
        linear_axis("Leakage (lower is better)", [0, 1, *leakages_shown]),
        points,
        [curve_trace(curve) for curve in curves],
    )
