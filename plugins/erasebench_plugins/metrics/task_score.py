"""Measure how well the task can still be learnt, by models that are trained to convergence."""

import numpy as np

import erasebench
from erasebench_plugins.attackers.linear import Linear
from erasebench_plugins.attackers.mlp import MLP
from erasebench_plugins.audit.guess_scores import score_guesses
from erasebench_plugins.audit.views import prepare_attack
from erasebench_plugins.types import Array

_FEWEST_ROWS = 8


class TaskScore(erasebench.Metric):
    """The task's test score, from 0 (chance) to 1: rescaled balanced accuracy, or R².

    A linear model and an MLP are retrained on the erased train rows, and validation rows choose
    between them. Unlike the KRaM paper's MLP, neither depends on the output's units.
    """

    name = "task-score"
    revision = 2
    heading = "Task"
    higher_is_better = True
    number_format = ".2f"
    needs = ("task",)

    def score(self, evaluation: erasebench.Evaluation) -> erasebench.Estimate:
        """Train both models, and return the test score of the one that validates better."""
        train_task = _require_usable(evaluation.train.task)
        validation_task = _require_usable(evaluation.holdout.task)
        test_task = _require_usable(evaluation.test.task)

        # Two attackers serve as the models, with the task where the concept would be.
        attack = prepare_attack(
            labelled=evaluation.train.Z[train_task.known],
            unlabelled=np.vstack([evaluation.holdout.Z, evaluation.test.Z]),
            concept=train_task[train_task.known],
            seed=evaluation.seed,
            device=evaluation.device,
        )
        guesses = {model.name: model.guess(attack) for model in (Linear(), MLP())}
        n_validation = len(validation_task)
        best_model = max(
            guesses, key=lambda name: _score_task(validation_task, guesses[name][:n_validation])
        )

        test_guesses = guesses[best_model][n_validation:]
        bootstrap_scores = evaluation.bootstrap(
            lambda rows: _score_task(test_task[rows], test_guesses[rows])
        )
        value = _score_task(test_task, test_guesses)
        return erasebench.Estimate(value, draws=bootstrap_scores, source=best_model)


def _require_usable(task: erasebench.Concept | None) -> erasebench.Concept:
    """Return one split's task, or raise `Undefined` if its labels are too few or all the same."""
    assert task is not None  # `TaskScore` has "task" in its `needs`.
    if task.known.sum() < _FEWEST_ROWS or not np.ptp(task.values[task.known], axis=0).any():
        raise erasebench.Undefined(
            f"Each split needs {_FEWEST_ROWS} rows with a task label, not all the same."
        )
    return task


def _score_task(task: erasebench.Concept, guesses: Array) -> float:
    """Return rescaled balanced accuracy or R², over the rows that have a task label."""
    truth = task.values[task.known]
    guesses = guesses[task.known]
    if not len(truth):
        return 0.0
    if task.kind == "categorical":
        return score_guesses(truth, guesses)
    variance = truth.var(axis=0).mean() or np.inf  # A resample's labels may all be the same.
    return float(1 - np.square(truth - guesses).mean() / variance)
