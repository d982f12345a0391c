"""Synthetic vectors whose mean and variance are the concept."""

from typing import ClassVar

import numpy as np
import pandas as pd

import erasebench
from erasebench_plugins.datasets.loading.records import RecordDataset, Records
from erasebench_plugins.types import Count

_WIDTH = 100


class Synthetic(RecordDataset):
    """The KRaM paper's generated data, in which one number sets each row's mean and variance.

    That number, a, is the concept: a ~ U(0, 1), and x ~ N(a·1, a·I) in 100 dimensions.
    """

    name = "synthetic"
    modality = "synthetic"
    concepts: ClassVar = {"a": "continuous"}
    source = "generated"
    licence = "MIT"
    citation = (
        "Somnath {Basu Roy Chowdhury}, Nicholas Monath, Avinava Dubey, Amr Ahmed, Snigdha "
        "Chaturvedi 2023. Robust Concept Erasure via Kernelized Rate-Distortion Maximization. "
        "arXiv:2312.00194."
    )
    files = ()
    #: How many numbers the concept has. Each drives an equal share of the vectors' columns.
    dimensions = 1

    def __init__(self, rows: Count = 14_000, embeddings: str | None = None):
        super().__init__(rows, embeddings)

    def _read_records(self) -> Records:
        """Generate the rows. A column's mean and variance both equal its value of the concept."""
        # The rows are the same for every run's seed, like a file's. NumPy promises that this
        # generator's stream never changes.
        rng = np.random.RandomState(0)
        a = rng.uniform(size=(self.rows or 0, self.dimensions))
        levels = np.repeat(a, _WIDTH // self.dimensions, axis=1)
        X = levels + np.sqrt(levels) * rng.standard_normal(levels.shape)
        names = [f"a{number + 1}" for number in range(self.dimensions)]
        concept = erasebench.Concept(pd.DataFrame(a, columns=names))
        # Uniform numbers take no rounding, and they identify the stream that gave the noise too.
        return Records(inputs=X.astype(np.float32), originals=a, concept=concept)


class SyntheticVector(Synthetic):
    """Generated data with four independent concepts, each of which drives 25 of 100 dimensions."""

    name = "synthetic-vector"
    concepts: ClassVar = {"a": "vector"}
    citation = ""
    dimensions = 4
