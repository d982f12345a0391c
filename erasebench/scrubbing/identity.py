"""Tell whether a model is the one that a scrubber was fitted on, and what it calls its modules.

A scrubber is a set of erasers that edit a model's hidden states. Once fitted, it keeps a
`ModelRecord`: the model's name, the shape of each weight, and a small sample of the weights'
values. Wrappers and adapters may have come or gone since the fit. They rename the weights and add
new ones, but the model still counts as the same.
"""

from collections.abc import Iterable, Mapping
from pathlib import PurePath
from urllib.parse import unquote

import numpy as np
from torch import Tensor, nn

from erasebench.contracts.model_file import ModelRecord
from erasebench.errors import InputError
from erasebench.log import log
from erasebench.scrubbing.wrappers import base_weight_names, plain_name

#: The shape of each of a model's weights, by the weight's name.
WeightShapes = Mapping[str, list[int]]

# The sample of the weights takes about this many matrices, and about this many values of each.
_SAMPLED_MATRICES = 8
_SAMPLED_VALUES = 16
# The relative distance up to which two samples agree. It lies above the rounding of bfloat16.
_TOLERANCE = 0.02


def record_model(model: nn.Module) -> ModelRecord:
    """Return the record by which this model can be recognised later."""
    shapes = _weight_shapes(model)
    sample = _sample_weights(model, shapes)
    return ModelRecord(name=_model_name(model), shapes=shapes, sample=sample)


def require_same_shapes(record: ModelRecord, model: nn.Module) -> None:
    """Raise unless the weights have the recorded names and shapes, apart from any wrappers."""
    recorded_prefix, current_prefix = _wrapper_prefixes(record, model)
    recorded = _unwrapped_shapes(record.shapes, recorded_prefix)
    current = _unwrapped_shapes(_weight_shapes(model), current_prefix)
    for name in recorded | current:
        recorded_shape = recorded.get(name, "absent")
        current_shape = current.get(name, "absent")
        if recorded_shape != current_shape:
            raise InputError(
                f"{_describe_mismatch(record, model)}: the weight {name} was {recorded_shape}, and "
                f"is {current_shape}. Load that model, with the same class, or fit again."
            )


def require_same_weights(record: ModelRecord, model: nn.Module) -> None:
    """Raise unless the weights have the recorded values, with or without the model's adapter.

    The model's name is not compared: a local copy has another, and a later checkpoint the same.
    """
    names = list(_weight_shapes(model))
    if _samples_agree(_sample_weights(model, names), record.sample):
        return
    if _samples_agree(_sample_weights(model, base_weight_names(names)), record.sample):
        log.info(f"The scrubber was fitted on {record.name} without this model's adapter.")
        return
    raise InputError(
        f"{_describe_mismatch(record, model)}, which has other weights. Fit again; or, for a "
        "fine-tuned copy, give any_weights=True."
    )


def translate_module_names(
    record: ModelRecord, model: nn.Module, names: Iterable[str]
) -> list[str]:
    """Translate names of modules in the recorded model to names in `model`.

    The names that are returned leave out any wrappers of single layers.
    """
    recorded_prefix, current_prefix = _wrapper_prefixes(record, model)
    return [current_prefix + plain_name(name).removeprefix(recorded_prefix) for name in names]


def _wrapper_prefixes(record: ModelRecord, model: nn.Module) -> tuple[str, str]:
    """Return what outer wrappers put before the names in the record, and before those in `model`.

    For example, that is "" and "module." if the model has since been put into `DataParallel`.
    """
    shapes = _weight_shapes(model)
    # If any weight has kept its name, no outer wrapper has come or gone.
    if set(base_weight_names(record.shapes)) & set(base_weight_names(shapes)):
        return "", ""
    recorded_parts = _shared_name_parts(record.shapes)
    current_parts = _shared_name_parts(shapes)
    # The parts that both end in belong to the model itself, and not to a wrapper.
    while recorded_parts and current_parts and recorded_parts[-1] == current_parts[-1]:
        recorded_parts.pop()
        current_parts.pop()
    recorded_prefix = "".join(f"{part}." for part in recorded_parts)
    current_prefix = "".join(f"{part}." for part in current_parts)
    return recorded_prefix, current_prefix


