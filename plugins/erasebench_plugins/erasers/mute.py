"""MUtE: take each class to the standard normal distribution, by an invertible map of its own."""

from typing import Any, ClassVar

import numpy as np
from scipy.special import ndtri

import erasebench
from erasebench_plugins.erasers.inputs.live_eraser import LiveColumnEraser
from erasebench_plugins.erasers.linear.covariances import covariance
from erasebench_plugins.erasers.neural.classifier import dense_codes, fit_router, route
from erasebench_plugins.numerics.scaling import centre_and_scale
from erasebench_plugins.types import Array, Bins, Count, Fraction, Seed

#: Probabilities stay this far from 0 and 1.
CLIP = 1e-5
# For rows of mean variance 1. Stretching a narrower range would only magnify rounding.
_LEAST_RANGE = 1e-4
_PLENTY_TO_STEP, _LARGEST_STEP = 0.015, 0.2

# By class and coordinate: where the histogram starts, the width of a bin, and the CDF at each edge.
Marginals = tuple[Array, Array, Array]
Round = tuple[Array, Array, Marginals, float, Array, Array, bool]


class MUtE(LiveColumnEraser):
    """Moves every class, step by step, towards the same Gaussian distribution.

    Each round rotates all rows, and then makes each class's columns more nearly normal. A
    classifier guesses each row's class, so new rows need no label.

    The authors' settings are `step=1,whiten=true`.

    Args:
        rounds: rotations, each onto the principal axes of the next class in turn.
        bins: of each histogram. The default is the root of the mean class size, up to 1,000.
        hidden: the width of the classifier's hidden layer.
        epochs: the most passes of the classifier over the rows.
        step: the share of the way to the normal shape that each round goes. The default is small
            with few rows per column, since the histograms then hold mostly noise.
        whiten: give every direction a variance of 1, in a new basis. If false, each keeps the
            spread that it has within the classes.
    """

    name = "mute"
    revision = 2
    method_family = "transport"
    concept_kinds = ("categorical",)
    check_parameters: ClassVar = {"rounds": 3, "epochs": 2, "hidden": 8}
    search_space: ClassVar = {
        "rounds": (1, 40, "log"),
        "bins": (4, 300, "log"),
        "step": (0.01, 1.0, "log"),
        "whiten": [False, True],
    }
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
        step: Fraction | None = None,
        whiten: bool = False,
    ):
        self.rounds = rounds
        self.bins = bins
        self.hidden = hidden
        self.epochs = epochs
        self.random_state = random_state
        self.device = device
        self.step = step
        self.whiten = whiten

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
        plenty = len(X) / classes / X.shape[1]
        step = min(_PLENTY_TO_STEP * plenty**2, _LARGEST_STEP) if self.step is None else self.step
        self.rounds_: list[Round] = []
        for turn in range(self.rounds):
            leader = X[codes == turn % classes]
            centre, axes = leader.mean(axis=0), np.linalg.eigh(covariance(leader))[1]
            along = (X - centre) @ axes
            means = np.stack([along[codes == code].mean(axis=0) for code in range(classes)])
            spreads = (along - means[codes]).std(axis=0)
            # The histograms are of the true classes, though rows then follow their guessed one.
            marginals = fit_marginals(along, codes, bins)
            self.rounds_.append((centre, axes, marginals, step, means, spreads, self.whiten))
            X = _after_round(X, routes, *self.rounds_[-1])

    def _edit(self, X: Array) -> Array:
        X = (X - self.mean_) / self.scale_
        routes = route(self.router_, X)
        for each in self.rounds_:
            X = _after_round(X, routes, *each)
        return X if self._is_whitened() else X * self.scale_ + self.mean_

    def _is_whitened(self) -> bool:
        return len(self.rounds_[0]) == 3 or self.whiten  # Files of revision 1 always are.

    def expected_seconds(self, rows: int, width: int) -> float:
        router = min(self.epochs, 25) * rows * (6e-6 + 2e-8 * width)
        return router + self.rounds * (1.2e-7 * rows * width + 6e-10 * width**3)


def _after_round(
    X: Array,
    routes: Array,
    centre: Array,
    axes: Array,
    marginals: Marginals,
    step: float = 1,
    means: Any = None,
    spreads: Any = None,
    whiten: bool = True,
) -> Array:
    """The class's mean goes in full. The defaults are those of files of revision 1."""
    along = (X - centre) @ axes
    normal = gaussianise(along, routes, marginals)
    if step < 1:
        plain = (along - means[routes]) / np.maximum(spreads, _LEAST_RANGE)
        normal = step * normal + (1 - step) * plain
    return normal if whiten else np.asarray(normal * spreads @ axes.T)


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
