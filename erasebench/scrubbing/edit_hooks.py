"""The hooks that edit a model's states during one `with` block."""

import threading
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.utils.weak import WeakIdKeyDictionary

from erasebench.errors import InputError
from erasebench.scrubbing.architecture import entries, reads_no_text
from erasebench.scrubbing.axes import AxisTracer, tensors_in, vector_axis
from erasebench.scrubbing.eager import running_eagerly
from erasebench.scrubbing.passes import Passes, after_backward
from erasebench.scrubbing.positions import FirstPositions, first_positions
from erasebench.scrubbing.sites import Change, Site


class Edit(NamedTuple):
    #: From rows to rows.
    change: Change
    #: The axis of the states along which it was fitted, if it was.
    axis: int | None = None


class _Thread(threading.local):
    def __init__(self) -> None:
        self.tracer: AxisTracer | None = None
        self.traced_entry: nn.Module | None = None
        #: What each state became, for as long as the model holds the unedited one.
        self.edited: Any = WeakIdKeyDictionary()


class EditHooks:
    """The edits apply from `start` to `stop`, and each of those is called once.

    Attributes:
        axes: of each site that has run, the axis along which its vectors lie.
    """

    def __init__(self, model: nn.Module, edits: Mapping[Site, Edit], *, skip_first: bool) -> None:
        self._model, self._edits = model, dict(edits)
        self._entries = {site: entries(model, site.name) for site in edits}
        self._skips_first = {
            site for site in edits if skip_first and not reads_no_text(model, site.name)
        }
        self._passes, self._thread = Passes(), _Thread()
        self._hooks: ExitStack | None = None
        self._completed: set[nn.Module] = set()
        self.axes: dict[Site, int] = {}

    def __deepcopy__(self, _: object) -> Self:
        """A copy of the model keeps our hooks, and they must stop editing when the block ends."""
        return self

    def start(self) -> None:
        self._hook()

    def stop(self) -> None:
        self._passes.close()
        self._unhook()

    def require_every_site_ran(self) -> None:
        """Raise if the model ran without calling a site, as when it only borrows its weights."""
        for site, site_entries in self._entries.items():
            if site not in self.axes and site_entries[-1] in self._completed:
                raise InputError(
                    f"The model never calls {site.name}, so nothing was edited there. Name a "
                    "module that it calls."
                )

    def _hook(self) -> None:
        with ExitStack() as hooks:
            hooks.enter_context(running_eagerly(self._model))
            hooks.callback(self._stop_tracing)
            for site in self._edits:
                hooks.enter_context(site.hook(self._model, partial(self._edit, site)))
            for entry in {entry for path in self._entries.values() for entry in path}:
                hooks.enter_context(entry.register_forward_pre_hook(self._begin, with_kwargs=True))
                hooks.enter_context(entry.register_forward_hook(self._end, always_call=True))
            self._hooks = hooks.pop_all()

    def _unhook(self) -> None:
        if self._hooks is not None:
            self._hooks.close()
            self._hooks = None

    def _hook_for_backward(self, _: object) -> None:
        """Checkpointing repeats layers in the backward pass, which may come after the block."""
        if self._hooks is None:
            self._hook()
            after_backward(self._unhook)

    def _begin(self, entry: nn.Module, positional: Any, named: dict[str, Any]) -> None:
        if not self._passes.is_scrubbed():
            return
        first = first_positions(entry, positional, named) if self._skips_first else FirstPositions()
        self._passes.begin(entry, first)
        if len(self.axes) < len(self._edits) and self._thread.tracer is None:
            self._thread.tracer, self._thread.traced_entry = AxisTracer(), entry
            self._thread.tracer.__enter__()  # type: ignore[no-untyped-call]

    def _end(self, entry: nn.Module, _: Any, output: Any) -> Any:
        """The output is None if the call has raised."""
        self._passes.end(entry)
        if entry is self._thread.traced_entry:
            self._stop_tracing()
        if output is None or not self._passes.is_scrubbed():
            return None
        if not _may_drop_layers(entry):
            self._completed.add(entry)
        for tensor in tensors_in(output):
            if tensor.grad_fn is not None:
                tensor.grad_fn.register_prehook(self._hook_for_backward)
        output = _with_edited_states(output, self._thread.edited)
        self._thread.edited.clear()
        return output

    def _stop_tracing(self) -> None:
        if self._thread.tracer is not None:
            self._thread.tracer.__exit__(None, None, None)  # type: ignore[no-untyped-call]
            self._thread.tracer = self._thread.traced_entry = None

    def _edit(self, site: Site, states: Tensor) -> Tensor:
        if not self._passes.is_scrubbed():
            return states
        if site not in self.axes:
            self.axes[site] = self._axis(site, states)
        vectors = states.movedim(self.axes[site], -1)
        edited = _edited_vectors(self._edits[site].change, vectors, site)
        if site in self._skips_first:
            is_first = self._passes.first_positions().among(vectors, str(site))
            edited = torch.where(is_first, vectors, edited)
        edited = edited.movedim(-1, self.axes[site])
        if states.is_contiguous():  # The model may go on to take a view.
            edited = edited.contiguous()
        if self._passes.is_in_call():
            self._thread.edited[states] = edited
        return edited

    def _axis(self, site: Site, states: Tensor) -> int:
        fitted = self._edits[site].axis
        if fitted is not None and self._thread.tracer is None:
            return fitted
        axis = vector_axis(self._model, site, states, self._thread.tracer)
        if fitted not in (None, axis):
            raise InputError(
                f"At {site}, the eraser was fitted along axis {fitted} of the states, but their "
                f"channels lie along axis {axis}. Fit the scrubber again."
            )
        return axis


def _edited_vectors(edit: Change, vectors: Tensor, site: Site) -> Tensor:
    """The edit runs in float32, since half an erasure's digits would leak."""
    if isinstance(edit, nn.Module):
        with torch.inference_mode(False):  # Or it could never pass a gradient again.
            edit.to(vectors.device)
    rows = vectors.reshape(-1, vectors.shape[-1])
    with torch.autocast(vectors.device.type, enabled=False):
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
    return found.reshape(vectors.shape).to(vectors.dtype)


def _with_edited_states(output: Any, edited: Any) -> Any:
    """Correct `output_hidden_states`, which records a block's input before our hook edits it."""

    def latest(states: Any) -> Any:
        while isinstance(states, Tensor) and states in edited:
            states = edited[states]
        return states

    def corrected(part: Any) -> Any:
        return tuple(map(latest, part)) if type(part) is tuple else part

    if isinstance(output, dict) and "hidden_states" in output:
        output["hidden_states"] = corrected(output["hidden_states"])
    elif type(output) is tuple:  # That of `return_dict=False`.
        output = tuple(map(corrected, output))
    return output


def _may_drop_layers(entry: nn.Module) -> bool:
    """Some models of transformers skip blocks at random while they train."""
    return entry.training and hasattr(entry, "can_generate")
