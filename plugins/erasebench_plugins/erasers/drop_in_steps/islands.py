"""Find kinds of rows that lie apart, and that the cells hold in different shares.

A gap that runs through a cell cannot be the concept's doing. So rows are cut at such gaps, and
compared only with those on their own side.
"""

import warnings
from collections.abc import Iterator

import torch
from scipy.stats import chi2_contingency
from sklearn.cluster import KMeans
from torch import Tensor, nn

from erasebench_plugins.erasers.drop_in_steps.evidence import sample

#: Of a cell on one side of a gap, for it to count as being there.
FEWEST_ROWS = 10
_MOST_ROWS = 10_000
_CLUSTER_COUNTS = (2, 4, 8)
# Between the two sides' means, the middle fifth holds at most this share of the smaller side.
_MOST_IN_THE_GAP = 0.03
_SIGNIFICANCE = 1e-4


class Cut(nn.Module):
    """Hands each row to the map of its side."""

    normal: Tensor

    def __init__(self, normal: Tensor, threshold: float, below: nn.Module, above: nn.Module):
        super().__init__()
        self.register_buffer("normal", normal[:, None])
        self.threshold, self.below, self.above = threshold, below, above

    def forward(self, x: Tensor, codes: Tensor | None = None) -> Tensor:
        is_above = x @ self.normal > self.threshold
        return torch.where(is_above, self.above(x, codes), self.below(x, codes))


def find_gap(rows: Tensor, members: Tensor) -> tuple[Tensor, float] | None:
    """The normal and threshold of the widest gap. It is sought in half the rows, and judged in the
    others, since among many columns any few rows stand apart in some direction."""
    rows, members = sample(rows, members, _MOST_ROWS)
    half, best, widest = len(rows) // 2, None, 0.0
    for normal, threshold in _candidates(rows[:half], members[:half]):
        width, threshold = _gap(rows[half:] @ normal, threshold)
        if width > widest and _parts_kinds(rows @ normal > threshold, members):
            best, widest = (normal, threshold), width
    return best


def _candidates(rows: Tensor, members: Tensor) -> Iterator[tuple[Tensor, float]]:
    """The plane between each cluster of a cell and the rest of that cell."""
    for own in (rows[cell] for cell in members.T > 0):
        for count in (each for each in _CLUSTER_COUNTS if each * FEWEST_ROWS <= len(own)):
            with warnings.catch_warnings(action="ignore"):  # Of fewer distinct rows than clusters.
                found = torch.tensor(
                    KMeans(count, n_init=1, random_state=0).fit_predict(own.numpy())
                )
            for inside in (found == each for each in {*found.tolist()} if (found != each).any()):
                near, far = own[inside].mean(dim=0), own[~inside].mean(dim=0)
                normal = nn.functional.normalize(near - far, dim=0, eps=1e-300)
                yield normal, float(normal @ (near + far) / 2)


def _gap(places: Tensor, threshold: float) -> tuple[float, float]:
    """Its width in standard deviations, or 0 if rows lie in it; and its middle."""
    for _ in range(3):
        low, high = places[places <= threshold], places[places > threshold]
        if (fewer := min(len(low), len(high))) < FEWEST_ROWS:
            return 0.0, threshold
        threshold, distance = float(low.mean() + high.mean()) / 2, high.mean() - low.mean()
    is_empty = ((places - threshold).abs() < distance / 10).sum() <= _MOST_IN_THE_GAP * fewer
    return float(is_empty * distance / (low.std() + high.std() + 1e-300)), threshold


def _parts_kinds(is_above: Tensor, members: Tensor) -> bool:
    counts = torch.stack([members[is_above].sum(dim=0), members[~is_above].sum(dim=0)])
    if not (counts >= FEWEST_ROWS).all(dim=0).any():
        return False
    return bool(chi2_contingency(counts[:, counts.any(dim=0)].numpy()).pvalue < _SIGNIFICANCE)
