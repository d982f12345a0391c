"""Helpers that score given vectors with the built-in metrics, as a run would after a fit."""

import numpy as np

import erasebench
from erasebench.contracts.metric import Part
from erasebench.registry import Registry

REGISTRY = Registry()


def make_built_in(role, name, **parameters):
    """Return a new instance of a built-in, such as `make_built_in("attacker", "linear")`."""
    return REGISTRY.get(role, name).item(**parameters)


def make_evaluation(X, Z, labels, *, attackers=None, seed=0, groups=None):
    """Return the Evaluation that metrics get for an eraser's input X and its output Z.

    The first half of the rows are train rows, the third quarter validation rows, and the last
    quarter test rows. By default, all built-in attackers take part.
    """
    concept = labels if isinstance(labels, erasebench.Concept) else erasebench.Concept(labels)
    parts = []
    for rows in np.split(np.arange(len(X)), [len(X) // 2, 3 * len(X) // 4]):
        part_groups = None if groups is None else groups[rows]
        parts.append(
            Part(X=X[rows], Z=Z[rows], concept=concept[rows], task=None, groups=part_groups)
        )
    train, validation, test = parts
    if attackers is None:
        attackers = [offer.item() for offer in REGISTRY.all("attacker")]
    return erasebench.Evaluation(
        train=train,
        holdout=validation,
        test=test,
        transform=np.copy,
        vocabulary=None,
        fit_seconds=0,
        seed=seed,
        device="cpu",
        attackers={attacker.name: attacker for attacker in attackers},
    )


def measure(metric, evaluation):
    """Return the score that the built-in metric of this name gives to the evaluation."""
    return make_built_in("metric", metric).score(evaluation)


def leakage(Z, labels, **options):
    """Return how much of the labels leaks from Z. The options are those of `make_evaluation`."""
    return measure("leakage", make_evaluation(Z, Z, labels, **options)).value


def retention(X, Z, labels):
    """Return how well Z keeps the neighbours that the rows have in X."""
    return measure("retention", make_evaluation(X, Z, labels)).value


def rotation(width, seed=0):
    """Return a random orthogonal matrix."""
    return np.linalg.qr(np.random.default_rng(seed).normal(size=(width, width))).Q
