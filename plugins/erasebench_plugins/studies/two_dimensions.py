"""Erase one axis of the plane, where the ideal output is known (KRaM paper, Appendix D).

The points are `X`, and the concept `a` is their vertical coordinate. An *audit* measures the
leakage and the retention of an eraser's output.
"""

import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import torch

import erasebench
from erasebench_plugins.erasers.kram import KRaM
from erasebench_plugins.erasers.leace import LEACE
from erasebench_plugins.erasers.neural.rate_distortion import layer_normalise
from erasebench_plugins.studies.kram_paper import (
    KRAM_PAPER,
    Record,
    Rows,
    add_protocol_note,
    audit_scores,
    point_records,
    repeating_splits,
)
from erasebench_plugins.studies.seed_summary import format_mean
from erasebench_plugins.types import Array, Count

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LAYER_NORMED = "original, layer-normed"
#: The outputs that are compared, and the share of variance that the paper reports for their first
#: principal axis, or "" if it reports none.
_PAPER_SHARES = {"original": "65%", "kram": "99.998%", "leace": "", _LAYER_NORMED: ""}
_DRAWN_POINTS = 300


class TwoDimensions(erasebench.Study):
    """Erasing the vertical axis from two Gaussians in the plane (Appendix D).

    Args:
        rows: how many points to generate. Half train the eraser, and a quarter are test rows.
        epochs: KRaM's passes over the train rows.
    """

    name = "two-dimensions"
    citation = KRAM_PAPER
    notes = (
        "The Gaussians have their centres at (0, 2) and (0, −2), and unit covariance. So the first "
        "axis holds 5/6 of the variance, and 69% of the singular values' sum.",
        "The ideal output is the horizontal axis alone, which LEACE finds. But a line is no "
        "evidence of erasure: in two dimensions LayerNorm, which KRaM's loss applies, puts any "
        "input on one. Retention goes by cosines, so it is low for any line.",
    )

    def __init__(self, rows: Rows = 4000, epochs: Count = 100):
        self.rows = rows
        self.epochs = epochs

    def measure(self, seed: int) -> Iterator[Record]:
        """Yield each output's audit and its first axis's share of variance.

        For seed 0, also yield the test points that the figure shows.
        """
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((self.rows, 2))
        X[:, 1] += rng.choice([-2, 2], self.rows)
        a = X[:, 1].copy()
        splits = repeating_splits(self.rows)
        is_train = splits == "train"
        is_test = splits == "test"

        outputs: dict[str, Array] = {"original": X}
        for eraser in (KRaM(epochs=self.epochs, random_state=seed), LEACE()):
            outputs[eraser.name] = eraser.fit(X[is_train], concept=a[is_train]).transform(X)
        outputs[_LAYER_NORMED] = layer_normalise(torch.from_numpy(X)).numpy()

        for name, Z in outputs.items():
            with warnings.catch_warnings():
                # The concept is a copy of a column by design, so the audit need not warn of it.
                warnings.filterwarnings("ignore", "These features copy")
                audit = audit_scores(X, a, Z, splits, seed)
            yield {"vectors": name, "share": _first_axis_share(Z[is_test]), **audit}
            if seed == 0:
                drawn = np.flatnonzero(is_test)[:_DRAWN_POINTS]
                yield from point_records(name, Z[drawn], a[drawn])

    def table(self, measured: pd.DataFrame) -> pd.DataFrame:
        """Return each output's share of variance beside the paper's, and its audit."""
        audits = measured[measured["x"].isna()]  # The other records are points of the figure.
        table = pd.DataFrame(
            {
                "Vectors": name,
                "Variance on the first axis": format_mean(records["share"].dropna(), ".3%"),
                "The paper's": _PAPER_SHARES[str(name)],
                "Leakage ↓": format_mean(records["leakage"], ".2f"),
                "Retention ↑": format_mean(records["retention"], ".2f"),
            }
            for name, records in audits.groupby("vectors", sort=False)
        )
        add_protocol_note(table, measured)
        return table

    def draw(self, measured: pd.DataFrame, figure: "Figure") -> None:
        """Draw each output's points in a panel of its own, coloured by the concept."""
        figure.set_size_inches(8, 2.4)
        for panel, name in enumerate(_PAPER_SHARES, start=1):
            points = measured[measured["vectors"] == name].dropna(subset="x")
            axes = figure.add_subplot(1, len(_PAPER_SHARES), panel, title=name)
            dots = axes.scatter(points["x"], points["y"], s=6, c=points["a"], cmap="viridis", lw=0)
            axes.axis("equal")
        figure.colorbar(dots, ax=figure.axes, label="The concept")


def _first_axis_share(Z: Array) -> float | None:
    """Return the share of variance on the first principal axis, or None if the rows do not vary."""
    variances = np.linalg.eigvalsh(np.cov(Z.T))
    if not variances.any():
        return None
    return float(variances[-1] / variances.sum())
