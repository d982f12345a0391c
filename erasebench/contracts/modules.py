"""A fitted eraser as a torch module that takes any leading dimensions and any precision."""

from collections.abc import Callable
from typing import Any, Self

import torch
from torch import Tensor, nn

from erasebench.arrays import Array
from erasebench.contracts.unit_length import SHORTEST


class _Precise(nn.Module):
    """It stays in float32 when its model is halved, since half an erasure's digits would leak."""

    def _on_rows(self, erase: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        own = next(iter((*self.parameters(), *self.buffers())), x)
        with torch.autocast(x.device.type, enabled=False):
            rows = erase(x.reshape(-1, x.shape[-1]).to(own.dtype))
        rows = rows.reshape(*x.shape[:-1], rows.shape[-1])
        return rows.to(x.dtype) if x.is_floating_point() else rows

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        def moved(tensor: Tensor) -> Tensor:
            new = fn(tensor)
            is_halved = new.dtype in (torch.float16, torch.bfloat16)
            return tensor.to(new.device) if is_halved else new

        super()._apply(moved, recurse)  # type: ignore[no-untyped-call]
        return self


class _Rowwise(_Precise):
    def forward(self, x: Tensor) -> Tensor:
        return self._on_rows(super().forward, x)


class Linear(_Rowwise, nn.Linear):
    pass


class Sequential(_Rowwise, nn.Sequential):
    pass


class _Times(nn.Module):
    factors: Tensor

    def __init__(self, factors: Array) -> None:
        super().__init__()
        self.register_buffer("factors", torch.tensor(factors, dtype=torch.float32))

    def forward(self, x: Tensor) -> Tensor:
        return x * self.factors


class Oracle(_Precise):
    """What an oracle's own `to_torch` gave, with the evening of its input and output."""

    def __init__(self, inner: nn.Module, scales: Array | None, *, restores: bool) -> None:
        super().__init__()
        self.inner = inner
        self.even = nn.Identity() if scales is None else _Times(1 / scales)
        self.restore = _Times(scales) if scales is not None and restores else nn.Identity()
        self.eval()

    def forward(self, x: Tensor, codes: Tensor) -> Tensor:
        return self._on_rows(lambda e: self.restore(self.inner(self.even(e), codes.flatten())), x)


class ThenUnitLength(nn.Module):
    """An eraser's module, whose output is then scaled to length 1."""

    def __init__(self, inner: nn.Module) -> None:
        super().__init__()
        self.inner = inner
        self.eval()

    def forward(self, x: Tensor, codes: Tensor | None = None) -> Tensor:
        erased: Tensor = self.inner(x) if codes is None else self.inner(x, codes)
        return nn.functional.normalize(erased.float(), dim=-1, eps=SHORTEST).to(erased.dtype)


def linear(weight: Array, bias: Array) -> nn.Module:
    layer: nn.Module = nn.utils.skip_init(Linear, *weight.shape)  # type: ignore[no-untyped-call]
    layer.load_state_dict({"weight": torch.tensor(weight.T), "bias": torch.tensor(bias)})
    return layer.eval().requires_grad_(False)


def rowwise(module: Any, scales: Array | None, *, restores: bool) -> Any:
    """What an eraser's own `to_torch` gave, with the evening of its input and output."""
    is_plain = type(module) is nn.Sequential
    if isinstance(module, _Rowwise) or not (is_plain or scales is not None):
        return module
    layers = [*module] if is_plain else [module]
    if scales is not None:
        layers.insert(0, _Times(1 / scales))
        if restores:
            layers.append(_Times(scales))
    return Sequential(*layers).eval()
