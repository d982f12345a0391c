"""Measure how well a small network, the KRaM paper's *probe*, predicts a categorical concept."""

import numpy as np

import erasebench
from erasebench_plugins.metrics.instruments.probes import CLASSIFIER_EPOCHS, run_probe
from erasebench_plugins.types import Count


class ProbeAccuracy(erasebench.Metric):
    """Test accuracy of an MLP that predicts the concept, trained on the erased train rows.

    The defaults are the KRaM authors'. That probe is weak, and a tiny or huge output stalls it, so
    a low value does not prove erasure. If the dataset names `probed_classes`, only those count.

    Args:
        epochs: the most passes over the train rows.
        standardise: standardise each column first, so that the output's scale cannot matter.
    """

    name = "probe-accuracy"
    heading = "Acc. (a)"
    higher_is_better = False
    number_format = ".1%"
    concept_kinds = ("categorical",)
    citation = "Basu Roy Chowdhury et al. 2023. arXiv:2312.00194."

    def __init__(self, epochs: Count = CLASSIFIER_EPOCHS, standardise: bool = False):
        self.epochs = epochs
        self.standardise = standardise

    def score(self, evaluation: erasebench.Evaluation) -> float:
        """Train the probe on the probed classes, and return its accuracy on their test rows."""
        train = evaluation.train.concept
        test = evaluation.test.concept
        probed_classes = evaluation.probed_classes or train.classes
        probed_codes = [code for code, name in enumerate(train.classes) if name in probed_classes]
        guesses = run_probe(
            evaluation,
            train.values,
            epochs=self.epochs,
            standardise=self.standardise,
            rows=np.isin(train.values, probed_codes),
        )
        is_right = guesses == test.values
        return float(is_right[np.isin(test.values, probed_codes)].mean())
