"""Edits of a model's states, which are on inside a `with` block."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from erasebench.arrays import Array
from erasebench.contracts.edits import WayBack, as_edit
from erasebench.contracts.eraser import Eraser
from erasebench.contracts.model_file import LayerRecord, ModelRecord, ScrubberHeader, checked_pack
from erasebench.errors import InputError
from erasebench.registry import Registry, restored_eraser
from erasebench.results.versioned import write_arrays
from erasebench.scrubbing.identity import record_of, require_same_model
from erasebench.scrubbing.positions import FirstPositions, is_causal
from erasebench.scrubbing.sites import Layer, Site, require_module, sites_of

_BACK = ("back-weight", "back-bias")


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
        sites = sites_of(model, edits) if edits else []
        self._edits: dict[Site, Any] = {
            site: as_edit(edit, None) if isinstance(edit, Eraser) else edit
            for site, edit in zip(sites, edits.values(), strict=True)
        }
        self._fits: dict[Site, tuple[Eraser, WayBack | None]] = {}
        self._model: nn.Module | None = model
        self._record: ModelRecord | None = None
        self._blocks: list[ExitStack] = []
        self.skip_first = is_causal(model) if skip_first is None else skip_first

    @property
    def modules(self) -> list[str]:
        """The names of those whose input or output is edited."""
        return [site.name for site in self._edits]

    @property
    def erasers(self) -> dict[str, Eraser]:
        return {str(site): eraser for site, (eraser, _) in self._fits.items()}

    def __repr__(self) -> str:
        names = {site: e.name + " (mapped back)" * bool(b) for site, (e, b) in self._fits.items()}
        parts = (f"{names.get(site, 'an edit')} at {site}" for site in self._edits)
        return f"<Scrubber: {'; '.join(parts)}{'; first positions left alone' * self.skip_first}>"

    def attach(self, model: nn.Module, *, any_weights: bool = False) -> Self:
        """Have `with` edit this model. It must be the one of the fit, in any precision or place."""
        if self._blocks:
            raise InputError("The scrubber is on. Leave its `with` block before you attach it.")
        require_module(model)
        if self._record:
            require_same_model(self._record, model, any_weights=any_weights)
        sites_of(model, [*{site.name for site in self._edits}])
        self._model = model
        return self

    def __enter__(self) -> Self:
        if (model := self._model) is None:
            raise InputError(
                "A loaded scrubber has no model. Write `with scrubber.attach(model):`."
            )
        with ExitStack() as hooks:
            first = FirstPositions() if self.skip_first else None
            if not self._blocks:  # In a nested block the hooks are on already.
                for handle in first.hook(model) if first else ():
                    hooks.enter_context(handle)
                # Emptied at the end, since a copy of the model would keep the hooks.
                hooks.callback((edits := dict(self._edits)).clear)
                for site in edits:
                    hooks.enter_context(site.hook(model, partial(_edited, site, edits, first)))
            self._blocks.append(hooks.pop_all())
        return self

    def __exit__(self, *_: object) -> None:
        self._blocks.pop().close()

    def save(self, path: str | PathLike[str]) -> None:
        """Write the erasers, and not the model, for `erasebench.load`. Nothing is pickled."""
        if self._record is None:
            raise InputError("Only a scrubber that erasebench.scrub fitted can be saved.")
        layers, arrays = [], dict[str, Array]()
        for number, (site, (eraser, back)) in enumerate(self._fits.items()):
            header, own = checked_pack(eraser)
            own |= dict(zip(_BACK, back or (), strict=False))
            arrays |= {f"{number}/{key}": each for key, each in own.items()}
            layers.append(LayerRecord(module=site.name, is_input=site.is_input, eraser=header))
        stored = ScrubberHeader(model=self._record, skip_first=self.skip_first, layers=layers)
        write_arrays(Path(path), stored, arrays)

    def _add(self, site: Site, eraser: Eraser, back: WayBack | None) -> None:
        with torch.inference_mode(False):
            self._fits[site], self._edits[site] = (eraser, back), as_edit(eraser, back)
        self._record = self._record or (None if self._model is None else record_of(self._model))


def _edited(
    site: Site, edits: Mapping[Site, Any], first: FirstPositions | None, states: Tensor
) -> Tensor:
    """In float32, since half an erasure's digits would leak."""
    if (edit := edits.get(site)) is None:
        return states
    if isinstance(edit, nn.Module):
        with torch.inference_mode(False):  # Or it could never pass a gradient again.
            edit.to(states.device)
    rows = states.reshape(-1, states.shape[-1])
    with torch.autocast(states.device.type, enabled=False):
        found = edit(rows.to(torch.float32, copy=True))  # It may work in place.
    if not isinstance(found, Tensor):
        raise InputError(
            f"The edit at {site} must give a torch tensor, not {type(found).__name__}."
        )
    if found.shape != rows.shape:
        raise InputError(
            f"The edit at {site} gives the shape {tuple(found.shape)} for {tuple(rows.shape)}. "
            "It must keep the shape."
        )
    edited: Tensor = found.reshape(states.shape).to(states.dtype)
    return torch.where(first.among(states), states, edited) if first else edited


def restored_scrubber(
    header: ScrubberHeader, arrays: Mapping[str, Array], path: Path, registry: Registry
) -> Scrubber:
    scrubber = Scrubber(nn.Module(), {}, skip_first=header.skip_first)
    scrubber._model, scrubber._record = None, header.model
    for number, layer in enumerate(header.layers):
        start = f"{number}/"
        own = {key.removeprefix(start): e for key, e in arrays.items() if key.startswith(start)}
        back = (own[_BACK[0]], own[_BACK[1]]) if _BACK[0] in own else None
        eraser = restored_eraser(layer.eraser, own, path, registry)
        scrubber._add(Site(layer.module, layer.is_input), eraser, back)
    return scrubber
