"""Figure 5 of the KRaM paper."""

import warnings
from collections.abc import Iterator
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsRegressor

import erasebench
from erasebench_plugins.erasers.kram import KRaM
from erasebench_plugins.studies.kram_paper import (
    KRAM_PAPER,
    Rows,
    SyntheticRows,
    naming_the_protocol,
    summary,
)
from erasebench_plugins.types import Count

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PAPER = {"original": "position shows the concept", "kram": "no visible relation"}
_DRAWN_POINTS = 1000


class UMAPView(erasebench.Study):
    """The UMAP of `synthetic` before and after KRaM (Figure 5).

    Args:
        rows: of the dataset. The map is of the quarter that are test rows.
        epochs: of KRaM.
    """

    name = "umap"
    citation = KRAM_PAPER
    notes = (
        "R² on the map: how well a point's 25 nearest points predict its concept, cross-validated. "
        "Leakage is the audit's, on the same test rows in all their dimensions.",
        f"The figure shows up to {_DRAWN_POINTS:,} points of the first seed.",
    )

    def __init__(self, rows: Rows = 14_000, epochs: Count = 100):
        self.rows = rows
        self.epochs = epochs

    def measure(self, seed: int) -> Iterator[dict[str, Any]]:
        projector = _umap(seed)
        data = SyntheticRows(self.rows, seed)
        test = data.split == "test"
        a = data.a[test]
        erased = data.erased_by(KRaM(epochs=self.epochs, random_state=seed))
        for name, Z in zip(_PAPER, (data.X, erased), strict=True):
            with warnings.catch_warnings():
                # A notice of a later default. Older versions lack the parameter that it names.
                warnings.filterwarnings("ignore", "compatibility_layout")
                points = projector.fit_transform(np.array(Z[test]))
            r2 = cross_val_score(KNeighborsRegressor(25), points, a).mean()
            yield {"vectors": name, "r2": float(r2), **data.audited(Z)}
            if seed == 0:
                drawn = np.c_[points, a][:_DRAWN_POINTS].round(3)
                yield from ({"vectors": name, "x": x, "y": y, "a": z} for x, y, z in drawn.tolist())

    def table(self, measured: pd.DataFrame) -> pd.DataFrame:
        table = pd.DataFrame(
            {
                "Vectors": name,
                "R² on the map ↓": summary(seeds["r2"], ".2f"),
                "The paper's map": _PAPER[str(name)],
                "Leakage ↓": summary(seeds["leakage"], ".2f"),
            }
            for name, seeds in measured.dropna(subset="r2").groupby("vectors", sort=False)
        )
        return naming_the_protocol(table, measured)

    def draw(self, measured: pd.DataFrame, figure: "Figure") -> None:
        figure.set_size_inches(7.2, 3.4)
        for index, name in enumerate(_PAPER):
            points = measured[measured["vectors"] == name].dropna(subset="x")
            axes = figure.add_subplot(1, 2, index + 1, title=name, xticks=[], yticks=[])
            dots = axes.scatter(points["x"], points["y"], 6, points["a"], cmap="viridis", lw=0)
            dots.set_clim(0, 1)
        figure.colorbar(dots, ax=figure.axes, label="The concept")


def _umap(seed: int) -> Any:
    try:
        with warnings.catch_warnings(action="ignore", category=ImportWarning):
            umap = import_module("umap")
    except ImportError:
        raise erasebench.Unavailable(
            'This study needs an extra. Run `pip install ".[umap]"` in the erasebench checkout.'
        ) from None
    return umap.UMAP(random_state=seed, n_jobs=1)
