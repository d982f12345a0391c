"""Whether the erased rows cluster by the task."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import erasebench
from erasebench_plugins.metrics.instruments.searching import SearchMetric, directions

_MOST_LABELS, _MOST_ROWS = 256, 10_000


class TaskARI(SearchMetric):
    """The adjusted Rand index of the task against as many k-means clusters of the test rows.

    Rows are centred and of length 1. Beyond 256 task labels or 10,000 rows it takes a sample.
    """

    name = "task-ari"
    heading = "ARI"
    citation = "Lawrence Hubert, Phipps Arabie 1985. Comparing partitions. J. of Classification 2."

    def score(self, evaluation: erasebench.Evaluation) -> float:
        task, rng = evaluation.test.task, np.random.default_rng(evaluation.seed)
        assert task is not None  # `needs` sees to that.
        chosen = rng.permutation(np.unique(task.values[task.known]))[:_MOST_LABELS]
        rows = rng.permutation(np.flatnonzero(np.isin(task.values, chosen)))[:_MOST_ROWS]
        if (count := len(np.unique(task.values[rows]))) < 2:
            raise erasebench.Undefined("The test rows have fewer than two task labels.")
        model = KMeans(count, n_init=3, random_state=evaluation.seed)
        with warnings.catch_warnings(action="ignore"):  # Of fewer distinct rows than clusters.
            clusters = model.fit_predict(directions(evaluation.test.Z[rows]))
        return float(adjusted_rand_score(task.values[rows], clusters))