def _shared_name_parts(shapes: WeightShapes) -> list[str]:
    """Return the modules' names with which every weight's name begins, such as ["module"]."""
    module_paths = [plain_name(name).split(".")[:-1] for name in base_weight_names(shapes)]
    shared_parts = []
    for parts_at_depth in zip(*module_paths, strict=False):
        if len(set(parts_at_depth)) > 1:
            break
        shared_parts.append(parts_at_depth[0])
    return shared_parts


def _unwrapped_shapes(shapes: WeightShapes, prefix: str) -> dict[str, tuple[int, ...]]:
    """Return the shapes as the bare model would have them, without adapters and the prefix."""
    return {
        plain_name(name).removeprefix(prefix): tuple(shapes[name])
        for name in base_weight_names(shapes)
    }


def _weight_shapes(model: nn.Module) -> dict[str, list[int]]:
    """Return the shape of each weight, by name. Weights that are tied together are listed once.

    Torch itself lists tied weights once, unless offloading them from memory has untied them.
    """
    tied_to = _tied_weights(model)
    is_offloaded = any(weight.is_meta for weight in model.parameters())
    shapes = {}
    seen_sources: set[str] = set()
    for name, weight in model.named_parameters():
        source = tied_to.get(name, name)
        if not (is_offloaded and source in seen_sources):
            shapes[name] = list(weight.shape)
        seen_sources.add(source)
    return shapes


def _tied_weights(model: nn.Module) -> dict[str, str]:
    """Map the name of each weight that `transformers` ties to another to that other one's name."""
    tied_to = {}
    for prefix, module in model.named_modules():
        # With `getattr`, a wrapper would answer for the model inside it, under the wrong prefix.
        for tied, source in vars(module).get("all_tied_weights_keys", {}).items():
            tied_to[f"{prefix}.{tied}".lstrip(".")] = f"{prefix}.{source}".lstrip(".")
    return tied_to


def _sample_weights(model: nn.Module, names: Iterable[str]) -> list[float]:
    """Return evenly spaced values from evenly spaced matrices among the named weights."""
    weights = dict(model.named_parameters())
    matrix_names = [name for name in names if weights[name].ndim > 1]
    matrix_step = max(len(matrix_names) // _SAMPLED_MATRICES, 1)
    sample: list[float] = []
    for name in matrix_names[::matrix_step]:
        values = _read_weight(model, name).flatten()
        value_step = max(len(values) // _SAMPLED_VALUES, 1)
        sample += values[::value_step].float().tolist()
    return sample


def _read_weight(model: nn.Module, name: str) -> Tensor:
    """Return a weight's values, from wherever `accelerate` may have offloaded them."""
    weight = model.get_parameter(name)
    if not weight.is_meta:
        return weight.detach()
    # The values are held by a hook on one of the modules that contain the weight.
    parts = name.split(".")
    for depth in range(len(parts)):
        module = model.get_submodule(".".join(parts[:depth]))
        module_hook = getattr(module, "_hf_hook", None)
        for hook in getattr(module_hook, "hooks", [module_hook]):  # It may be a chain of hooks.
            if getattr(hook, "offload", False):
                offloaded: Tensor = hook.weights_map[".".join(parts[depth:])]
                return offloaded
    raise InputError(f"The weight {name} has no values: it is on the meta device. Load the model.")


def _samples_agree(sample: list[float], recorded_sample: list[float]) -> bool:
    """Return whether two samples of weights are equal, up to the rounding of a low precision."""
    if len(sample) != len(recorded_sample):
        return False
    distance = np.linalg.norm(np.subtract(sample, recorded_sample))
    return bool(distance <= _TOLERANCE * np.linalg.norm(recorded_sample))


def _model_name(model: nn.Module) -> str:
    """Return the last part of the id or path that the model came from, or else its class's name."""
    config = getattr(model, "config", None)
    source = getattr(config, "name_or_path", "")
    # A folder in our cache is named by the quoted id, as in "org%2Fmodel".
    return PurePath(unquote(source)).name or type(model).__name__


def _describe_mismatch(record: ModelRecord, model: nn.Module) -> str:
    """Return the start of an error message that refuses to attach a scrubber to the model."""
    return (
        f"This scrubber was fitted on {record.name}, and cannot be attached to {_model_name(model)}"
    )
