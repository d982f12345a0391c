"""An eraser in another form: tuned, at a point of its trade-off curve, or guided by a finder."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from erasebench.contracts.search_space import tradeoff_values
from erasebench.planning.components import Component, Guide, resolve
from erasebench.planning.suite import Tuning
from erasebench.results.protocols import PROTOCOL
from erasebench.results.result import TUNED, CurvePoint
from erasebench.text.entries import written_value


def with_parameters(eraser: Component, changed: Mapping[str, Any], **more: Any) -> Component:
    values = resolve("eraser", eraser.cls, {**eraser.parameters, **changed})
    return replace(eraser, parameters=values, **more)


def tuned(eraser: Component, dataset: Component, tuning: Tuning | None) -> Component:
    """Unchanged unless the suite holds parameters for this entry on this dataset."""
    chosen = tuning.parameters.get(dataset.label, {}).get(eraser.label) if tuning else None
    if tuning is None or chosen is None:
        return eraser
    other = "" if tuning.protocol == PROTOCOL else f" under protocol {tuning.protocol}"
    how = tuning.summary(dataset.label) + other
    return with_parameters(eraser, chosen, marks=TUNED, tuning=how)


def curve(eraser: Component, count: int) -> Iterator[Component]:
    name = eraser.cls.tradeoff
    for index, value in enumerate(tradeoff_values(eraser.cls, count)):
        order = value if isinstance(value, int | float) else index
        point = CurvePoint(of=eraser.label, parameter=name, order=order)
        marks = f"{eraser.marks} at {name}={written_value(value)}"
        yield with_parameters(eraser, {name: value}, marks=marks, curve=point)


def guided(eraser: Component, guide: Guide) -> Component:
    return replace(eraser, guide=guide, marks=f"{eraser.marks} via {guide.finder.label}")
