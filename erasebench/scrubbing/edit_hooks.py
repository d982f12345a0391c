"""The hooks that edit a model's hidden states during one `with` block of a scrubber.

There are two sorts. A hook at each *site*, a module's input or output, applies the edit. Hooks on
the *entry modules*, which are the model and those of its parts that are given whole texts, note
when a call begins and ends, and where the texts' first positions are. With `skip_first`, those
positions are left unedited, since in a causal model their states are huge and unlike the rest.

The *vector axis* of a tensor of states is the axis along which its vectors lie: the last after a
linear layer, and the channels after a convolution. An `AxisTracer` finds it while the model runs.
"""

import threading
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.utils.weak import WeakIdKeyDictionary

from erasebench.errors import InputError
from erasebench.scrubbing.architecture import find_entry_modules, is_in_non_text_part
from erasebench.scrubbing.axes import AxisTracer, find_vector_axis, tensors_in
from erasebench.scrubbing.eager import eager_mode
from erasebench.scrubbing.passes import PassTracker, call_after_backward
from erasebench.scrubbing.positions import FirstPositions, read_first_positions
from erasebench.scrubbing.sites import Site, TensorFunction


class Edit(NamedTuple):
    """What to do to the hidden states at one site."""

    #: A function from a float32 matrix, with a vector in each row, to one of the same shape.
    function: TensorFunction
    #: The axis of the states that held the vectors in the fit. None for an edit of the user's own.
    fitted_axis: int | None = None


class _ThreadState(threading.local):
    """What the hooks remember about the forward pass that one thread is running."""

    def __init__(self) -> None:
        #: What follows the vector axis through the model, until every site's axis is known.
        self.tracer: AxisTracer | None = None
        #: The entry module whose call started the tracer, and whose end will stop it.
        self.traced_module: nn.Module | None = None
        #: Maps each tensor of states to its edited form, for as long as the model holds the tensor.
        self.edited_states: Any = WeakIdKeyDictionary()


