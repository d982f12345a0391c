"""How well a continuous task can still be learnt."""

import numpy as np

import erasebench
from erasebench_plugins.metrics.instruments.probes import task_outcomes


class TaskMSE(erasebench.Metric):
    """Test error of the paper's MLP, trained for the task on the erased training rows."""

    name = "task-mse"
    heading = "MSE (y)"
    higher_is_better = False
    needs = ("task",)
    task_kinds = ("continuous",)

    def score(self, evaluation: erasebench.Evaluation) -> float:
        predicted, task, _ = task_outcomes(evaluation)
        return float(np.square(predicted - task.values).mean())
