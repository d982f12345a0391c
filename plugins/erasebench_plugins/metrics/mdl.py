"""Measure how many bits it takes to send the classes to someone who has the erased vectors."""

import warnings
from collections.abc import Callable
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

import erasebench
from erasebench_plugins.audit.views import prepare_attack
from erasebench_plugins.types import Array

# The labels are sent in blocks, which end at these shares of the rows.
_BLOCK_ENDS = np.array([0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.25, 12.5, 25, 50, 100]) / 100
# The probe is a classifier that is trained on the earlier blocks. Each block is coded by mixtures
# of the probe and the class frequencies, with these weights on the probe. The receiver, too, can
# learn which mixture is best.
_PROBE_WEIGHTS = np.array([0, 0.25, 0.5, 0.75, 0.9, 0.99, 0.999])[:, None]


class MDL(erasebench.Metric):
    """The online code length of the test rows' classes, in bits per row.

    Labels are sent in growing blocks, each coded by a probe trained on all before it. If the
    vectors reveal nothing, this is the entropy of the classes: 1 for two of equal size.

    Args:
        probe: logistic regression, or scikit-learn's MLP, which is slower.
    """

    name = "mdl"
    heading = "MDL"
    higher_is_better = True
    number_format = ".2f"
    concept_kinds = ("categorical",)
    citation = "Voita and Titov 2020. arXiv:2003.12298."

    def __init__(self, probe: Literal["linear", "mlp"] = "linear"):
        self.probe = probe

    def score(self, evaluation: erasebench.Evaluation) -> float:
        """Return the online code length of the test rows' classes, divided by their number."""
        # The validation rows serve only to standardise the test rows, as for an attacker.
        validation = evaluation.holdout
        _, Z = prepare_attack(
            validation.Z, evaluation.test.Z, validation.concept, evaluation.seed, device="cpu"
        ).standardised
        classes, codes = np.unique(evaluation.test.concept.values, return_inverse=True)

        def predict_block(start: int, end: int) -> Array:
            """Train on the rows before `start`, and return class probabilities up to `end`."""
            model: Any
            if self.probe == "linear":
                model = LogisticRegression(C=10 / Z.shape[1])
            else:
                model = MLPClassifier(random_state=evaluation.seed)
            with warnings.catch_warnings():
                # Early blocks are a few rows of many classes.
                warnings.simplefilter("ignore", ConvergenceWarning)
                warnings.simplefilter("ignore", UserWarning)
                model.fit(Z[:start], codes[:start])
            probabilities = np.zeros((end - start, len(classes)))
            probabilities[:, model.classes_] = model.predict_proba(Z[start:end])
            return probabilities

        return online_code_length(codes, len(classes), predict_block) / len(codes)


def online_code_length(
    codes: Array, n_classes: int, predict_block: Callable[[int, int], Array]
) -> float:
    """Return the number of bits that it takes to send the class codes in growing blocks.

    `predict_block(start, end)` gives each class's probability for the rows from `start` to `end`,
    from a probe that knows only the earlier rows. The first block is sent without any probe.
    """
    block_ends = np.unique(np.maximum(np.round(_BLOCK_ENDS * len(codes)).astype(int), 1))
    bits = block_ends[0] * np.log2(n_classes)
    for start, end in pairwise(block_ends):
        block = codes[start:end]
        counts_so_far = np.bincount(codes[:start], minlength=n_classes)
        # `by_frequency` and `by_probe` each hold the probability of every row's true class.
        by_frequency = ((counts_so_far + 1) / (start + n_classes))[block]
        if np.count_nonzero(counts_so_far) > 1:
            by_probe = predict_block(start, end)[np.arange(len(block)), block]
        else:  # No probe can be trained on a single class.
            by_probe = by_frequency
        mixtures = _PROBE_WEIGHTS * by_probe + (1 - _PROBE_WEIGHTS) * by_frequency
        log_likelihoods = np.log2(mixtures).sum(axis=1)
        # Average the mixtures' likelihoods. An overconfident probe then costs a few bits, not many.
        bits -= np.logaddexp2.reduce(log_likelihoods) - np.log2(len(_PROBE_WEIGHTS))
    return float(bits)
