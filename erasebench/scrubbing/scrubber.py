"""The `Scrubber`, which edits a model's hidden states inside a `with` block, and its saved form.

A scrubber has one edit for each *site*, which is the input or the output of one of the model's
modules. The edit is either the user's own, or an eraser that `erasebench.scrub` fitted there.
"""

from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from erasebench.arrays import Array
from erasebench.contracts.edits import WayBack, as_edit
from erasebench.contracts.eraser import Eraser
from erasebench.contracts.model_file import LayerRecord, ModelRecord, ScrubberHeader
from erasebench.contracts.serialisation import pack_with_witness
from erasebench.errors import InputError
from erasebench.registry import Registry, restore_eraser
from erasebench.results.versioned import write_arrays
from erasebench.scrubbing import identity
from erasebench.scrubbing.architecture import is_causal, is_encoder_decoder
from erasebench.scrubbing.axes import LAST_AXIS
from erasebench.scrubbing.edit_hooks import Edit, EditHooks
from erasebench.scrubbing.self_check import check_hooks
from erasebench.scrubbing.sites import Layer, Site, find_sites, require_module

# The names of the arrays that a saved scrubber may hold for a site, beside its eraser's arrays.
_BACK_WEIGHT_KEY = "back-weight"
_BACK_BIAS_KEY = "back-bias"
_AXIS_KEY = "vector-axis"


class FittedSite(NamedTuple):
    """An eraser that was fitted on the hidden states of one site."""

    #: The site, under the name that it had in the model of the fit.
    site: Site
    eraser: Eraser
    #: The weight and bias of a linear map from the eraser's output back into the model's space.
    #: None if the output is in that space already.
    way_back: WayBack | None
    #: The axis of the states along which the vectors lay, counted from the end.
    vector_axis: int


class Scrubber:
    """A context manager that edits a model's hidden states inside its `with` block.

    `erasebench.scrub` fits one, and `erasebench.load` opens a saved one. Call the class itself to
    use edits of your own.

    Args:
        model: any torch module.
        edits: the edit for each layer. A layer is a block's number, which means that block's input,
            or a module's name, which means its output. An edit is a fitted eraser, or a function
            from a float32 tensor of rows to one of the same shape.
        skip_first: whether to leave each text's first position alone. By default, that is done in
            a causal model.
    """

    def __init__(
        self,
        model: nn.Module,
        edits: Mapping[Layer, Callable[[Tensor], Tensor] | Eraser],
        *,
        skip_first: bool | None = None,
    ) -> None:
        require_module(model)
        sites = find_sites(model, edits) if edits else []
        self._edits: dict[Site, Edit] = {}
        for site, edit in zip(sites, edits.values(), strict=True):
            function = _eraser_as_module(edit, way_back=None) if isinstance(edit, Eraser) else edit
            self._edits[site] = Edit(function)

        #: What was fitted, in the order of `_edits`. It is empty if the edits are the user's own.
        self._fitted_sites: list[FittedSite] = []
        #: The model to edit. A loaded scrubber has none until `attach` is called.
        self._model: nn.Module | None = model
        #: What identifies the model of the fit. None if the edits are the user's own.
        self._model_record: ModelRecord | None = None
        #: The hooks of each open `with` block. A nested block needs none, and so has None.
        self._open_blocks: list[EditHooks | None] = []
        self.skip_first = is_causal(model) if skip_first is None else skip_first
        check_hooks(model, sites, skip_first=self.skip_first)

    @property
    def modules(self) -> list[str]:
        """The names of the modules whose input or output is edited."""
        return [site.name for site in self._edits]

    @property
    def erasers(self) -> dict[str, Eraser]:
        """The erasers that `scrub` fitted, in running order, by keys like "the input of h.1"."""
        return {str(fitted.site): fitted.eraser for fitted in self._fitted_sites}

    def __repr__(self) -> str:
        if self._fitted_sites:
            names = [_describe_eraser(fitted) for fitted in self._fitted_sites]
        else:
            names = ["an edit"] * len(self._edits)
        parts = [f"{name} at {site}" for name, site in zip(names, self._edits, strict=True)]
        if self.skip_first:
            parts.append("first positions left alone")
        return f"<Scrubber: {'; '.join(parts)}>"

    def attach(self, model: nn.Module, *, any_weights: bool = False) -> Self:
        """Choose the model that the next `with` block edits, and return the scrubber.

        A fitted scrubber takes only the model of its fit, though in any precision and on any
        device. With `any_weights=True` the weights may differ, as they do after fine-tuning.
        """
        if self._open_blocks:
            raise InputError("The scrubber is on. Leave its `with` block before you attach it.")
        require_module(model)
        names = self.modules
        if self._model_record is not None:
            if is_encoder_decoder(model):  # Only its encoder can have been fitted.
                model = model.get_encoder()  # type: ignore[operator]
            identity.require_same_shapes(self._model_record, model)
            fitted_names = [fitted.site.name for fitted in self._fitted_sites]
            names = identity.translate_module_names(self._model_record, model, fitted_names)

        edits = {}
        for name, (old_site, edit) in zip(names, self._edits.items(), strict=True):
            [match] = find_sites(model, name)  # A wrapper may have renamed the module.
            edits[Site(match.name, old_site.is_input)] = edit
        check_hooks(model, edits, skip_first=self.skip_first)
        # This comes after the check, since RWKV rescales its weights when it first runs.
        if self._model_record is not None and not any_weights:
            identity.require_same_weights(self._model_record, model)
        self._model = model
        self._edits = edits
        return self

    def __enter__(self) -> Self:
        if self._model is None:
            raise InputError(
                "A loaded scrubber has no model. Write `with scrubber.attach(model):`."
            )
        if self._open_blocks:
            self._open_blocks.append(None)
        else:
            hooks = EditHooks(self._model, self._edits, skip_first=self.skip_first)
            hooks.start()
            self._open_blocks.append(hooks)
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        hooks = self._open_blocks.pop()
        if hooks is None:
            return
        hooks.stop()
        if error_type is None:
            hooks.require_every_site_ran()

    def save(self, path: str | PathLike[str]) -> None:
        """Write the erasers, but not the model, for `erasebench.load`. Nothing is pickled."""
        if self._model_record is None:
            raise InputError("Only a scrubber that erasebench.scrub fitted can be saved.")
        layers = []
        arrays: dict[str, Array] = {}
        for number, fitted in enumerate(self._fitted_sites):
            layer, site_arrays = _pack_site(fitted)
            layers.append(layer)
            for key, array in site_arrays.items():
                arrays[f"{number}/{key}"] = array
        header = ScrubberHeader(model=self._model_record, skip_first=self.skip_first, layers=layers)
        write_arrays(Path(path), header, arrays)

    def _add_fitted_site(self, fitted: FittedSite) -> None:
        """Add a fitted eraser as the last edit. The first call also records the model."""
        module = _eraser_as_module(fitted.eraser, fitted.way_back)
        self._edits[fitted.site] = Edit(module, fitted.vector_axis)
        self._fitted_sites.append(fitted)
        if self._model_record is None and self._model is not None:
            self._model_record = identity.record_model(self._model)


