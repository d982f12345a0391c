"""The network and the training loop that the neural erasers share."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from erasebench_plugins.types import Array

_TRANSFORM_ROWS = 4096


def mlp(widths: Sequence[int]) -> nn.Sequential:
    """Linear layers between these widths, with a ReLU between each two."""
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def as_tensor(values: Array, device: str) -> Tensor:
    """A copy on the device: float32, or int64 for codes."""
    dtype = np.int64 if values.dtype.kind in "iu" else np.float32
    return torch.from_numpy(np.array(values, dtype=dtype, order="C")).to(device)


def exact(values: Tensor) -> Tensor:
    """In float64, and so on the CPU: Apple's GPUs have no such type."""
    return values.detach().cpu().double()


@contextmanager
def seeded(random_state: int | None, device: str) -> Iterator[None]:
    """Seed torch for this block, and leave the caller's generators as they were."""
    place = torch.device(device)
    on_cuda = [place] if place.type == "cuda" else []
    with torch.random.fork_rng(on_cuda, device_type="cuda"):
        torch.manual_seed(int(np.random.default_rng(random_state).integers(2**63)))
        with torch.enable_grad():
            yield


def batches(rows: int, batch_size: int) -> Iterator[Tensor]:
    """Row numbers, epoch after epoch. Batches are equally large, with at least two rows."""
    while True:
        yield from torch.randperm(rows).tensor_split(steps_per_epoch(rows, batch_size))


def steps_per_epoch(rows: int, batch_size: int) -> int:
    return max(1, min(round(rows / batch_size), rows // 2))


def minimise(
    loss_of: Callable[[Tensor], Tensor],
    optimiser: torch.optim.Optimizer,
    *,
    rows: int,
    batch_size: int,
    epochs: int = 1,
    steps: int | None = None,
    after_step: Callable[[int], None] | None = None,
) -> None:
    """Descend on `loss_of(row numbers)`, while the learning rate falls to 0 along a cosine.

    It takes `steps` steps if that is given, and otherwise runs for `epochs`.
    """
    steps = steps or epochs * steps_per_epoch(rows, batch_size)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for step, batch in zip(range(1, steps + 1), batches(rows, batch_size), strict=False):
        loss = loss_of(batch)
        if not math.isfinite(loss.item()):
            raise FloatingPointError(f"Training diverged at step {step}. Lower learning_rate.")
        descend(optimiser, loss)
        schedule.step()
        if after_step:
            after_step(step)


def descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    """One step. Gradients are computed for this optimiser's weights alone."""
    optimiser.zero_grad()
    weights = [weight for group in optimiser.param_groups for weight in group["params"]]
    loss.backward(inputs=weights)  # type: ignore[no-untyped-call]
    optimiser.step()


def frozen(network: nn.Module) -> nn.Module:
    """A copy to keep as fitted state: on the CPU, in evaluation mode, with no gradients."""
    return copy.deepcopy(network).cpu().eval().requires_grad_(False)


def run_network(network: nn.Module, X: Array, device: str) -> Array:
    """Apply a frozen network, in blocks."""
    if device != "cpu":
        network = copy.deepcopy(network).to(device)
    blocks = np.array_split(X, max(1, math.ceil(len(X) / _TRANSFORM_ROWS)))
    with torch.no_grad():
        return np.concatenate([network(as_tensor(block, device)).cpu().numpy() for block in blocks])
