"""The synthetic data that checks run on."""

from dataclasses import dataclass

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.concept import Concept

ROWS = 240
WIDTH = 64


@dataclass(frozen=True)
class Sample:
    """Synthetic vectors, with labels of every kind. The vectors predict all the labels."""

    X: Array
    #: The concepts of each kind. There are two categorical ones, with two and with three classes.
    concepts: dict[str, list[Concept]]
    #: A task with two classes.
    task: Concept
    #: A 0 or 1 for each of three identity groups, for the methods that find such groups.
    groups: Concept


def make_sample() -> Sample:
    """Return the same sample on every call: noise, shifted by four causes that give the labels."""
    rng = np.random.default_rng(0)
    # The first three causes give the concepts and the groups, and the fourth gives the task.
    causes = rng.uniform(size=(ROWS, 4))
    X = rng.normal(size=(ROWS, WIDTH)) + causes @ rng.normal(size=(4, WIDTH))
    two_classes = Concept(causes[:, 0] > 0.5, "categorical")
    three_classes = Concept((3 * causes[:, 0]).astype(int), "categorical")
    return Sample(
        X=X.astype(np.float32),
        concepts={
            "categorical": [two_classes, three_classes],
            "continuous": [Concept(causes[:, 0], "continuous")],
            "vector": [Concept(causes[:, :3], "vector")],
        },
        task=Concept(causes[:, 3] > 0.5),
        groups=Concept(causes[:, :3] > 0.5, "vector"),
    )
