"""Find out what sort of model a torch module is, and which of its parts are given the tokens.

Models of the libraries `transformers` and `peft` are recognised by their attributes, so that
neither library has to be installed.
"""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from erasebench.scrubbing.eager import eager_mode


def is_causal(model: nn.Module) -> bool:
    """Return whether the model is a decoder alone, whose tokens see only the ones before them."""
    if is_encoder_decoder(model):
        return False
    return any(
        can_generate(module) or getattr(module, "is_causal", False) is True
        for module in model.modules()
    )


def is_encoder_decoder(model: nn.Module) -> bool:
    """Return whether the model has both an encoder and a decoder, as T5 does.

    The configuration alone does not tell, since an encoder that was taken out of such a model keeps
    the whole model's configuration.
    """
    for module in model.modules():
        config = getattr(module, "config", None)
        if getattr(config, "is_encoder_decoder", False) and _accepts(module, "decoder_input_ids"):
            return True
    return False


def can_generate(module: nn.Module) -> bool:
    """Return whether the module is a model of `transformers` that can generate text."""
    method = getattr(module, "can_generate", None)
    return method is not None and bool(method())


def find_language_model(model: nn.Module) -> nn.Module | None:
    """Return the `transformers` model that reads tokens, which is `model` or a module inside it.

    One that can generate is preferred. Return None if there is none.
    """
    candidates = [
        module
        for module in model.modules()
        if getattr(module, "main_input_name", None) == "input_ids"
    ]
    for candidate in candidates:
        if can_generate(candidate):
            return candidate
    return candidates[0] if candidates else None


def find_entry_modules(model: nn.Module, name: str) -> list[nn.Module]:
    """Return the modules at which a forward pass through the named one may begin, outermost first.

    These are the model itself, and the modules on the way down that are given whole texts.
    Wrappers such as LoRA's bypass the outer modules' hooks, and prompt tuning adds tokens on the
    way in. So the innermost of these modules that runs knows best which tokens the hidden states
    belong to.
    """
    entry_modules = [model]
    for module in _modules_on_path(model, name)[1:]:
        if _accepts(module, "attention_mask", "inputs_embeds"):
            entry_modules.append(module)
    return entry_modules


def is_in_non_text_part(model: nn.Module, name: str) -> bool:
    """Return whether the named module lies in a language model's part for images or sound."""
    input_names = [
        module.main_input_name
        for module in _modules_on_path(model, name)
        if getattr(module, "main_input_name", None)
    ]
    if not input_names:
        return False
    return bool(input_names[0] == "input_ids" and input_names[-1] != "input_ids")


def count_virtual_tokens(model: nn.Module) -> int:
    """Return how many learned tokens prompt tuning puts before each text."""
    config = getattr(model, "active_peft_config", None)
    return getattr(config, "num_virtual_tokens", None) or 0


def input_device(model: nn.Module) -> torch.device:
    """Return the device to put the model's inputs on: its first weight's, or else the CPU.

    An offloaded weight does not count. It has no device, and its layer takes input from any.
    """
    for weight in model.parameters():
        if not weight.is_meta:
            return weight.device
    return torch.device("cpu")


@contextmanager
def evaluation_mode(model: nn.Module) -> Iterator[None]:
    """Run the model without dropout, gradients or compiled code until the block ends."""
    was_training = {module: module.training for module in model.modules()}
    try:
        model.eval()
        with torch.no_grad(), eager_mode(model):
            yield
    finally:
        # Some modules do more in `eval` than set a flag, such as merging an adapter into their
        # weights. Only `train` undoes that.
        if was_training[model]:
            model.train()
        for module, training in was_training.items():
            module.training = training


def _accepts(module: nn.Module, *argument_names: str) -> bool:
    """Return whether the module's `forward` has a parameter of each of these names."""
    try:
        parameters = inspect.signature(module.forward).parameters
    except ValueError:  # TorchScript has no signatures.
        return False
    return all(name in parameters for name in argument_names)


def _modules_on_path(model: nn.Module, name: str) -> list[nn.Module]:
    """Return the model, each module that contains the named one, and last the named one itself."""
    parts = name.split(".")
    return [model.get_submodule(".".join(parts[:depth])) for depth in range(len(parts) + 1)]
