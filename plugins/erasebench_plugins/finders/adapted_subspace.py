"""A finder that starts from lists of terms, and learns from a few labels.

A *finder* scores how much each row belongs to each identity group, such as women. `Search` is its
training data. The terms, such as "she", give each group a direction, as in the finder
`bias-subspace`. A group's logit is then

    intercept + slope · (standardised projection onto the direction) + weights · (standardised row)

A Gaussian prior holds the slope near 2 and the weights near 0, until the labels say otherwise.
"""

from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

import erasebench
from erasebench_plugins.finders.standardiser import Standardiser
from erasebench_plugins.identities.terms import bias_directions, find_terms_file
from erasebench_plugins.types import Array, Positive

_PRIOR_SLOPE = 2.0
_SLOPE_VARIANCE = 1.0
_INTERCEPT_VARIANCE = 100.0
#: A group with no positive among the labels is rare. It counts as present only in rows whose
#: projection lies this many standard deviations above the mean.
_RARE_GROUP_THRESHOLD = 2.0


class AdaptedSubspace(erasebench.Finder):
    """Starts from a list of each group's terms, and corrects that with any labelled texts.

    It is a class-weighted logistic regression whose prior is centred on the terms' direction. With
    no labels for a group, it ranks rows as `bias-subspace` does, and with many as `cav` does.

    Args:
        terms: a YAML file of terms, as {attribute: {group: [term, ...]}}. The default is the
            built-in lists of `bias-subspace`.
        inverse_penalty: the prior variance of each standardised column's weight.
    """

    name = "adapted-subspace"
    threshold = 0.0

    def __init__(self, terms: str | None = None, inverse_penalty: Positive = 0.01):
        self.terms = terms
        self.inverse_penalty = inverse_penalty

    def fit(self, search: erasebench.Search) -> None:
        """Fit a logistic regression for each labelled group. Other groups keep the prior."""
        self._standardise = Standardiser(search)
        train_rows = np.vstack([search.X, search.unlabelled])
        self._mean = train_rows.mean(axis=0)
        self._directions = {}
        for group, direction in bias_directions(search, find_terms_file(self.terms)).items():
            spread = (train_rows @ direction).std()
            self._directions[group] = direction / (spread or 1.0)

        # Each vector of weights holds the intercept, the slope, and then a weight for each column.
        n_labelled, width = search.X.shape
        prior_mean = np.r_[0.0, _PRIOR_SLOPE, np.zeros(width)]
        prior_variances = np.r_[
            _INTERCEPT_VARIANCE, _SLOPE_VARIANCE, np.full(width, self.inverse_penalty)
        ]
        without_labels = prior_mean.copy()
        # This intercept puts the logit's zero at the threshold for rare groups.
        without_labels[0] = -_PRIOR_SLOPE * _RARE_GROUP_THRESHOLD
        self._weights: dict[str, Array] = dict.fromkeys(self._directions, without_labels)

        columns = self._standardise(search.X)
        for group, labels in search.labels.items():
            projection = self._project(group, search.X)
            features = np.column_stack([np.ones(n_labelled), projection, columns])
            self._weights[group] = _fit_with_prior(features, labels, prior_mean, prior_variances)

    def activations(self, X: Array) -> dict[str, Array]:
        """Return, for each group that has terms or labels, the logit of each row."""
        columns = self._standardise(X)
        logits = {}
        for group, weights in self._weights.items():
            intercept, slope = weights[:2]
            logits[group] = intercept + slope * self._project(group, X) + columns @ weights[2:]
        return logits

    def sources(self) -> list[Path]:
        """Return the file of terms, so that results are computed again when it changes."""
        return [find_terms_file(self.terms)]

    def _project(self, group: str, X: Array) -> Array:
        """Return each row's standardised projection onto the group's direction.

        A group that has no terms has no direction, and gets zeros.
        """
        direction = self._directions.get(group, np.zeros(X.shape[1]))
        return np.asarray((X - self._mean) @ direction)


def _fit_with_prior(
    features: Array, labels: Array, prior_mean: Array, prior_variances: Array
) -> Array:
    """Return the most probable weights of a logistic regression under a Gaussian prior.

    The positive rows together count as much as the negative ones.
    """
    positive_share = labels.mean()
    row_weights = 0.5 / np.where(labels, positive_share, 1 - positive_share)
    prior_spreads = np.sqrt(prior_variances)

    def loss_and_gradient(offsets: Array) -> tuple[float, Array]:
        """Return the loss and its gradient at `offsets` standard deviations from the prior mean."""
        logits = features @ (prior_mean + prior_spreads * offsets)
        row_losses = np.logaddexp(0, logits) - labels * logits
        loss = row_weights @ row_losses + offsets @ offsets / 2
        errors = row_weights * (expit(logits) - labels)
        gradient = prior_spreads * (errors @ features) + offsets
        return loss, gradient

    solution = minimize(loss_and_gradient, np.zeros(len(prior_mean)), jac=True, method="L-BFGS-B")
    return np.asarray(prior_mean + prior_spreads * solution.x)
