"""Chain the four steps of `drop-in` into one map, whose output is in the input's space.

The steps remove differences between groups, each of which is a class of the concept or a cluster
of its values. A whole map is called with the rows alone. For an *oracle*, an eraser that is told
each row's class when it erases, the map also gets their class codes.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

import erasebench
from erasebench_plugins.erasers.drop_in_steps.clusters import FEWEST_ROWS, fit_cluster_step
from erasebench_plugins.erasers.drop_in_steps.covariances import fit_covariance_step
from erasebench_plugins.erasers.drop_in_steps.means import fit_mean_step
from erasebench_plugins.erasers.drop_in_steps.rotations import fit_rotation_step
from erasebench_plugins.erasers.drop_in_steps.subpopulations import (
    FEWEST_ROWS_ON_A_SIDE,
    Cut,
    find_gap,
)
from erasebench_plugins.erasers.transport_steps.group_classifier import fit_group_classifier
from erasebench_plugins.erasers.transport_steps.groups import GroupedConcept, group_concept
from erasebench_plugins.numerics.scaling import live_columns, mean_and_scale

# A subpopulation can be split again, up to this many splits in a row.
_MOST_NESTED_SPLITS = 4


class Unchanged(nn.Module):
    """The map for rows in which there is nothing to correct."""

    def forward(self, x: Tensor, codes: Tensor | None = None) -> Tensor:
        """Return the rows as they are."""
        return x


class KnownCells(nn.Module):
    """An oracle's substitute for the classifier of groups: a table with each class's group.

    Saved erasers store this name, in which a cell means a group.

    Args:
        concept: the classes of the train rows.
        one_hot: the groups of the same rows, of shape (n_rows, n_groups).
    """

    #: The groups' probabilities for each class code, of shape (n_classes + 1, n_groups).
    table: Tensor

    def __init__(self, concept: erasebench.Concept, one_hot: Tensor):
        super().__init__()
        # A class without train rows gets the groups' shares, like an average row. So does a class
        # that is new after the fit: its code is −1, which selects the extra last row.
        table = one_hot.mean(dim=0).repeat(len(concept.classes) + 1, 1)
        table[torch.tensor(concept.values)] = one_hot
        self.register_buffer("table", table)

    def forward(self, codes: Tensor) -> Tensor:
        """Return the probability of each group for each class code."""
        return self.table[codes]


class Correction(nn.Module):
    """A map that centres and scales the rows, runs its steps, and restores the rows' unit.

    It is created from the train rows x without any steps. The fit then sets `router`, which gives
    each row's probability of each group, and appends to `steps`.
    """

    centre: Tensor
    #: Each column's factor before the steps, and its factor after them. Both are 0 for a column
    #: that does not vary in the train rows, which therefore comes out constant.
    gains: Tensor
    scales: Tensor

    def __init__(self, x: Tensor):
        super().__init__()
        centre, scale = mean_and_scale(x.numpy())
        is_live = torch.tensor(live_columns(x.numpy())).double()
        self.register_buffer("centre", torch.tensor(centre))
        self.register_buffer("gains", is_live / scale)
        self.register_buffer("scales", is_live * scale)
        self.router: nn.Module = nn.Identity()
        self.steps = nn.ModuleList()

    def standardise(self, x: Tensor) -> Tensor:
        """Return the rows as the first step gets them: centred, with a typical entry of 1."""
        return (x - self.centre) * self.gains

    def forward(self, x: Tensor, codes: Tensor | None = None) -> Tensor:
        """Return the corrected rows. Groups come from the class codes, or else are predicted."""
        rows = self.standardise(x)
        group_probabilities = self.router(rows if codes is None else codes)
        for step in self.steps:
            rows = step(rows, group_probabilities)
        return rows * self.scales + self.centre


@dataclass(frozen=True)
class CorrectionFitter:
    """Fits the map of `drop-in` on float64 rows and their concept."""

    #: Whether the map will be told each row's class, so that it need not predict the group.
    is_oracle: bool
    #: What the covariance step adds to the diagonals, as a multiple of the columns' mean variance.
    #: With None, it depends on each group's size.
    ridge: float | None
    #: The most moves of the cluster step.
    cluster_rounds: int

    def fit(self, x: Tensor, concept: erasebench.Concept) -> nn.Module:
        """Fit one correction for all rows. It changes nothing if no step finds a difference."""
        grouped = group_concept(concept)
        # A small group is left out, since its statistics would give its rows away.
        is_large = grouped.one_hot.sum(dim=0) >= FEWEST_ROWS
        if not is_large.all():
            if is_large.sum() < 2:
                return Unchanged()
            in_large_group = is_large[grouped.groups]
            return self.fit(x[in_large_group], concept[in_large_group.numpy()])

        correction = Correction(x)
        rows = correction.standardise(x)
        if not rows.any():  # All rows are equal.
            return Unchanged()
        if self.is_oracle:
            correction.router = KnownCells(concept, grouped.one_hot)
            group_probabilities = grouped.one_hot
        else:
            correction.router, group_probabilities = fit_group_classifier(rows, grouped)

        steps = self._fit_steps(rows, grouped, group_probabilities)
        if not steps:
            return Unchanged()
        correction.steps.extend(steps)
        return correction

    def fit_by_subpopulation(
        self, x: Tensor, concept: erasebench.Concept, depth: int = 0
    ) -> nn.Module:
        """Split the rows at gaps that the concept cannot have caused, and fit each side alone.

        A side with only one group is left as it is. `depth` counts the splits that led to x.
        """
        one_hot = group_concept(concept).one_hot
        if one_hot.shape[1] < 2:
            return Unchanged()
        plane = find_gap(x, one_hot) if depth < _MOST_NESTED_SPLITS else None
        if plane is None:
            return self.fit(x, concept)

        def fit_side(on_side: Tensor) -> nn.Module:
            """Fit the map of the rows in this mask, apart from groups that hardly occur there."""
            rows = _without_rare_groups(on_side, one_hot)
            return self.fit_by_subpopulation(x[rows], concept[rows.numpy()], depth + 1)

        is_above = plane.is_above(x)
        return Cut(plane, below=fit_side(~is_above), above=fit_side(is_above))

    def _fit_steps(
        self, rows: Tensor, grouped: GroupedConcept, group_probabilities: Tensor
    ) -> list[nn.Module]:
        """Fit each step on the earlier steps' output, and return the steps that were needed."""
        one_hot = grouped.one_hot
        step_fitters: tuple[Callable[[Tensor], nn.Module | None], ...] = (
            lambda rows: fit_mean_step(rows, grouped),
            lambda rows: fit_covariance_step(rows, one_hot, self.ridge),
            lambda rows: fit_rotation_step(rows, one_hot),
            lambda rows: fit_cluster_step(rows, one_hot, group_probabilities, self.cluster_rounds),
        )
        steps: list[nn.Module] = []
        for fit_step in step_fitters:
            step = fit_step(rows)
            if step is not None:
                steps.append(step)
                rows = step(rows, group_probabilities)
        return steps


def _without_rare_groups(on_side: Tensor, one_hot: Tensor) -> Tensor:
    """Remove from a mask of rows the groups that have only a few rows in it.

    The other groups should not be moved towards a few stray rows of one group.
    """
    group_sizes_on_side = one_hot[on_side].sum(dim=0)
    size_of_own_group = one_hot @ group_sizes_on_side
    return on_side & (size_of_own_group >= FEWEST_ROWS_ON_A_SIDE)
