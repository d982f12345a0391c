"""Methods as points in the plane of two metrics, on one dataset or as means over several."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from erasebench.ranking.standings import DatasetRanking, MethodResults, MetricInfo, Section
from erasebench.ranking.uncertainty import Interval
from erasebench.ranking.weighting import Weighting
from erasebench.render.figures.axes import Axis, linear_axis
from erasebench.render.figures.looks import Looks
from erasebench.render.figures.picture import INK, Pen, Position
from erasebench.render.figures.plot import Point, Trace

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
        return linear_axis(self.title, values, in_percent=self.metric.number_format.endswith("%"))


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
        paths = []
        for point in points:
            x = self._mean(point.method, self.across)
            y = self._mean(point.method, self.up)
            if x and x.margin and y:
                paths.append([(x.mean - x.margin, y.mean), (x.mean + x.margin, y.mean)])
            if x and y and y.margin:
                paths.append([(x.mean, y.mean - y.margin), (x.mean, y.mean + y.margin)])
        return Trace(_INTERVAL, paths, "95% interval", is_faint=True)

    def front(self, points: Iterable[Point]) -> Trace:
        """Return one dataset's Pareto front, as steps that enclose the points which it beats."""
        path: list[Position] = []
        for x, y in sorted(point.position for point in points if is_on_front(point.method)):
            if path:
                last_x, last_y = path[-1]
                path.append((last_x, y) if self.across.metric.higher_is_better else (x, last_y))
            path.append((x, y))
        return Trace(_FRONT, [path] if len(path) > 1 else [], "Pareto front")

    def _mean(self, method: MethodResults, measure: Measure) -> Interval | None:
        """Return the method's mean over the datasets, or None if any has no value for it."""
        intervals = []
        for dataset in self.datasets:
            results = dataset.method(method.label)
            estimate = results.estimate(measure.metric.label) if results else None
            if estimate is None or estimate.mean is None:
                return None
            intervals.append(Interval(estimate.mean, estimate.margin or 0))
        return Weighting.of([dataset.record for dataset in self.datasets]).interval(intervals)


def is_on_front(method: MethodResults) -> bool:
    """Return whether a method is on its dataset's Pareto front, of those without extra labels."""
    standing = method.standing
    return bool(standing and standing.is_on_front and method.section is Section.MAIN)


def unit_range(values: Iterable[float]) -> list[float]:
    """Return the values with 0 and 1, so that a factor of the score has one scale in all plots."""
    return [0, 1, *values]
