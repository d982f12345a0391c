"""Chain the steps into one map, within the input's space."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

import erasebench
from erasebench_plugins.erasers.drop_in_steps import islands
from erasebench_plugins.erasers.drop_in_steps.clusters import FEWEST_ROWS, fit_flow
from erasebench_plugins.erasers.drop_in_steps.shift import fit_shift
from erasebench_plugins.erasers.drop_in_steps.spread import fit_spread
from erasebench_plugins.erasers.drop_in_steps.turn import fit_turn
from erasebench_plugins.erasers.transport_steps.routing import Labels, fit_router, labels_of
from erasebench_plugins.numerics.scaling import centre_and_scale, live_columns

_DEEPEST_CUT = 4


class Unchanged(nn.Module):
    def forward(self, x: Tensor, codes: Tensor | None = None) -> Tensor:
        return x


class KnownCells(nn.Module):
    """The chances of an oracle's cells. A new class has those of the average row."""

    table: Tensor

    def __init__(self, concept: erasebench.Concept, members: Tensor):
        super().__init__()
        table = members.mean(dim=0).repeat(len(concept.classes) + 1, 1)  # The last is for code −1.
        table[torch.tensor(concept.values)] = members
        self.register_buffer("table", table)

    def forward(self, codes: Tensor) -> Tensor:
        return self.table[codes]


class Correction(nn.Module):
    """Runs the steps on centred and scaled rows. A dead column comes out constant."""

    centre: Tensor
    gains: Tensor
    scales: Tensor

    def __init__(self, x: Tensor):
        super().__init__()
        centre, scale = centre_and_scale(x.numpy())
        live = torch.tensor(live_columns(x.numpy())).double()
        self.register_buffer("centre", torch.tensor(centre))
        self.register_buffer("gains", live / scale)
        self.register_buffer("scales", live * scale)
        self.router: nn.Module = nn.Identity()
        self.steps = nn.ModuleList()

    def forward(self, x: Tensor, codes: Tensor | None = None) -> Tensor:
        rows = (x - self.centre) * self.gains
        chances = self.router(rows if codes is None else codes)
        for step in self.steps:
            rows = step(rows, chances)
        return rows * self.scales + self.centre


@dataclass(frozen=True)
class Fitter:
    is_oracle: bool
    ridge: float | None
    rounds: int

    def by_islands(self, x: Tensor, concept: erasebench.Concept, depth: int = 0) -> nn.Module:
        members = labels_of(concept).members
        if members.shape[1] > 1 and depth < _DEEPEST_CUT and (gap := islands.find_gap(x, members)):
            above = x @ gap[0] > gap[1]
            sides = (_without_strays(side, members) for side in (~above, above))
            maps = (self.by_islands(x[each], concept[each.numpy()], depth + 1) for each in sides)
            return islands.Cut(*gap, *maps)
        return self.whole(x, concept) if members.shape[1] > 1 else Unchanged()

    def whole(self, x: Tensor, concept: erasebench.Concept) -> nn.Module:
        labels = labels_of(concept)
        # The statistics of a smaller cell would give its rows away.
        if not (is_large := labels.members.sum(dim=0) >= FEWEST_ROWS).all():
            kept = is_large[labels.cells]
            return self.whole(x[kept], concept[kept.numpy()]) if is_large.sum() > 1 else Unchanged()
        correction = Correction(x)
        rows, members = (x - correction.centre) * correction.gains, labels.members
        if not rows.any():
            return Unchanged()
        correction.router, chances = self._router(rows, concept, labels)
        for fit in (
            lambda rows: fit_shift(rows, labels),
            lambda rows: fit_spread(rows, members, self.ridge),
            lambda rows: fit_turn(rows, members),
            lambda rows: fit_flow(rows, members, chances, self.rounds),
        ):
            if step := fit(rows):
                correction.steps.append(step)
                rows = step(rows, chances)
        return correction if correction.steps else Unchanged()

    def _router(
        self, rows: Tensor, concept: erasebench.Concept, labels: Labels
    ) -> tuple[nn.Module, Tensor]:
        if self.is_oracle:
            return KnownCells(concept, labels.members), labels.members
        return fit_router(rows, labels)


def _without_strays(side: Tensor, members: Tensor) -> Tensor:
    """A few rows of a cell are too few to be the counterpart of the others."""
    return side & (members @ members[side].sum(dim=0) >= islands.FEWEST_ROWS)
