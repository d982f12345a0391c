"""The data, audits and notes that the studies from the KRaM paper share.

The paper is Basu Roy Chowdhury et al. 2023, on erasure by Kernelized Rate-Distortion Maximization.
As there, `X` is the input, `a` is the concept, and `Z` is the erased output. An *audit* measures
leakage and retention, and its *protocol* is the version number of the rules by which it does so.
"""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

import erasebench
from erasebench_plugins.datasets.synthetic import Synthetic
from erasebench_plugins.erasers.kram import KRaM
from erasebench_plugins.types import Array

KRAM_PAPER = KRaM.citation
#: The number of rows that a study generates.
Rows = Annotated[int, Field(ge=200)]
#: One line of a study's measurements.
Record = dict[str, str | float | None]


def repeating_splits(n_rows: int) -> Array:
    """Return a split for each row, by repeating: train, validation, train, test."""
    return np.resize(["train", "holdout", "train", "test"], n_rows)  # "holdout" is validation.


def audit_scores(X: Array, a: Array, Z: Array, splits: Array, seed: int) -> dict[str, float]:
    """Audit `Z` as an erasure of the concept `a` from `X`, and return the results.

    They are the leakage, the retention and the audit's protocol, by those names.
    """
    audit = erasebench.audit(X, a, erased=Z, split=splits, seed=seed)
    return {key: audit[key] for key in ("leakage", "retention", "protocol")}


def add_protocol_note(table: pd.DataFrame, measured: pd.DataFrame) -> None:
    """Give the table a note that names the protocol under which its audits were measured.

    Measurements without a column "protocol" were made under protocol 1.
    """
    protocol = measured["protocol"].max() if "protocol" in measured else 1
    table.attrs["notes"] = [f"The audit is that of protocol {protocol:.0f}."]


def point_records(plot_name: str, coordinates: Array, a: Array) -> Iterator[Record]:
    """Yield a record for each point of a scatter plot, with its value of the concept `a`.

    `coordinates` has two columns. `plot_name` says which vectors are plotted, such as "original",
    and is stored under the key "vectors".
    """
    for x, y, concept_value in np.c_[coordinates, a].round(3).tolist():
        yield {"vectors": plot_name, "x": x, "y": y, "a": concept_value}


class SyntheticRows:
    """The rows `X` and the concept `a` of the dataset `synthetic`, split 50/25/25 at random.

    The dataset is the same for every seed. The seed sets only the split and the audit.
    """

    def __init__(self, n_rows: int, seed: int) -> None:
        data = Synthetic(rows=n_rows).load()
        self.X = data.X
        self.a = data.concepts["a"].values
        self.seed = seed
        self.splits = np.random.default_rng(seed).permutation(repeating_splits(n_rows))

    def fit_and_erase(self, eraser: erasebench.Eraser) -> Array:
        """Fit the eraser on the train rows, and return its output for all rows."""
        is_train = self.splits == "train"
        eraser.fit(self.X[is_train], concept=self.a[is_train])
        return np.asarray(eraser.transform(self.X))

    def audit(self, Z: Array) -> dict[str, float]:
        """Return the leakage and retention of the erased rows `Z`, and the audit's protocol."""
        return audit_scores(self.X, self.a, Z, self.splits, self.seed)
