"""What a check is, and the made-up data that checks run on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.concept import KINDS, Concept

ROWS, WIDTH = 240, 64


@dataclass(frozen=True)
class Check:
    name: str
    #: Returns what is wrong, if anything is.
    run: Callable[[], str | None]
    fix: str
    #: No later check can pass unless this one does.
    is_basic: bool = False


def sample() -> tuple[Array, dict[str, list[Concept]], Concept]:
    """Vectors, concepts of each kind that shift them, and a task."""
    rng = np.random.default_rng(0)
    causes = rng.uniform(size=(ROWS, 4))
    X = rng.normal(size=(ROWS, WIDTH)) + causes @ rng.normal(size=(4, WIDTH))
    labels = (
        [causes[:, 0] > 0.5, (3 * causes[:, 0]).astype(int)],
        [causes[:, 0]],
        [causes[:, :3]],
    )
    concepts = {
        str(kind): [Concept(each, kind) for each in forms]
        for kind, forms in zip(KINDS, labels, strict=True)
    }
    return X.astype(np.float32), concepts, Concept(causes[:, 3] > 0.5)
