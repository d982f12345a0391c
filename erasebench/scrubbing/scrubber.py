"""Edits of a model's states, which are on inside a `with` block."""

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
from erasebench.contracts.model_file import LayerRecord, ModelRecord, ScrubberHeader, checked_pack
from erasebench.errors import InputError
from erasebench.registry import Registry, restored_eraser
from erasebench.results.versioned import write_arrays
from erasebench.scrubbing import identity
from erasebench.scrubbing.architecture import is_causal, is_encoder_decoder
from erasebench.scrubbing.axes import LAST
from erasebench.scrubbing.editing import Edit, Editing
from erasebench.scrubbing.self_check import check_hooks
from erasebench.scrubbing.sites import Layer, Site, require_module, sites_of

_BACK_WEIGHT, _BACK_BIAS, _AXIS = "back-weight", "back-bias", "vector-axis"


class Fit(NamedTuple):
    #: As the model of the fit named it.
    site: Site
    eraser: Eraser
    back: WayBack | None
    #: The axis of the states along which its rows lay.
    axis: int


class Scrubber:
    """Inside `with scrubber:` a model's states are edited, and after it they are not.

    `erasebench.scrub` fits one, and `erasebench.load` opens a saved one. To use edits of your own:

    Args:
        model: any torch module.
        edits: by layer, a fitted eraser, or a function from a float32 tensor of rows to one of the
            same shape. A number is a block's input, and a name is a module's output.
        skip_first: leave each text's first position alone. The default is so in a causal model.

    Attributes:
        erasers: of a fitted one, by each site's description, in the order in which they run.
    """

    def __init__(
        self,
        model: nn.Module,
        edits: Mapping[Layer, Callable[[Tensor], Tensor] | Eraser],
        *,
        skip_first: bool | None = None,
    ) -> None:
        require_module(model)
        sites = sites_of(model, edits) if edits else []
        self._edits = {
            site: Edit(as_edit(edit, None) if isinstance(edit, Eraser) else edit)
            for site, edit in zip(sites, edits.values(), strict=True)
        }
        #: In the order of the edits.
        self._fits: list[Fit] = []
        self._model: nn.Module | None = model
        self._record: ModelRecord | None = None
        #: One for each open `with` block. In a nested block the hooks are on already.
        self._blocks: list[Editing | None] = []
        self.skip_first = is_causal(model) if skip_first is None else skip_first
        check_hooks(model, sites, skip_first=self.skip_first)

    @property
    def modules(self) -> list[str]:
        """The names of those whose input or output is edited."""
        return [site.name for site in self._edits]

    @property
    def erasers(self) -> dict[str, Eraser]:
        return {str(fit.site): fit.eraser for fit in self._fits}

    def __repr__(self) -> str:
        names = [_described(fit) for fit in self._fits] or ["an edit"] * len(self._edits)
        parts = [f"{name} at {site}" for name, site in zip(names, self._edits, strict=True)]
        if self.skip_first:
            parts.append("first positions left alone")
        return f"<Scrubber: {'; '.join(parts)}>"

    def attach(self, model: nn.Module, *, any_weights: bool = False) -> Self:
        """Have `with` edit this model. It must be the one of the fit, in any precision or place."""
        if self._blocks:
            raise InputError("The scrubber is on. Leave its `with` block before you attach it.")
        require_module(model)
        names = self.modules
        if self._record:
            if is_encoder_decoder(model):  # Only its encoder can have been fitted.
                model = model.get_encoder()  # type: ignore[operator]
            identity.require_same_shapes(self._record, model)
            names = identity.renamed(self._record, model, [fit.site.name for fit in self._fits])
        edits = {
            site._replace(name=sites_of(model, name)[0].name): edit
            for name, (site, edit) in zip(names, self._edits.items(), strict=True)
        }
        check_hooks(model, edits, skip_first=self.skip_first)
        # This comes after the check, since RWKV rescales its weights when it first runs.
        if self._record and not any_weights:
            identity.require_same_weights(self._record, model)
        self._model, self._edits = model, edits
        return self

    def __enter__(self) -> Self:
        if self._model is None:
            raise InputError(
                "A loaded scrubber has no model. Write `with scrubber.attach(model):`."
            )
        if self._blocks:
            self._blocks.append(None)
        else:
            editing = Editing(self._model, self._edits, skip_first=self.skip_first)
            editing.start()
            self._blocks.append(editing)
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if editing := self._blocks.pop():
            editing.stop()
            if error is None:
                editing.require_every_site_ran()

    def save(self, path: str | PathLike[str]) -> None:
        """Write the erasers, and not the model, for `erasebench.load`. Nothing is pickled."""
        if self._record is None:
            raise InputError("Only a scrubber that erasebench.scrub fitted can be saved.")
        layers, arrays = [], dict[str, Array]()
        for number, (site, eraser, back, axis) in enumerate(self._fits):
            header, own = checked_pack(eraser)
            if back:
                own[_BACK_WEIGHT], own[_BACK_BIAS] = back
            if axis != LAST:
                own[_AXIS] = np.array([axis])
            arrays |= {f"{number}/{key}": array for key, array in own.items()}
            layers.append(LayerRecord(module=site.name, is_input=site.is_input, eraser=header))
        stored = ScrubberHeader(model=self._record, skip_first=self.skip_first, layers=layers)
        write_arrays(Path(path), stored, arrays)

    def _add(self, fit: Fit) -> None:
        with torch.inference_mode(False):
            self._edits[fit.site] = Edit(as_edit(fit.eraser, fit.back), fit.axis)
        self._fits.append(fit)
        if self._record is None and self._model is not None:
            self._record = identity.record_of(self._model)


def restored_scrubber(
    header: ScrubberHeader, arrays: Mapping[str, Array], path: Path, registry: Registry
) -> Scrubber:
    scrubber = Scrubber(nn.Module(), {}, skip_first=header.skip_first)
    scrubber._model, scrubber._record = None, header.model
    for number, layer in enumerate(header.layers):
        start = f"{number}/"
        own = {key.removeprefix(start): arrays[key] for key in arrays if key.startswith(start)}
        back = (own[_BACK_WEIGHT], own[_BACK_BIAS]) if _BACK_WEIGHT in own else None
        axis = int(own[_AXIS][0]) if _AXIS in own else LAST
        eraser = restored_eraser(layer.eraser, own, path, registry)
        scrubber._add(Fit(Site(layer.module, layer.is_input), eraser, back, axis))
    return scrubber


def _described(fit: Fit) -> str:
    return f"{fit.eraser.name} (mapped back)" if fit.back else fit.eraser.name
