"""Variants of an eraser: tuned, at a point of its trade-off curve, or guided by a finder.

A `Component` is a plugin with its parameters. Its *label* names it in tables, and a variant adds
*marks* to that, such as " (tuned)". A *finder* estimates the concept from few labels or none.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from erasebench.contracts.search_space import tradeoff_values
from erasebench.contracts.wrapping import WRAPPED_PARAMETER
from erasebench.errors import InputError
from erasebench.planning.components import Component, Guide, resolve
from erasebench.planning.suite import Tuning
from erasebench.results.protocols import PROTOCOL
from erasebench.results.result import TUNED, CurvePoint
from erasebench.text.entries import format_value


def with_parameters(eraser: Component, changes: Mapping[str, Any]) -> Component:
    """Return the eraser with these parameters changed and checked. Its label stays."""
    parameters = resolve("eraser", eraser.cls, {**eraser.parameters, **changes})
    if eraser.wrapped and parameters[WRAPPED_PARAMETER] != eraser.parameters[WRAPPED_PARAMETER]:
        raise InputError(
            f"The eraser that {eraser.cls.name} wraps cannot be tuned. Give an entry for each."
        )
    return replace(eraser, parameters=parameters)


def with_tuning(eraser: Component, dataset: Component, tuning: Tuning | None) -> Component:
    """Return the eraser with the parameters that tuning chose for this dataset, if it chose any."""
    if tuning is None:
        return eraser
    chosen = tuning.parameters.get(dataset.label, {}).get(eraser.label)
    if chosen is None:
        return eraser
    description = tuning.summary(dataset.label, eraser.label)
    if tuning.protocol != PROTOCOL:
        description += f" under protocol {tuning.protocol}"
    marks = tuned_marks(tuning.max_leakage)
    return replace(with_parameters(eraser, chosen), marks=marks, tuning=description)


def tuned_marks(limit: float | None) -> str:
    """Return the ending of a tuned eraser's label. It names any limit, so that no two collide."""
    return TUNED if limit is None else f"{TUNED} for leakage {limit:g}"


def curve_points(eraser: Component, count: int) -> Iterator[Component]:
    """Yield the eraser at `count` values of the parameter that trades erasure for retention."""
    parameter = eraser.cls.tradeoff
    for index, value in enumerate(tradeoff_values(eraser.cls, count)):
        order = value if isinstance(value, int | float) else index
        yield replace(
            with_parameters(eraser, {parameter: value}),
            marks=f"{eraser.marks} at {parameter}={format_value(value)}",
            curve=CurvePoint(of=eraser.label, parameter=parameter, order=order),
        )


def with_guide(eraser: Component, guide: Guide) -> Component:
    """Return the eraser that gets a finder's estimates in place of the concept's labels."""
    return replace(eraser, guide=guide, marks=f"{eraser.marks} via {guide.finder.label}")
