"""Score a finder by how well its activations match each group's labels.

A *finder* estimates a concept from few labels or none. For each row and each group, such as an
identity that a comment may mention, it gives an *activation*: a number that should be higher if the
row belongs to the group. The groups are the concept's dimensions, and `Z` holds the activations.
"""

import numpy as np
from sklearn.metrics import f1_score, roc_auc_score

import erasebench
from erasebench_plugins.audit.targets import column_correlations
from erasebench_plugins.types import Array


class _GroupMetric(erasebench.Metric):
    """The base of the metrics that score each group alone. A subclass writes `_score_group`."""

    higher_is_better = True
    number_format = ".2f"
    for_finders = True

    def _score_group(self, labels: Array, activations: Array, threshold: float | None) -> float:
        """Return one group's score, given the test rows' labels and activations for that group.

        A label is above 0 if the row is in the group. `threshold` is the activation above which the
        finder says so too, or None if the finder has no threshold.
        """
        raise NotImplementedError

    def score(self, evaluation: erasebench.Evaluation) -> dict[str, float]:
        """Return the score of each group, by its name."""
        concept = evaluation.test.concept
        groups = zip(concept.dimensions, concept.values.T, evaluation.test.Z.T, strict=True)
        return {
            name: self._score_group(labels, activations, evaluation.threshold)
            for name, labels, activations in groups
        }


class Pearson(_GroupMetric):
    """The correlation of a finder's activations with each group's labels. Constant ones score 0."""

    name = "pearson"
    heading = "Pearson r"

    def _score_group(self, labels: Array, activations: Array, threshold: float | None) -> float:
        """Return the correlation of the activations with the labels."""
        return float(column_correlations(labels, activations.astype(np.float64)))


class F1(_GroupMetric):
    """The F1 score of each group's positives, for a finder that has a threshold."""

    name = "f1"
    heading = "F1"

    def _score_group(self, labels: Array, activations: Array, threshold: float | None) -> float:
        """Return the F1 score of predicting that the rows above the threshold are in the group."""
        if threshold is None:
            raise erasebench.Undefined("It has no threshold.")
        return float(f1_score(labels > 0, activations > threshold))


class AUROC(_GroupMetric):
    """The chance that a row of the group gets a higher activation than a row outside it."""

    name = "auroc"
    heading = "AUROC"

    def _score_group(self, labels: Array, activations: Array, threshold: float | None) -> float:
        """Return the area under the ROC curve of the activations."""
        return float(roc_auc_score(labels, activations))
