"""Learn a few coordinates that keep neighbours and do not depend on the concept.

Moving rows cannot hide a concept that their exact values spell out, as in a table of categories.
Such rows must be merged.
"""

import torch
from torch import Tensor, nn

from erasebench_plugins.erasers.transport_steps.algebra import principal_axes, unit
from erasebench_plugins.erasers.transport_steps.linear import OntoAxes
from erasebench_plugins.erasers.transport_steps.routing import Labels
from erasebench_plugins.numerics import training

_MOST_INPUTS = 128
_HIDDEN = 128
_BATCH_SIZE = 256
_LEARNING_RATE = 1e-2
_PENALTY = 7.0


class NarrowEncoder(nn.Module):
    """A linear map plus a small network. It starts as the first columns of its input."""

    def __init__(self, inputs: int, width: int):
        super().__init__()
        self.straight = nn.Linear(inputs, width)
        self.hidden = nn.Linear(inputs, _HIDDEN)
        self.bent = nn.Linear(_HIDDEN, width, bias=False)
        nn.init.eye_(self.straight.weight)
        nn.init.zeros_(self.straight.bias)
        nn.init.zeros_(self.bent.weight)

    def forward(self, rows: Tensor, chances: Tensor | None = None) -> Tensor:
        straight = self.straight(rows / self.straight.in_features**0.5)
        return unit(straight + 0.2 * self.bent(nn.functional.gelu(self.hidden(rows))))


def fit_bottleneck(
    x: Tensor, labels: Labels, shifts: Tensor, width: int, steps: int
) -> list[nn.Module]:
    """The network reads the leading axes within the concept, and the concept's own directions."""
    residuals = x - labels.columns @ (torch.linalg.pinv(labels.columns, rtol=1e-6) @ x)
    axes = torch.cat([principal_axes(residuals)[1][:, :_MOST_INPUTS], shifts], dim=1)
    axes *= (axes.shape[1] / x.shape[1]) ** 0.5
    inputs, directions = (x @ axes).float(), unit(residuals).float()
    columns, encoder = labels.columns.float(), NarrowEncoder(axes.shape[1], width)

    def loss_of(batch: Tensor) -> Tensor:
        codes, concept = encoder(inputs[batch]), columns[batch]
        codes = codes - codes.mean(dim=0)
        distortion = _distortion(codes, directions[batch], concept)
        return distortion + _PENALTY * _dependence(codes, concept)

    optimiser = torch.optim.Adam(encoder.parameters(), _LEARNING_RATE, fused=True)
    training.minimise(loss_of, optimiser, rows=len(x), batch_size=_BATCH_SIZE, steps=steps)
    return [OntoAxes(axes), training.frozen(encoder).double()]


def _distortion(codes: Tensor, directions: Tensor, concept: Tensor) -> Tensor:
    """How ill the cosines agree, above all for near rows with a like concept."""
    before, after = directions @ directions.T, codes @ codes.T
    alike = (-2 * torch.cdist(concept, concept).square() / concept.shape[1]).clamp(min=-20).exp()
    weights = alike.fill_diagonal_(0) * (1 + 4 * before.clamp(min=0))
    sizes = (weights * before.square()).sum() * (weights * after.square()).sum()
    return 1 - (weights * before * after).sum() / (sizes + 1e-12).sqrt()


def _dependence(codes: Tensor, concept: Tensor) -> Tensor:
    """HSIC without its diagonal, at two bandwidths. Whitened, so that shrinking hides nothing."""
    count, width = codes.shape
    root = torch.linalg.cholesky(codes.T @ codes / count + 1e-4 / width * torch.eye(width))
    white = unit(torch.linalg.solve_triangular(root, codes.T, upper=False).T)
    others, concept = 1 - torch.eye(count), concept - concept.mean(dim=0)
    agreement = concept @ concept.T * others
    agreement /= agreement.norm() + 1e-12
    broad = (2 * (white @ white.T - 1)).exp() * others
    total = codes.new_zeros(())
    for kernel in (broad, broad.square().square()):
        means = kernel.sum(dim=0) / (count - 1)
        means = means - means.mean() / 2
        centred = (kernel - means - means[:, None]) * others
        total = total + (centred * agreement).sum() / (centred.square().sum() + 1e-12).sqrt()
    return total
