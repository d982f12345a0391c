"""How well a finder's activations match each group's labels."""

import numpy as np
from sklearn.metrics import f1_score, roc_auc_score

import erasebench
from erasebench_plugins.audit.targets import correlations
from erasebench_plugins.types import Array


class _GroupMetric(erasebench.Metric):
    higher_is_better = True
    number_format = ".2f"
    for_finders = True

    def _of_group(self, labels: Array, activations: Array, threshold: float | None) -> float:
        raise NotImplementedError

    def score(self, evaluation: erasebench.Evaluation) -> dict[str, float]:
        concept, activations = evaluation.test.concept, evaluation.test.Z
        columns = zip(concept.dimensions, concept.values.T, activations.T, strict=True)
        return {
            group: self._of_group(labels, column, evaluation.threshold)
            for group, labels, column in columns
        }


class Pearson(_GroupMetric):
    """The correlation of a finder's activations with each group's labels. Constant ones score 0."""

    name = "pearson"
    heading = "Pearson r"

    def _of_group(self, labels: Array, activations: Array, threshold: float | None) -> float:
        return float(correlations(labels, activations.astype(np.float64)))


class F1(_GroupMetric):
    """The F1 score of each group's positives, for a finder that has a threshold."""

    name = "f1"
    heading = "F1"

    def _of_group(self, labels: Array, activations: Array, threshold: float | None) -> float:
        if threshold is None:
            raise erasebench.Undefined("It has no threshold.")
        return float(f1_score(labels > 0, activations > threshold))


class AUROC(_GroupMetric):
    """The chance that a row of the group gets a higher activation than a row outside it."""

    name = "auroc"
    heading = "AUROC"

    def _of_group(self, labels: Array, activations: Array, threshold: float | None) -> float:
        return float(roc_auc_score(labels, activations))
