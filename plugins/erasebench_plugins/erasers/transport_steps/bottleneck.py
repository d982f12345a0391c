"""The alternative to the five steps of `transport`: a small network with few outputs.

Moving rows cannot hide a concept that their exact values spell out, as in a table of categories.
Such rows must be merged. The network is trained to keep the cosines between rows, under a penalty
on the kernel dependence (HSIC) between its output and the concept. That output is called the
*code*, and `labels` is the concept as standardised columns.
"""

import torch
from torch import Tensor, nn

from erasebench_plugins.erasers.transport_steps.algebra import leading_axes, unit_length
from erasebench_plugins.erasers.transport_steps.groups import GroupedConcept
from erasebench_plugins.erasers.transport_steps.projection import OntoAxes
from erasebench_plugins.numerics import training

# The network reads at most this many principal axes, besides the concept's directions.
_MOST_AXES = 128
_HIDDEN_WIDTH = 128
_BATCH_SIZE = 256
_LEARNING_RATE = 1e-2
_DEPENDENCE_WEIGHT = 7.0


class NarrowEncoder(nn.Module):
    """A linear map plus a network with one hidden layer, whose output rows have length 1.

    `straight` is the linear map, and `hidden` and `bent` are the network's two layers. Before
    training, the encoder just keeps the first `width` columns of its input.
    """

    def __init__(self, input_width: int, width: int):
        super().__init__()
        self.straight = nn.Linear(input_width, width)
        self.hidden = nn.Linear(input_width, _HIDDEN_WIDTH)
        self.bent = nn.Linear(_HIDDEN_WIDTH, width, bias=False)
        nn.init.eye_(self.straight.weight)
        nn.init.zeros_(self.straight.bias)
        nn.init.zeros_(self.bent.weight)

    def forward(self, rows: Tensor, group_probabilities: Tensor | None = None) -> Tensor:
        """Return each row's code, of shape (n_rows, width). This step ignores the rows' groups."""
        linear_part = self.straight(rows / self.straight.in_features**0.5)
        nonlinear_part = self.bent(nn.functional.gelu(self.hidden(rows)))
        return unit_length(linear_part + 0.2 * nonlinear_part)


def fit_bottleneck(
    x: Tensor, concept: GroupedConcept, concept_directions: Tensor, width: int, steps: int
) -> list[nn.Module]:
    """Train the encoder, and return two steps: a projection, and the encoder that follows it.

    Args:
        x: the centred rows, whose typical entry is 1.
        concept: their concept, of which only the standardised columns are used.
        concept_directions: an orthonormal basis of Cov(x, concept), as columns.
        width: the number of the encoder's outputs.
        steps: the number of batches to train on.
    """
    # The encoder reads the leading axes of what the concept leaves unexplained, followed by the
    # concept's own directions.
    residuals = x - concept.columns @ (torch.linalg.pinv(concept.columns, rtol=1e-6) @ x)
    _, residual_axes = leading_axes(residuals, limit=_MOST_AXES)
    axes = torch.cat([residual_axes, concept_directions], dim=1)
    axes *= (axes.shape[1] / x.shape[1]) ** 0.5  # So that the typical entry stays about 1.

    inputs = (x @ axes).float()
    unit_residuals = unit_length(residuals).float()
    labels = concept.columns.float()
    encoder = NarrowEncoder(axes.shape[1], width)

    def batch_loss(batch: Tensor) -> Tensor:
        """Return the distortion of the batch's cosines, plus its dependence on the concept."""
        codes = encoder(inputs[batch])
        codes = codes - codes.mean(dim=0)
        batch_labels = labels[batch]
        distortion = _distortion(codes, unit_residuals[batch], batch_labels)
        return distortion + _DEPENDENCE_WEIGHT * _dependence(codes, batch_labels)

    optimiser = torch.optim.Adam(encoder.parameters(), _LEARNING_RATE, fused=True)
    training.minimise(batch_loss, optimiser, rows=len(x), batch_size=_BATCH_SIZE, steps=steps)
    return [OntoAxes(axes), training.frozen_copy(encoder).double()]


def _distortion(codes: Tensor, unit_rows: Tensor, labels: Tensor) -> Tensor:
    """Return 1 minus the weighted agreement between the rows' cosines and the codes' products.

    It is 0 if the two are proportional. A pair of rows weighs most if they are near each other, and
    have similar `labels`.
    """
    before = unit_rows @ unit_rows.T
    after = codes @ codes.T
    label_distances = torch.cdist(labels, labels).square()
    label_similarity = (-2 * label_distances / labels.shape[1]).clamp(min=-20).exp()
    weights = label_similarity.fill_diagonal_(0) * (1 + 4 * before.clamp(min=0))
    squared_norms = (weights * before.square()).sum() * (weights * after.square()).sum()
    return 1 - (weights * before * after).sum() / (squared_norms + 1e-12).sqrt()


def _dependence(codes: Tensor, labels: Tensor) -> Tensor:
    """Return the normalised HSIC between centred codes and their labels, summed over two kernels.

    The codes are whitened first, so that shrinking a direction hides nothing. The diagonals of the
    kernel matrices are left out, since a row always agrees with itself.
    """
    n_rows, width = codes.shape
    covariance = codes.T @ codes / n_rows + 1e-4 / width * torch.eye(width)
    cholesky = torch.linalg.cholesky(covariance)
    white = unit_length(torch.linalg.solve_triangular(cholesky, codes.T, upper=False).T)

    off_diagonal = 1 - torch.eye(n_rows)
    labels = labels - labels.mean(dim=0)
    label_kernel = labels @ labels.T * off_diagonal
    label_kernel /= label_kernel.norm() + 1e-12

    # Two Gaussian kernels on the codes. The fourth power has half the bandwidth.
    broad_kernel = (2 * (white @ white.T - 1)).exp() * off_diagonal
    narrow_kernel = broad_kernel.square().square()
    total = codes.new_zeros(())
    for kernel in (broad_kernel, narrow_kernel):
        # Centre the kernel: subtract its row and column means, and add back its overall mean.
        means = kernel.sum(dim=0) / (n_rows - 1)
        means = means - means.mean() / 2
        centred = (kernel - means - means[:, None]) * off_diagonal
        total = total + (centred * label_kernel).sum() / (centred.square().sum() + 1e-12).sqrt()
    return total
