"""Place the codes among the rows' points, and price them so that they are balanced.

This is k-means, in which each round first finds prices, and then moves every code to the mean of
the rows that take it at those prices.
"""

from typing import NamedTuple

import numpy as np
from sklearn.cluster import kmeans_plusplus

from erasebench_plugins.erasers.certified_steps.balance import Balance, sums_by_code
from erasebench_plugins.erasers.certified_steps.prices import PriceProblem
from erasebench_plugins.erasers.transport_steps.small_clusters import FEWEST_ROWS
from erasebench_plugins.types import Array

# There are at least this many train rows for each code at the start.
_ROWS_PER_CODE = 16
_PLAIN_ROUNDS = 5
_MOVING_ROUNDS = 8
_MOST_COOLINGS = 8
_FINAL_ROUNDS = 3
_ITERATIONS = 15
# The first temperature, as a share of the mean gap between a row's two best codes.
_FIRST_TEMPERATURE = 0.5
# The prices balance a soft choice, but rows choose outright. The temperature is halved until the
# two differ by no more than this share of the imbalances that luck gives.
_ALLOWED_SOFTNESS_ERROR = 0.5
# A leakage this far above the slack on the train rows shows that the prices have failed.
_FAILURE = 0.03


class Style(NamedTuple):
    """How the codes of one eraser are fitted."""

    #: The last temperature, as a share of the mean gap between a row's two best codes.
    temperature: float
    #: If the points are probabilities of classes, a code stands for its likeliest class. A row
    #: then also gains this many times its probability of that class. That puts the borders between
    #: codes where the best decision changes.
    decision_weight: float = 0.0


class Points(NamedTuple):
    """The train rows in the space of the codes, as they would be if they were new."""

    coordinates: Array
    #: How much each row counts towards the `FEWEST_ROWS` of its code.
    weights: Array


class Codebook(NamedTuple):
    """The fitted codes. A row takes the highest of `point @ slopes + offsets + lean @ prices.T`."""

    #: Each code's mean point, of shape (n_codes, n_columns).
    centres: Array
    slopes: Array
    offsets: Array
    prices: Array


