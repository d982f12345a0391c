"""Methods as points in the plane of two metrics, on one dataset or as means over several."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from erasebench.ranking.estimates import NOT_RUN
from erasebench.ranking.settings import at_limit
from erasebench.ranking.standings import DatasetRanking, MethodResults, MetricInfo, Section
from erasebench.ranking.uncertainty import Interval
from erasebench.ranking.weighting import Weighting
from erasebench.render.figures.axes import Axis, linear_axis
from erasebench.render.figures.looks import Looks
from erasebench.render.figures.picture import INK, Pen, Position
from erasebench.render.figures.plot import Point, Trace

# A factor of the score is shown over at least this range, so that trifles look like trifles.
_LEAST_RANGE = 0.2
_INTERVAL = Pen("#b9c0c7")
_FRONT = Pen(INK, dashes=(5, 3))


class Measure(NamedTuple):
    """A metric along one axis."""

    metric: MetricInfo
    #: What the figure calls it.
    name: str

    @property
    def title(self) -> str:
        """Its name, and which way is better."""
        return f"{self.name} ({'higher' if self.metric.higher_is_better else 'lower'} is better)"

    def text(self, value: float) -> str:
        """Return a value as the tables write it."""
        return format(value, self.metric.number_format)

    def axis(self, values: Sequence[float]) -> Axis:
        """Return an axis that holds these values."""
        axis = linear_axis(self.title, values, in_percent=self.metric.number_format.endswith("%"))
        return replace(axis, higher_is_better=self.metric.higher_is_better)

    def factor_axis(self, values: Sequence[float]) -> Axis:
        """Return an axis for a factor of the score, which lies between 0 and 1.

        Leakage, of which less is better, gets that whole range: it matters how far it is from none.
        """
        if not self.metric.higher_is_better:
            return self.axis([0, 1, *values])
        highest = max(_LEAST_RANGE, *values)
        return self.axis([highest - _LEAST_RANGE, highest, *values])


def factors_of(dataset: DatasetRanking) -> tuple[Measure, Measure] | None:
    """Return the metrics that the dataset's score is made of, if they are exactly two."""
    labels = dataset.ranking.factors if dataset.ranking else ()
    metrics = [metric for metric in map(dataset.metric, labels) if metric]
    if not len(labels) == len(metrics) == 2:
        return None
    across, up = (Measure(metric, metric.heading) for metric in metrics)
    return across, up


@dataclass(frozen=True)
class Plane:
    """Two measures on some datasets. A method's value is its mean, weighted as its score is."""

    datasets: Sequence[DatasetRanking]
    across: Measure
    up: Measure
    looks: Looks

    def point(self, method: MethodResults, label: str | None = None) -> Point | None:
        """Return a method's point, if it has both measures. Its label is by default its name."""
        x = self._mean(method, self.across)
        y = self._mean(method, self.up)
        if x is None or y is None or method.is_superseded:
            return None
        description = (
            f"{method.name}: {self.across.name} {self.across.text(x.mean)}, "
            f"{self.up.name} {self.up.text(y.mean)}"
        )
        label = method.name if label is None else label
        return Point(method, self.looks.of(method), (x.mean, y.mean), description, label)

    def points(self, methods: Iterable[MethodResults]) -> list[Point]:
        """Return the points of those methods that have one."""
        return [point for point in map(self.point, methods) if point]

    def intervals(self, points: Iterable[Point]) -> Trace:
        """Return the 95% intervals of the points, in both directions."""
        flat = []
        upright = []
        for point in points:
            x, y = point.position
            across = self._mean(point.method, self.across)
            up = self._mean(point.method, self.up)
            if across and across.margin:
                flat.append([(x - across.margin, y), (x + across.margin, y)])
            if up and up.margin:
                upright.append([(x, y - up.margin), (x, y + up.margin)])
        # Or a measure that has no intervals would seem to be exact.
        meaning = "95% interval" if upright else f"95% interval, known only for {self.across.name}"
        return Trace(_INTERVAL, flat + upright, meaning, is_faint=True)

    def front(self, points: Iterable[Point]) -> Trace:
        """Return one dataset's Pareto front, as steps that enclose the points which it beats."""
        path: list[Position] = []
        for x, y in sorted(point.position for point in points if is_on_front(point.method)):
            if path:
                last_x, last_y = path[-1]
                path.append((last_x, y) if self.across.metric.higher_is_better else (x, last_y))
            path.append((x, y))
        return Trace(_FRONT, [path] if len(path) > 1 else [], "Pareto front")

    def factor_axes(self, points: Sequence[Point]) -> tuple[Axis, Axis]:
        """Return both axes, if both measures are factors of the score."""
        positions = [point.position for point in points]
        # An interval may reach beyond 0 or 1, where no factor can lie.
        for path in self.intervals(points).paths:
            positions += [(min(max(x, 0), 1), min(max(y, 0), 1)) for x, y in path]
        xs, ys = zip(*positions, strict=True)
        return self.across.factor_axis(xs), self.up.factor_axis(ys)

    def _mean(self, method: MethodResults, measure: Measure) -> Interval | None:
        """Return the method's mean over the datasets, or None if any has no value for it.

        Its margin is 0 unless every dataset has one.
        """
        intervals = []
        has_margin = True
        for dataset in self.datasets:
            results = results_on(dataset, method)
            estimate = results.estimate(measure.metric.label) if results else NOT_RUN
            if estimate.mean is None:
                return None
            intervals.append(Interval(estimate.mean, estimate.margin or 0))
            has_margin = has_margin and estimate.margin is not None
        mean, margin = Weighting.of([dataset.record for dataset in self.datasets]).interval(
            intervals
        )
        return Interval(mean, margin if has_margin else 0)


def results_on(dataset: DatasetRanking, method: MethodResults) -> MethodResults | None:
    """Return a method's results on a dataset, given those on any dataset of the same ranking."""
    row = dataset.method(method.label)
    if row or method.record.tuned_for is None:
        return row
    # A setting that was tuned for the budget has no row. Where the search found no such setting,
    # the eraser's row competes in its place.
    for row in dataset.entrants:
        if row.record.entry == method.record.entry and row.record.tuning:
            return at_limit(row, method.record.tuned_for)
    return None


def is_on_front(method: MethodResults) -> bool:
    """Return whether a method is on its dataset's Pareto front, of those without extra labels."""
    standing = method.standing
    return bool(standing and standing.is_on_front and method.section is Section.MAIN)
