"""Chain the steps into maps, and choose the one that does best on rows left out."""

from collections.abc import Iterator
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

import erasebench
from erasebench_plugins.transport import linear, rehearsal
from erasebench_plugins.transport.bottleneck import fit_encoder
from erasebench_plugins.transport.flow import fit_flow
from erasebench_plugins.transport.moments import fit_gaussian_transport
from erasebench_plugins.transport.routing import fit_router, labels_of

Start = Literal["axes", "rescaled", "network"]

_SHARES_OF_AXES = (1.0, 0.6, 0.3, 0.15)
_NETWORK_WIDTHS = (20, 12, 7)
_NETWORK_INPUTS = 128
_JUDGED_SHARE = 1 / 3
_MOST_REHEARSAL_ROWS = 3600
_FEWEST_JUDGED_ROWS = 20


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
        steps = self._start(recipe)
        steps.append(fit_gaussian_transport(self._after(steps), self.labels))
        built = RoutedSteps(self.router, steps)
        return self.with_flow(built) if recipe.flows else built

    def with_flow(self, built: RoutedSteps) -> RoutedSteps:
        steps = [*built.steps]
        flow = fit_flow(self._after(steps), self.labels, self.chances)
        return RoutedSteps(self.router, [*steps, flow])

    def width(self, recipe: Recipe) -> int:
        count = self.axes.shape[1]
        return max(1, round(recipe.size * (1 if recipe.start == "network" else count)))

    def _start(self, recipe: Recipe) -> list[nn.Module]:
        width = self.width(recipe)
        if recipe.start == "network":
            inputs = linear.OntoAxes(
                torch.cat([self.axes[:, :_NETWORK_INPUTS], self.directions], 1)
            )
            return [
                inputs,
                fit_encoder(self._after([inputs]), self.labels, width, self.network_steps),
            ]
        if recipe.start == "rescaled" and self.rescaling:
            axes = linear.remaining_axes(self._after([self.rescaling]), self.directions)
            return [self.rescaling, linear.OntoAxes(axes[:, :width])]
        return [linear.OntoAxes(self.axes[:, :width])]

    def _after(self, steps: list[nn.Module]) -> Tensor:
        """With left-out chances, so that a step is fitted on the mistakes that it will meet."""
        rows = self.x
        for step in steps:
            rows = step(rows, self.chances)
        return rows


def choose_recipe(
    x: Tensor, concept: erasebench.Concept, strength: float, network_steps: int
) -> Recipe:
    """The one with the most kept × removed^strength. Too few rows get the gentlest."""
    order = torch.randperm(len(x))[:_MOST_REHEARSAL_ROWS].numpy()
    judged, fitted = np.split(order, [int(len(order) * _JUDGED_SHARE)])
    if len(judged) < _FEWEST_JUDGED_ROWS or not all(
        np.ptp(concept.values[rows], axis=0).any() for rows in (judged, fitted)
    ):
        return Recipe()
    builder = Builder(x[fitted], concept[fitted], network_steps)
    new, labels = x[judged], labels_of(concept[judged])

    def readable(z: Tensor) -> float:
        return rehearsal.readable(z, new, labels, is_categorical=concept.kind == "categorical")

    at_first, best, record = max(readable(new), 1e-3), Recipe(), 0.0
    for recipe in _recipes(builder):
        # A map keeps hardly more than as many principal axes do, so most need no fit.
        if rehearsal.kept(new @ builder.axes[:, : builder.width(recipe)], new, labels) < record:
            continue
        built = builder.build(recipe)
        for flows, each in ((False, built), (True, builder.with_flow(built))):
            z = each(new)
            removed = max(1 - readable(z) / at_first, 1e-3)
            merit = rehearsal.kept(z, new, labels) * removed**strength
            if merit > record:
                best, record = recipe._replace(flows=flows), merit
    return best


def _recipes(builder: Builder) -> Iterator[Recipe]:
    yield from (Recipe("axes", share) for share in _SHARES_OF_AXES)
    if builder.rescaling:
        yield Recipe("rescaled")
    yield from (Recipe("network", each) for each in _NETWORK_WIDTHS if each < builder.axes.shape[1])
