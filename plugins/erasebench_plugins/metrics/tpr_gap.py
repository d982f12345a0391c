"""Equal opportunity: are the groups' true labels recognised equally often?"""

import numpy as np

import erasebench
from erasebench_plugins.metrics.instruments.probes import task_outcomes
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
        return tpr_gap(*task_outcomes(evaluation))


def tpr_gap(predicted: Array, task: erasebench.Concept, concept: erasebench.Concept) -> float:
    rows, hits = np.zeros((2, len(task.classes), len(concept.classes)))
    np.add.at(rows, (task.values, concept.values), 1)
    np.add.at(hits, (task.values, concept.values), predicted == task.values)
    tested = rows.sum(axis=1) > 0
    if len(empty := np.argwhere((rows == 0) & tested[:, None])):
        label, group = empty[0]
        raise erasebench.Undefined(
            f"It is undefined, since the group {concept.classes[group]!r} has no test row with the "
            f"task label {task.classes[label]!r}."
        )
    rows, hits = rows[tested], hits[tested]
    overall = hits.sum(axis=1, keepdims=True) / rows.sum(axis=1, keepdims=True)
    return float(np.sqrt(np.square(np.abs(hits / rows - overall).sum(axis=1)).mean()))
