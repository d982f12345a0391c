"""Show that the KRaM paper's row for INLP on its synthetic data measures rounding errors.

INLP removes directions until none is left. Its projection I − UUᵀ is then 0 in exact arithmetic,
but a computer leaves tiny entries. Those make a random linear map, which keeps neighbours and rank,
and whose output is too small for the paper's *probe*, a network that predicts the concept.
"""

import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.linalg import orth
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

import erasebench
from erasebench_plugins.erasers.inlp import INLP
from erasebench_plugins.metrics.alignment import alignment
from erasebench_plugins.studies.kram_paper import KRAM_PAPER, Record, Rows, SyntheticRows
from erasebench_plugins.studies.seed_summary import format_mean
from erasebench_plugins.types import Array, Count

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: The key of each measurement, with its heading and its format.
_COLUMNS = {
    "largest": ("Largest entry", ".0e"),
    "error": ("MSE (a)", ".3f"),
    "alignment": ("A_k", ".2f"),
    "rank": ("Matrix rank", ".0f"),
}
_PAPERS_ROW = {
    "Vectors": "INLP_Q, as the paper prints it",
    "Largest entry": "",
    "MSE (a)": "0.084",
    "A_k": "0.85",
    "Matrix rank": "100",
}


class RoundingNoise(erasebench.Study):
    """What INLP leaves of the synthetic data once it has removed every dimension (Table 1).

    Args:
        rows: how many rows to generate. Half train the eraser and the probe, and a quarter are
            test rows.
        rounds: INLP's rounds. Each removes a direction for each of the concept's ten bins.
    """

    name = "rounding-noise"
    usual_seeds = 1
    citation = KRAM_PAPER
    notes = (
        "Guessing the mean has an error of 1/12, or 0.083. Random vectors have an A_k of 0.5.",
        "The rank counts singular values against the largest, so it ignores the output's size.",
    )

    def __init__(self, rows: Rows = 16_000, rounds: Count = 21):
        self.rows = rows
        self.rounds = rounds

    def measure(self, seed: int) -> Iterator[Record]:
        """Yield the paper's measures of the exact output, and of the one with rounding errors."""
        data = SyntheticRows(self.rows, seed)
        eraser = INLP(rounds=self.rounds, classifier="sgd", random_state=seed)
        exact = data.fit_and_erase(eraser)
        width, removed = eraser.basis_.shape
        # Like the authors' code, this takes a new basis from the sum of the rounds' projections.
        basis = orth(eraser.basis_ @ eraser.basis_.T)
        rounded = data.X @ (np.eye(width) - basis @ basis.T)
        outputs = {
            "Exact": exact,
            "With rounding errors": rounded,
            "Those, scaled to a spread of 1": rounded / rounded.std(),
        }
        for name, Z in outputs.items():
            yield {"vectors": name, "left": width - removed, **_papers_measures(data, Z)}

    def table(self, measured: pd.DataFrame) -> pd.DataFrame:
        """Return each output's measures, above the paper's own."""
        rows = []
        for name, records in measured.groupby("vectors", sort=False):
            row = {"Vectors": str(name)}
            for key, (heading, number_format) in _COLUMNS.items():
                row[heading] = format_mean(records[key], number_format)
            rows.append(row)
        table = pd.DataFrame([*rows, _PAPERS_ROW])
        table.attrs["notes"] = [f"Dimensions that INLP leaves: {measured['left'].max():.0f}."]
        return table

    def draw(self, measured: pd.DataFrame, figure: "Figure") -> None:
        """Draw the probe's error and A_k for each output, with the paper's value as a line."""
        figure.set_size_inches(8, 2)
        means = measured.groupby("vectors", sort=False)[["error", "alignment"]].mean()
        for axes, key in zip(figure.subplots(1, 2, sharey=True), means, strict=True):
            heading, _ = _COLUMNS[str(key)]
            axes.barh(means.index, means[key])
            axes.axvline(float(_PAPERS_ROW[heading]), color="black", linestyle="--")
            axes.set_xlabel(f"{heading}; the line is the paper's")
        axes.invert_yaxis()


def _papers_measures(data: SyntheticRows, Z: Array) -> dict[str, float]:
    """Return the probe's error, A_k, the rank and the largest entry of the erased test rows."""
    is_train = data.splits == "train"
    is_test = data.splits == "test"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # The paper's probe may stop short.
        probe = MLPRegressor(random_state=data.seed).fit(Z[is_train], data.a[is_train])
    test_rows = Z[is_test]
    return {
        "largest": float(np.abs(test_rows).max()),
        "error": float(np.square(probe.predict(test_rows) - data.a[is_test]).mean()),
        "alignment": alignment(data.X[is_test], test_rows, k=len(test_rows) // 2),
        "rank": float(np.linalg.matrix_rank(test_rows)),
    }
