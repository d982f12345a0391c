"""Build, train and run the small torch networks of erasers, attackers and finders."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from erasebench_plugins.types import Array

# The most rows that `run_network` passes through a network at once.
_BLOCK_ROWS = 4096
# Unless it is given a number of epochs, an eraser trains for this many, or stops at this step.
_DEFAULT_EPOCHS = 100
_MOST_DEFAULT_STEPS = 1500


def mlp(widths: Sequence[int]) -> nn.Sequential:
    """Build linear layers with a ReLU between each two. `widths` runs from input to output."""
    layers: list[nn.Module] = []
    for input_width, output_width in pairwise(widths):
        if layers:
            layers.append(nn.ReLU())
        layers.append(nn.Linear(input_width, output_width))
    return nn.Sequential(*layers)


def as_tensor(values: Array, device: str) -> Tensor:
    """Copy an array to the device: as int64 if it holds integers, and otherwise as float32."""
    dtype = np.int64 if values.dtype.kind in "iu" else np.float32
    return torch.from_numpy(np.array(values, dtype=dtype, order="C")).to(device)


def select_rows(matrix: Tensor, rows: Tensor) -> Tensor:
    """Return `matrix[rows]`, several times as fast as that does."""
    return matrix.index_select(0, rows.to(matrix.device))


def to_float64(values: Tensor) -> Tensor:
    """Detach a tensor and convert it to float64 on the CPU, since Apple's GPUs lack that type."""
    return values.detach().cpu().double()


@contextmanager
def torch_seed(random_state: int | None, device: str) -> Iterator[None]:
    """Seed torch and enable gradients within a `with` block.

    The caller's random generators are restored afterwards.
    """
    torch_device = torch.device(device)
    cuda_devices = [torch_device] if torch_device.type == "cuda" else []
    with torch.random.fork_rng(cuda_devices, device_type="cuda"):
        torch.manual_seed(int(np.random.default_rng(random_state).integers(2**63)))
        with torch.enable_grad():
            yield


def random_batches(rows: int, batch_size: int) -> Iterator[Tensor]:
    """Yield batches of row numbers for ever, shuffled anew in each epoch. `rows` is a count.

    An epoch is cut into equal batches of about `batch_size` rows, so the last one is never small.
    """
    while True:
        yield from torch.randperm(rows).tensor_split(steps_per_epoch(rows, batch_size))


def steps_per_epoch(rows: int, batch_size: int) -> int:
    """Return the number of batches in one pass over `rows` rows. Each gets at least two rows."""
    return max(1, min(round(rows / batch_size), rows // 2))


def count_steps(epochs: int | None, rows: int, batch_size: int) -> int:
    """Return the number of steps in `epochs` passes over the rows.

    None stands for 100 passes, but for at most 1,500 steps. More rows then cost no more time, and
    they still help, since each is seen less often. Every row is seen at least once.
    """
    epoch_steps = steps_per_epoch(rows, batch_size)
    if epochs is not None:
        return epochs * epoch_steps
    return max(min(_DEFAULT_EPOCHS * epoch_steps, _MOST_DEFAULT_STEPS), epoch_steps)


def minimise(
    loss_of: Callable[[Tensor], Tensor],
    optimiser: torch.optim.Optimizer,
    *,
    rows: int,
    batch_size: int,
    steps: int,
    decay: bool = True,
    after_step: Callable[[int], None] | None = None,
) -> None:
    """Minimise a loss over random batches.

    Args:
        loss_of: takes the row numbers of a batch, and returns that batch's loss.
        optimiser: holds the weights to train, and the learning rate to start from.
        rows: the number of rows that batches are drawn from.
        batch_size: about how many rows a batch has.
        steps: the number of batches to train on.
        decay: whether the learning rate falls to 0 along a cosine. Otherwise it is constant.
        after_step: is called after each step with its number, which counts from 1.

    Raises:
        FloatingPointError: if the loss is not finite.
    """
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for step, batch in zip(range(1, steps + 1), random_batches(rows, batch_size), strict=False):
        loss = loss_of(batch)
        if not math.isfinite(loss.item()):
            raise FloatingPointError(f"Training diverged at step {step}. Lower learning_rate.")
        gradient_step(optimiser, loss)
        if decay:
            schedule.step()
        if after_step is not None:
            after_step(step)


def gradient_step(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    """Take one optimiser step on the loss. Only that optimiser's weights get gradients."""
    weights = [weight for group in optimiser.param_groups for weight in group["params"]]
    for weight in weights:  # `zero_grad` does the same, but takes as long as a small product.
        weight.grad = None
    loss.backward(inputs=weights)  # type: ignore[no-untyped-call]
    optimiser.step()


def frozen_copy(network: nn.Module) -> nn.Module:
    """Return a copy to keep as fitted state: on the CPU, in evaluation mode, without gradients."""
    return copy.deepcopy(network).cpu().eval().requires_grad_(False)


def run_network(network: nn.Module, X: Array, device: str) -> Array:
    """Return a network's float32 output for X, computed on the device in blocks of rows.

    The network must be on the CPU, and stays there: another device gets a copy.
    """
    if device != "cpu":
        network = copy.deepcopy(network).to(device)
    n_blocks = max(1, math.ceil(len(X) / _BLOCK_ROWS))
    with torch.no_grad():
        outputs = [
            network(as_tensor(block, device)).cpu().numpy() for block in np.array_split(X, n_blocks)
        ]
    return np.concatenate(outputs)
