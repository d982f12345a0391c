"""The encoder and the decoder of the eraser `conditional-ae`.

Together they start as a linear autoencoder. Their other parts start at 0, so training changes the
rows' geometry only as far as the loss asks. x is a centred and scaled row, z its code, and a its
concept, as centred columns.

Saved erasers store the names of the two modules and of their attributes, so those cannot change.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from erasebench_plugins.erasers.linear.projection import column_basis, project_out
from erasebench_plugins.numerics import training
from erasebench_plugins.numerics.streaming import Moments
from erasebench_plugins.types import Array

_NARROWEST_DEFAULT_CODE = 12
_WIDEST_DEFAULT_CODE = 512
_MOST_GUESSES = 4
# The ridge of the regression that gives the first guesses. The rows' mean variance is 1.
_GUESS_RIDGE = 0.3
# A guess has variance 1, and tanh of this multiple is near ±1 for most rows.
_GATE_SHARPNESS = 3.0
_GUESS_FEATURES = 16
# More rows than this raise no learning rate further, since the batches' noise would do harm.
_MOST_COUNTED_ROWS = 2000


@dataclass(frozen=True)
class LinearStart:
    """The linear maps from which training starts.

    Attributes:
        axes: maps a row to its code. The shape is (width, code_width).
        code_scale: the root-mean-square entry of the codes that those axes give.
        concept_shifts: maps a concept to the mean of its rows. The shape is (n_columns, width).
        guess_weights: maps a row to a few guesses at its concept. The shape is (width, n_guesses).
    """

    axes: Array
    code_scale: float
    concept_shifts: Array
    guess_weights: Array


def fit_linear_start(x: Array, a: Array, code_width: int | None) -> LinearStart:
    """Regress the rows on the concept, and take the principal axes of what remains.

    If `code_width` is None, the data decides it. It is never more than the rows' width.
    """
    width = x.shape[1]
    sigma_xx, sigma_xa = Moments(x).covariances(a)
    concept_shifts = np.linalg.pinv(a.T @ a / len(a), rcond=1e-10) @ sigma_xa.T
    variances, axes = np.linalg.eigh(sigma_xx - sigma_xa @ concept_shifts)
    variances = variances[::-1].clip(min=0)
    if code_width is None:
        code_width = _default_code_width(variances, total_variance=sigma_xx.trace())
    leading_axes = axes[:, ::-1][:, :code_width]

    # The encoder is not told the concept, so it cannot subtract the concept's shifts. It starts
    # without their directions instead, but keeps at least half of the space.
    shifted_directions = column_basis(sigma_xa, scale=1.0)[:, : width // 2]
    return LinearStart(
        axes=project_out(leading_axes.T, shifted_directions).T,
        code_scale=float(np.sqrt(variances[:code_width].mean())),
        concept_shifts=concept_shifts,
        guess_weights=_fit_guess_weights(sigma_xx, sigma_xa),
    )


def _default_code_width(variances: Array, total_variance: float) -> int:
    """Return a code width that is small if few directions hold the variance, as in a table.

    Where exact values spell out the concept, only a narrow code can merge the rows. If the variance
    is spread evenly, a narrow code would lose most neighbours.

    Args:
        variances: the principal variances of what the concept leaves unexplained.
        total_variance: the rows' total variance, including the part that the concept explains.
    """
    if not variances.any():
        return _NARROWEST_DEFAULT_CODE
    n_effective = variances.sum() ** 2 / np.square(variances).sum()
    # This is about `n_effective` while that is small, and grows fast as it nears the rows' width.
    n_axes = n_effective / max(1 - n_effective / len(variances), 1e-6)
    unexplained_share = variances.sum() / total_variance
    code_width = round(n_axes * unexplained_share)
    return int(np.clip(code_width, _NARROWEST_DEFAULT_CODE, _WIDEST_DEFAULT_CODE))


def _fit_guess_weights(sigma_xx: Array, sigma_xa: Array) -> Array:
    """Return the weights of ridge regressions that guess the concept, each scaled to variance 1.

    If the concept's columns are too many, or are redundant as one-hot columns are, the regressions
    guess those mixtures of them that covary most with the rows.
    """
    mixtures = column_basis(sigma_xa.T, scale=1.0)[:, :_MOST_GUESSES]
    n_columns, n_guesses = mixtures.shape
    if n_guesses == 0:  # No column of the rows covaries with the concept.
        return np.zeros((len(sigma_xx), 1))
    if n_guesses < n_columns:
        # A singular vector's sign may differ between processors, so it is fixed here.
        sigma_xa = sigma_xa @ (mixtures * np.copysign(1, np.arange(n_columns) @ mixtures))
    weights = np.linalg.solve(sigma_xx + _GUESS_RIDGE * np.eye(len(sigma_xx)), sigma_xa)
    guess_variances = (weights * (sigma_xx @ weights)).sum(axis=0)
    return np.asarray(weights / np.sqrt(guess_variances + 1e-20))


class ResidualEncoder(nn.Module):
    """A linear map from rows to codes, with three corrections that start at 0.

    The encoder makes a few linear guesses at each row's concept. A small network of those guesses
    rescales the row's columns and shifts its code, which can even out means and variances. Each
    guess also gates a linear map of the code, which can even out covariances. A network of the
    whole row adds what those two cannot express.

    Args:
        start: the first values of the linear maps.
        hidden: the width of the hidden layer of the network that reads the whole row.
        fixes_length: scale each code to a root-mean-square entry of 1.
    """

    def __init__(self, start: LinearStart, hidden: int, *, fixes_length: bool):
        super().__init__()
        width, code_width = start.axes.shape
        n_guesses = start.guess_weights.shape[1]
        self.fixes_length = fixes_length
        self.axes = _parameter(start.axes)
        self.guess_weights = _parameter(start.guess_weights)
        self.guess_features = nn.Linear(n_guesses, _GUESS_FEATURES)
        self.column_gains = _zero_layer(_GUESS_FEATURES, width)
        self.code_shifts = _zero_layer(_GUESS_FEATURES, code_width)
        self.gated_maps = nn.Parameter(torch.zeros(n_guesses * code_width, code_width))
        self.row_features = nn.Linear(width, hidden)
        self.residual = _zero_layer(hidden, code_width)

    def forward(self, x: Tensor) -> Tensor:
        """Return each row's code, of shape (n_rows, code_width)."""
        guesses = x @ self.guess_weights
        features = self.guess_features(guesses).tanh()
        z = (x * (1 + self.column_gains(features))) @ self.axes + self.code_shifts(features)

        gates = (_GATE_SHARPNESS * guesses).tanh()
        gated_codes = (gates[:, :, None] * z[:, None, :]).flatten(start_dim=1)
        z = z + gated_codes @ self.gated_maps
        codes: Tensor = z + self.residual(nn.functional.gelu(self.row_features(x)))
        if self.fixes_length:
            codes = nn.functional.normalize(codes, dim=1) * math.sqrt(self.axes.shape[1])
        return codes

    def learning_rate_factors(self, n_rows: int) -> list[tuple[list[nn.Parameter], float]]:
        """Return all the weights in groups, each with the factor on its learning rate.

        Adam moves every weight about equally far, so a matrix's factor falls with the square root
        of its inputs. With fewer train rows than `axes` has weights, the parts that could learn
        the rows by heart are slowed further.
        """
        width = len(self.axes)
        rows_per_weight = min(1.0, min(n_rows, _MOST_COUNTED_ROWS) / self.axes.numel())
        guess_edits = [*self.column_gains.parameters(), *self.code_shifts.parameters()]
        return [
            ([*self.guess_features.parameters(), *self.row_features.parameters()], 1.0),
            ([self.axes], 0.5 * rows_per_weight / width**0.5),
            ([self.guess_weights], rows_per_weight / width**0.5),
            (guess_edits, min(1.0, 4 * rows_per_weight)),
            ([self.gated_maps], 0.5 / len(self.gated_maps) ** 0.5),
            (list(self.residual.parameters()), 0.5 * rows_per_weight),
        ]


