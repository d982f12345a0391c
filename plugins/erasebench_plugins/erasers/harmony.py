"""Harmony: correct each class within clusters that mix the classes."""

import warnings
from typing import ClassVar, Self

import numpy as np
import torch
from scipy.special import softmax
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize
from torch import Tensor, nn

import erasebench
from erasebench_plugins.numerics.streaming import in_blocks
from erasebench_plugins.types import Array, Count, NonNegative, Positive, Seed

_MOST_CLUSTERS, _ROWS_PER_CLUSTER = 100, 30
_BLOCKS, _CLUSTERING_STEPS = 20, 5


class Harmony(erasebench.Eraser):
    """Finds soft clusters, and removes each class's offset within each cluster.

    Classes are aligned only where they overlap, so a batch may hold cell types that others lack. It
    is an oracle: it must be told the class of every row that it erases.

    A new row is assigned to the stored clusters, and loses their offsets for its class.

    Args:
        clusters: the default is one for every 30 rows, up to 100.
        theta: the reward for clusters that mix the classes.
        sigma: the softness of the clusters.
        ridge: shrinks each offset, as so many rows without one would.
        rounds: of clustering and correcting.
        passes: how often a new row is assigned, each time as it was last corrected.
    """

    name = "harmony"
    method_family = "batch correction"
    concept_kinds = ("categorical",)
    needs_concept = evens_scales = keeps_axes = spares_task = True
    new_class = "is left as it is"
    check_parameters: ClassVar = {"rounds": 2}
    search_space: ClassVar = {
        "theta": (0.0, 8.0),
        "sigma": (0.02, 1.0, "log"),
        "ridge": (0.1, 30.0, "log"),
        "clusters": (2, 100, "log"),
    }
    tradeoff = "theta"
    citation = (
        "Ilya Korsunsky, Nghia Millard, Jean Fan, Kamil Slowikowski, Fan Zhang, Kevin Wei, Yuriy "
        "Baglaenko, Michael Brenner, Po-ru Loh, Soumya Raychaudhuri 2019. Fast, sensitive and "
        "accurate integration of single-cell data with Harmony. Nature Methods 16.\n"
        "Joyce B. Kang, Aparna Nathan, Kathryn Weinand, Fan Zhang, Nghia Millard, Laurie Rumker, "
        "D. Branch Moody, Ilya Korsunsky, Soumya Raychaudhuri 2021. Efficient and precise "
        "single-cell reference atlas mapping with Symphony. Nature Communications 12."
    )

    def __init__(
        self,
        clusters: Count | None = None,
        theta: NonNegative = 2.0,
        sigma: Positive = 0.1,
        ridge: Positive = 1.0,
        rounds: Count = 10,
        passes: Count = 3,
        random_state: Seed = None,
    ):
        self.clusters = clusters
        self.theta = theta
        self.sigma = sigma
        self.ridge = ridge
        self.rounds = rounds
        self.passes = passes
        self.random_state = random_state

    def fit(self, X: Array, y: Array | None = None, *, concept: erasebench.Concept) -> Self:
        rng, self.mean_ = np.random.default_rng(self.random_state), X.mean(axis=0, dtype=float)
        # The last class is a new one, whose code is −1. With no rows, it gets no offset.
        rows, codes, count = X - self.mean_, concept.values, len(concept.classes) + 1
        members, corrected = [np.flatnonzero(codes == code) for code in range(count)], rows.copy()
        self.centres_ = self._first_centres(normalize(rows), rng)
        shares = softmax(2 * normalize(rows) @ self.centres_.T / self.sigma, axis=1)
        for _ in range(self.rounds):
            self._cluster(normalize(corrected), shares, np.eye(count)[codes], rng)
            self.offsets_ = self._offsets(rows, shares, members)
            for offsets, own in zip(self.offsets_, members, strict=True):
                corrected[own] = rows[own] - shares[own] @ offsets
        self.centres_ = normalize(shares.T @ normalize(corrected))
        return self

    def _first_centres(self, directions: Array, rng: np.random.Generator) -> Array:
        usual = min(_MOST_CLUSTERS, max(round(len(directions) / _ROWS_PER_CLUSTER), 2))
        count = min(self.clusters or usual, len(directions))
        model = KMeans(count, n_init=1, max_iter=25, random_state=int(rng.integers(2**31)))
        with warnings.catch_warnings(action="ignore"):  # Of fewer distinct rows than clusters.
            return np.asarray(normalize(model.fit(directions).cluster_centers_))

    def _cluster(
        self, directions: Array, shares: Array, classes: Array, rng: np.random.Generator
    ) -> None:
        """Update each row's `shares` of the clusters. A class is drawn to those that lack it."""
        sizes, observed = classes.mean(axis=0), classes.T @ shares
        for _ in range(_CLUSTERING_STEPS):
            closeness = 2 * directions @ normalize(shares.T @ directions).T / self.sigma
            for block in np.array_split(rng.permutation(len(shares)), _BLOCKS):
                observed -= classes[block].T @ shares[block]
                rewards = classes[block] @ self._rewards(observed, sizes)
                shares[block] = softmax(closeness[block] + rewards, axis=1)
                observed += classes[block].T @ shares[block]
        self.rewards_ = self._rewards(observed, sizes)

    def _rewards(self, observed: Array, sizes: Array) -> Array:
        expected = np.outer(sizes, observed.sum(axis=0))
        return np.asarray(self.theta * (np.log1p(expected) - np.log1p(observed)))

    def _offsets(self, rows: Array, shares: Array, members: list[Array]) -> Array:
        """By class and cluster: a weighted ridge regression on the class, with a free intercept."""
        weights = np.array([shares[own].sum(axis=0) for own in members])[..., None]
        sums = np.array([shares[own].T @ rows[own] for own in members])
        damping = 1 / (weights + self.ridge)
        intercepts = (damping * sums).sum(axis=0) / (damping * weights).sum(axis=0).clip(1e-300)
        return np.asarray(damping * (sums - weights * intercepts))

    def transform(self, X: Array, *, concept: erasebench.Concept) -> Array:  # type: ignore[override]
        mapping, codes = _Mapping(self, torch.float64), torch.tensor(concept.values)
        return in_blocks(
            lambda rows: mapping(
                torch.tensor(X[rows].astype(float, order="C")), codes[rows]
            ).numpy(),
            len(X),
            X.dtype,
        )

    def to_torch(self) -> nn.Module:
        return _Mapping(self, torch.float32)

    def expected_seconds(self, rows: int, width: int) -> float:
        return 0.2 + self.rounds * rows * (2e-5 + 1e-7 * width)


class _Mapping(nn.Module):
    mean: Tensor
    centres: Tensor
    offsets: Tensor
    rewards: Tensor
    classes: Tensor

    def __init__(self, fitted: Harmony, dtype: torch.dtype) -> None:
        super().__init__()
        self.passes = fitted.passes
        arrays = {
            "mean": fitted.mean_,
            "centres": 2 * fitted.centres_.T / fitted.sigma,
            "offsets": np.vstack([*fitted.offsets_]),
            "rewards": fitted.rewards_,
            "classes": np.eye(len(fitted.offsets_)),
        }
        for name, array in arrays.items():
            self.register_buffer(name, torch.tensor(array, dtype=dtype))

    def forward(self, x: Tensor, codes: Tensor) -> Tensor:
        corrected, own = x, self.classes[codes].unsqueeze(2)
        for _ in range(self.passes):
            directions = nn.functional.normalize(corrected - self.mean, eps=1e-30)
            shares = (directions @ self.centres + self.rewards[codes]).softmax(dim=1)
            corrected = x - (own * shares.unsqueeze(1)).flatten(1) @ self.offsets
        return corrected
