"""Average a quantity over several datasets, with the same weight for each kind of data.

A dataset's *modality* is its kind of data, such as words or images. Its *origin* is where the data
comes from, and datasets with one origin may share rows.
"""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from erasebench.ranking.grouping import group_by
from erasebench.ranking.uncertainty import Interval
from erasebench.results.result import DatasetRecord


@dataclass(frozen=True)
class Weighting:
    """How some datasets enter a mean. Its methods take one value for each, in the same order."""

    #: Each dataset's share of the mean. The shares add up to 1.
    shares: Sequence[float]
    #: The datasets' indices, in sets. Datasets of different sets share no rows.
    related: Sequence[Sequence[int]]

    @classmethod
    def of(cls, datasets: Sequence[DatasetRecord]) -> Self:
        """Give each modality the same share, and divide that share equally among its datasets."""
        sizes = Counter(dataset.modality_name for dataset in datasets)
        shares = [1 / (len(sizes) * sizes[dataset.modality_name]) for dataset in datasets]
        # A dataset of unknown origin gets its index as a key, and so is in a set of its own.
        related = group_by(range(len(datasets)), lambda index: datasets[index].origin or index)
        return cls(shares, list(related.values()))

    def mean(self, values: Sequence[float]) -> float:
        """Return the weighted mean of the datasets' values."""
        return statistics.fmean(values, self.shares)

    def interval(self, intervals: Sequence[Interval]) -> Interval:
        """Return the weighted mean with its 95% margin, from the interval on each dataset.

        The errors of unrelated datasets are independent, so their margins add in squares. Related
        datasets may err together, and their stored resamples cannot show how much, since each drew
        its own. So their margins add in full, which is wide enough for any correlation.
        """
        margins = [
            sum(self.shares[index] * intervals[index].margin for index in indices)
            for indices in self.related
        ]
        return Interval(self.mean([interval.mean for interval in intervals]), math.hypot(*margins))


#: The weighting of a ranking on a single dataset.
ONE_DATASET = Weighting(shares=[1.0], related=[[0]])
