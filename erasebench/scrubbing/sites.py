"""Sites: the inputs and outputs of a model's modules, where hidden states are read or edited.

Users name a site by a *layer*. A number means the input of that block, where the blocks are the
model's largest list of modules. A module's name means the output of that module.
"""

from collections.abc import Callable, Iterable, Mapping
from numbers import Integral
from typing import Any, NamedTuple

from torch import Tensor, nn
from torch.jit import ScriptModule
from torch.utils.hooks import RemovableHandle

from erasebench.errors import InputError
from erasebench.scrubbing.wrappers import match_module_name
from erasebench.text.wording import format_list

#: A block's number, or a module's name.
Layer = int | str
TensorFunction = Callable[[Tensor], Tensor]
# The most names of modules that an error message lists.
_MOST_LISTED_MODULES = 80


class Site(NamedTuple):
    """The input or the output of one module of a model."""

    #: The module's name in the model.
    name: str
    #: True for the module's input, and False for its output.
    is_input: bool

    def __str__(self) -> str:
        return f"the {'input' if self.is_input else 'output'} of {self.name}"

    def register_hook(self, model: nn.Module, function: TensorFunction) -> RemovableHandle:
        """Make the model replace the hidden states at this site by `function(states)`.

        The states are the first tensor that the module is given, or that it returns. The handle
        is a context manager, which removes the hook at the end of its block.
        """

        def replace_input(_module: nn.Module, args: Any, kwargs: Any) -> tuple[Any, Any]:
            """Return the module's arguments, with the states replaced."""
            if any(isinstance(value, Tensor) for value in args):
                return self._replace_states(args, function), kwargs
            return args, self._replace_states(kwargs, function)

        def replace_output(_module: nn.Module, _args: Any, output: Any) -> Any:
            """Return the module's output, with the states replaced."""
            return self._replace_states(output, function)

        module = model.get_submodule(self.name)
        if self.is_input:
            return module.register_forward_pre_hook(replace_input, with_kwargs=True)
        return module.register_forward_hook(replace_output)

    def _replace_states(self, value: Any, function: TensorFunction) -> Any:
        """Apply the function to a tensor, or to the first tensor in a copy of a container."""
        if isinstance(value, Tensor):
            if value.is_nested:
                raise InputError(f"At {self}, the states are a nested tensor. Pad them instead.")
            if value.is_floating_point() and value.ndim > 0:
                return function(value)
        elif isinstance(value, Mapping):
            for key, item in value.items():
                if isinstance(item, Tensor):
                    mapping_type: Any = type(value)
                    return mapping_type(**{**value, key: self._replace_states(item, function)})
        elif isinstance(value, tuple | list):
            items = list(value)
            for index, item in enumerate(items):
                if isinstance(item, Tensor):
                    items[index] = self._replace_states(item, function)
                    # A named tuple is built from a list by its `_make`.
                    rebuild = getattr(value, "_make", type(value))
                    return rebuild(items)
        raise InputError(f"There are no vectors at {self}. Choose another layer.")


def require_module(model: object) -> None:
    """Raise unless the model is a torch module that runs hooks."""
    if not isinstance(model, nn.Module):
        raise InputError(f"The model must be a torch module, not {type(model).__name__}.")
    _refuse_torchscript(model, "The model")


def find_sites(model: nn.Module, layers: Layer | Iterable[Layer]) -> list[Site]:
    """Return the site of each layer. Raise if one is unknown, repeated, or cannot run a hook."""
    require_module(model)
    if isinstance(layers, str) or not isinstance(layers, Iterable):
        layers = [layers]
    blocks = _block_names(model)
    modules = dict(model.named_modules(remove_duplicate=False))
    module_names = [name for name in modules if name]  # The model itself has the empty name.

    sites = []
    for layer in layers:
        name = match_module_name(layer, module_names) if isinstance(layer, str) else None
        if name is not None:
            if isinstance(modules[name], nn.ModuleList | nn.ModuleDict):
                raise InputError(f"The model never calls {layer}. Name a module inside it.")
            sites.append(Site(name, is_input=False))
        elif isinstance(layer, Integral) and -len(blocks) <= int(layer) < len(blocks):
            sites.append(Site(blocks[int(layer)], is_input=True))
        else:
            choices = _describe_choices(blocks, module_names)
            raise InputError(f"The model has no layer {layer!r}. {choices}")

    if not sites or len(set(sites)) < len(sites):
        choices = _describe_choices(blocks, module_names)
        raise InputError(f"Give each layer once, and at least one. {choices}")
    for site in sites:
        _refuse_torchscript(modules[site.name], site.name)
    return sites


def _block_names(model: nn.Module) -> list[str]:
    """Return the names of the model's blocks: the members of its list with the most parameters."""
    # A ModuleList is preferred, since a Sequential may be just one block's MLP.
    for list_type in (nn.ModuleList, nn.Sequential):
        lists = {
            name: module for name, module in model.named_modules() if isinstance(module, list_type)
        }
        if lists:
            largest = max(lists, key=lambda name: _size_of_list(lists[name]))
            # Unlike `named_children`, `_modules` has both entries of a module that is used twice.
            return [f"{largest}.{child}".removeprefix(".") for child in lists[largest]._modules]
    return []


def _size_of_list(modules: nn.Module) -> tuple[int, int]:
    """Return how many parameters a list of modules has, and how many members."""
    n_parameters = sum(weight.numel() for weight in modules.parameters())
    return n_parameters, len(list(modules.children()))


def _refuse_torchscript(module: nn.Module, description: str) -> None:
    """Raise if the module is TorchScript. The message begins with `description`."""
    if isinstance(module, ScriptModule):
        raise InputError(
            f"{description} is TorchScript, which runs no hooks. Give it as it was before "
            "torch.jit made it so."
        )


def _describe_choices(blocks: list[str], module_names: list[str]) -> str:
    """Return a sentence that lists the layers which a user can choose.

    The insides of all blocks but the first are left out, since they repeat those of the first.
    """
    later_blocks = tuple(f"{block}." for block in blocks[1:])
    shown_names = [name for name in module_names if not name.startswith(later_blocks)]
    modules = format_list(shown_names, _MOST_LISTED_MODULES)
    if later_blocks:
        modules += ", and so on in each block"
    numbers = f"Its blocks are 0 to {len(blocks) - 1}" if blocks else "It has no list of blocks"
    return f"{numbers}, and its modules are {modules}."