class EditHooks:
    """Hooks that edit a model from `start()` to `stop()`. Call each of those once.

    Attributes:
        vector_axes: for each site that has run, the axis of its states that holds the vectors.
    """

    def __init__(self, model: nn.Module, edits: Mapping[Site, Edit], *, skip_first: bool) -> None:
        self._model = model
        self._edits = dict(edits)
        self._entry_modules = {site: find_entry_modules(model, site.name) for site in edits}
        self._sites_that_skip_first: set[Site] = set()
        if skip_first:
            self._sites_that_skip_first = {
                site for site in edits if not is_in_non_text_part(model, site.name)
            }
        self._passes = PassTracker()
        self._thread = _ThreadState()
        #: Closing this removes the hooks. It is None while there are none on the model.
        self._registered: ExitStack | None = None
        #: The entry modules that have run to their end, with all their layers.
        self._completed_modules: set[nn.Module] = set()
        self.vector_axes: dict[Site, int] = {}

    def __deepcopy__(self, _: object) -> Self:
        # A copy of the model keeps the hooks. They must share this object, to stop when it stops.
        return self

    def start(self) -> None:
        """Put the hooks on the model. If that fails, none of them stays."""
        entry_modules: set[nn.Module] = set()
        for modules in self._entry_modules.values():
            entry_modules.update(modules)
        with ExitStack() as stack:
            stack.enter_context(eager_mode(self._model))
            stack.callback(self._stop_tracing)
            for site in self._edits:
                stack.enter_context(site.register_hook(self._model, partial(self._edit, site)))
            for module in entry_modules:
                stack.enter_context(
                    module.register_forward_pre_hook(self._before_call, with_kwargs=True)
                )
                stack.enter_context(
                    module.register_forward_hook(self._after_call, always_call=True)
                )
            self._registered = stack.pop_all()

    def stop(self) -> None:
        """Take the hooks off the model, so that later passes are not edited."""
        self._passes.close()
        self._remove_hooks()

    def require_every_site_ran(self) -> None:
        """Raise if the model ran without calling a site's module.

        That happens if the model reads the module's weights directly.
        """
        for site, entry_modules in self._entry_modules.items():
            if site not in self.vector_axes and entry_modules[-1] in self._completed_modules:
                raise InputError(
                    f"The model never calls {site.name}, so nothing was edited there. Name a "
                    "module that it calls."
                )

    def _remove_hooks(self) -> None:
        """Take the hooks off the model, if they are on."""
        if self._registered is not None:
            self._registered.close()
            self._registered = None

    def _restore_hooks_for_backward(self, _gradients: object) -> None:
        """Put the hooks back for the length of a backward pass that comes after the `with` block.

        With gradient checkpointing, that pass runs layers again, and they must be edited again.
        """
        if self._registered is None:
            self.start()
            call_after_backward(self._remove_hooks)

    def _before_call(
        self, module: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        """Note an entry module's call, and start the tracer if a site's vector axis is unknown."""
        if not self._passes.is_scrubbed():
            return
        if self._sites_that_skip_first:
            first_positions = read_first_positions(module, args, kwargs)
        else:
            first_positions = FirstPositions()
        self._passes.begin_call(module, first_positions)
        needs_tracer = len(self.vector_axes) < len(self._edits) and self._thread.tracer is None
        # If torch.compile is first used inside the block, it compiles these hooks with the model,
        # and would then remove a tracer that was started here.
        if needs_tracer and not torch.compiler.is_compiling():
            self._thread.tracer = AxisTracer()
            self._thread.traced_module = module
            self._thread.tracer.__enter__()  # type: ignore[no-untyped-call]

    def _after_call(self, module: nn.Module, _args: object, output: Any) -> Any:
        """Note the end of an entry module's call, and return its output with the edited states.

        `output` is None if the call has raised. Returning None leaves the output as it is.
        """
        self._passes.end_call(module)
        if module is self._thread.traced_module:
            self._stop_tracing()
        if output is None or not self._passes.is_scrubbed():
            return None
        if not _may_drop_layers(module):
            self._completed_modules.add(module)
        for tensor in tensors_in(output):
            if tensor.grad_fn is not None:
                tensor.grad_fn.register_prehook(self._restore_hooks_for_backward)
        output = _correct_reported_states(output, self._thread.edited_states)
        self._thread.edited_states.clear()
        return output

    def _stop_tracing(self) -> None:
        """Stop this thread's tracer of vector axes, if it has one."""
        if self._thread.tracer is not None:
            self._thread.tracer.__exit__(None, None, None)  # type: ignore[no-untyped-call]
            self._thread.tracer = None
            self._thread.traced_module = None

    def _edit(self, site: Site, states: Tensor) -> Tensor:
        """Return the edited form of the hidden states at a site."""
        if not self._passes.is_scrubbed():
            return states
        if site not in self.vector_axes:
            self.vector_axes[site] = self._find_axis(site, states)
        axis = self.vector_axes[site]

        vectors = states.movedim(axis, -1)
        edited = _apply_in_float32(self._edits[site].function, vectors, site)
        if site in self._sites_that_skip_first:
            is_first = self._passes.first_positions().mask_for(vectors, str(site))
            edited = torch.where(is_first, vectors, edited)
        edited = edited.movedim(-1, axis)
        if states.is_contiguous():  # The model may go on to take a view.
            edited = edited.contiguous()
        if self._passes.is_in_call():
            self._thread.edited_states[states] = edited
        return edited

    def _find_axis(self, site: Site, states: Tensor) -> int:
        """Return the axis of the states that holds the vectors. Raise if the fit used another."""
        fitted_axis = self._edits[site].fitted_axis
        if fitted_axis is not None and self._thread.tracer is None:
            return fitted_axis
        axis = find_vector_axis(self._model, site, states, self._thread.tracer)
        if fitted_axis is not None and fitted_axis != axis:
            raise InputError(
                f"At {site}, the eraser was fitted along axis {fitted_axis} of the states, but "
                f"their channels lie along axis {axis}. Fit the scrubber again."
            )
        return axis


def _apply_in_float32(function: TensorFunction, vectors: Tensor, site: Site) -> Tensor:
    """Apply an edit to the vectors along the last axis, and return them in their shape and dtype.

    The edit runs in float32, since the rounding errors of half precision would leak the concept.
    """
    if isinstance(function, nn.Module):
        with torch.inference_mode(False):  # Tensors made in that mode can never pass a gradient.
            function.to(vectors.device)
    rows = vectors.reshape(-1, vectors.shape[-1])
    with torch.autocast(vectors.device.type, enabled=False):
        edited = function(rows.to(torch.float32, copy=True))  # The edit may work in place.
    if not isinstance(edited, Tensor):
        raise InputError(
            f"The edit at {site} must give a torch tensor, not {type(edited).__name__}."
        )
    if edited.shape != rows.shape:
        raise InputError(
            f"The edit at {site} gives the shape {tuple(edited.shape)} for {tuple(rows.shape)}. "
            "It must keep the shape."
        )
    return edited.reshape(vectors.shape).to(vectors.dtype)


def _correct_reported_states(output: Any, edited_states: Mapping[Tensor, Tensor]) -> Any:
    """Return a model's output, with each of the hidden states that it reports in its edited form.

    With `output_hidden_states=True`, a model records a block's input before our hook edits it.
    """

    def last_form(states: Any) -> Any:
        """Follow the states through all their edits. One block's output is the next one's input."""
        while isinstance(states, Tensor) and states in edited_states:
            states = edited_states[states]
        return states

    def correct(part: Any) -> Any:
        """Correct a part of the output if it is a plain tuple, as the hidden states are."""
        if type(part) is not tuple:
            return part
        return tuple(last_form(states) for states in part)

    if isinstance(output, dict) and "hidden_states" in output:
        output["hidden_states"] = correct(output["hidden_states"])
    elif type(output) is tuple:  # A model returns one if it is called with `return_dict=False`.
        output = tuple(correct(part) for part in output)
    return output


def _may_drop_layers(module: nn.Module) -> bool:
    """Return whether the module is a `transformers` model in training, which may skip blocks."""
    return module.training and hasattr(module, "can_generate")
