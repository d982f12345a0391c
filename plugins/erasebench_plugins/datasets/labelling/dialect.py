"""Choose rows so that dialect and task are balanced, as in the dataset DIAL.

Two dialects and two task labels make four *combinations*. If these are equally large, the task says
nothing about the dialect. *Candidates* are the numbers of the publisher's records that may become
rows.
"""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

import erasebench
from erasebench_plugins.datasets.loading.records import ChosenRows, EncodedDataset, Records
from erasebench_plugins.types import Array, Count

_COMBINATIONS = 4
#: The smallest combination that gives a test row, a validation row and two train rows.
_MIN_COMBINATION_ROWS = 4


class BalancedDataset(EncodedDataset):
    """A dataset whose validation and test rows have each combination of dialect and task equally.

    In the train rows, `skew` is the share of the second task label within the first dialect, and
    of the first task label within the second dialect. At 0.5 they are balanced too.
    """

    def __init__(
        self,
        rows: Count | None = None,
        embeddings: str | None = None,
        encoder: str | None = None,
        pooling: Literal["mean", "cls"] = "mean",
        skew: Annotated[float, Field(gt=0, lt=1)] = 0.5,
    ):
        super().__init__(rows, embeddings, encoder, pooling)
        self.skew = skew

    def _choose_rows(self, records: Records, candidates: Array) -> ChosenRows:
        """Return a balanced sample of the candidates, with its splits.

        Each combination gives a quarter of its sample to the test rows, and a quarter to the
        validation rows. These are taken first, so that the skew cannot change them.
        """
        combinations = _shuffle_into_combinations(records, candidates)
        smallest = min(len(members) for members in combinations)
        sample_size = min(smallest, self.rows // _COMBINATIONS) if self.rows else smallest
        if sample_size < _MIN_COMBINATION_ROWS:
            raise erasebench.InputError(
                f"A combination of dialect and task has {sample_size} rows, and each needs "
                f"{_MIN_COMBINATION_ROWS}. Give more rows."
            )

        # Each of the counts below is for one combination.
        n_test = sample_size // 4
        n_validation = n_test
        # The test rows of the largest sample are reserved, so that a smaller sample never trains
        # on them.
        n_reserved = smallest // 4
        n_available = [len(members) - n_reserved - n_validation for members in combinations]
        train_counts = self._count_train_rows(sample_size - n_test - n_validation, n_available)

        record_numbers = []
        splits = []
        for members, n_train in zip(combinations, train_counts, strict=True):
            record_numbers.append(members[:n_test])
            record_numbers.append(members[n_reserved : n_reserved + n_validation + n_train])
            # "holdout" marks the validation rows.
            splits.append(np.repeat(["test", "holdout", "train"], [n_test, n_validation, n_train]))
        return ChosenRows(np.concatenate(record_numbers), np.concatenate(splits))

    def _count_train_rows(self, n_wanted: int, n_available: list[int]) -> Array:
        """Return how many train rows each combination gives, in the proportions of `skew`.

        The mean of the four counts is `n_wanted`, or less if a combination would need more than it
        has available.
        """
        factors = 2 * np.array([1 - self.skew, self.skew, self.skew, 1 - self.skew])
        mean_count = min(n_wanted, (np.array(n_available) / factors).min())
        # The small addition keeps a whole number from being rounded down to the one below.
        return np.asarray(factors * mean_count + 1e-9).astype(int)


def _shuffle_into_combinations(records: Records, candidates: Array) -> list[Array]:
    """Return the candidates of each combination, in a fixed random order.

    The combinations are ordered by dialect, and then by task. A repeated text is kept only once.
    Both the dialect and the task must have the codes 0 and 1.
    """
    assert records.task is not None
    if records.groups is not None:
        _, first_of_each_text = np.unique(records.groups[candidates], return_index=True)
        candidates = candidates[np.sort(first_of_each_text)]
    shuffled = np.random.default_rng(0).permutation(candidates)
    combination_of = 2 * records.concept.values[shuffled] + records.task.values[shuffled]
    return [shuffled[combination_of == combination] for combination in range(_COMBINATIONS)]
