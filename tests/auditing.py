"""Audit given vectors with the built-in metrics, as a cell would."""

import numpy as np

import erasebench
from erasebench.contracts.metric import Part
from erasebench.registry import Registry

REGISTRY = Registry()


def made(role, name, **parameters):
    return REGISTRY.get(role, name).item(**parameters)


def audited(X, Z, labels, *, attackers=None, seed=0, groups=None):
    """Half of the rows for training, a quarter for holdout and the last quarter for test."""
    concept = labels if isinstance(labels, erasebench.Concept) else erasebench.Concept(labels)
    train, holdout, test = (
        Part(
            X=X[rows],
            Z=Z[rows],
            concept=concept[rows],
            task=None,
            groups=None if groups is None else groups[rows],
        )
        for rows in np.split(np.arange(len(X)), [len(X) // 2, 3 * len(X) // 4])
    )
    if attackers is None:
        attackers = [e.item() for e in REGISTRY.all("attacker")]
    return erasebench.Evaluation(
        train=train,
        holdout=holdout,
        test=test,
        transform=np.copy,
        vocabulary=None,
        fit_seconds=0,
        seed=seed,
        device="cpu",
        attackers={attacker.name: attacker for attacker in attackers},
    )


def measure(metric, evaluation):
    return made("metric", metric).score(evaluation)


def leakage(Z, labels, **options):
    return measure("leakage", audited(Z, Z, labels, **options)).value


def retention(X, Z, labels):
    return measure("retention", audited(X, Z, labels)).value


def rotation(width, seed=0):
    return np.linalg.qr(np.random.default_rng(seed).normal(size=(width, width))).Q
