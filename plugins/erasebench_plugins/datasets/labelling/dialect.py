"""What the two dialect datasets share: DIAL's balance of dialect and task."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

import erasebench
from erasebench_plugins.datasets.loading.records import EncodedDataset, Records
from erasebench_plugins.types import Array, Count


class BalancedDataset(EncodedDataset):
    """Two dialects and two task labels, with the four cells equally large in holdout and test."""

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

    def _choose(self, records: Records, usable: Array) -> tuple[Array, Array]:
        assert records.task is not None
        if records.groups is not None:  # Keep one of each repeated text.
            usable = usable[np.sort(np.unique(records.groups[usable], return_index=True)[1])]
        usable = np.random.default_rng(0).permutation(usable)
        cell_of = 2 * records.concept.values[usable] + records.task.values[usable]
        cells = [usable[cell_of == cell] for cell in range(4)]
        size = min(*map(len, cells), (self.rows or len(usable)) // 4)
        if size < 4:
            raise erasebench.InputError(
                f"A cell of dialect and task has {size} rows, and each needs 4. Give more rows."
            )
        # Test and holdout rows are taken first, so that the skew cannot change them. The test rows
        # of the largest sample are reserved, so that a smaller sample never trains on them.
        held, reserved = size // 4, min(map(len, cells)) // 4
        shares = 2 * np.array([1 - self.skew, self.skew, self.skew, 1 - self.skew])
        spare = np.array([len(cell) for cell in cells]) - reserved - held
        counts = (shares * min(size - 2 * held, (spare / shares).min()) + 1e-9).astype(int)
        rows = [
            np.r_[cell[:held], cell[reserved : reserved + held + count]]
            for cell, count in zip(cells, counts, strict=True)
        ]
        splits = [np.repeat(["test", "holdout", "train"], [held, held, each]) for each in counts]
        return np.concatenate(rows), np.concatenate(splits)
