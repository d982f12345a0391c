"""The KRaM paper's probe for a categorical concept."""

import warnings

from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import erasebench
from erasebench_plugins.common.types import Count


class ProbeAccuracy(erasebench.Metric):
    """Test accuracy of an MLP that predicts the concept, trained on the eraser's own rows.

    The defaults are the KRaM authors'. That probe is weak, and a tiny or huge output stalls it, so
    a low value does not prove erasure.

    Args:
        epochs: the most passes over the training rows.
        standardise: standardise each column first, so that the output's scale cannot matter.
    """

    name = "probe-accuracy"
    heading = "Acc. (a)"
    higher_is_better = False
    number_format = ".1%"
    concept_kinds = ("categorical",)
    citation = "Basu Roy Chowdhury et al. 2023. arXiv:2312.00194."

    def __init__(self, epochs: Count = 20, standardise: bool = False):
        self.epochs = epochs
        self.standardise = standardise

    def score(self, evaluation: erasebench.Evaluation) -> float:
        probe = MLPClassifier(max_iter=self.epochs, random_state=evaluation.seed)
        if self.standardise:
            probe = make_pipeline(StandardScaler(), probe)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # Stopping short is the protocol.
            probe.fit(evaluation.train.Z, evaluation.train.concept.values)
        return float(probe.score(evaluation.test.Z, evaluation.test.concept.values))
