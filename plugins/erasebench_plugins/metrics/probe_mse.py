"""Measure how well a small network, the KRaM paper's *probe*, predicts a number or a vector."""

import numpy as np

import erasebench
from erasebench_plugins.metrics.instruments.probes import (
    REGRESSOR_EPOCHS,
    run_probe,
    score_by_dimension,
)
from erasebench_plugins.types import Count


class ProbeMSE(erasebench.Metric):
    """Test error of an MLP that regresses the concept; for a vector, one MLP per dimension.

    The defaults are the KRaM authors'. Guessing the mean gives the concept's variance, so an error
    above that shows only that the probe failed.

    Args:
        epochs: the most passes over the train rows.
        standardise: standardise each column first, so that the output's scale cannot matter.
    """

    name = "probe-mse"
    heading = "MSE (a)"
    higher_is_better = True
    concept_kinds = ("continuous", "vector")
    citation = "Basu Roy Chowdhury et al. 2023. arXiv:2312.00194."

    def __init__(self, epochs: Count = REGRESSOR_EPOCHS, standardise: bool = False):
        self.epochs = epochs
        self.standardise = standardise

    def score(self, evaluation: erasebench.Evaluation) -> float | dict[str, float]:
        """Train a probe for each dimension, and return its mean squared error on the test rows."""
        # Each row of these two matrices holds one dimension of the concept.
        train_labels = np.atleast_2d(evaluation.train.concept.values.T)
        test_labels = np.atleast_2d(evaluation.test.concept.values.T)
        guesses = [
            run_probe(evaluation, labels, epochs=self.epochs, standardise=self.standardise)
            for labels in train_labels
        ]
        errors = np.square(test_labels - guesses).mean(axis=1)
        return score_by_dimension(evaluation.test.concept, errors.tolist())
