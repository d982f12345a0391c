"""How well the task can still be learnt, by models that are trained to convergence."""

import numpy as np

import erasebench
from erasebench_plugins.attackers.linear import Linear
from erasebench_plugins.attackers.mlp import MLP
from erasebench_plugins.audit.scoring import reading
from erasebench_plugins.audit.views import prepare_attack
from erasebench_plugins.types import Array

_FEWEST_ROWS = 8


class TaskScore(erasebench.Metric):
    """The task's test score, from 0 (guessing) to 1: rescaled balanced accuracy, or R².

    A linear model and an MLP are retrained on the erased training rows, and holdout rows choose
    between them. Unlike the paper's MLP, neither depends on the output's units.
    """

    name = "task-score"
    revision = 2
    heading = "Task"
    higher_is_better = True
    number_format = ".2f"
    needs = ("task",)

    def score(self, evaluation: erasebench.Evaluation) -> erasebench.Estimate:
        parts = (evaluation.train, evaluation.holdout, evaluation.test)
        train, holdout, test = (part.task for part in parts)
        assert train is not None  # `needs` sees to that.
        assert holdout is not None
        assert test is not None
        for task in (train, holdout, test):
            if task.known.sum() < _FEWEST_ROWS or not np.ptp(task.values[task.known], axis=0).any():
                raise erasebench.Undefined(
                    f"Each split needs {_FEWEST_ROWS} rows with a task label, not all the same."
                )
        attack = prepare_attack(
            evaluation.train.Z[train.known],
            np.vstack([evaluation.holdout.Z, evaluation.test.Z]),
            train[train.known],
            evaluation.seed,
            evaluation.device,
        )
        guesses = {model.name: model.guess(attack) for model in (Linear(), MLP())}
        name = max(guesses, key=lambda name: _skill(holdout, guesses[name][: len(holdout)]))
        guessed = guesses[name][len(holdout) :]
        draws = evaluation.bootstrap(lambda rows: _skill(test[rows], guessed[rows]))
        return erasebench.Estimate(_skill(test, guessed), draws=draws, source=name)


def _skill(task: erasebench.Concept, guessed: Array) -> float:
    truth, guessed = task.values[task.known], guessed[task.known]
    if not len(truth):
        return 0.0
    if task.kind == "categorical":
        return reading(truth, guessed)
    return float(1 - np.square(truth - guessed).mean() / (truth.var(axis=0).mean() or np.inf))
