"""The figure of one factor of the score against the other, such as leakage against retention.

A *control* is a point of reference, such as the untouched vectors. A *trade-off curve* is one
eraser at several values of a parameter. The *task* is what users want to predict from the vectors.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from erasebench.ranking.budget import BudgetRanking, rank_within_budget, second_ranking_of
from erasebench.ranking.overall import OverallRanking
from erasebench.ranking.scores import leakage_against_limit
from erasebench.ranking.settings import at_limit
from erasebench.ranking.standings import DatasetRanking, MethodResults
from erasebench.ranking.task_metric import task_metric
from erasebench.render.figures.looks import GREY, Looks
from erasebench.render.figures.picture import Pen
from erasebench.render.figures.plane import Measure, Plane, factors_of, is_on_front, results_on
from erasebench.render.figures.plot import Plot, Point, Trace

# So many of the best erasers are labelled before any other.
_LEADERS = 3
# Beyond this mean, nobody would take an eraser for one that meets a budget.
_WIDEST_BUDGET = 0.5
# A highest leakage that is no further than this from the mean would lie within the marker.
_LEAST_REACH = 0.01
_REACH = Pen("#b3261e", dashes=(1.5, 2.5))
_UNTOUCHED = Pen(GREY, dashes=(8, 3))


@dataclass(frozen=True)
class TradeOff:
    """The plot of the score's two factors, and the same with the task in place of retention."""

    plot: Plot
    #: None if the data has no task, or the score is not made of retention.
    task_plot: Plot | None


def dataset_trade_off(
    dataset: DatasetRanking,
    methods: Sequence[MethodResults],
    looks: Looks,
    curves: Mapping[str, Sequence[MethodResults]] | None = None,
) -> TradeOff | None:
    """Return the trade-off of these methods on a dataset, or None if there is nothing to plot.

    `curves` has the points of each trade-off curve to draw, by the label of its eraser.
    """
    second = rank_within_budget([dataset])
    within_budget = _settings_within(second, [dataset])
    first = [
        *dataset.leaders[:_LEADERS],
        *within_budget[:1],
        *filter(None, [dataset.control]),
        *filter(is_on_front, methods),
    ]
    erasers = {method.record.name for method in methods}
    further = [
        method
        for method in within_budget
        if method.record.name in erasers and not (curves and method.record.curve)
    ]
    budget = second.budget if second else dataset.budget
    return _trade_off(
        [dataset], _in_order([*methods, *further], first), looks, budget, curves or {}
    )


def overall_trade_off(
    ranking: OverallRanking, looks: Looks, named: Collection[str] = ()
) -> TradeOff | None:
    """Return the trade-off of the means of an overall ranking, or None if there is nothing to plot.

    The methods whose labels are `named` are labelled first.
    """
    second = second_ranking_of(ranking)
    within_budget = _settings_within(second, ranking.datasets)
    methods = [
        entry.method for entry in ranking.entries if entry.competes and entry.standing.merits
    ]
    wanted = [method for method in map(ranking.datasets[0].method, named) if method]
    best = [*wanted, *(entry.method for entry in ranking.leaders)][:_LEADERS]
    first = [*best, *within_budget[:1], ranking.control.method, *wanted]
    ordered = _in_order([*first, *methods, *within_budget], first)
    return _trade_off(ranking.datasets, ordered, looks, second.budget if second else None, {})


def curve_trace(points: Sequence[Point]) -> Trace:
    """Return the line through the points of one eraser, in its colour."""
    return Trace(Pen(points[0].look.colour), [[point.position for point in points]])


def _settings_within(
    second: BudgetRanking | None, datasets: Sequence[DatasetRanking]
) -> list[MethodResults]:
    """Return the erasers that meet the budget, best first, each at the setting that meets it.

    That may be a point of a trade-off curve, or a tuned eraser's second setting. The first ranking
    has neither.
    """
    if second is None:
        return []
    settings = []
    for entry in second.qualified:
        rows = [row for dataset in datasets if (row := dataset.method(entry.method.label))]
        tuned = (row.for_budget for row in rows if at_limit(row, second.budget) is not row)
        settings.append(next(tuned, None) or rows[0])
    return settings


