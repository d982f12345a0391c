"""The figure of one factor of the score against the other, such as leakage against retention.

A *control* is a point of reference, such as the untouched vectors. A *trade-off curve* is one
eraser at several values of a parameter. The *task* is what users want to predict from the vectors.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from erasebench.ranking.budget import BudgetRanking, rank_within_budget, second_ranking_of
from erasebench.ranking.overall import OverallRanking
from erasebench.ranking.scores import leakage_against_limit
from erasebench.ranking.standings import DatasetRanking, MethodResults
from erasebench.ranking.task_metric import task_metric
from erasebench.render.figures.looks import GREY, Looks
from erasebench.render.figures.picture import Pen
from erasebench.render.figures.plane import Measure, Plane, factors_of, is_on_front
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
    first = [
        *dataset.leaders[:_LEADERS],
        *_best_within(second),
        *filter(None, [dataset.control]),
        *filter(is_on_front, methods),
    ]
    ordered = _in_order(methods, [method.label for method in first])
    budget = second.budget if second else dataset.budget
    return _trade_off([dataset], ordered, looks, budget, curves or {})


def overall_trade_off(
    ranking: OverallRanking, looks: Looks, named: Collection[str] = ()
) -> TradeOff | None:
    """Return the trade-off of the means of an overall ranking, or None if there is nothing to plot.

    The methods whose labels are `named` are labelled first.
    """
    second = second_ranking_of(ranking)
    # An eraser may meet a budget at a setting that the first ranking does not have.
    entries = [*ranking.entries, *(second.qualified if second else [])]
    methods = [entry.method for entry in entries if entry.competes and entry.standing.merits]
    wanted = [method for method in map(ranking.datasets[0].method, named) if method]
    leaders = [entry.method for entry in ranking.leaders]
    control = ranking.control.method
    first = [*[*wanted, *leaders][:_LEADERS], *_best_within(second), control, *wanted]
    by_label = {method.label: method for method in [*wanted, *methods, control]}
    ordered = _in_order(by_label.values(), [method.label for method in first])
    return _trade_off(ranking.datasets, ordered, looks, second.budget if second else None, {})


def curve_trace(points: Sequence[Point]) -> Trace:
    """Return the line through the points of one eraser, in its colour."""
    return Trace(Pen(points[0].look.colour), [[point.position for point in points]])


def _best_within(second: BudgetRanking | None) -> list[MethodResults]:
    """Return the eraser that keeps most within the budget, as a list of one or of none."""
    return [entry.method for entry in second.qualified[:1]] if second else []


def _in_order(methods: Iterable[MethodResults], first: Sequence[str]) -> list[MethodResults]:
    """Return the methods with the labels `first`, and then the others, of which controls last."""

    def position(method: MethodResults) -> tuple[int, bool]:
        """Return a sort key, which leaves the other methods in their ranking's order."""
        index = first.index(method.label) if method.label in first else len(first)
        return index, method.record.is_control

    return sorted(methods, key=position)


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
            results = dataset.method(point.method.label)
            assert results is not None  # Or it would have no point.
            assert dataset.ranking is not None
            highest = max(highest, leakage_against_limit(results, dataset.ranking))
        x, y = point.position
        if x <= max(budget, _WIDEST_BUDGET) and highest - x > _LEAST_REACH:
            paths.append([(x, y), (highest, y)])
    where = "dataset or group" if len(plane.datasets) > 1 else "group"
    return Trace(_REACH, paths, f"up to its leakage on the worst {where}", is_faint=True)
