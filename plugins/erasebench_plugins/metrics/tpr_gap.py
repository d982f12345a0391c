"""Equal opportunity: whether each class of the concept gets its true task label equally often.

A *group* is one class of the concept. The *probe* is a small network that is trained to predict the
task.
"""

import numpy as np

import erasebench
from erasebench_plugins.metrics.instruments.probes import predict_task
from erasebench_plugins.types import Array


class TPRGap(erasebench.Metric):
    """The root mean square, over task labels, of the gap in true-positive rate between groups.

    A label's gap is Σ over groups of |the group's rate − the overall rate|, which for two groups is
    their difference. It is undefined if a group has no test row with some label.
    """

    name = "tpr-gap"
    heading = "TPR gap"
    higher_is_better = False
    concept_kinds = ("categorical",)
    needs = ("task",)
    task_kinds = ("categorical",)
    citation = "De-Arteaga et al. 2019, arXiv:1901.09451; Han et al. 2022, arXiv:2205.01876."

    def score(self, evaluation: erasebench.Evaluation) -> float:
        """Return the TPR gap of a probe that is trained for the task on the erased rows."""
        predicted, task, concept = predict_task(evaluation)
        return tpr_gap(predicted, task, concept)


def tpr_gap(predicted: Array, task: erasebench.Concept, concept: erasebench.Concept) -> float:
    """Return the root mean square, over task labels, of the groups' gap in true-positive rate.

    The groups are the concept's classes. Task labels that no row has are left out.
    """
    # Both tables have a row for each task label, and a column for each group.
    counts = np.zeros((len(task.classes), len(concept.classes)))
    hits = np.zeros_like(counts)
    np.add.at(counts, (task.values, concept.values), 1)
    np.add.at(hits, (task.values, concept.values), predicted == task.values)

    label_occurs = counts.sum(axis=1) > 0
    empty_pairs = np.argwhere((counts == 0) & label_occurs[:, None])
    if len(empty_pairs):
        label, group = empty_pairs[0]
        raise erasebench.Undefined(
            f"It is undefined, since the group {concept.classes[group]!r} has no test row with the "
            f"task label {task.classes[label]!r}."
        )
    counts = counts[label_occurs]
    hits = hits[label_occurs]
    overall_rates = hits.sum(axis=1, keepdims=True) / counts.sum(axis=1, keepdims=True)
    gap_by_label = np.abs(hits / counts - overall_rates).sum(axis=1)
    return float(np.sqrt(np.square(gap_by_label).mean()))
