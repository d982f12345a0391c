"""Figure 2 and Table 4 of the KRaM paper."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field
from sklearn.linear_model import LogisticRegression

import erasebench
from erasebench_plugins.metrics.alignment import alignment
from erasebench_plugins.studies.kram_paper import KRAM_PAPER, Rows, summary
from erasebench_plugins.studies.rival_measures import degree_changes, distances, ksg
from erasebench_plugins.types import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ERASURE, _GAUSSIANS = "Erasure", "Gaussians"
_A_K = {f"A_k, k = {share:.0%} of n": share for share in (0.01, 0.1, 0.25, 0.5, 0.75)}
# The paper's Table 4, for each of the two experiments.
_PAPER = {
    "KSG": (0.965, 0.989),
    "degree, KL": (0.874, 0.490),
    "degree, L2": (0.865, 0.458),
    "degree, L1": (0.905, 0.564),
    "A_k, k = 50% of n": (0.994, 0.969),
}
# And its k/n, for KSG and for the degree measures.
_SHARES = {_ERASURE: (0.1, 0.001), _GAUSSIANS: (0.0002, 0.002)}


class AlignmentMeasures(erasebench.Study):
    """A_k against downstream accuracy, KSG and the degree measures (Figure 2, Table 4).

    Args:
        rows: on which the measures are taken. As many more train the classifier.
        width: of the uniform vectors, from which one principal direction after another is removed.
    """

    name = "alignment-measures"
    citation = KRAM_PAPER
    notes = (
        "Each figure is a Pearson correlation. Erasure: with a linear classifier's test accuracy, "
        "as directions are removed. Gaussians: with the true mutual information of two scalars, "
        "at correlations from 0 to 0.95.",
        "The degree measures are distances, so their sign is reversed. k/n is the paper's, but k "
        "is at least 1. The paper gives no sizes, classifier or range of correlations.",
    )

    def __init__(self, rows: Rows = 1000, width: Annotated[int, Field(ge=3)] = 100):
        self.rows = rows
        self.width = width

    def measure(self, seed: int) -> Iterator[dict[str, Any]]:
        rng = np.random.default_rng(seed)
        X = rng.uniform(-1, 1, (2 * self.rows, self.width))
        y = X @ rng.standard_normal(self.width) > 0  # The paper's two matrices make one vector.
        directions = np.linalg.svd(X, full_matrices=False).Vh
        train, test = slice(self.rows), slice(self.rows, None)
        for removed in range(1, self.width):
            Z = X @ directions[removed:].T @ directions[removed:]
            accuracy = LogisticRegression().fit(Z[train], y[train]).score(Z[test], y[test])
            yield _record(_ERASURE, float(accuracy), X[test], Z[test])
        for correlation in np.linspace(0, 0.95, 20):
            x, noise = rng.standard_normal((2, self.rows, 1))
            z = correlation * x + np.sqrt(1 - correlation**2) * noise
            yield _record(_GAUSSIANS, -np.log(1 - correlation**2) / 2, x, z)

    def table(self, measured: pd.DataFrame) -> pd.DataFrame:
        rows = []
        for measure in [*(each for each in _PAPER if each not in _A_K), *_A_K]:
            row = {"Measure": measure}
            for index, experiment in enumerate(_SHARES):
                seeds = measured[measured["experiment"] == experiment].groupby("seed")
                pearson = pd.Series([each[measure].corr(each["truth"]) for _, each in seeds])
                row[f"{experiment} ↑"] = summary(pearson, ".3f")
                paper = f"{_PAPER[measure][index]:.3f}" if measure in _PAPER else ""
                row[f"{experiment} (paper's)"] = paper
            rows.append(row)
        return pd.DataFrame(rows)

    def draw(self, measured: pd.DataFrame, figure: "Figure") -> None:
        figure.set_size_inches(7.2, 3.6)
        titles = {_ERASURE: "Downstream accuracy", _GAUSSIANS: "Mutual information (nats)"}
        for index, (experiment, truth) in enumerate(titles.items()):
            points = measured[measured["experiment"] == experiment]
            axes = figure.add_subplot(1, 2, index + 1, xlabel=truth, ylabel="A_k", title=experiment)
            for measure, shape in zip(_A_K, "os^Dv", strict=True):
                axes.plot(points["truth"], points[measure], shape, markersize=2, label=measure)
        legend = figure.axes[0].get_legend_handles_labels()
        figure.legend(*legend, loc="outside lower center", ncols=3, frameon=False, markerscale=2.5)


def _record(experiment: str, truth: float, X: Array, Z: Array) -> dict[str, Any]:
    def k(share: float) -> int:
        return max(1, round(share * len(X)))

    for_ksg, for_degrees = map(k, _SHARES[experiment])
    changes = degree_changes(distances(X, "euclidean"), distances(Z, "euclidean"), for_degrees)
    return {
        "experiment": experiment,
        "truth": truth,
        "KSG": ksg(distances(X, "chebyshev"), distances(Z, "chebyshev"), for_ksg),
        **{f"degree, {name}": -change for name, change in changes.items()},
        **{name: alignment(X, Z, k(share)) for name, share in _A_K.items()},
    }
