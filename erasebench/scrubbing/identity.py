"""Tell whether a model is the one that a scrubber was fitted on, and what it calls its modules."""

from collections.abc import Iterable, Mapping
from itertools import takewhile
from pathlib import PurePath
from urllib.parse import unquote

import numpy as np
from torch import Tensor, nn

from erasebench.contracts.model_file import ModelRecord
from erasebench.errors import InputError
from erasebench.log import log
from erasebench.scrubbing.wrappers import own_weights, plain_name

_SAMPLED_MATRICES, _SAMPLED_VALUES = 8, 16
# Above the rounding of bfloat16.
_TOLERANCE = 0.02


def record_model(model: nn.Module) -> ModelRecord:
    shapes = _shapes(model)
    return ModelRecord(name=_name(model), shapes=shapes, sample=_sample(model, shapes))


def require_same_shapes(fitted: ModelRecord, model: nn.Module) -> None:
    """Wrappers and adapters may have come or gone since the fit."""
    fitted_root, root = _roots(fitted, model)
    then, now = _own_shapes(fitted.shapes, fitted_root), _own_shapes(_shapes(model), root)
    for name in then | now:
        if then.get(name) != now.get(name):
            raise InputError(
                f"{_refusal(fitted, model)}: the weight {name} was {then.get(name, 'absent')}, and "
                f"is {now.get(name, 'absent')}. Load that model, with the same class, or fit again."
            )


def require_same_weights(fitted: ModelRecord, model: nn.Module) -> None:
    """Names do not count: a local copy has another, and a later checkpoint has the same."""
    names = [*_shapes(model)]
    if _agree(_sample(model, names), fitted.sample):
        return
    if _agree(_sample(model, own_weights(names)), fitted.sample):
        log.info(f"The scrubber was fitted on {fitted.name} without this model's adapter.")
        return
    raise InputError(
        f"{_refusal(fitted, model)}, which has other weights. Fit again; or, for a fine-tuned "
        "copy, give any_weights=True."
    )


def translate_module_names(
    fitted: ModelRecord, model: nn.Module, names: Iterable[str]
) -> list[str]:
    """Translate names of modules in the model of the fit to their plain names in this one."""
    fitted_root, root = _roots(fitted, model)
    return [root + plain_name(name).removeprefix(fitted_root) for name in names]


def _roots(fitted: ModelRecord, model: nn.Module) -> tuple[str, str]:
    """Return the prefixes under which the two hold the same model, such as "" and "module."."""
    shapes = _shapes(model)
    if set(own_weights(fitted.shapes)) & set(own_weights(shapes)):
        return "", ""
    then, now = _common_parts(fitted.shapes), _common_parts(shapes)
    while then and now and then[-1] == now[-1]:
        then.pop()
        now.pop()
    return "".join(f"{part}." for part in then), "".join(f"{part}." for part in now)


def _common_parts(shapes: Mapping[str, list[int]]) -> list[str]:
    paths = [plain_name(name).split(".")[:-1] for name in own_weights(shapes)]
    levels = takewhile(lambda parts: len({*parts}) == 1, zip(*paths, strict=False))
    return [parts[0] for parts in levels]


def _own_shapes(shapes: Mapping[str, list[int]], root: str) -> dict[str, tuple[int, ...]]:
    return {
        plain_name(name).removeprefix(root): tuple(shapes[name]) for name in own_weights(shapes)
    }


def _shapes(model: nn.Module) -> dict[str, list[int]]:
    """Name a tied weight once, as torch does until offloading unties it."""
    sources = {}
    for prefix, module in model.named_modules():
        for tied, source in vars(module).get("all_tied_weights_keys", {}).items():
            sources[f"{prefix}.{tied}".lstrip(".")] = f"{prefix}.{source}".lstrip(".")
    shapes, seen = {}, set[str]()
    is_offloaded = any(weight.is_meta for weight in model.parameters())
    for name, weight in model.named_parameters():
        source = sources.get(name, name)
        if not (is_offloaded and source in seen):
            shapes[name] = [*weight.shape]
        seen.add(source)
    return shapes


def _sample(model: nn.Module, names: Iterable[str]) -> list[float]:
    weights = dict(model.named_parameters())
    matrices = [name for name in names if weights[name].ndim > 1]
    sample: list[float] = []
    for name in matrices[:: max(len(matrices) // _SAMPLED_MATRICES, 1)]:
        values = _values(model, name).flatten()
        sample += values[:: max(len(values) // _SAMPLED_VALUES, 1)].float().tolist()
    return sample


def _values(model: nn.Module, name: str) -> Tensor:
    """Return a weight, from wherever accelerate may have offloaded it."""
    weight = model.get_parameter(name)
    if not weight.is_meta:
        return weight.detach()
    parts = name.split(".")
    for depth in range(len(parts)):
        hook = getattr(model.get_submodule(".".join(parts[:depth])), "_hf_hook", None)
        for step in getattr(hook, "hooks", [hook]):
            if getattr(step, "offload", False):
                offloaded: Tensor = step.weights_map[".".join(parts[depth:])]
                return offloaded
    raise InputError(f"The weight {name} has no values: it is on the meta device. Load the model.")


def _agree(sample: list[float], fitted: list[float]) -> bool:
    if len(sample) != len(fitted):
        return False
    return bool(np.linalg.norm(np.subtract(sample, fitted)) <= _TOLERANCE * np.linalg.norm(fitted))


def _name(model: nn.Module) -> str:
    source = getattr(getattr(model, "config", None), "name_or_path", "")
    return PurePath(unquote(source)).name or type(model).__name__


def _refusal(fitted: ModelRecord, model: nn.Module) -> str:
    return f"This scrubber was fitted on {fitted.name}, and cannot be attached to {_name(model)}"
