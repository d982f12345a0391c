"""MUtE: take each class to the standard normal distribution, by an invertible map of its own.

The method is iterative Gaussianisation. Each round rotates all rows onto the principal axes of one
class. It then passes each coordinate through its class's cumulative distribution function (CDF),
which is estimated by a histogram, and through the inverse of the normal CDF. This eraser sees only
the *live* columns, which are those that vary.
"""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import ndtri

import erasebench
from erasebench_plugins.erasers.inputs.live_eraser import LiveColumnEraser
from erasebench_plugins.erasers.linear.covariances import covariance
from erasebench_plugins.erasers.neural.classifier import dense_codes, fit_router, predict_classes
from erasebench_plugins.numerics.scaling import mean_and_scale
from erasebench_plugins.types import Array, Bins, Count, Fraction, Seed

#: Probabilities stay this far from 0 and 1, where the inverse of the normal CDF is infinite.
CLIP = 1e-5
# In rows of mean variance 1, a coordinate with a narrower range counts as constant. Stretching it
# would only magnify rounding errors.
_LEAST_RANGE = 1e-4
# The default step is this factor times the square of a class's rows per column, up to a limit.
_STEP_FACTOR = 0.015
_LARGEST_STEP = 0.2


class Marginals(NamedTuple):
    """A histogram of each class along each coordinate, held as a piecewise linear CDF."""

    #: The left edge of the first bin, of shape (n_classes, width).
    starts: Array
    #: The width of a bin, of shape (n_classes, width).
    bin_widths: Array
    #: The CDF at each edge of a bin, of shape (n_classes, width, n_bins + 1).
    cdfs: Array


class Round(NamedTuple):
    """One fitted round: a rotation, and then a Gaussianisation of each class's coordinates.

    A saved eraser holds each round as a plain tuple of these fields, in this order. Files saved by
    revision 1 of this eraser have only the first three, so the defaults say what that revision did.
    """

    #: The mean of the class whose principal axes this round uses.
    centre: Array
    #: Those axes, as columns.
    axes: Array
    marginals: Marginals
    #: The share of the way to the normal shape that a row goes.
    step: float = 1
    #: Each class's mean along the axes, of shape (n_classes, width).
    class_means: Array | None = None
    #: The standard deviation within the classes along each axis.
    stds: Array | None = None
    #: Whether the output stays on the axes, with unit variance. If not, it is scaled and rotated
    #: back.
    whiten: bool = True

    @classmethod
    def from_tuple(cls, fields: tuple[Any, ...]) -> "Round":
        """Rebuild a round from the plain tuple in which it is stored."""
        centre, axes, marginals, *later_fields = fields
        return cls(centre, axes, Marginals(*marginals), *later_fields)

    def to_tuple(self) -> tuple[Any, ...]:
        """Return the round as nested plain tuples, since named ones cannot be saved."""
        centre, axes, marginals, *later_fields = self
        return (centre, axes, tuple(marginals), *later_fields)

    def apply(self, X: Array, codes: Array) -> Array:
        """Return the rows after this round. Each is treated as a row of its class in `codes`."""
        rotated = (X - self.centre) @ self.axes
        normal = gaussianise(rotated, codes, self.marginals)
        if self.class_means is None or self.stds is None:  # Revision 1 saved this round.
            return normal
        if self.step < 1:
            # Both ends of the blend have lost the class's mean, so any step removes that mean
            # fully.
            standardised = (rotated - self.class_means[codes]) / np.maximum(self.stds, _LEAST_RANGE)
            normal = self.step * normal + (1 - self.step) * standardised
        if self.whiten:
            return normal
        return np.asarray(normal * self.stds @ self.axes.T)