class ConditionalDecoder(nn.Module):
    """The transpose of the encoder's axes, after which the concept scales and shifts each column.

    A decoder that could undo any warp would leave the code's geometry free. This one can rebuild
    the rows only from a code that keeps their geometry.

    Args:
        start: the first values of the linear maps.
        encoder: the encoder, whose `axes` this module shares.
    """

    def __init__(self, start: LinearStart, encoder: ResidualEncoder):
        super().__init__()
        self.axes = encoder.axes
        self.first_gain = start.code_scale if encoder.fixes_length else 1.0
        self.log_gain = nn.Parameter(torch.zeros(()))
        self.concept_gains = _parameter(np.zeros_like(start.concept_shifts))
        self.concept_shifts = _parameter(start.concept_shifts)

    def forward(self, codes_and_concepts: Tensor) -> Tensor:
        """Return the rebuilt rows, given rows that each hold a code followed by its concept."""
        code_width = self.axes.shape[1]
        z = codes_and_concepts[:, :code_width]
        a = codes_and_concepts[:, code_width:]
        gains = self.first_gain * self.log_gain.exp() * (1 + a @ self.concept_gains)
        return z @ self.axes.T * gains + a @ self.concept_shifts

    def unshared_weights(self) -> list[nn.Parameter]:
        """Return the decoder's weights, except the axes that it shares with the encoder."""
        return [self.log_gain, self.concept_gains, self.concept_shifts]


def _parameter(values: Array) -> nn.Parameter:
    """Return a trainable float32 copy of an array."""
    return nn.Parameter(training.as_tensor(values, "cpu"))


def _zero_layer(n_inputs: int, n_outputs: int) -> nn.Linear:
    """Return a linear layer whose weights and biases are all 0."""
    layer = nn.Linear(n_inputs, n_outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
