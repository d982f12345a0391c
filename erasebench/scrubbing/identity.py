"""Tell whether a model is the one that a scrubber was fitted on."""

from pathlib import PurePath
from urllib.parse import unquote

import numpy as np
from torch import nn

from erasebench.contracts.model_file import ModelRecord
from erasebench.errors import InputError
from erasebench.log import warn

_SAMPLED_MATRICES, _SAMPLED_VALUES = 8, 16
# Above the rounding of bfloat16.
_TOLERANCE = 0.02


def record_of(model: nn.Module) -> ModelRecord:
    source = getattr(getattr(model, "config", None), "name_or_path", "")
    weights = dict(model.named_parameters())
    matrices = [each.detach().flatten() for each in weights.values() if each.ndim > 1]
    chosen = matrices[:: max(len(matrices) // _SAMPLED_MATRICES, 1)]
    return ModelRecord(
        name=PurePath(unquote(source)).name or type(model).__name__,
        shapes={name: [*each.shape] for name, each in weights.items()},
        sample=[
            v for e in chosen for v in e[:: max(len(e) // _SAMPLED_VALUES, 1)].float().tolist()
        ],
    )


def require_same_model(fitted: ModelRecord, model: nn.Module, *, any_weights: bool) -> None:
    """The same weights may go by another name, as in a local copy."""
    found = record_of(model)
    refusal = f"This scrubber was fitted on {fitted.name}, and cannot be attached to {found.name}"
    for name in {**fitted.shapes, **found.shapes}:
        then, now = (
            tuple(e.shapes[name]) if name in e.shapes else "absent" for e in (fitted, found)
        )
        if then != now:
            raise InputError(
                f"{refusal}: the weight {name} was {then}, and is {now}. Load that model, with the "
                "same class, or fit again."
            )
    gap = np.linalg.norm(np.subtract(found.sample, fitted.sample))
    if any_weights or gap <= _TOLERANCE * np.linalg.norm(fitted.sample):
        return
    if found.name != fitted.name:
        raise InputError(
            f"{refusal}, which has other weights. Fit again; or, for a fine-tuned copy, give "
            "any_weights=True."
        )
    warn(f"{found.name} has other weights than when the scrubber was fitted. It may erase less.")
