"""An eraser with other parameters: those that tuning chose, or points on its trade-off curve."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from erasebench.contracts.search_space import tradeoff_values
from erasebench.planning.components import Component, resolve, version_of
from erasebench.planning.suite import Tuning
from erasebench.results.result import CurvePoint
from erasebench.text.entries import written_value


def with_parameters(eraser: Component, changed: Mapping[str, Any], label: str) -> Component:
    values = resolve("eraser", eraser.cls, {**eraser.parameters, **changed})
    return replace(eraser, label=label, parameters=values, version=version_of(eraser.cls, values))


def tuned(eraser: Component, dataset: Component, tuning: Tuning | None) -> Component:
    """Unchanged unless the suite holds parameters for this entry on this dataset."""
    chosen = tuning.parameters.get(dataset.label, {}).get(eraser.label) if tuning else None
    if tuning is None or chosen is None:
        return eraser
    return replace(
        with_parameters(eraser, chosen, f"{eraser.label} (tuned)"), tuning=tuning.summary
    )


def curve(eraser: Component, count: int) -> Iterator[Component]:
    name = eraser.cls.tradeoff
    for index, value in enumerate(tradeoff_values(eraser.cls, count)):
        point = with_parameters(
            eraser, {name: value}, f"{eraser.label} at {name}={written_value(value)}"
        )
        order = value if isinstance(value, int | float) else index
        yield replace(point, curve=CurvePoint(of=eraser.label, parameter=name, order=order))
