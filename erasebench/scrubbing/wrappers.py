"""See through wrappers such as LoRA and `torch.compile`, which rename a model's modules.

With LoRA, for example, the weight "h.0.c_fc.weight" becomes
"base_model.model.h.0.c_fc.base_layer.weight", and "lora_A" weights appear beside it.
"""

import re
from collections.abc import Collection

# What the wrappers of a whole model put before every name.
_MODEL_WRAPPER_PREFIX = re.compile(r"(base_model\.(model\.)?|_orig_mod\.|module\.)*")
# The attributes in which an adapter keeps the layer that it adapts, beside its own weights.
_ADAPTED_LAYER_NAMES = ("base_layer", "original_module")
_ADAPTED_LAYER = re.compile(rf"\.(?:{'|'.join(_ADAPTED_LAYER_NAMES)})\.")
# The attributes in which any wrapper of a single layer keeps that layer.
_WRAPPED_LAYER_NAMES = {
    *_ADAPTED_LAYER_NAMES,
    "_checkpoint_wrapped_module",
    "_fsdp_wrapped_module",
    "_orig_mod",
}
# Added weights that must be recognised by their own names. The adapted layer's weight may not be
# listed beside them, as when it is tied to another weight and listed under that weight's name.
_ADDED_WEIGHT = re.compile(r"^prompt_encoder\.|\.(lora_\w+|modules_to_save)\.")


def plain_name(name: str) -> str:
    """Return a module's or weight's name without the parts that wrappers of single layers add."""
    return ".".join(part for part in name.split(".") if part not in _WRAPPED_LAYER_NAMES)


def base_weight_names(names: Collection[str]) -> list[str]:
    """Return those of the weights' names that no adapter or learned prompt has added."""
    adapted_weights = {name for name in names if _ADAPTED_LAYER.search(name)}
    adapter_prefixes = tuple({_ADAPTED_LAYER.split(name)[0] + "." for name in adapted_weights})
    base_names = []
    for name in names:
        is_added = name.startswith(adapter_prefixes) or _ADDED_WEIGHT.search(name)
        if name in adapted_weights or not is_added:
            base_names.append(name)
    return base_names


def match_module_name(name: str, module_names: Collection[str]) -> str | None:
    """Return the one of `module_names` that is `name` apart from wrappers, or None."""
    if name in module_names:
        return name
    wanted = plain_name(name)
    for module_name in module_names:
        candidate = plain_name(module_name)
        prefix = candidate.removesuffix(wanted)
        if candidate.endswith(wanted) and _MODEL_WRAPPER_PREFIX.fullmatch(prefix):
            return module_name
    return None
