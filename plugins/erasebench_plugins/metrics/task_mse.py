"""Measure how well the KRaM paper's probe learns a continuous task from the erased rows.

The probe is scikit-learn's MLP, with the settings of Basu Roy Chowdhury et al. 2023.
"""

import numpy as np

import erasebench
from erasebench_plugins.metrics.instruments.probes import predict_task


class TaskMSE(erasebench.Metric):
    """Test error of the paper's MLP, trained for the task on the erased train rows."""

    name = "task-mse"
    heading = "MSE (y)"
    higher_is_better = False
    needs = ("task",)
    task_kinds = ("continuous",)

    def score(self, evaluation: erasebench.Evaluation) -> float:
        """Return the probe's mean squared error on the test rows that have a task label."""
        predicted, task, _ = predict_task(evaluation)
        return float(np.square(predicted - task.values).mean())
