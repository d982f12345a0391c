"""Map rows onto the plane with UMAP, before and after erasure (KRaM paper, Figure 5).

A *map* is the two coordinates that UMAP gives each row. An *audit* measures the leakage and the
retention of the vectors themselves.
"""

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
    Record,
    Rows,
    SyntheticRows,
    add_protocol_note,
    point_records,
)
from erasebench_plugins.studies.seed_summary import format_mean
from erasebench_plugins.types import Count

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: What the paper's two maps show.
_PAPER_FINDINGS = {"original": "position shows the concept", "kram": "no visible relation"}
_DRAWN_POINTS = 1000


class UMAPView(erasebench.Study):
    """The UMAP of `synthetic` before and after KRaM (Figure 5).

    Args:
        rows: how many rows to generate. The map is of the quarter that are test rows.
        epochs: KRaM's passes over the train rows.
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

    def measure(self, seed: int) -> Iterator[Record]:
        """Yield how well each map shows the concept, with the audit of the vectors behind it.

        For seed 0, also yield the points that the figure shows.
        """
        projector = _make_umap(seed)
        data = SyntheticRows(self.rows, seed)
        is_test = data.splits == "test"
        a = data.a[is_test]
        erased = data.fit_and_erase(KRaM(epochs=self.epochs, random_state=seed))
        for name, Z in {"original": data.X, "kram": erased}.items():
            with warnings.catch_warnings():
                # A notice of a later default. Older versions lack the parameter that it names.
                warnings.filterwarnings("ignore", "compatibility_layout")
                points = projector.fit_transform(np.array(Z[is_test]))
            r2 = cross_val_score(KNeighborsRegressor(n_neighbors=25), points, a).mean()
            yield {"vectors": name, "r2": float(r2), **data.audit(Z)}
            if seed == 0:
                yield from point_records(name, points[:_DRAWN_POINTS], a[:_DRAWN_POINTS])

    def table(self, measured: pd.DataFrame) -> pd.DataFrame:
        """Return each map's R² beside what the paper's map shows, and the vectors' leakage."""
        audits = measured.dropna(subset="r2")  # The other records are points of the figure.
        table = pd.DataFrame(
            {
                "Vectors": name,
                "R² on the map ↓": format_mean(records["r2"], ".2f"),
                "The paper's map": _PAPER_FINDINGS[str(name)],
                "Leakage ↓": format_mean(records["leakage"], ".2f"),
            }
            for name, records in audits.groupby("vectors", sort=False)
        )
        add_protocol_note(table, measured)
        return table

    def draw(self, measured: pd.DataFrame, figure: "Figure") -> None:
        """Draw the two maps side by side, coloured by the concept."""
        figure.set_size_inches(7.2, 3.4)
        for panel, name in enumerate(_PAPER_FINDINGS, start=1):
            points = measured[measured["vectors"] == name].dropna(subset="x")
            axes = figure.add_subplot(1, 2, panel, title=name, xticks=[], yticks=[])
            dots = axes.scatter(points["x"], points["y"], s=6, c=points["a"], cmap="viridis", lw=0)
            dots.set_clim(0, 1)
        figure.colorbar(dots, ax=figure.axes, label="The concept")


def _make_umap(seed: int) -> Any:
    """Return an unfitted UMAP, or raise `Unavailable` if its package is not installed."""
    try:
        with warnings.catch_warnings(action="ignore", category=ImportWarning):
            umap = import_module("umap")
    except ImportError:
        raise erasebench.Unavailable(
            'This study needs an extra. Run `pip install ".[umap]"` in the erasebench checkout.'
        ) from None
    return umap.UMAP(random_state=seed, n_jobs=1)
