"""What the KRaM paper's studies share."""

from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

import erasebench
from erasebench_plugins.datasets.synthetic import Synthetic
from erasebench_plugins.erasers.kram import KRaM
from erasebench_plugins.types import Array

KRAM_PAPER = KRaM.citation
#: What a study stores of an audit.
AUDIT_FIGURES = ("leakage", "retention", "protocol")
Rows = Annotated[int, Field(ge=200)]


def summary(values: "pd.Series[float]", form: str) -> str:
    """The mean over seeds, and their standard deviation if there are several."""
    mean = format(values.mean(), form)
    return mean if len(values) == 1 else f"{mean} ± {format(values.std(), form)}"


def naming_the_protocol(table: pd.DataFrame, measured: pd.DataFrame) -> pd.DataFrame:
    """Return the table with a note on its audit. Records that name no protocol are of the first."""
    protocol = measured["protocol"].max() if "protocol" in measured else 1
    table.attrs["notes"] = [f"The audit is that of protocol {protocol:.0f}."]
    return table


class SyntheticRows:
    """The dataset `synthetic`, split 50/25/25."""

    def __init__(self, rows: int, seed: int) -> None:
        data = Synthetic(rows).load()
        self.X, self.a, self.seed = data.X, data.concepts["a"].values, seed
        deal = np.resize(["train", "holdout", "train", "test"], rows)
        self.split = np.random.default_rng(seed).permutation(deal)

    def erased_by(self, eraser: erasebench.Eraser) -> Array:
        train = self.split == "train"
        return np.asarray(eraser.fit(self.X[train], concept=self.a[train]).transform(self.X))

    def audited(self, Z: Array) -> dict[str, float]:
        audit = erasebench.audit(self.X, self.a, erased=Z, split=self.split, seed=self.seed)
        return {key: audit[key] for key in AUDIT_FIGURES}
