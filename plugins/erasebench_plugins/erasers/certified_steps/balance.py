"""Say how unequally the classes of a concept use the codes.

A row's *lean* is its predicted probability of each class, less the mean over all rows. A code's
*imbalance* is the sum of its rows' leans, divided by the number of all rows. So it estimates
P(code and class) − P(code) P(class), and it is 0 if the code says nothing of the class.
"""

import numpy as np
from scipy import sparse

from erasebench_plugins.erasers.certified_steps.labellings import indicators
from erasebench_plugins.types import Array

_MOST_AXES = 256
# An axis along which the leans vary less than this is rounding error, or as good as that.
_SMALLEST_VARIANCE = 1e-7


def sums_by_code(values: Array, code_of_row: Array, n_codes: int) -> Array:
    """Return the sum of the rows of a matrix for each code, of shape (n_codes, n_columns)."""
    n_rows = len(code_of_row)
    membership = sparse.csr_array(
        (np.ones(n_rows, values.dtype), (code_of_row, np.arange(n_rows))), shape=(n_codes, n_rows)
    )
    return np.asarray(membership @ values)


class Balance:
    """The train rows' leans and labels, in the coordinates in which the prices are found.

    Each class is divided by the root of its share, so that a rare class counts too. The classes
    are then turned onto the principal axes of the leans, which leaves out all that is redundant.

    Attributes:
        leans: each row's lean, of shape (n_rows, n_axes).
        mean: the mean probability of each class.
        to_axes: the matrix that turns probabilities, less that mean, into leans.
    """

    def __init__(self, labellings: list[Array], probabilities: Array):
        labels = indicators(labellings)
        self._shares = labels.mean(axis=0)
        self._centred_labels = labels - self._shares
        self._ends = np.cumsum([classes.max() + 1 for classes in labellings])
        self.mean = probabilities.mean(axis=0)

        root_shares = np.sqrt(self._shares)
        scaled = (probabilities - self.mean) / root_shares
        variances, axes = np.linalg.eigh(scaled.T @ scaled / len(scaled))
        axes = axes[:, variances > _SMALLEST_VARIANCE][:, -_MOST_AXES:]
        self.to_axes = axes / root_shares[:, None]
        self._to_classes = axes.T * root_shares
        self.leans = scaled @ axes
        self._errors = self._centred_labels @ self.to_axes - self.leans

    def correction(self, code_of_row: Array, n_codes: int) -> Array:
        """Return what the labels add to the codes' imbalances, of shape (n_codes, n_axes).

        The predictions may be wrong about a whole code, and only its labels show that. But they
        are noisy, so they count only as far as the codes' errors exceed what luck would give.
        """
        counts = np.bincount(code_of_row, minlength=n_codes)
        sums = sums_by_code(self._errors, code_of_row, n_codes)
        observed = (np.square(sums) / np.maximum(counts, 1)[:, None]).sum(axis=0)
        by_luck = (np.count_nonzero(counts) - 1) * self._errors.var(axis=0)
        trust = (1 - by_luck / np.maximum(observed, 1e-30)).clip(min=0)
        return np.asarray(trust * sums / len(code_of_row))

    def size_by_luck(self, n_codes: int) -> float:
        """Return the root mean square of the codes' mean leans, if rows took codes at random."""
        variance = max(self.leans.var(axis=0).sum(), _SMALLEST_VARIANCE)
        return float(np.sqrt((n_codes - 1) * variance / len(self.leans)))

    def size_to_leave(self, code_of_row: Array) -> float:
        """Return how much of these codes' mean leans is luck, as a root mean square.

        Prices that undo the train rows' luck unbalance new rows. So, as in the James-Stein
        estimator, they leave the share of the imbalances that luck explains.
        """
        counts = np.bincount(code_of_row)
        sums = sums_by_code(self.leans, code_of_row, len(counts))
        squares = np.square(sums) / np.maximum(counts, 1)[:, None]
        size = np.sqrt(squares.sum() / len(code_of_row))
        by_luck = self.size_by_luck(len(counts))
        degrees_of_freedom = (len(counts) - 1) * self.leans.shape[1]
        if degrees_of_freedom <= 2:  # The estimator gains nothing then.
            return 0.0
        return float((1 - 2 / degrees_of_freedom) * by_luck**2 / max(size, by_luck))

    def leakage(self, imbalances: Array) -> float:
        """Return the leakage that the codes' imbalances amount to, in the worst labelling."""
        return float(self._leakages(imbalances @ self._to_classes).max())

    def excess_leakage(self, code_of_row: Array, n_codes: int) -> float:
        """Count the labels of each code, and return the leakage that luck does not explain."""
        n_rows = len(code_of_row)
        seen = self._leakages(sums_by_code(self._centred_labels, code_of_row, n_codes) / n_rows)
        shuffled = np.random.default_rng(0).permutation(code_of_row)
        by_luck = self._leakages(sums_by_code(self._centred_labels, shuffled, n_codes) / n_rows)
        # With few codes, one shuffle may show much less than luck can.
        margins = [
            np.sqrt((1 / shares).sum() / n_rows) / (len(shares) - 1)
            for shares in np.split(self._shares, self._ends[:-1])
        ]
        return float((seen - by_luck - 2 * np.array(margins)).max())

    def _leakages(self, class_imbalances: Array) -> Array:
        """Return the best attacker's rescaled balanced accuracy for each labelling."""
        # This is P(code | class) − P(code), and the attacker names the class where it is highest.
        advantages = np.split(class_imbalances / self._shares, self._ends[:-1], axis=1)
        return np.array([part.max(axis=1).sum() / (part.shape[1] - 1) for part in advantages])
