"""Chain the steps of `transport` into one map, as a *recipe* says.

A recipe is a choice of which steps to take, and of how wide the output is. The steps work on
groups, each of which is a class of the concept or a cluster of its values.
"""

from functools import cached_property
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

import erasebench
from erasebench_plugins.erasers.transport_steps.axis_selection import select_axes
from erasebench_plugins.erasers.transport_steps.bottleneck import fit_bottleneck
from erasebench_plugins.erasers.transport_steps.cluster_flow import fit_group_flow
from erasebench_plugins.erasers.transport_steps.column_scaling import fit_column_rescaling
from erasebench_plugins.erasers.transport_steps.group_classifier import fit_group_classifier
from erasebench_plugins.erasers.transport_steps.groups import group_concept
from erasebench_plugins.erasers.transport_steps.moment_matching import fit_gaussian_transport
from erasebench_plugins.erasers.transport_steps.projection import (
    OntoAxes,
    find_concept_directions,
    remaining_axes,
)
from erasebench_plugins.erasers.transport_steps.small_clusters import weights_of_copies


class MapRecipe(NamedTuple):
    """The settings of one map. The defaults give the gentlest map.

    A fitted eraser stores these fields by name, in `recipe_`.
    """

    #: "axes" projects off the concept's directions, and then matches the groups' moments.
    #: "rescaled" also rescales the columns before that. "network" trains a small network instead.
    start: Literal["axes", "rescaled", "network"] = "axes"
    #: The share of the axes to keep. For "network", it is the number of outputs.
    size: float = 1.0
    #: Whether the map ends with the kernel flow, which evens out clusters. A network never does.
    flows: bool = False


class RoutedSteps(nn.Module):
    """A whole map: the classifier `router` predicts each row's group, and the steps then run."""

    def __init__(self, router: nn.Module, steps: list[nn.Module]):
        super().__init__()
        self.router = router
        self.steps = nn.ModuleList(steps)

    def forward(self, x: Tensor) -> Tensor:
        """Run all steps. Each gets the groups' probabilities as predicted from the input."""
        group_probabilities = self.router(x)
        for step in self.steps:
            x = step(x, group_probabilities)
        return x


class MapBuilder:
    """Fits the maps of several recipes on the same rows, and computes once what they share.

    Args:
        x: the centred rows in float64, whose typical entry is 1.
        concept: their concept.
        network_steps: the number of batches on which a "network" recipe trains.

    Attributes:
        concept_directions: an orthonormal basis of Cov(x, concept), as columns.
        axes: the principal axes of x without those directions, as columns with the largest first.
    """

    def __init__(self, x: Tensor, concept: erasebench.Concept, network_steps: int):
        self._x = x
        self._concept = group_concept(concept)
        self._network_steps = network_steps
        self._classifier, self._group_probabilities = fit_group_classifier(x, self._concept)
        self.concept_directions = find_concept_directions(x, self._concept)
        self.axes = remaining_axes(x, self.concept_directions)

    @cached_property
    def rescaling(self) -> nn.Module | None:
        """The step that rescales the columns, or None if their sizes say little of the concept."""
        return fit_column_rescaling(self._x, self._concept, self.concept_directions)

    @cached_property
    def _weights(self) -> Tensor:
        """How much each row counts towards the size of a cluster whose mean is stored."""
        return torch.tensor(weights_of_copies(self._x.numpy()))

    def output_width(self, recipe: MapRecipe) -> int:
        """Return the number of columns that the recipe's map keeps."""
        if recipe.start == "network":
            return max(1, round(recipe.size))
        return max(1, round(recipe.size * self.axes.shape[1]))

    def build(self, recipe: MapRecipe) -> RoutedSteps:
        """Fit the recipe's steps, each on the earlier steps' output, and return the map."""
        width = self.output_width(recipe)
        if recipe.start == "network":
            network = fit_bottleneck(
                self._x,
                self._concept,
                self.concept_directions,
                width=width,
                steps=self._network_steps,
            )
            return RoutedSteps(self._classifier, network)

        steps = []
        axes = self.axes
        if recipe.start == "rescaled" and self.rescaling is not None:
            steps.append(self.rescaling)
            axes = remaining_axes(self._rows_after(steps), self.concept_directions)
        if recipe.size < 1:
            axes = axes @ select_axes(self._rows_after(steps) @ axes, self._concept, width)
        steps.append(OntoAxes(axes))
        steps.append(fit_gaussian_transport(self._rows_after(steps), self._concept))

        mapping = RoutedSteps(self._classifier, steps)
        return self.add_flow(mapping) if recipe.flows else mapping

    def add_flow(self, mapping: RoutedSteps) -> RoutedSteps:
        """Return a new map that has this map's steps, followed by a kernel flow."""
        steps = list(mapping.steps)
        rows = self._rows_after(steps)
        flow = fit_group_flow(rows, self._concept, self._group_probabilities, self._weights)
        return RoutedSteps(self._classifier, [*steps, flow])

    def _rows_after(self, steps: list[nn.Module]) -> Tensor:
        """Return the builder's rows after these steps.

        The steps get leave-one-out probabilities of the groups. So the next step is fitted on the
        same sort of mistakes that it will meet in new rows.
        """
        rows = self._x
        for step in steps:
            rows = step(rows, self._group_probabilities)
        return rows
