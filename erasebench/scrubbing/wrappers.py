"""See through wrappers such as LoRA and torch.compile, which rename a model's parts."""

import re
from collections.abc import Collection

# These hold a whole model.
_OUTER = re.compile(r"(base_model\.(model\.)?|_orig_mod\.|module\.)*")
# These hold a layer. The first two have an adapter's weights beside it.
_ADAPTED = ("base_layer", "original_module")
_HELD = re.compile(rf"\.(?:{'|'.join(_ADAPTED)})\.")
_INNER = {*_ADAPTED, "_checkpoint_wrapped_module", "_fsdp_wrapped_module", "_orig_mod"}
# These are added weights with no wrapped one beside them, as where that is tied to another.
_ADDED = re.compile(r"^prompt_encoder\.|\.(lora_\w+|modules_to_save)\.")


def plain_name(name: str) -> str:
    """Return a module's or weight's name without the wrappers of single layers."""
    return ".".join(part for part in name.split(".") if part not in _INNER)


def own_weights(names: Collection[str]) -> list[str]:
    """Return the names of the weights that no adapter or learned prompt has added."""
    held = {name for name in names if _HELD.search(name)}
    adapters = tuple({_HELD.split(name)[0] + "." for name in held})
    return [
        name
        for name in names
        if name in held or not (name.startswith(adapters) or _ADDED.search(name))
    ]


def wrapped_name(name: str, modules: Collection[str]) -> str | None:
    """Return what the named module is called among these, which wrappers may have renamed."""
    if name in modules:
        return name
    plain = plain_name(name)
    for module in modules:
        found = plain_name(module)
        if found.endswith(plain) and _OUTER.fullmatch(found.removesuffix(plain)):
            return module
    return None
