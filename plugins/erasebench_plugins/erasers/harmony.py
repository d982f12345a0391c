"""Harmony: correct each class within clusters that mix the classes.

The fit alternates two steps. A soft k-means on the rows' directions gives each row a *membership*
in each cluster, with a reward for joining clusters that lack the row's class. A ridge regression
within each cluster then estimates the *offset* of each class, which is subtracted from its rows.
"""

import warnings
from typing import ClassVar, Self

import numpy as np
import torch
from scipy.special import softmax
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize
from torch import Tensor, nn

import erasebench
from erasebench_plugins.numerics.streaming import compute_in_blocks
from erasebench_plugins.types import Array, Count, NonNegative, Positive, Seed

# These two set the default number of clusters.
_ROWS_PER_CLUSTER = 30
_MOST_CLUSTERS = 100
# Each round updates the memberships this many times.
_CLUSTERING_STEPS = 5
# One row's reward depends on the other rows, so an update goes through them in this many blocks.
_BLOCKS = 20


class Harmony(erasebench.Eraser):
    """Finds soft clusters, and removes each class's offset within each cluster.

    Classes are aligned only where they overlap, so a batch may hold cell types that others lack. It
    is an oracle: it must be told the class of every row that it erases.

    A new row is assigned to the stored clusters, and loses their offsets for its class.

    Args:
        clusters: the number of clusters. The default is one for every 30 rows, up to 100.
        theta: the reward for clusters that mix the classes.
        sigma: the softness of the clusters.
        ridge: shrinks each offset, as if the class had so many more rows without an offset.
        rounds: how often the fit clusters the rows and corrects them.
        passes: how often a new row is assigned to the clusters, each time as it was last corrected.
    """

    name = "harmony"
    method_family = "batch correction"
    concept_kinds = ("categorical",)
    needs_concept = True
    evens_scales = True  # Columns in very different units are rescaled before `fit`.
    keeps_axes = True
    spares_task = True  # It is made to keep a task that correlates with the concept.
    new_class = "is left as it is"  # This describes a row of an unseen class.
    check_parameters: ClassVar = {"rounds": 2}
    search_space: ClassVar = {
        "theta": (0.0, 8.0),
        "sigma": (0.005, 1.0, "log"),
        "ridge": (0.01, 30.0, "log"),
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
        """Cluster and correct the rows for `rounds` rounds, and store what new rows need.

        They need `centres_`, of shape (n_clusters, width); `rewards_`, of shape (n_classes + 1,
        n_clusters); and `offsets_`, of shape (n_classes + 1, n_clusters, width). The extra class
        stands for one that the fit did not see, whose code is −1. It has no rows, and so no offset.
        """
        rng = np.random.default_rng(self.random_state)
        self.mean_ = X.mean(axis=0, dtype=float)
        centred = X - self.mean_
        codes = concept.values
        n_classes = len(concept.classes) + 1
        rows_by_class = [np.flatnonzero(codes == code) for code in range(n_classes)]

        first_centres = self._k_means_centres(normalize(centred), rng)
        memberships = softmax(2 * normalize(centred) @ first_centres.T / self.sigma, axis=1)
        corrected = centred.copy()
        for _ in range(self.rounds):
            self.rewards_ = self._update_memberships(
                memberships, normalize(corrected), np.eye(n_classes)[codes], rng
            )
            self.offsets_ = self._estimate_offsets(centred, memberships, rows_by_class)
            for offsets, rows in zip(self.offsets_, rows_by_class, strict=True):
                corrected[rows] = centred[rows] - memberships[rows] @ offsets
        self.centres_ = normalize(memberships.T @ normalize(corrected))
        return self

    def _k_means_centres(self, directions: Array, rng: np.random.Generator) -> Array:
        """Cluster the unit-length rows by k-means, and return the centres, scaled to length 1."""
        default_count = min(_MOST_CLUSTERS, max(round(len(directions) / _ROWS_PER_CLUSTER), 2))
        n_clusters = min(self.clusters or default_count, len(directions))
        k_means = KMeans(n_clusters, n_init=1, max_iter=25, random_state=int(rng.integers(2**31)))
        # KMeans warns if there are fewer distinct rows than clusters, which does no harm here.
        with warnings.catch_warnings(action="ignore"):
            return np.asarray(normalize(k_means.fit(directions).cluster_centers_))

    def _update_memberships(
        self, memberships: Array, directions: Array, one_hot: Array, rng: np.random.Generator
    ) -> Array:
        """Run a few steps of soft k-means, and return each class's final reward for each cluster.

        Args:
            memberships: each row's share in each cluster. It is updated in place.
            directions: the corrected rows, scaled to length 1.
            one_hot: each row's class, of shape (n_rows, n_classes).
            rng: draws the order in which rows are updated.
        """
        class_shares = one_hot.mean(axis=0)
        observed = one_hot.T @ memberships
        for _ in range(_CLUSTERING_STEPS):
            centres = normalize(memberships.T @ directions)
            # For unit vectors, 2·cos is minus the squared distance, up to a constant.
            closeness = 2 * directions @ centres.T / self.sigma
            for block in np.array_split(rng.permutation(len(memberships)), _BLOCKS):
                # A block's rewards come from the other blocks' rows alone.
                observed -= one_hot[block].T @ memberships[block]
                rewards = one_hot[block] @ self._diversity_rewards(observed, class_shares)
                memberships[block] = softmax(closeness[block] + rewards, axis=1)
                observed += one_hot[block].T @ memberships[block]
        return self._diversity_rewards(observed, class_shares)

    def _diversity_rewards(self, observed: Array, class_shares: Array) -> Array:
        """Return the logit that attracts each class to each cluster, high where it is scarce.

        `observed` has the number of rows of each class in each cluster. It is compared with the
        number that the class's share of all rows would give.
        """
        expected = np.outer(class_shares, observed.sum(axis=0))
        return np.asarray(self.theta * (np.log1p(expected) - np.log1p(observed)))

    def _estimate_offsets(self, X: Array, memberships: Array, rows_by_class: list[Array]) -> Array:
        """Return each class's offset in each cluster, of shape (n_classes, n_clusters, width).

        Each cluster has a ridge regression of X on the one-hot class, with the memberships as
        weights and with an intercept that is not penalised. The offsets are its slopes.
        """
        weights = np.array([memberships[rows].sum(axis=0) for rows in rows_by_class])[..., None]
        sums = np.array([memberships[rows].T @ X[rows] for rows in rows_by_class])
        damping = 1 / (weights + self.ridge)
        intercepts = (damping * sums).sum(axis=0) / (damping * weights).sum(axis=0).clip(min=1e-300)
        return np.asarray(damping * (sums - weights * intercepts))

    def transform(self, X: Array, *, concept: erasebench.Concept) -> Array:  # type: ignore[override]
        """Assign each row to the stored clusters, and subtract their offsets for its class."""
        mapping = _Mapping(self, torch.float64)
        codes = torch.tensor(concept.values)

        def correct_block(rows: slice) -> Array:
            """Correct one block of rows in float64."""
            x = torch.tensor(X[rows].astype(float, order="C"))
            return np.asarray(mapping(x, codes[rows]).numpy())

        return compute_in_blocks(correct_block, len(X), X.dtype)

    def to_torch(self) -> nn.Module:
        """Return the fitted map as a module that takes rows and their class codes."""
        return _Mapping(self, torch.float32)

    def expected_seconds(self, rows: int, width: int) -> float:
        """Estimate the seconds to fit data of this shape on one core, by an empirical formula."""
        return 0.2 + self.rounds * rows * (2e-5 + 1e-7 * width)


class _Mapping(nn.Module):
    """The correction of new rows, which assigns them to the stored clusters.

    This follows Symphony (Kang et al. 2021), which extends Harmony to new rows.
    """

    mean: Tensor
    #: The centres as columns, scaled so that a direction times them gives the clusters' logits.
    centres: Tensor
    #: A row for each pair of a class and a cluster.
    offsets: Tensor
    #: The logit that is added for each class (row) and cluster (column).
    rewards: Tensor
    #: An identity matrix, whose rows are the one-hot classes.
    classes: Tensor

    def __init__(self, harmony: Harmony, dtype: torch.dtype) -> None:
        super().__init__()
        self.passes = harmony.passes
        arrays = {
            "mean": harmony.mean_,
            "centres": 2 * harmony.centres_.T / harmony.sigma,
            "offsets": np.vstack(list(harmony.offsets_)),
            "rewards": harmony.rewards_,
            "classes": np.eye(len(harmony.offsets_)),
        }
        for name, array in arrays.items():
            self.register_buffer(name, torch.tensor(array, dtype=dtype))

    def forward(self, x: Tensor, codes: Tensor) -> Tensor:
        """Return the corrected rows. Each pass finds their memberships from the last correction."""
        one_hot = self.classes[codes].unsqueeze(2)
        corrected = x
        for _ in range(self.passes):
            directions = nn.functional.normalize(corrected - self.mean, eps=1e-30)
            memberships = (directions @ self.centres + self.rewards[codes]).softmax(dim=1)
            offset_weights = (one_hot * memberships.unsqueeze(1)).flatten(1)
            corrected = x - offset_weights @ self.offsets
        return corrected
