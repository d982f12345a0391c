"""A bias subspace that learns from a few labels."""

from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

import erasebench
from erasebench_plugins.finders.standardising import Standardiser
from erasebench_plugins.identities.terms import bias_directions, terms_file
from erasebench_plugins.types import Array, Positive

# The prior of the standardised subspace activation's weight: its mean, and its variance.
_SLOPE, _SLOPE_VARIANCE = 2.0, 1.0
# A group with no positive among the labels is rare, so it is present only this far above the mean.
_RARE = 2.0


class AdaptedSubspace(erasebench.Finder):
    """A class-weighted logistic regression whose prior is centred on the bias subspace.

    With no label of a group it ranks rows as `bias-subspace` does, and with many as `cav` does.

    Args:
        terms: as for `bias-subspace`.
        inverse_penalty: the prior variance of each standardised column's weight.
    """

    name = "adapted-subspace"
    threshold = 0.0

    def __init__(self, terms: str | None = None, inverse_penalty: Positive = 0.01):
        self.terms = terms
        self.inverse_penalty = inverse_penalty

    def fit(self, search: erasebench.Search) -> None:
        self._standardise = Standardiser(search)
        rows, X = np.vstack([search.X, search.unlabelled]), self._standardise(search.X)
        self._mean = rows.mean(axis=0)
        self._directions = {
            group: direction / ((rows @ direction).std() or 1.0)
            for group, direction in bias_directions(search, terms_file(self.terms)).items()
        }
        # Each holds the bias, the subspace's weight, and those of the columns.
        prior = np.r_[0.0, _SLOPE, np.zeros(X.shape[1])]
        variances = np.r_[100.0, _SLOPE_VARIANCE, np.full(X.shape[1], self.inverse_penalty)]
        unlabelled = np.concatenate([[-_SLOPE * _RARE], prior[1:]])
        self._weights: dict[str, Array] = dict.fromkeys(self._directions, unlabelled)
        for group, labels in search.labels.items():
            features = np.column_stack([np.ones(len(X)), self._along(group, search.X), X])
            self._weights[group] = _most_probable(features, labels, prior, variances)

    def activations(self, X: Array) -> dict[str, Array]:
        columns = self._standardise(X)
        return {
            group: w[0] + w[1] * self._along(group, X) + columns @ w[2:]
            for group, w in self._weights.items()
        }

    def sources(self) -> list[Path]:
        return [terms_file(self.terms)]

    def _along(self, group: str, X: Array) -> Array:
        return np.asarray((X - self._mean) @ self._directions.get(group, np.zeros(X.shape[1])))


def _most_probable(features: Array, labels: Array, prior: Array, variances: Array) -> Array:
    weights, scales = 0.5 / np.where(labels, labels.mean(), 1 - labels.mean()), np.sqrt(variances)

    def objective(steps: Array) -> tuple[float, Array]:
        logits = features @ (prior + scales * steps)
        loss = weights @ (np.logaddexp(0, logits) - labels * logits) + steps @ steps / 2
        return loss, scales * ((weights * (expit(logits) - labels)) @ features) + steps

    found = minimize(objective, np.zeros(len(prior)), jac=True, method="L-BFGS-B")
    return np.asarray(prior + scales * found.x)
