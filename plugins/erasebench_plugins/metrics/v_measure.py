"""Measure whether the erased rows still cluster by class."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import v_measure_score

import erasebench
from erasebench_plugins.numerics.scaling import standardise_jointly


class VMeasure(erasebench.Metric):
    """The agreement of the classes with k-means clusters of the erased test rows, one per class.

    It is 1 if they match under some renaming. A low value does not prove erasure.
    """

    name = "v-measure"
    heading = "V"
    higher_is_better = False
    number_format = ".2f"
    concept_kinds = ("categorical",)
    citation = "Rosenberg and Hirschberg 2007. V-Measure. EMNLP-CoNLL."

    def score(self, evaluation: erasebench.Evaluation) -> float:
        """Cluster the erased test rows, and return the V-measure against their classes."""
        labels = evaluation.test.concept.values
        if not np.ptp(labels):
            raise erasebench.Undefined("The test rows are all of one class.")
        model = KMeans(len(np.unique(labels)), n_init=3, random_state=evaluation.seed)
        with warnings.catch_warnings():
            # There may be fewer distinct rows than classes.
            warnings.simplefilter("ignore", ConvergenceWarning)
            # Columns in very different units are rescaled, or distances would see only the largest.
            Z = standardise_jointly(evaluation.evened(evaluation.test).Z)
            clusters = model.fit_predict(Z.astype(np.float32))
        return float(v_measure_score(labels, clusters))
