"""Measure whether the erased rows cluster by the task."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import erasebench
from erasebench_plugins.metrics.instruments.cosine_search import SearchMetric, centred_unit_rows

_MOST_LABELS = 256
_MOST_ROWS = 10_000


class TaskARI(SearchMetric):
    """The adjusted Rand index of the task labels against k-means clusters of the test rows.

    There is one cluster for each label. Rows are centred and scaled to length 1. Beyond 256 task
    labels or 10,000 rows it takes a sample.
    """

    name = "task-ari"
    heading = "ARI"
    citation = "Lawrence Hubert, Phipps Arabie 1985. Comparing partitions. J. of Classification 2."

    def score(self, evaluation: erasebench.Evaluation) -> float:
        """Cluster a sample of the test rows, and compare the clusters with the task's labels."""
        task = evaluation.test.task
        assert task is not None  # `SearchMetric` has "task" in its `needs`.
        rng = np.random.default_rng(evaluation.seed)
        sampled_labels = rng.permutation(np.unique(task.values[task.known]))[:_MOST_LABELS]
        rows = rng.permutation(np.flatnonzero(np.isin(task.values, sampled_labels)))[:_MOST_ROWS]
        labels = task.values[rows]
        n_labels = len(np.unique(labels))
        if n_labels < 2:
            raise erasebench.Undefined("The test rows have fewer than two task labels.")
        model = KMeans(n_labels, n_init=3, random_state=evaluation.seed)
        # There may be fewer distinct rows than clusters.
        with warnings.catch_warnings(action="ignore"):
            clusters = model.fit_predict(centred_unit_rows(evaluation.test.Z[rows]))
        return float(adjusted_rand_score(labels, clusters))
