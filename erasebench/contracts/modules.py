"""The torch modules that `Eraser.to_torch` returns.

They take any leading dimensions and any precision, so that they fit anywhere in a model. To *even*
columns is to divide each by its scale, as an eraser's fit does if their ranges differ widely.
"""

from collections.abc import Callable
from typing import Self

import torch
from torch import Tensor, nn

from erasebench.arrays import Array
from erasebench.contracts.unit_length import SHORTEST_LENGTH


class _FullPrecision(nn.Module):
    """A module that stays in float32 when its model is cast to half precision.

    An erasure that is computed with half the digits would leak.
    """

    def _erase_rows(self, erase: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        """Call `erase` on x as a matrix in this module's dtype, and restore x's shape and dtype."""
        weights = [*self.parameters(), *self.buffers()]
        dtype = weights[0].dtype if weights else x.dtype
        with torch.autocast(x.device.type, enabled=False):
            erased = erase(x.reshape(-1, x.shape[-1]).to(dtype))
        erased = erased.reshape(*x.shape[:-1], erased.shape[-1])
        return erased.to(x.dtype) if x.is_floating_point() else erased

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Move or cast the weights, as `to` and `half` do, but never to half precision."""

        def convert_unless_half_precision(tensor: Tensor) -> Tensor:
            """Return `fn(tensor)`, or only change the device if that would be half precision."""
            converted = fn(tensor)
            if converted.dtype in (torch.float16, torch.bfloat16):
                return tensor.to(converted.device)
            return converted

        super()._apply(convert_unless_half_precision, recurse)  # type: ignore[no-untyped-call]
        return self


class _Rowwise(_FullPrecision):
    """A mixin that lets a module of matrices take any leading dimensions and any precision."""

    def forward(self, x: Tensor) -> Tensor:
        """Apply the other base class's `forward` to each vector along the last axis of x."""
        return self._erase_rows(super().forward, x)


class Linear(_Rowwise, nn.Linear):
    """An `nn.Linear` that computes in full precision, whatever the precision of its input."""


class Sequential(_Rowwise, nn.Sequential):
    """An `nn.Sequential` whose layers always get a matrix in full precision."""


class _ScaleColumns(nn.Module):
    """A module that multiplies each column by a fixed factor."""

    factors: Tensor

    def __init__(self, factors: Array) -> None:
        super().__init__()
        self.register_buffer("factors", torch.tensor(factors, dtype=torch.float32))

    def forward(self, x: Tensor) -> Tensor:
        """Return x with each column multiplied by its factor."""
        return x * self.factors


class Oracle(_FullPrecision):
    """The module of an oracle: an eraser that takes each row's class code beside the rows.

    Args:
        inner: the module that the oracle's own `to_torch` returned.
        scales: the numbers to divide the input's columns by, if they were evened for the fit.
        restores_units: multiply the output's columns by `scales` again.
    """

    def __init__(self, inner: nn.Module, scales: Array | None, *, restores_units: bool) -> None:
        super().__init__()
        self.inner = inner
        self.even: nn.Module = nn.Identity()
        self.restore: nn.Module = nn.Identity()
        if scales is not None:
            self.even = _ScaleColumns(1 / scales)
            if restores_units:
                self.restore = _ScaleColumns(scales)
        self.eval()

    def forward(self, x: Tensor, codes: Tensor) -> Tensor:
        """Erase the vectors in x, given the class code of each."""

        def erase(rows: Tensor) -> Tensor:
            """Erase the vectors once they are the rows of a matrix."""
            erased: Tensor = self.restore(self.inner(self.even(rows), codes.flatten()))
            return erased

        return self._erase_rows(erase, x)


class ThenUnitLength(nn.Module):
    """An eraser's module, whose output is then scaled to length 1."""

    def __init__(self, inner: nn.Module) -> None:
        super().__init__()
        self.inner = inner
        self.eval()

    def forward(self, x: Tensor, codes: Tensor | None = None) -> Tensor:
        """Erase the vectors and scale them. Only an oracle's module takes `codes`."""
        erased: Tensor = self.inner(x) if codes is None else self.inner(x, codes)
        normalised = nn.functional.normalize(erased.float(), dim=-1, eps=SHORTEST_LENGTH)
        return normalised.to(erased.dtype)


def linear(weight: Array, bias: Array) -> nn.Module:
    """Return a frozen layer that computes `x @ weight + bias`."""
    n_inputs, n_outputs = weight.shape
    layer: nn.Module = nn.utils.skip_init(Linear, n_inputs, n_outputs)  # type: ignore[no-untyped-call]
    layer.load_state_dict({"weight": torch.tensor(weight.T), "bias": torch.tensor(bias)})
    return layer.eval().requires_grad_(False)


def rowwise(module: nn.Module, scales: Array | None, *, restores_units: bool) -> nn.Module:
    """Make the module from an eraser's own `to_torch` take the same input as `transform`.

    The input's columns are first divided by `scales`, if they were evened for the fit. With
    `restores_units`, the output's columns are multiplied by them again. A module of the plugin's
    own class that needs no such scaling is returned as it is.
    """
    if isinstance(module, _Rowwise):  # `Eraser.to_torch` made it, with the scales included.
        return module
    if type(module) is nn.Sequential:
        layers = list(module)
    elif scales is not None:
        layers = [module]
    else:
        return module
    if scales is not None:
        layers.insert(0, _ScaleColumns(1 / scales))
        if restores_units:
            layers.append(_ScaleColumns(scales))
    return Sequential(*layers).eval()