def fit_codebook(
    points: Points, balance: Balance, style: Style, *, codes: int, slack: float, seed: int
) -> Codebook:
    """Fit at most `codes` codes, whose prices leave a leakage of about `slack`.

    Equal rows always share a code, so some codes cannot be balanced. Then half as many are tried,
    down to a single one, which says nothing.
    """
    n_codes = min(codes, len(points.coordinates) // _ROWS_PER_CODE)
    while n_codes > 1:
        fitter = _Fitter(points, balance, style, slack)
        fitter.fit(n_codes, seed)
        if balance.excess_leakage(fitter.code_of_row, len(fitter.centres)) <= slack + _FAILURE:
            return fitter.codebook()
        n_codes = max(n_codes // 2, min(n_codes - 1, 2))
    return _Fitter(points, balance, style, slack).codebook()


class _Fitter:
    """The state of one fit, which starts with a single code."""

    def __init__(self, points: Points, balance: Balance, style: Style, slack: float):
        self._points = points.coordinates.astype(np.float32)
        self._weights = points.weights
        self._leans = balance.leans.astype(np.float32)
        self._balance = balance
        self._style = style
        self._slack = slack
        self._radius = slack
        self._least_radius = 0.0
        #: What the outright choice adds to the soft one's imbalances, and its size against luck's.
        self._softness: Array | float = 0.0
        self._softness_error = 0.0
        # Gains are counted in the points' variance, so that no constant depends on their unit.
        self._unit = max(float(points.coordinates.var(axis=0).sum()), 1e-6)
        self.centres = points.coordinates.mean(axis=0, keepdims=True)
        self._prices = np.zeros((1, self._leans.shape[1]))
        self.code_of_row = np.zeros(len(self._points), int)
        #: The code whose centre each row is a part of.
        self._owner = self.code_of_row

    def fit(self, n_codes: int, seed: int) -> None:
        """Run plain k-means, then rounds with prices, and then rounds that change only prices."""
        self.centres = self._first_centres(n_codes, seed)
        self._prices = np.zeros((n_codes, self._leans.shape[1]))
        for _ in range(_PLAIN_ROUNDS):
            self.code_of_row = self._gains().argmax(axis=1)
            self._move_codes()
        self._least_radius = self._balance.size_to_leave(self._left_out_gains().argmax(axis=1))

        temperatures = np.geomspace(_FIRST_TEMPERATURE, self._style.temperature, _MOVING_ROUNDS)
        for temperature in temperatures:
            self._update_prices(self._left_out_gains(), temperature)
            self._move_codes()
        gains = self._left_out_gains()
        temperature = self._style.temperature
        for _ in range(_MOST_COOLINGS):
            self._update_prices(gains, temperature)
            if self._softness_error <= _ALLOWED_SOFTNESS_ERROR:
                break
            temperature /= 2
        for _ in range(_FINAL_ROUNDS):
            is_cool = self._softness_error <= 2 * _ALLOWED_SOFTNESS_ERROR
            self._update_prices(gains, temperature, allows_for_softness=is_cool)

    def codebook(self) -> Codebook:
        """Return the codes as they are now, in float64."""
        centres = self.centres.astype(np.float64)
        slopes = 2 * centres
        slopes[np.arange(len(centres)), centres.argmax(axis=1)] += self._style.decision_weight
        offsets = -np.square(centres).sum(axis=1)
        return Codebook(centres, slopes.T / self._unit, offsets / self._unit, self._prices)

    def _first_centres(self, n_codes: int, seed: int) -> Array:
        """Return random points that lie far apart, but first one for each class to decide on."""
        centres, _ = kmeans_plusplus(self._points, n_codes, random_state=seed, n_local_trials=1)
        if self._style.decision_weight:
            decisions = self._points.argmax(axis=1)
            counts = np.bincount(decisions)
            most_common = np.argsort(-counts, kind="stable")[:n_codes]
            for code, decision in enumerate(most_common[counts[most_common] >= FEWEST_ROWS]):
                centres[code] = self._points[decisions == decision].mean(axis=0)
        return np.asarray(centres)

    def _gains(self) -> Array:
        """Return each row's gain from each code, which falls with their squared distance."""
        codebook = self.codebook()
        gains: Array = self._points @ codebook.slopes.astype(np.float32)
        gains += codebook.offsets.astype(np.float32)
        return gains

    def _left_out_gains(self) -> Array:
        """Return the gains that the rows would have if they were new.

        A row has pulled its own code towards itself. Without it, a mean of m rows would be
        m / (m − 1) times as far away.
        """
        gains = self._gains()
        rows = np.flatnonzero(self._owner >= 0)
        owners = self._owner[rows]
        sizes = np.bincount(owners)[owners]
        squared_distances = np.square(self._points[rows] - self.centres[owners]).sum(axis=1)
        gains[rows, owners] -= squared_distances * ((sizes / (sizes - 1)) ** 2 - 1) / self._unit
        return gains

    def _move_codes(self) -> None:
        """Move each code to the mean of its rows, and drop the codes that have too few."""
        counts = np.bincount(self.code_of_row, minlength=len(self.centres))
        is_kept = np.bincount(self.code_of_row, self._weights, len(counts)) >= FEWEST_ROWS
        if not is_kept.any():
            self.code_of_row = np.zeros_like(self.code_of_row)
            counts[0] = len(self.code_of_row)
            is_kept[0] = True
        sums = sums_by_code(self._points, self.code_of_row, len(self.centres))
        self.centres = sums[is_kept] / counts[is_kept, None]
        self._prices = self._prices[is_kept]
        self._owner = np.where(is_kept, np.cumsum(is_kept) - 1, -1)[self.code_of_row]

    def _update_prices(
        self, gains: Array, relative_temperature: float, *, allows_for_softness: bool = False
    ) -> None:
        """Improve the prices, let each row choose its code, and steer the radius to the slack.

        `allows_for_softness` makes up for what the outright choice added to the imbalances in the
        last round. That overshoots unless it is little.
        """
        n_rows, n_codes = gains.shape
        self._choose_codes(gains)
        if n_codes == 1:
            return
        two_best = np.partition(gains[:: max(1, n_rows // 1000)], -2, axis=1)[:, -2:]
        mean_gap = max(float(np.diff(two_best).mean()), 1e-6)
        correction = self._balance.correction(self.code_of_row, n_codes)
        allowance = self._softness if allows_for_softness else 0.0
        problem = PriceProblem(
            gains,
            self._leans,
            correction=correction + allowance,
            shares=np.bincount(self.code_of_row, minlength=n_codes).clip(FEWEST_ROWS) / n_rows,
            temperature=relative_temperature * mean_gap,
            radius=max(self._radius, self._least_radius),
        )
        self._prices = problem.solve(self._prices, _ITERATIONS)
        self._choose_codes(gains)

        _, soft_imbalances = problem.imbalances(self._prices)
        imbalances = sums_by_code(self._leans, self.code_of_row, n_codes) / n_rows
        imbalances += problem.correction
        by_luck = self._balance.size_by_luck(n_codes)
        self._softness = imbalances - soft_imbalances
        self._softness_error = problem.size(self._softness) / by_luck
        leakage = self._balance.leakage(soft_imbalances)
        if leakage > 0:
            # Leakage grows in proportion to the size of the imbalances, at this rate.
            self._radius = self._slack * problem.size(soft_imbalances) / leakage

    def _choose_codes(self, gains: Array) -> None:
        """Give each row the code that is best at today's prices."""
        scores = self._leans @ self._prices.T.astype(np.float32)
        scores += gains
        self.code_of_row = scores.argmax(axis=1)
