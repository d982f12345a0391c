"""Chain the steps into maps, and choose the one that does best on rows left out."""

from collections.abc import Iterator
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

import erasebench
from erasebench_plugins.erasers.transport_steps import linear
from erasebench_plugins.erasers.transport_steps.bottleneck import fit_bottleneck
from erasebench_plugins.erasers.transport_steps.flow import fit_flow
from erasebench_plugins.erasers.transport_steps.moments import fit_gaussian_transport
from erasebench_plugins.erasers.transport_steps.narrowing import safest_axes
from erasebench_plugins.erasers.transport_steps.rehearsal import Judge
from erasebench_plugins.erasers.transport_steps.routing import fit_router, labels_of

Start = Literal["axes", "rescaled", "network"]

_SHARES_OF_AXES = (1.0, 0.65, 0.3, 0.1)
_NETWORK_WIDTHS = (18, 10, 7)
_JUDGED_SHARE = 1 / 3
_MOST_JUDGED_ROWS, _MOST_FITTED_ROWS = 1500, 6000
_FEWEST_JUDGED_ROWS = 20
_MARGIN = 1.5
_SUM_OF_AIMS = 1.35
_SHORTFALL_POWER = 4


class Recipe(NamedTuple):
    start: Start = "axes"
    #: The share of the axes to keep, or the width of the network's output.
    size: float = 1.0
    flows: bool = False


class RoutedSteps(nn.Module):
    """Predicts each row's cell once, and hands the chances to every step."""

    def __init__(self, router: nn.Module, steps: list[nn.Module]):
        super().__init__()
        self.router = router
        self.steps = nn.ModuleList(steps)

    def forward(self, x: Tensor) -> Tensor:
        chances = self.router(x)
        for step in self.steps:
            x = step(x, chances)
        return x


class Builder:
    """Fits recipes on centred rows of typical entry 1, and shares what they have in common."""

    def __init__(self, x: Tensor, concept: erasebench.Concept, network_steps: int):
        self.x, self.labels, self.network_steps = x, labels_of(concept), network_steps
        self.router, self.chances = fit_router(x, self.labels)
        self.directions = linear.shift_directions(x, self.labels)
        self.axes = linear.remaining_axes(x, self.directions)

    @cached_property
    def rescaling(self) -> nn.Module | None:
        return linear.fit_rescaling(self.x, self.labels, self.directions)

    def build(self, recipe: Recipe) -> RoutedSteps:
        width = self.width(recipe)
        if recipe.start == "network":
            steps = fit_bottleneck(self.x, self.labels, self.directions, width, self.network_steps)
            return RoutedSteps(self.router, steps)
        steps, axes = [], self.axes
        if recipe.start == "rescaled" and self.rescaling:
            steps = [self.rescaling]
            axes = linear.remaining_axes(self._after(steps), self.directions)
        if recipe.size < 1:
            axes = axes @ safest_axes(self._after(steps) @ axes, self.labels, width)
        steps.append(linear.OntoAxes(axes))
        steps.append(fit_gaussian_transport(self._after(steps), self.labels))
        built = RoutedSteps(self.router, steps)
        return self.with_flow(built) if recipe.flows else built

    def with_flow(self, built: RoutedSteps) -> RoutedSteps:
        steps = [*built.steps]
        flow = fit_flow(self._after(steps), self.labels, self.chances)
        return RoutedSteps(self.router, [*steps, flow])

    def width(self, recipe: Recipe) -> int:
        count = 1 if recipe.start == "network" else self.axes.shape[1]
        return max(1, round(recipe.size * count))

    def _after(self, steps: list[nn.Module]) -> Tensor:
        """With left-out chances, so that a step is fitted on the mistakes that it will meet."""
        rows = self.x
        for step in steps:
            rows = step(rows, self.chances)
        return rows


def merit(kept: float, removed: float, strength: float) -> float:
    """Their product, cut sharply where either falls short of its aim.

    With a power of `removed` in place of aims, only the widest or the narrowest map tends to win.
    """
    kept_aim = min(_SUM_OF_AIMS - strength, 1)
    reached = min(kept / kept_aim, 1) * (removed / strength if removed < strength else 1)
    return kept * removed * reached**_SHORTFALL_POWER


def choose_recipe(
    x: Tensor, concept: erasebench.Concept, strength: float, network_steps: int
) -> Recipe:
    """The one of most merit. Too few rows get the gentlest."""
    order, count = (
        torch.randperm(len(x)).numpy(),
        min(int(len(x) * _JUDGED_SHARE), _MOST_JUDGED_ROWS),
    )
    judged, fitted = order[:count], order[count:][:_MOST_FITTED_ROWS]
    if len(judged) < _FEWEST_JUDGED_ROWS or not all(
        np.ptp(concept.values[rows], axis=0).any() for rows in (judged, fitted)
    ):
        return Recipe()
    builder = Builder(x[fitted], concept[fitted], network_steps)
    judge = Judge(x[order], concept[order], count, builder.directions)
    # Each recipe costs more than those before, so it must beat them by more than luck.
    margin = 1 + _MARGIN / count**0.5
    best, bar = Recipe(), 0.0
    for recipe in _recipes(builder):
        # A map keeps hardly more than as many principal axes do, so many need no fit.
        if merit(judge.kept(judge.x @ builder.axes[:, : builder.width(recipe)]), 1, strength) < bar:
            continue
        maps = {recipe: builder.build(recipe)}
        if recipe.start != "network":
            maps[recipe._replace(flows=True)] = builder.with_flow(maps[recipe])
        merits = {
            each: merit(*judge.kept_and_removed(built), strength) for each, built in maps.items()
        }
        winner = max(merits, key=merits.__getitem__)
        if merits[winner] > bar:
            best, bar = winner, margin * merits[winner]
    return best


def _recipes(builder: Builder) -> Iterator[Recipe]:
    yield from (Recipe("axes", share) for share in _SHARES_OF_AXES)
    if builder.rescaling:
        yield Recipe("rescaled")
    yield from (Recipe("network", each) for each in _NETWORK_WIDTHS if each < builder.axes.shape[1])
