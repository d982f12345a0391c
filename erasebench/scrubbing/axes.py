"""Find the axis of a hidden state along which its vectors lie.

After a linear layer, this *vector axis* is the last one. After a convolution, it is the axis of
the channels. Shapes do not tell the two apart, since an image may be as wide as it has channels.
So the axis is followed from layer to layer while the model runs. Axes count from the end here.

A *site* is the input or output of one of the model's modules, where states are read or edited.
"""

import dataclasses
import math
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from erasebench.errors import InputError
from erasebench.scrubbing.sites import Site

LAST_AXIS = -1

# Torch's functions, by what they do to the vector axis. A digit is the number of spatial axes.
_CONVOLUTION = re.compile(r"conv(?:_transpose)?([123])d")
_POOLING = re.compile(r".*pool([123])d(?:_with_indices)?")
_CHANNEL_NORMS = {"batch_norm", "group_norm", "instance_norm"}
_LAST_AXIS_FUNCTIONS = (nn.functional.embedding, nn.functional.linear)
_PERMUTATIONS = {
    "moveaxis",
    "movedim",
    "mT",
    "permute",
    "swapaxes",
    "swapdims",
    "t",
    "T",
    "transpose",
}
_RESHAPES = {"flatten", "reshape", "reshape_as", "unflatten", "view", "view_as"}


