"""Measure how well the KRaM paper's probe learns a categorical task from the erased rows.

The probe is scikit-learn's MLP, with the settings of Basu Roy Chowdhury et al. 2023.
"""

import erasebench
from erasebench_plugins.metrics.instruments.probes import predict_task


class TaskAccuracy(erasebench.Metric):
    """Test accuracy of the paper's MLP, trained for the task on the erased train rows."""

    name = "task-accuracy"
    heading = "Acc. (y)"
    higher_is_better = True
    number_format = ".1%"
    needs = ("task",)
    task_kinds = ("categorical",)

    def score(self, evaluation: erasebench.Evaluation) -> float:
        """Return the share of the test rows with a task label that the probe gets right."""
        predicted, task, _ = predict_task(evaluation)
        return float((predicted == task.values).mean())
