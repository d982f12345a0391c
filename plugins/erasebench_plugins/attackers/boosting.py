"""The attacker that anyone gets in one line of scikit-learn."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

import erasebench
from erasebench_plugins.audit.answers import Answer, Answering
from erasebench_plugins.types import Array

# Above this many rows, scikit-learn sets some aside to stop early.
_EARLY_STOPPING_ROWS = 10_000


class Boosting(Answering):
    """scikit-learn's histogram gradient boosting at its defaults, on the columns as they are.

    Only its decision differs from the stock model's: classes count equally, however rare they are.
    """

    name = "boosting"
    is_for_tables = True

    def answer(self, attack: erasebench.Attack) -> Answer:
        if attack.concept.kind == "categorical":
            odds = _log_odds(attack)
            return Answer(odds.argmax(axis=1), odds)
        labelled, unlabelled = attack.raw
        guesses = [
            HistGradientBoostingRegressor(random_state=attack.seed)
            .fit(labelled, _in_unit_range(values))
            .predict(unlabelled)
            * np.ptp(values)
            + values.min()
            for values in attack.concept.values.reshape(len(labelled), -1).T
        ]
        return Answer(np.column_stack(guesses).reshape(-1, *attack.concept.shape[1:]))


def _in_unit_range(values: Array) -> Array:
    """The model keeps its gradients in float32, which labels in any unit must fit."""
    return np.asarray((values - values.min()) / (np.ptp(values) or 1))


def _log_odds(attack: erasebench.Attack) -> Array:
    (labelled, unlabelled), codes = attack.raw, attack.concept.values
    classes, counts = np.unique(codes, return_counts=True)
    # The rows that it sets aside are stratified, which takes two of each class.
    stops_early = len(codes) > _EARLY_STOPPING_ROWS and counts.min() > 1
    model = HistGradientBoostingClassifier(early_stopping=stops_early, random_state=attack.seed)
    probabilities = model.fit(labelled, codes).predict_proba(unlabelled)
    odds = np.full((len(unlabelled), len(attack.concept.classes)), -1e30)
    odds[:, classes] = np.log(np.maximum(probabilities, 1e-300) / counts)
    return odds