class AxisTracer(TorchFunctionMode):
    """A context manager that sees every torch operation, and notes each result's vector axis."""

    def __init__(self) -> None:
        super().__init__()
        #: The vector axis of each tensor that is still alive, or None where it is unknown.
        self._axes: Any = WeakIdKeyDictionary()

    def axis_of(self, tensor: Tensor) -> int | None:
        """Return the tensor's vector axis, or None if the tracer could not follow it that far."""
        axis: int | None = self._axes.get(tensor)
        return axis

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        result = func(*args, **kwargs)
        for output in tensors_in(result):
            if output.is_floating_point() and output.ndim > 1 and not output.is_nested:
                self._axes[output] = self._axis_of_output(func, args, kwargs, output)
        return result

    def _axis_of_output(
        self, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any], output: Tensor
    ) -> int | None:
        """Work out the vector axis of `output`, which `func(*args, **kwargs)` has returned."""
        name = getattr(func, "__name__", "")
        if name == "__get__":  # The operation reads a property, such as `x.mT`.
            name = getattr(func.__self__, "__name__", "")
        if func in _LAST_AXIS_FUNCTIONS:
            return LAST_AXIS
        convolution = _CONVOLUTION.fullmatch(name)
        if convolution:
            return _channel_axis(n_spatial_axes=int(convolution[1]))

        traced_inputs = self._traced_inputs(args, kwargs)
        if not traced_inputs:
            return _axis_implied_by(name, output)
        first_input, axis = traced_inputs[0]
        if name in _PERMUTATIONS and args:
            return _axis_after_permutation(
                lambda tensor: func(tensor, *args[1:], **kwargs), first_input.ndim, axis
            )
        if name in _RESHAPES:
            return _axis_after_reshape(first_input, axis, output)

        # The inputs of an elementwise operation may disagree. That happens where a residual stream
        # meets a branch that has mixed its tokens. The stream's axis is then the one nearer the
        # end.
        elementwise_axes = [axis for tensor, axis in traced_inputs if tensor.shape == output.shape]
        if elementwise_axes:
            return max(elementwise_axes)
        if first_input.ndim == output.ndim:
            return axis
        reshaped_axis = _axis_after_reshape(first_input, axis, output)
        if reshaped_axis is not None:
            return reshaped_axis
        return _only_axis_of_size(output, first_input.shape[axis])

    def _traced_inputs(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> list[tuple[Tensor, int]]:
        """Return each tensor among the arguments whose vector axis is known, with that axis."""
        return [
            (tensor, axis)
            for tensor in tensors_in((args, kwargs))
            if (axis := self.axis_of(tensor)) is not None
        ]


def find_vector_axis(
    model: nn.Module, site: Site, states: Tensor, tracer: AxisTracer | None
) -> int:
    """Return the vector axis of the hidden states at a site. Raise if it cannot be told.

    Where the tracer has lost the axis, the sizes of the layers decide: first those in the site's
    own module, and then those in the whole model.
    """
    traced_axis = None if tracer is None else tracer.axis_of(states)
    if traced_axis is not None:
        return traced_axis
    for module in (model.get_submodule(site.name), model):
        fits_channels = states.ndim > 2 and states.shape[1] in _channel_counts(module, states.ndim)
        fits_features = states.shape[-1] in _linear_widths(module)
        if fits_channels and not fits_features:
            return _channel_axis(n_spatial_axes=states.ndim - 2)
        if fits_features and not fits_channels:
            return LAST_AXIS
    if not _channel_counts(model, states.ndim):
        return LAST_AXIS
    raise InputError(
        f"At {site}, states have the shape {tuple(states.shape)}, and it is unclear which axis "
        "holds their channels. Name a convolution or a linear layer instead."
    )


def tensors_in(value: object) -> Iterator[Tensor]:
    """Yield every tensor in a value, however deep in lists, tuples, mappings and dataclasses."""
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from tensors_in(item)
    elif isinstance(value, Mapping):
        yield from tensors_in(list(value.values()))
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            yield from tensors_in(getattr(value, field.name, None))


def _channel_axis(n_spatial_axes: int) -> int:
    """Return the axis of a convolution's channels, which comes just before its spatial axes."""
    return -1 - n_spatial_axes


def _axis_implied_by(function_name: str, output: Tensor) -> int | None:
    """Return the channel axis if the function is a pooling or a norm of channels, or else None."""
    pooling = _POOLING.fullmatch(function_name)
    if pooling:
        return _channel_axis(n_spatial_axes=int(pooling[1]))
    if function_name in _CHANNEL_NORMS:
        return _channel_axis(n_spatial_axes=output.ndim - 2)
    return None


def _axis_after_permutation(permute: Callable[[Tensor], Tensor], ndim: int, axis: int) -> int:
    """Return where `permute` moves an axis, by trying it on a tensor of size 1 on all others."""
    marked_shape = [1] * ndim
    marked_shape[axis] = 2
    permuted = permute(torch.empty(marked_shape))
    return permuted.shape.index(2) - permuted.ndim


def _axis_after_reshape(source: Tensor, axis: int, output: Tensor) -> int | None:
    """Return the axis of `output` that the source's axis became, or None if it did not survive.

    An axis survives as one of the same size that has equally many entries before it.
    """
    entries_before = math.prod(source.shape[:axis])
    for candidate in range(-1, -output.ndim - 1, -1):
        has_same_size = output.shape[candidate] == source.shape[axis]
        if has_same_size and math.prod(output.shape[:candidate]) == entries_before:
            return candidate
    return None


def _only_axis_of_size(tensor: Tensor, size: int) -> int | None:
    """Return the tensor's axis of this size, or None unless there is exactly one."""
    if tensor.shape.count(size) != 1:
        return None
    return tensor.shape.index(size) - tensor.ndim


def _channel_counts(module: nn.Module, ndim: int) -> set[int]:
    """Return the channel counts of the module's convolutions whose batches have `ndim` axes."""
    counts = set()
    for layer in module.modules():
        if isinstance(layer, nn.modules.conv._ConvNd) and len(layer.kernel_size) + 2 == ndim:
            counts.update([layer.in_channels, layer.out_channels])
    return counts


def _linear_widths(module: nn.Module) -> set[int]:
    """Return the input and output widths of the module's linear layers."""
    widths = set()
    for layer in module.modules():
        if isinstance(layer, nn.Linear):
            widths.update([layer.in_features, layer.out_features])
    return widths
