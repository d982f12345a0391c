"""Find the axis along which a state's vectors lie: the last one, or a convolution's channels.

Shapes do not tell, since an image may be as wide as it has channels. Axes count from the end.
"""

import math
import re
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from erasebench.errors import InputError
from erasebench.scrubbing.sites import Site

LAST_AXIS = -1
_CONVOLUTION = re.compile(r"conv(?:_transpose)?([123])d")
_POOLING = re.compile(r".*pool([123])d(?:_with_indices)?")
_CHANNEL_NORMS = {"batch_norm", "group_norm", "instance_norm"}
_LAST_AXIS_LAYERS = (nn.functional.embedding, nn.functional.linear)
_PERMUTATIONS = {"moveaxis", "movedim", "permute", "swapaxes", "swapdims", "t", "transpose"}
_PERMUTATIONS |= {"T", "mT"}
_RESHAPES = {"flatten", "reshape", "reshape_as", "unflatten", "view", "view_as"}


class AxisTracer(TorchFunctionMode):
    """While it is on, it follows each layer's vector axis through the operations after it."""

    def __init__(self) -> None:
        super().__init__()
        self._axes: Any = WeakIdKeyDictionary()

    def axis_of(self, states: Tensor) -> int | None:
        axis: int | None = self._axes.get(states)
        return axis

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        result = func(*args, **kwargs)
        for output in tensors_in(result):
            if output.is_floating_point() and output.ndim > 1 and not output.is_nested:
                self._axes[output] = self._axis_after(func, args, kwargs, output)
        return result

    def _axis_after(self, func: Any, args: Any, kwargs: Any, output: Tensor) -> int | None:
        name = getattr(func, "__name__", "")
        if name == "__get__":  # A property, such as `x.mT`.
            name = getattr(func.__self__, "__name__", "")
        if func in _LAST_AXIS_LAYERS:
            return LAST_AXIS
        if convolution := _CONVOLUTION.fullmatch(name):
            return -1 - int(convolution[1])

        sources = [
            (source, axis)
            for source in tensors_in((args, kwargs))
            if (axis := self.axis_of(source)) is not None
        ]
        if not sources:
            if pooling := _POOLING.fullmatch(name):
                return -1 - int(pooling[1])
            return 1 - output.ndim if name in _CHANNEL_NORMS else None
        source, axis = sources[0]
        if name in _PERMUTATIONS and args:
            marked = [1] * source.ndim
            marked[axis] = 2
            permuted = func(torch.empty(marked), *args[1:], **kwargs)
            return int(permuted.shape.index(2)) - output.ndim
        if name in _RESHAPES:
            return _after_reshape(source, axis, output)
        # Where a residual stream meets a branch that mixed its tokens, the stream's axis is later.
        if alike := [axis for source, axis in sources if source.shape == output.shape]:
            return max(alike)
        if source.ndim == output.ndim:
            return axis
        return _after_reshape(source, axis, output) or _only_axis_of(source.shape[axis], output)


def vector_axis(model: nn.Module, site: Site, states: Tensor, tracer: AxisTracer | None) -> int:
    """Return the traced axis. Where the trace is lost, the sizes of the layers decide."""
    if tracer is not None and (traced := tracer.axis_of(states)) is not None:
        return traced
    for scope in (model.get_submodule(site.name), model):
        channels, features = _sizes_in(scope, states.ndim)
        fits_channels = states.ndim > 2 and states.shape[1] in channels
        fits_features = states.shape[-1] in features
        if fits_channels and not fits_features:
            return 1 - states.ndim
        if fits_features and not fits_channels:
            return LAST_AXIS
    if not channels:
        return LAST_AXIS
    raise InputError(
        f"At {site}, states have the shape {tuple(states.shape)}, and it is unclear which axis "
        "holds their channels. Name a convolution or a linear layer instead."
    )


def tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, dict):
        yield from tensors_in([*value.values()])
    elif isinstance(value, list | tuple):
        for part in value:
            yield from tensors_in(part)


def _after_reshape(source: Tensor, axis: int, output: Tensor) -> int | None:
    """The axis survives where one of its size has as many entries before it."""
    before = math.prod(source.shape[:axis])
    for found in range(-1, -output.ndim - 1, -1):
        if output.shape[found] == source.shape[axis] and math.prod(output.shape[:found]) == before:
            return found
    return None


def _only_axis_of(size: int, output: Tensor) -> int | None:
    if output.shape.count(size) != 1:
        return None
    return output.shape.index(size) - output.ndim


def _sizes_in(scope: nn.Module, axes: int) -> tuple[set[int], set[int]]:
    """Return the channel counts of convolutions with that many axes, and linear layers' widths."""
    channels, features = set[int](), set[int]()
    for layer in scope.modules():
        if isinstance(layer, nn.modules.conv._ConvNd) and len(layer.kernel_size) + 2 == axes:
            channels |= {layer.in_channels, layer.out_channels}
        elif isinstance(layer, nn.Linear):
            features |= {layer.in_features, layer.out_features}
    return channels, features
