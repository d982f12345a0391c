"""Test whether A_k tracks how much information an output keeps (KRaM paper, Figure 2, Table 4).

A_k is the share of a row's k nearest neighbours in the input that it keeps in the output. The KRaM
paper (Basu Roy Chowdhury et al. 2023) compares it with two rivals. *KSG* is the estimate of mutual
information by Kraskov, Stögbauer and Grassberger. The *degree* measures say how much each row's
number of edges changes in the graph of nearest neighbours.

Each measure is correlated with a known truth in two experiments:

- *Erasure* removes directions one by one. The truth is the accuracy of a classifier on the rest.
- *Gaussians* samples two correlated numbers. The truth is their mutual information.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import numpy as np
import pandas as pd
from pydantic import Field
from sklearn.linear_model import LogisticRegression

import erasebench
from erasebench_plugins.metrics.alignment import alignment
from erasebench_plugins.studies.kram_paper import KRAM_PAPER, Record, Rows
from erasebench_plugins.studies.rival_measures import degree_changes, distances, ksg
from erasebench_plugins.studies.seed_summary import format_mean
from erasebench_plugins.types import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ERASURE = "Erasure"
_GAUSSIANS = "Gaussians"
_RIVAL_MEASURES = ("KSG", "degree, KL", "degree, L2", "degree, L1")
#: The name of each version of A_k, and its k as a share of the rows.
_A_K_SHARES = {f"A_k, k = {share:.0%} of n": share for share in (0.01, 0.1, 0.25, 0.5, 0.75)}
#: The correlations in the paper's Table 4.
_PAPER_CORRELATIONS = {
    "KSG": {_ERASURE: 0.965, _GAUSSIANS: 0.989},
    "degree, KL": {_ERASURE: 0.874, _GAUSSIANS: 0.490},
    "degree, L2": {_ERASURE: 0.865, _GAUSSIANS: 0.458},
    "degree, L1": {_ERASURE: 0.905, _GAUSSIANS: 0.564},
    "A_k, k = 50% of n": {_ERASURE: 0.994, _GAUSSIANS: 0.969},
}
# The paper's k for the rival measures in each experiment, as a share of the rows.
_KSG_SHARES = {_ERASURE: 0.1, _GAUSSIANS: 0.0002}
_DEGREE_SHARES = {_ERASURE: 0.001, _GAUSSIANS: 0.002}


class AlignmentMeasures(erasebench.Study):
    """A_k against downstream accuracy, KSG and the degree measures (Figure 2, Table 4).

    Args:
        rows: how many rows the measures are taken on. The same number of other rows train the
            classifier.
        width: the width of the uniform vectors, from which one principal direction after another
            is removed.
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

    def measure(self, seed: int) -> Iterator[Record]:
        """Yield a record of the truth and all measures, for each step of the two experiments."""
        rng = np.random.default_rng(seed)
        X = rng.uniform(-1, 1, (2 * self.rows, self.width))
        # The paper multiplies by two random matrices, whose product is one vector.
        y = X @ rng.standard_normal(self.width) > 0
        directions = np.linalg.svd(X, full_matrices=False).Vh
        train = slice(self.rows)
        test = slice(self.rows, None)
        # With fewer rows than columns, there are only as many directions as rows.
        for n_removed in range(1, len(directions)):
            remaining = directions[n_removed:]
            Z = X @ remaining.T @ remaining
            accuracy = LogisticRegression().fit(Z[train], y[train]).score(Z[test], y[test])
            yield _take_measures(_ERASURE, float(accuracy), X[test], Z[test])

        for correlation in np.linspace(0, 0.95, 20):
            x, noise = rng.standard_normal((2, self.rows, 1))
            z = correlation * x + np.sqrt(1 - correlation**2) * noise
            mutual_information = -np.log(1 - correlation**2) / 2
            yield _take_measures(_GAUSSIANS, mutual_information, x, z)

    def table(self, measured: pd.DataFrame) -> pd.DataFrame:
        """Return each measure's correlation with each experiment's truth, beside the paper's."""
        table_rows = []
        for measure_name in (*_RIVAL_MEASURES, *_A_K_SHARES):
            row = {"Measure": measure_name}
            for experiment in (_ERASURE, _GAUSSIANS):
                by_seed = measured[measured["experiment"] == experiment].groupby("seed")
                correlations = [steps[measure_name].corr(steps["truth"]) for _, steps in by_seed]
                row[f"{experiment} ↑"] = format_mean(pd.Series(correlations), ".3f")
                paper_value = ""
                if measure_name in _PAPER_CORRELATIONS:
                    paper_value = f"{_PAPER_CORRELATIONS[measure_name][experiment]:.3f}"
                row[f"{experiment} (paper's)"] = paper_value
            table_rows.append(row)
        return pd.DataFrame(table_rows)

    def draw(self, measured: pd.DataFrame, figure: "Figure") -> None:
        """Plot each version of A_k against the truth, in one panel for each experiment."""
        figure.set_size_inches(7.2, 3.6)
        x_labels = {_ERASURE: "Downstream accuracy", _GAUSSIANS: "Mutual information (nats)"}
        for panel, (experiment, x_label) in enumerate(x_labels.items(), start=1):
            points = measured[measured["experiment"] == experiment]
            axes = figure.add_subplot(1, 2, panel, xlabel=x_label, ylabel="A_k", title=experiment)
            for name, marker in zip(_A_K_SHARES, "os^Dv", strict=True):
                axes.plot(points["truth"], points[name], marker, markersize=2, label=name)
        legend = figure.axes[0].get_legend_handles_labels()
        figure.legend(*legend, loc="outside lower center", ncols=3, frameon=False, markerscale=2.5)


def _take_measures(experiment: str, truth: float, X: Array, Z: Array) -> Record:
    """Return a record of the truth, and of each measure of how much `Z` keeps of `X`."""
    record: Record = {"experiment": experiment, "truth": truth}

    k = _count_neighbours(_KSG_SHARES[experiment], len(X))
    record["KSG"] = ksg(distances(X, "chebyshev"), distances(Z, "chebyshev"), k)

    k = _count_neighbours(_DEGREE_SHARES[experiment], len(X))
    changes = degree_changes(distances(X, "euclidean"), distances(Z, "euclidean"), k)
    for name, change in changes.items():
        record[f"degree, {name}"] = -change  # Negated, so that higher means more is kept.

    for name, share in _A_K_SHARES.items():
        record[name] = alignment(X, Z, _count_neighbours(share, len(X)))
    return record


def _count_neighbours(share: float, n_rows: int) -> int:
    """Return the k that is this share of the rows, but at least 1."""
    return max(1, round(share * n_rows))
