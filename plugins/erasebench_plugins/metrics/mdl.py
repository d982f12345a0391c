"""How many bits it takes to send the labels to someone who has the erased vectors."""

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

_CUTS = np.array([0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.25, 12.5, 25, 50, 100]) / 100
# The probe's weights against the class frequencies. The decoder can learn which is best, too.
_TRUST = np.array([0, 0.25, 0.5, 0.75, 0.9, 0.99, 0.999])[:, None]


class MDL(erasebench.Metric):
    """The online code length of the test rows' classes, in bits per row.

    Labels are sent in growing blocks, each coded by a probe trained on all before it. With nothing
    to read, this is the entropy of the classes: 1 for two even ones.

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
        test, holdout, seed = evaluation.test, evaluation.holdout, evaluation.seed
        Z = prepare_attack(holdout.Z, test.Z, holdout.concept, seed, "cpu").standardised[1]
        classes, codes = np.unique(test.concept.values, return_inverse=True)

        def chances(sent: int, end: int) -> Array:
            model: Any = (
                LogisticRegression(C=10 / Z.shape[1])
                if self.probe == "linear"
                else MLPClassifier(random_state=seed)
            )
            with warnings.catch_warnings():
                # Early blocks are a few rows of many classes.
                warnings.simplefilter("ignore", ConvergenceWarning)
                warnings.simplefilter("ignore", UserWarning)
                model.fit(Z[:sent], codes[:sent])
            table = np.zeros((end - sent, len(classes)))
            table[:, model.classes_] = model.predict_proba(Z[sent:end])
            return table

        return online_code_length(codes, len(classes), chances) / len(codes)


def online_code_length(codes: Array, classes: int, chances: Callable[[int, int], Array]) -> float:
    """In bits. `chances(sent, end)` gives class probabilities for the rows from `sent` to `end`."""
    cuts = np.unique(np.maximum(np.round(_CUTS * len(codes)).astype(int), 1))
    bits = cuts[0] * np.log2(classes)
    for sent, end in pairwise(cuts):
        block, seen = codes[sent:end], np.bincount(codes[:sent], minlength=classes)
        usual = ((seen + 1) / (sent + classes))[block]
        can_train = np.count_nonzero(seen) > 1
        probed = chances(sent, end)[np.arange(len(block)), block] if can_train else usual
        # An even mixture of these codes: an overconfident probe then costs a few bits, not many.
        likelihoods = np.log2(_TRUST * probed + (1 - _TRUST) * usual).sum(axis=1)
        bits -= np.logaddexp2.reduce(likelihoods) - np.log2(len(_TRUST))
    return float(bits)
