"""How well a categorical task can still be learnt."""

import erasebench
from erasebench_plugins.metrics.instruments.probes import task_outcomes


class TaskAccuracy(erasebench.Metric):
    """Test accuracy of the paper's MLP, trained for the task on the erased training rows."""

    name = "task-accuracy"
    heading = "Acc. (y)"
    higher_is_better = True
    number_format = ".1%"
    needs = ("task",)
    task_kinds = ("categorical",)

    def score(self, evaluation: erasebench.Evaluation) -> float:
        predicted, task, _ = task_outcomes(evaluation)
        return float((predicted == task.values).mean())
