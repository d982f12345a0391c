"""The attacker that anyone gets in one line of scikit-learn."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

import erasebench
from erasebench_plugins.audit.answers import Answer, AnsweringAttacker
from erasebench_plugins.audit.predictions import IMPOSSIBLE_LOG_ODDS
from erasebench_plugins.types import Array

# Above this many rows, scikit-learn by default sets some aside to stop early.
_EARLY_STOPPING_ROWS = 10_000


class Boosting(AnsweringAttacker):
    """scikit-learn's histogram gradient boosting at its defaults, on the columns as they are.

    Only its decision differs from the stock model's: classes count equally, however rare they are.
    """

    name = "boosting"
    is_for_tables = True

    def answer(self, attack: erasebench.Attack) -> Answer:
        """Fit a classifier, or a regressor for each dimension, and guess the unlabelled rows."""
        concept = attack.concept
        if concept.kind == "categorical":
            log_odds = _predict_log_odds(attack)
            return Answer(log_odds.argmax(axis=1), log_odds)
        label_columns = concept.values.reshape(len(concept), -1).T
        guesses = np.column_stack([_predict_numbers(attack, labels) for labels in label_columns])
        return Answer(guesses.reshape(-1, *concept.shape[1:]))


def _predict_numbers(attack: erasebench.Attack, labels: Array) -> Array:
    """Regress on one number for each labelled row, and return the unlabelled rows' predictions."""
    labelled, unlabelled = attack.raw
    # The model keeps its gradients in float32. Scaled to [0, 1], labels in any unit cannot
    # overflow.
    scaled_labels = (labels - labels.min()) / (np.ptp(labels) or 1)
    model = HistGradientBoostingRegressor(random_state=attack.seed).fit(labelled, scaled_labels)
    return np.asarray(model.predict(unlabelled) * np.ptp(labels) + labels.min())


def _predict_log_odds(attack: erasebench.Attack) -> Array:
    """Return log-odds for each unlabelled row and class, as if all classes were equally common."""
    labelled, unlabelled = attack.raw
    codes = attack.concept.values
    present_classes, class_sizes = np.unique(codes, return_counts=True)
    # The rows that the model sets aside are stratified, which takes two rows of each class.
    stops_early = len(codes) > _EARLY_STOPPING_ROWS and class_sizes.min() > 1
    model = HistGradientBoostingClassifier(early_stopping=stops_early, random_state=attack.seed)
    probabilities = model.fit(labelled, codes).predict_proba(unlabelled)
    log_odds = np.full((len(unlabelled), len(attack.concept.classes)), IMPOSSIBLE_LOG_ODDS)
    # Dividing by the class sizes takes out the prior. The lower bound keeps the logarithm finite.
    log_odds[:, present_classes] = np.log(np.maximum(probabilities, 1e-300) / class_sizes)
    return log_odds
