"""Decide which metrics give the price of an erasure on a user's data.

The *price* is what an erasure costs in the user's own terms: how well a retrained model does their
task, how fairly it does so, and what a search returns. A suite names these metrics under `price`.
"""

from dataclasses import dataclass

from erasebench.planning.components import Component, components
from erasebench.planning.suite import Suite
from erasebench.registry import Registry
from erasebench.text.entries import Entry


@dataclass(frozen=True)
class PriceMetrics:
    """The suite's metrics of the price that suit some data. Each group may be empty."""

    #: How well the task is done. The first is the one to choose an eraser by.
    task: tuple[Component, ...] = ()
    #: How differently the concept's classes are treated. A gap that grows gets a warning.
    gaps: tuple[Component, ...] = ()
    search: tuple[Component, ...] = ()

    @property
    def all(self) -> tuple[Component, ...]:
        """All the metrics, in the order in which they are shown."""
        return (*self.task, *self.gaps, *self.search)

    @property
    def labels(self) -> list[str]:
        """The labels of all the metrics."""
        return [metric.label for metric in self.all]


def price_metrics(suite: Suite, registry: Registry, task_kind: str | None) -> PriceMetrics:
    """Return the suite's metrics of the price for data with this kind of task, or with no task."""

    def suitable(entries: list[Entry]) -> tuple[Component, ...]:
        """Return those of the metrics that take the suite's concept, and this task."""
        return tuple(
            metric
            for metric in components(registry, "metric", entries, in_suite=entries)
            if suite.concept_kind in metric.cls.concept_kinds
            if "task" not in metric.cls.needs or task_kind in metric.cls.task_kinds
        )

    price = suite.price
    return PriceMetrics(suitable(price.task), suitable(price.gaps), suitable(price.search))
