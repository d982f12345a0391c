"""Find the prices that make every class use every code equally often.

A row takes the code with the highest `gain + price · lean`, where the gain says how well the code
fits the row. To find the prices, that choice is softened into a softmax. The mean of its
log-sum-exp is convex in the prices, and its gradient is the codes' imbalances (see `balance.py`).
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import minimize

from erasebench_plugins.types import Array

# A code's mean lean may be this share of its price. So prices stay finite if no balance exists.
_RIDGE = 1e-3
# The norm of the prices is rounded off within this distance from 0, where it has no gradient.
_ROUNDED_NORM = 1e-3
# A block of scores of this size stays in the processor's cache.
_BLOCK_SCORES = 2**17
# Lower exponents add nothing to a sum, and would slow it down by giving subnormal numbers.
_LOWEST_EXPONENT = -30.0
_TOLERANCE = 1e-4


@dataclass
class PriceProblem:
    """The convex problem whose solution is a price for each code, of shape (n_codes, n_axes)."""

    #: How well each code fits each row, of shape (n_rows, n_codes).
    gains: Array
    #: Each row's lean, of shape (n_rows, n_axes), in the dtype of the gains.
    leans: Array
    #: What is added to the imbalances that the leans give, in the shape of the prices.
    correction: Array
    #: About the share of the rows that each code has.
    shares: Array
    #: The softmax's temperature, in the unit of the gains.
    temperature: float
    #: The root mean square of the codes' mean leans that may remain. Bounding the squares spreads
    #: what remains over all codes, so that no code gives its rows away.
    radius: float

    def solve(self, start: Array, iterations: int) -> Array:
        """Return the prices that minimise the objective, by L-BFGS from the prices `start`."""
        if not start.size:
            return start
        # In these units the objective is about equally curved along every price.
        curvatures = np.outer(self.shares, self.leans.var(axis=0) + _RIDGE * self.temperature)
        units = self.temperature / np.sqrt(curvatures)

        def scaled_objective(scaled_prices: Array) -> tuple[float, Array]:
            """Return the objective and its gradient, for flat prices in those units."""
            value, gradient = self.objective(scaled_prices.reshape(units.shape) * units)
            return value / self.temperature, (gradient * units).ravel() / self.temperature

        options = {"maxfun": iterations, "maxiter": iterations, "gtol": _TOLERANCE, "ftol": 1e-9}
        result = minimize(
            scaled_objective, (start / units).ravel(), jac=True, method="L-BFGS-B", options=options
        )
        return np.asarray(result.x.reshape(units.shape) * units)

    def size(self, imbalances: Array) -> float:
        """Return the root mean square of the codes' mean leans, which the radius limits."""
        return float(np.sqrt((np.square(imbalances) / self.shares[:, None]).sum()))

    def objective(self, prices: Array) -> tuple[float, Array]:
        """Return the value to minimise, and its gradient."""
        value, imbalances = self.imbalances(prices)
        weighted_prices = self.shares[:, None] * prices
        squared_norm = float((weighted_prices * prices).sum())
        norm = np.sqrt(squared_norm + _ROUNDED_NORM**2)
        value += self.radius * norm + _RIDGE * squared_norm / 2
        return value, imbalances + (self.radius / norm + _RIDGE) * weighted_prices

    def imbalances(self, prices: Array) -> tuple[float, Array]:
        """Return the objective without its penalties, and its gradient: the codes' imbalances."""
        n_rows, n_codes = self.gains.shape
        gains = torch.from_numpy(self.gains)
        leans = torch.from_numpy(self.leans)
        transposed_prices = torch.from_numpy(prices.T).to(gains.dtype).contiguous()
        sharpness = 1 / self.temperature
        log_sums = 0.0
        sums = torch.zeros(prices.shape[::-1], dtype=torch.float64)
        block_rows = max(1, _BLOCK_SCORES // n_codes)
        for start in range(0, n_rows, block_rows):
            rows = slice(start, start + block_rows)
            scores = gains[rows].addmm(
                leans[rows], transposed_prices, beta=sharpness, alpha=sharpness
            )
            highest = scores.amax(dim=1, keepdim=True)
            weights = scores.sub_(highest).clamp_(min=_LOWEST_EXPONENT).exp_()
            totals = weights.sum(dim=1, keepdim=True)
            log_sums += float((highest.double() + totals.log()).sum())
            sums += (leans[rows] / totals).T @ weights
        value = self.temperature * log_sums / n_rows + float((self.correction * prices).sum())
        return value, sums.numpy().T / n_rows + self.correction
