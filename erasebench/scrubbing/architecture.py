"""What sort of model this is, and which of its modules are called with a text's tokens."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn

from erasebench.scrubbing.eager import running_eagerly


def is_causal(model: nn.Module) -> bool:
    if is_encoder_decoder(model):
        return False
    return any(
        generates(module) or getattr(module, "is_causal", False) is True
        for module in model.modules()
    )


def is_encoder_decoder(model: nn.Module) -> bool:
    """The configuration alone does not tell, since an encoder shares that of its whole model."""
    return any(
        getattr(getattr(module, "config", None), "is_encoder_decoder", False)
        and _takes(module, "decoder_input_ids")
        for module in model.modules()
    )


def language_model_in(model: nn.Module) -> Any:
    """Return the model of transformers that this one is or holds, or None if it reads no text."""
    readers = [
        module
        for module in model.modules()
        if getattr(module, "main_input_name", None) == "input_ids"
    ]
    return next(filter(generates, readers), readers[0] if readers else None)


def entries(model: nn.Module, name: str) -> list[nn.Module]:
    """Return the modules at which a pass through the named one may begin, outermost first.

    Wrappers such as LoRA's bypass the outer ones' hooks, and prompt tuning adds tokens on the way
    in. So the innermost that runs knows best what the states are.
    """
    inner = _path(model, name)[1:]
    return [model, *(part for part in inner if _takes(part, "attention_mask", "inputs_embeds"))]


def reads_no_text(model: nn.Module, name: str) -> bool:
    """Tell whether the named module is in a language model's part for images or sound."""
    inputs = [getattr(part, "main_input_name", None) for part in _path(model, name)]
    stated = [given for given in inputs if given]
    return bool(stated) and stated[0] == "input_ids" and stated[-1] != "input_ids"


def virtual_tokens(model: nn.Module) -> int:
    """Return how many learned tokens prompt tuning puts before each text."""
    config = getattr(model, "active_peft_config", None)
    return getattr(config, "num_virtual_tokens", None) or 0


def input_device(model: nn.Module) -> torch.device:
    """An offloaded weight has no device, and its layer fetches the input from anywhere."""
    devices = (weight.device for weight in model.parameters() if not weight.is_meta)
    return next(devices, torch.device("cpu"))


@contextmanager
def evaluation_mode(model: nn.Module) -> Iterator[None]:
    """Within the block, the model runs without dropout or gradients."""
    modes = {module: module.training for module in model.modules()}
    try:
        model.eval()
        with torch.no_grad(), running_eagerly(model):
            yield
    finally:
        for module, mode in modes.items():
            module.training = mode


def generates(module: nn.Module) -> bool:
    return bool(getattr(module, "can_generate", bool)())


def _takes(module: nn.Module, *arguments: str) -> bool:
    try:
        parameters = inspect.signature(module.forward).parameters
    except ValueError:  # TorchScript has no signatures.
        return False
    return all(argument in parameters for argument in arguments)


def _path(model: nn.Module, name: str) -> list[nn.Module]:
    parts = name.split(".")
    return [model.get_submodule(".".join(parts[:depth])) for depth in range(len(parts) + 1)]
