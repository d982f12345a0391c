"""The made-up data that checks run on."""

from dataclasses import dataclass

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.concept import Concept

ROWS = 240
WIDTH = 64


@dataclass(frozen=True)
class Sample:
    """Made-up vectors, with labels of every kind that can be read from them."""

    X: Array
    #: The concepts of each kind. There are two categorical ones, with two and with three classes.
    concepts: dict[str, list[Concept]]
    #: A task with two classes.
    task: Concept
    #: What a finder looks for: a 0 or 1 for each of three groups.
    groups: Concept


def make_sample() -> Sample:
    """Return the same sample on every call: noise, shifted by four causes that give the labels."""
    rng = np.random.default_rng(0)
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
