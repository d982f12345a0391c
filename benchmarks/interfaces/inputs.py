"""Make up inputs that no code was tuned to. Another seed gives other ones."""

import numpy as np
import pandas as pd

from erasebench import Concept
from erasebench.arrays import Array

_ROWS_PER_TOPIC = 100
_WORDS = (
    "the a my our friend sister team garden kitchen letter window river went bought cooked found "
    "called watched early again quietly yesterday with after under and because new old small happy"
)


def embeddings(n_rows: int, width: int, seed: int) -> tuple[Array, Concept]:
    """Return float32 rows and two classes, which differ in mean, in spread and in their topics."""
    rng = np.random.default_rng(seed)
    n_topics = max(n_rows // _ROWS_PER_TOPIC, 10)
    topics = rng.integers(n_topics, size=n_rows)
    labels = (rng.random(n_rows) < rng.beta(1, 1, n_topics)[topics]).astype(int)
    X = rng.normal(size=(n_rows, width)) + rng.normal(size=(n_topics, width))[topics]
    X[labels == 1] *= rng.uniform(0.9, 1.1, width)
    X[labels == 1] += rng.normal(0, 0.1, width)
    # As in real embeddings, some axes are far wider than others, and none is a column.
    spreads = np.arange(1, width + 1) ** -0.4
    rotation = np.linalg.qr(rng.normal(size=(width, width))).Q
    return ((X * spreads) @ rotation).astype(np.float32), Concept(labels)


def table(X: Array, labels: Concept) -> pd.DataFrame:
    """Return the rows as columns x0, x1 and so on, with a last column `label`."""
    frame = pd.DataFrame(X).add_prefix("x")
    return frame.assign(label=np.array(["left", "right"])[labels.values])


def sentences(count: int, seed: int) -> list[str]:
    """Return texts of 3 to 40 random words."""
    rng = np.random.default_rng(seed)
    return [" ".join(rng.choice(_WORDS.split(), rng.integers(3, 41))) for _ in range(count)]