def restore_scrubber(
    header: ScrubberHeader, arrays: Mapping[str, Array], path: Path, registry: Registry
) -> Scrubber:
    """Rebuild a scrubber from the header and arrays of the file at `path`. It has no model yet."""
    scrubber = Scrubber(nn.Module(), edits={}, skip_first=header.skip_first)
    scrubber._model = None
    scrubber._model_record = header.model
    for number, layer in enumerate(header.layers):
        prefix = f"{number}/"
        site_arrays = {
            key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)
        }
        scrubber._add_fitted_site(_unpack_site(layer, site_arrays, path, registry))
    return scrubber


def _pack_site(fitted: FittedSite) -> tuple[LayerRecord, dict[str, Array]]:
    """Return what a saved scrubber holds for one site: its entry in the header, and its arrays."""
    eraser_header, arrays = pack_with_witness(fitted.eraser)
    if fitted.way_back is not None:
        arrays[_BACK_WEIGHT_KEY], arrays[_BACK_BIAS_KEY] = fitted.way_back
    if fitted.vector_axis != LAST_AXIS:
        arrays[_AXIS_KEY] = np.array([fitted.vector_axis])
    site = fitted.site
    return LayerRecord(module=site.name, is_input=site.is_input, eraser=eraser_header), arrays


def _unpack_site(
    layer: LayerRecord, arrays: dict[str, Array], path: Path, registry: Registry
) -> FittedSite:
    """Rebuild one site of a saved scrubber from its entry in the header, and its arrays."""
    way_back = None
    if _BACK_WEIGHT_KEY in arrays:
        way_back = (arrays[_BACK_WEIGHT_KEY], arrays[_BACK_BIAS_KEY])
    vector_axis = int(arrays[_AXIS_KEY][0]) if _AXIS_KEY in arrays else LAST_AXIS
    eraser = restore_eraser(layer.eraser, arrays, path, registry).eraser
    return FittedSite(Site(layer.module, layer.is_input), eraser, way_back, vector_axis)


def _eraser_as_module(eraser: Eraser, way_back: WayBack | None) -> nn.Module:
    """Return a torch module that applies the eraser, and then the map back if there is one."""
    with torch.inference_mode(False):  # Tensors made in that mode can never pass a gradient.
        return as_edit(eraser, way_back)


def _describe_eraser(fitted: FittedSite) -> str:
    """Return the eraser's name, with a remark if its output is mapped back."""
    if fitted.way_back is None:
        return fitted.eraser.name
    return f"{fitted.eraser.name} (mapped back)"