def _in_order(
    methods: Iterable[MethodResults], first: Sequence[MethodResults]
) -> list[MethodResults]:
    """Return each of the methods once: those among `first`, the other erasers, and the controls."""
    labels = [method.label for method in first]

    def position(method: MethodResults) -> tuple[int, bool]:
        """Return a sort key, which leaves the other methods in their ranking's order."""
        index = labels.index(method.label) if method.label in labels else len(labels)
        return index, method.record.is_control

    by_label = {method.label: method for method in methods}
    return sorted(by_label.values(), key=position)


def _trade_off(
    datasets: Sequence[DatasetRanking],
    methods: Sequence[MethodResults],
    looks: Looks,
    budget: float | None,
    curves: Mapping[str, Sequence[MethodResults]],
) -> TradeOff | None:
    """Return the plots of some methods, of which the most important come first."""
    factors = factors_of(datasets[0])
    ranking = datasets[0].ranking
    if factors is None or ranking is None:
        return None
    plane = Plane(datasets, *factors, looks)
    if not plane.points(methods):
        return None

    task_plot = None
    task = task_metric(datasets)
    if task and plane.up.metric.label == ranking.retention:
        task_plane = replace(plane, up=Measure(task, f"Task {task.heading}"))
        task_plot = _task_plot(task_plane, methods, budget)
    return TradeOff(_factor_plot(plane, methods, budget, curves), task_plot)


def _factor_plot(
    plane: Plane,
    methods: Sequence[MethodResults],
    budget: float | None,
    curves: Mapping[str, Sequence[MethodResults]],
) -> Plot:
    """Return the plot of the two factors, with any curves, and on one dataset with its front."""
    points = plane.points(methods)
    traces = [plane.intervals(points)]
    if budget is not None:
        traces.append(_highest_leakages(plane, points, budget))
    if len(plane.datasets) == 1:
        traces.append(plane.front(points))
    for swept in curves.values():
        curve = [replace(point, label="") for point in plane.points(swept)]
        if curve:
            curve[-1] = replace(curve[-1], label=curve[-1].method.name)
            name = curve[0].sign.key_name
            traces.append(replace(curve_trace(curve), meaning=f"trade-off curve of {name}"))
            points += curve
    return Plot(*plane.factor_axes(points), points, traces, budget)


def _task_plot(plane: Plane, methods: Sequence[MethodResults], budget: float | None) -> Plot | None:
    """Return the plot of the task against leakage, with a line at the untouched vectors' value."""
    control = plane.datasets[0].control
    untouched = plane.point(control) if control else None
    points = plane.points(methods)
    if untouched is None or not points:
        return None
    _, before = untouched.position
    xs, ys = zip(*(point.position for point in points), strict=True)
    across = plane.across.factor_axis(xs)
    intervals = plane.intervals(points)
    interval_ends = [y for path in intervals.paths for _, y in path]
    level = [(across.low, before), (across.high, before)]
    traces = [intervals, Trace(_UNTOUCHED, [level], f"untouched: {plane.up.text(before)}")]
    if budget is not None:
        traces.append(_highest_leakages(plane, points, budget))
    return Plot(across, plane.up.axis([before, *ys, *interval_ends]), points, traces, budget)


def _highest_leakages(plane: Plane, points: Sequence[Point], budget: float) -> Trace:
    """Return a line from each point to the highest leakage that a budget would be compared with.

    Without it, a mean within the shaded budget would pass for an eraser that meets the budget.
    """
    paths = []
    for point in points:
        highest = 0.0
        for dataset in plane.datasets:
            results = results_on(dataset, point.method)
            assert results is not None  # Or it would have no point.
            assert dataset.ranking is not None
            highest = max(highest, leakage_against_limit(results, dataset.ranking))
        x, y = point.position
        if x <= max(budget, _WIDEST_BUDGET) and highest - x > _LEAST_REACH:
            paths.append([(x, y), (highest, y)])
    where = "dataset or group" if len(plane.datasets) > 1 else "group"
    return Trace(_REACH, paths, f"up to its leakage on the worst {where}")
