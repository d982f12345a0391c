"""The places in a model where states are read or edited."""

from collections.abc import Callable, Iterable, Mapping
from numbers import Integral
from typing import Any, NamedTuple

from torch import Tensor, nn
from torch.jit import ScriptModule
from torch.utils.hooks import RemovableHandle

from erasebench.errors import InputError
from erasebench.scrubbing.wrappers import wrapped_name
from erasebench.text.wording import listed

Layer = int | str
Change = Callable[[Tensor], Tensor]
_SCRIPTED = "{} is TorchScript, which runs no hooks. Give it as it was before torch.jit made it so."


class Site(NamedTuple):
    #: The module's name in the model.
    name: str
    is_input: bool

    def __str__(self) -> str:
        return f"the {'input' if self.is_input else 'output'} of {self.name}"

    def hook(self, model: nn.Module, change: Change) -> RemovableHandle:
        """The states are the first tensor that the module gets, or gives."""

        def before(_: nn.Module, positional: Any, named: Any) -> Any:
            if any(isinstance(value, Tensor) for value in positional):
                return self._changed(positional, change), named
            return positional, self._changed(named, change)

        module = model.get_submodule(self.name)
        if self.is_input:
            return module.register_forward_pre_hook(before, with_kwargs=True)
        return module.register_forward_hook(lambda _, __, given: self._changed(given, change))

    def _changed(self, values: Any, change: Change) -> Any:
        if isinstance(values, Tensor) and values.is_nested:
            raise InputError(f"At {self}, the states are a nested tensor. Pad them instead.")
        if isinstance(values, Tensor) and values.is_floating_point() and values.ndim:
            return change(values)
        if isinstance(values, Mapping | tuple | list):
            is_named = isinstance(values, Mapping)
            items: dict[Any, Any] = dict(values if is_named else enumerate(values))
            for key in (key for key, item in items.items() if isinstance(item, Tensor)):
                items[key] = self._changed(items[key], change)
                make: Any = getattr(values, "_make", type(values))  # That of a named tuple.
                return make(**items) if is_named else make(items.values())
        raise InputError(f"There are no vectors at {self}. Choose another layer.")


def require_module(model: object) -> None:
    if not isinstance(model, nn.Module):
        raise InputError(f"The model must be a torch module, not {type(model).__name__}.")
    if isinstance(model, ScriptModule):
        raise InputError(_SCRIPTED.format("The model"))


def find_sites(model: nn.Module, layers: Layer | Iterable[Layer]) -> list[Site]:
    """A number is a block's input, and a name is a module's output."""
    require_module(model)
    layers = [*layers] if isinstance(layers, Iterable) and not isinstance(layers, str) else [layers]
    blocks = block_names(model)
    modules = dict(model.named_modules(remove_duplicate=False))
    names = [name for name in modules if name]
    sites = []
    for layer in layers:
        if isinstance(layer, Integral) and -len(blocks) <= int(layer) < len(blocks):
            sites.append(Site(blocks[int(layer)], is_input=True))
        elif isinstance(layer, str) and (name := wrapped_name(layer, names)):
            if isinstance(modules[name], nn.ModuleList | nn.ModuleDict):
                raise InputError(f"The model never calls {layer}. Name a module inside it.")
            sites.append(Site(name, is_input=False))
        else:
            raise InputError(f"The model has no layer {layer!r}. {_choices(blocks, names)}")
    if not sites or len({*sites}) < len(sites):
        raise InputError(f"Give each layer once, and at least one. {_choices(blocks, names)}")
    for site in sites:
        if isinstance(modules[site.name], ScriptModule):
            raise InputError(_SCRIPTED.format(site.name))
    return sites


def block_names(model: nn.Module) -> list[str]:
    """Return the names of the modules in the model's list with the most parameters."""

    def size(pair: tuple[str, nn.Module]) -> tuple[int, int]:
        return sum(weight.numel() for weight in pair[1].parameters()), len([*pair[1].children()])

    for sort in (nn.ModuleList, nn.Sequential):  # A Sequential may be just a block's own MLP.
        if lists := [pair for pair in model.named_modules() if isinstance(pair[1], sort)]:
            name, blocks = max(lists, key=size)
            # Unlike named_children, this has a module that is used twice in both its places.
            return [f"{name}.{child}".removeprefix(".") for child in blocks._modules]
    return []


def _choices(blocks: list[str], names: list[str]) -> str:
    """Later blocks have the modules of the first."""
    later = tuple(f"{block}." for block in blocks[1:])
    shown = listed([name for name in names if not name.startswith(later)], 80)
    numbers = f"Its blocks are 0 to {len(blocks) - 1}" if blocks else "It has no list of blocks"
    if later:
        shown += ", and so on in each block"
    return f"{numbers}, and its modules are {shown}."
