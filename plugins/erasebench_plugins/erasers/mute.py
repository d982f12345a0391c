"""MUtE: take each class to the standard normal distribution, by an invertible map of its own."""

from typing import ClassVar

import numpy as np
from scipy.special import ndtri

import erasebench
from erasebench_plugins.erasers.inputs.live_eraser import LiveColumnEraser
from erasebench_plugins.erasers.linear.covariances import covariance
from erasebench_plugins.erasers.neural.classifier import dense_codes, fit_router, route
from erasebench_plugins.numerics.scaling import centre_and_scale
from erasebench_plugins.types import Array, Bins, Count, Seed

#: Probabilities stay this far from 0 and 1.
CLIP = 1e-5
# For rows of mean variance 1. Stretching a narrower range would only magnify rounding.
_LEAST_RANGE = 1e-4

# By class and coordinate: where the histogram starts, the width of a bin, and the CDF at each edge.
Marginals = tuple[Array, Array, Array]


class MUtE(LiveColumnEraser):
    """Iterative Gaussianisation by class: rotate all rows, then make each class's marginals normal.

    A classifier guesses each row's class, so it is no oracle. The output is in a new basis.

    Args:
        rounds: rotations, each onto the principal axes of the next class in turn.
        bins: of each histogram. The default is the root of the mean class size, up to 1,000.
        hidden: the width of the classifier's hidden layer.
        epochs: the most passes of the classifier over the rows.
    """

    name = "mute"
    method_family = "transport"
    concept_kinds = ("categorical",)
    check_parameters: ClassVar = {"rounds": 3, "epochs": 2, "hidden": 8}
    search_space: ClassVar = {"rounds": (1, 40, "log"), "bins": (4, 300, "log")}
    tradeoff = "rounds"
    citation = (
        "Antoine Saillenfest 2026. MUtE: A Dual Framework for Concept Erasure and Counterfactual "
        "Interventions. arXiv:2609.11253."
    )

    def __init__(
        self,
        rounds: Count = 10,
        bins: Bins | None = None,
        hidden: Count = 100,
        epochs: Count = 200,
        random_state: Seed = None,
        device: str = "cpu",
    ):
        self.rounds = rounds
        self.bins = bins
        self.hidden = hidden
        self.epochs = epochs
        self.random_state = random_state
        self.device = device

    def _learn(self, X: Array, y: Array | None, concept: erasebench.Concept) -> None:
        codes = dense_codes(concept)
        classes = int(codes.max()) + 1
        bins = self.bins or int(np.clip(np.sqrt(len(X) / classes), 2, 1000))
        self.mean_, self.scale_ = centre_and_scale(X)
        X = (X - self.mean_) / self.scale_
        self.router_ = fit_router(
            X,
            codes,
            hidden=self.hidden,
            epochs=self.epochs,
            random_state=self.random_state,
            device=self.device,
        )
        routes = route(self.router_, X)
        self.rounds_: list[tuple[Array, Array, Marginals]] = []
        for turn in range(self.rounds):
            leader = X[codes == turn % classes]
            centre, axes = leader.mean(axis=0), np.linalg.eigh(covariance(leader))[1]
            X = (X - centre) @ axes
            # The histograms are of the true classes, though rows then follow their guessed one.
            marginals = fit_marginals(X, codes, bins)
            X = gaussianise(X, routes, marginals)
            self.rounds_.append((centre, axes, marginals))

    def _edit(self, X: Array) -> Array:
        X = (X - self.mean_) / self.scale_
        routes = route(self.router_, X)
        for centre, axes, marginals in self.rounds_:
            X = gaussianise((X - centre) @ axes, routes, marginals)
        return X

    def expected_seconds(self, rows: int, width: int) -> float:
        router = min(self.epochs, 25) * rows * (6e-6 + 2e-8 * width)
        return router + self.rounds * (1.2e-7 * rows * width + 6e-10 * width**3)


def fit_marginals(X: Array, codes: Array, bins: int) -> Marginals:
    """Histograms over each class's range, widened by a tenth on both sides."""
    classes, d = int(codes.max()) + 1, X.shape[1]
    starts, widths = np.empty((2, classes, d))
    cdfs = np.zeros((classes, d, bins + 1))
    for code in range(classes):
        rows = X[codes == code]
        ranges = np.ptp(rows, axis=0)
        starts[code] = rows.min(axis=0) - 0.1 * ranges
        widths[code] = 1.2 * np.maximum(ranges, _LEAST_RANGE) / bins
        cells = ((rows - starts[code]) / widths[code]).astype(int) + bins * np.arange(d)
        counts = np.bincount(cells.ravel(), minlength=d * bins).reshape(d, bins) + 1e-10
        cdfs[code, :, 1:] = counts.cumsum(axis=1) / counts.sum(axis=1, keepdims=True)
        cdfs[code, ranges < _LEAST_RANGE] = 0.5
    return starts, widths, cdfs


def gaussianise(X: Array, routes: Array, marginals: Marginals) -> Array:
    """Each value through its class's piecewise linear CDF, then the inverse normal CDF."""
    starts, widths, cdfs = marginals
    _, d, edges = cdfs.shape
    places = np.clip((X - starts[routes]) / widths[routes], 0, edges - 1)
    cells = np.minimum(places.astype(int), edges - 2)
    left = (routes[:, None] * d + np.arange(d)) * edges + cells
    low, high = cdfs.take(left), cdfs.take(left + 1)
    return np.asarray(ndtri(np.clip(low + (places - cells) * (high - low), CLIP, 1 - CLIP)))
