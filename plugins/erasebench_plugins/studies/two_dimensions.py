"""The controlled experiment in Appendix D of the KRaM paper."""

import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch

import erasebench
from erasebench_plugins.erasers.kram import KRaM
from erasebench_plugins.erasers.leace import LEACE
from erasebench_plugins.erasers.neural.rate_distortion import on_sphere
from erasebench_plugins.studies.kram_paper import (
    AUDIT_FIGURES,
    KRAM_PAPER,
    Rows,
    naming_the_protocol,
    summary,
)
from erasebench_plugins.types import Array, Count

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NORMED = "original, layer-normed"
_PAPER = {"original": "65%", "kram": "99.998%", "leace": "", _NORMED: ""}
_DRAWN_POINTS = 300


class TwoDimensions(erasebench.Study):
    """Erasing the vertical axis from two Gaussians in the plane (Appendix D).

    Args:
        rows: half train the eraser, and a quarter are test rows.
        epochs: of KRaM.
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

    def measure(self, seed: int) -> Iterator[dict[str, Any]]:
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((self.rows, 2))
        X[:, 1] += rng.choice([-2, 2], self.rows)
        a, split = X[:, 1].copy(), np.resize(["train", "holdout", "train", "test"], self.rows)
        train, test = split == "train", split == "test"
        outputs: dict[str, Array] = {"original": X}
        for eraser in (KRaM(epochs=self.epochs, random_state=seed), LEACE()):
            outputs[eraser.name] = eraser.fit(X[train], concept=a[train]).transform(X)
        outputs[_NORMED] = on_sphere(torch.from_numpy(X)).numpy()
        for name, Z in outputs.items():
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "These features copy")  # Here by design.
                audit = erasebench.audit(X, a, erased=Z, split=split, seed=seed)
            variances = np.linalg.eigvalsh(np.cov(Z[test].T))
            yield {
                "vectors": name,
                "share": float(variances[-1] / variances.sum()) if variances.any() else None,
                **{key: audit[key] for key in AUDIT_FIGURES},
            }
            if seed == 0:
                drawn = np.c_[Z, a][test][:_DRAWN_POINTS].round(3)
                yield from ({"vectors": name, "x": x, "y": y, "a": z} for x, y, z in drawn.tolist())

    def table(self, measured: pd.DataFrame) -> pd.DataFrame:
        table = pd.DataFrame(
            {
                "Vectors": name,
                "Variance on the first axis": summary(seeds["share"].dropna(), ".3%"),
                "The paper's": _PAPER[str(name)],
                "Leakage ↓": summary(seeds["leakage"], ".2f"),
                "Retention ↑": summary(seeds["retention"], ".2f"),
            }
            for name, seeds in measured[measured["x"].isna()].groupby("vectors", sort=False)
        )
        return naming_the_protocol(table, measured)

    def draw(self, measured: pd.DataFrame, figure: "Figure") -> None:
        figure.set_size_inches(8, 2.4)
        for index, name in enumerate(_PAPER):
            points = measured[measured["vectors"] == name].dropna(subset="x")
            axes = figure.add_subplot(1, len(_PAPER), index + 1, title=name)
            dots = axes.scatter(points["x"], points["y"], 6, points["a"], cmap="viridis", lw=0)
            axes.axis("equal")
        figure.colorbar(dots, ax=figure.axes, label="The concept")