class MUtE(LiveColumnEraser):
    """Moves every class, step by step, towards the same Gaussian distribution.

    Each round rotates all rows, and then makes each class's columns more nearly normal. A
    classifier guesses each row's class, so new rows need no label.

    The authors' settings are `step=1,whiten=true`.

    Args:
        rounds: the number of rotations, each onto the principal axes of the next class in turn.
        bins: the number of bins in each histogram. The default is the square root of the mean class
            size, up to 1,000.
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

    def _fit_live(self, X: Array, y: Array | None, concept: erasebench.Concept) -> None:
        """Train `router_`, which guesses a row's class, and then fit one round after another."""
        codes = dense_codes(concept)
        n_classes = int(codes.max()) + 1
        mean_class_size = len(X) / n_classes
        bins = self.bins or int(np.clip(np.sqrt(mean_class_size), 2, 1000))
        step = self.step
        if step is None:
            rows_per_column = mean_class_size / X.shape[1]
            step = min(_STEP_FACTOR * rows_per_column**2, _LARGEST_STEP)

        self.mean_, self.scale_ = mean_and_scale(X)
        X = (X - self.mean_) / self.scale_
        self.router_ = fit_router(
            X,
            codes,
            hidden=self.hidden,
            epochs=self.epochs,
            random_state=self.random_state,
            device=self.device,
        )
        guessed_codes = predict_classes(self.router_, X)

        # A round is fitted on the true classes, but each row then moves with its guessed class.
        self.rounds_: list[tuple[Any, ...]] = []
        for round_index in range(self.rounds):
            axes_class = round_index % n_classes
            fitted_round = self._fit_round(X, codes, axes_class, bins=bins, step=step)
            self.rounds_.append(fitted_round.to_tuple())
            X = fitted_round.apply(X, guessed_codes)

    def _fit_round(self, X: Array, codes: Array, axes_class: int, bins: int, step: float) -> Round:
        """Fit a round on the principal axes of the class whose code is `axes_class`."""
        class_rows = X[codes == axes_class]
        centre = class_rows.mean(axis=0)
        axes = np.linalg.eigh(covariance(class_rows)).eigenvectors
        rotated = (X - centre) @ axes
        class_means = np.stack(
            [rotated[codes == code].mean(axis=0) for code in range(codes.max() + 1)]
        )
        stds = (rotated - class_means[codes]).std(axis=0)
        marginals = fit_marginals(rotated, codes, bins)
        return Round(
            centre,
            axes,
            marginals,
            step=step,
            class_means=class_means,
            stds=stds,
            whiten=self.whiten,
        )

    def _transform_live(self, X: Array) -> Array:
        """Guess each row's class once, and use that class in every round."""
        X = (X - self.mean_) / self.scale_
        guessed_codes = predict_classes(self.router_, X)
        rounds = [Round.from_tuple(fields) for fields in self.rounds_]
        for fitted_round in rounds:
            X = fitted_round.apply(X, guessed_codes)
        if rounds[-1].whiten:
            return X
        return np.asarray(X * self.scale_ + self.mean_)

    def expected_seconds(self, rows: int, width: int) -> float:
        """Estimate the seconds to fit data of this shape on one core, by an empirical formula."""
        router_seconds = min(self.epochs, 25) * rows * (6e-6 + 2e-8 * width)
        return router_seconds + self.rounds * (1.2e-7 * rows * width + 6e-10 * width**3)


def fit_marginals(X: Array, codes: Array, bins: int) -> Marginals:
    """Build a histogram of each class along each column of X.

    It covers the class's range, widened by a tenth on both sides. Where a class does not vary, the
    CDF is 0.5 throughout, so that `gaussianise` gives 0.
    """
    n_classes = int(codes.max()) + 1
    width = X.shape[1]
    starts = np.empty((n_classes, width))
    bin_widths = np.empty((n_classes, width))
    cdfs = np.zeros((n_classes, width, bins + 1))
    for code in range(n_classes):
        rows = X[codes == code]
        ranges = np.ptp(rows, axis=0)
        starts[code] = rows.min(axis=0) - 0.1 * ranges
        bin_widths[code] = 1.2 * np.maximum(ranges, _LEAST_RANGE) / bins

        # The bins of all columns are numbered in one sequence, so that one call counts them all.
        bin_numbers = ((rows - starts[code]) / bin_widths[code]).astype(int)
        bin_numbers += bins * np.arange(width)
        counts = np.bincount(bin_numbers.ravel(), minlength=width * bins).reshape(width, bins)
        smoothed = counts + 1e-10  # No bin is quite empty, so the CDF can be inverted.
        cdfs[code, :, 1:] = smoothed.cumsum(axis=1) / smoothed.sum(axis=1, keepdims=True)
        cdfs[code, ranges < _LEAST_RANGE] = 0.5
    return Marginals(starts, bin_widths, cdfs)


def gaussianise(X: Array, codes: Array, marginals: Marginals) -> Array:
    """Pass each value through the CDF of its row's class, and then the inverse normal CDF."""
    starts, bin_widths, cdfs = marginals
    _, width, n_edges = cdfs.shape
    # A position is counted in bins: 2.5 is the middle of the third bin.
    positions = np.clip((X - starts[codes]) / bin_widths[codes], 0, n_edges - 1)
    bin_numbers = np.minimum(positions.astype(int), n_edges - 2)

    # These index the flattened `cdfs`, at [the row's class, the column, the bin's left edge].
    left_edges = (codes[:, None] * width + np.arange(width)) * n_edges + bin_numbers
    left_cdf = cdfs.take(left_edges)
    right_cdf = cdfs.take(left_edges + 1)
    probabilities = left_cdf + (positions - bin_numbers) * (right_cdf - left_cdf)
    return np.asarray(ndtri(np.clip(probabilities, CLIP, 1 - CLIP)))
