"""Know which call of a model a hidden state belongs to, even when it is computed a second time.

Gradient checkpointing drops a layer's states, and *recomputes* them during the backward pass, long
after the model's call has ended. The states must then be edited exactly as they were at first.
Autograd numbers its nodes in the order in which they are made. So the number of the node that asks
for the recomputation tells which call is being repeated, and whether it was *scrubbed*: made inside
the `with` block in which a scrubber edits the model's states.
"""

import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import torch
from torch import nn

from erasebench.errors import InputError
from erasebench.scrubbing.positions import FirstPositions

# This bounds the memory of a long training run inside one `with` block.
_REMEMBERED_CALLS = 2000


@dataclass
class _Call:
    """One call of the model, or of a part of it that is given whole texts."""

    #: Where each text begins. The states there may have to be left unedited.
    first_positions: FirstPositions
    #: The numbers of the autograd nodes that the call made. It is empty until the call ends.
    nodes: range


@dataclass
class _Recomputation:
    """The part of a forward pass that one autograd node computes again during a backward pass."""

    #: The id of that backward pass. Nested checkpoints start further backward passes within it.
    backward_pass: int
    #: The number of the autograd node.
    node: int
    #: Whether the node was made inside the scrubber's `with` block.
    is_scrubbed: bool
    #: The call that made the node, if any did.
    repeated_call: _Call | None
    #: The calls that the recomputation itself has made, if a whole model was checkpointed.
    inner_calls: list[_Call] = field(default_factory=list)
    is_over: bool = False

    def end(self) -> None:
        """Note that the backward pass is over."""
        self.is_over = True


class _ThreadState(threading.local):
    """What one thread is running now."""

    def __init__(self) -> None:
        #: The calls that have begun and not ended, by their module. The innermost is the last.
        self.running_calls: dict[nn.Module, _Call] = {}
        self.recomputation: _Recomputation | None = None


class PassTracker:
    """A record of the model's calls in one `with` block of a scrubber. Create it at the start."""

    def __init__(self) -> None:
        self._owner_thread = threading.get_ident()
        #: The autograd nodes in `range(_first_node, _end_node)` were made inside the block.
        self._first_node = _next_node_number()
        self._end_node: int | None = None
        self._thread = _ThreadState()
        self._finished_calls: deque[_Call] = deque(maxlen=_REMEMBERED_CALLS)
        self._has_gradients_in_other_thread = False

    def close(self) -> None:
        """Note that the `with` block has ended."""
        self._end_node = _next_node_number()

    def begin_call(self, module: nn.Module, first_positions: FirstPositions) -> None:
        """Note that the module is about to run on texts with these first positions."""
        running_calls = self._thread.running_calls
        running_calls.pop(module, None)  # A call that Ctrl-C interrupted has never ended.
        next_node = _next_node_number()
        running_calls[module] = _Call(first_positions, range(next_node, next_node))
        needs_gradients = self._current_recomputation() is None and torch.is_grad_enabled()
        if needs_gradients and threading.get_ident() != self._owner_thread:
            self._has_gradients_in_other_thread = True

    def end_call(self, module: nn.Module) -> None:
        """Note that the module has returned or raised, and remember its call for backward()."""
        call = self._thread.running_calls.pop(module, None)
        if call is None:
            return
        call.nodes = range(call.nodes.start, _next_node_number())
        recomputation = self._current_recomputation()
        if recomputation is not None:
            recomputation.inner_calls.append(call)
        elif call.nodes:
            self._finished_calls.append(call)

    def is_scrubbed(self) -> bool:
        """Return whether what runs now is inside the block, or repeats a pass that ran there."""
        recomputation = self._current_recomputation()
        if recomputation is not None:
            return recomputation.is_scrubbed
        return self._end_node is None

    def is_in_call(self) -> bool:
        """Return whether this thread is inside a call that `begin_call` has noted."""
        return bool(self._thread.running_calls)

    def first_positions(self) -> FirstPositions:
        """Return the first positions of the innermost call that runs now, or is being repeated."""
        if self._thread.running_calls:
            return next(reversed(self._thread.running_calls.values())).first_positions
        recomputation = self._current_recomputation()
        if recomputation is not None:
            inner_call = _call_that_made(_running_node_number(), recomputation.inner_calls)
            call = inner_call or recomputation.repeated_call
            if call is not None:
                return call.first_positions
        return FirstPositions()

    def _current_recomputation(self) -> _Recomputation | None:
        """Return the recomputation that this thread is in, or None outside a backward pass."""
        node = _running_node_number()
        if node is None:
            self._thread.recomputation = None
            return None
        backward_pass = torch._C._current_graph_task_id()
        latest = self._thread.recomputation
        if latest is not None and not latest.is_over:
            is_nested_in_latest = latest.backward_pass != backward_pass
            if is_nested_in_latest or latest.node == node:
                return latest

        self._require_call_is_known(node)
        is_scrubbed = self._first_node <= node and (self._end_node is None or node < self._end_node)
        repeated_call = _call_that_made(node, reversed(self._finished_calls))
        recomputation = _Recomputation(backward_pass, node, is_scrubbed, repeated_call)
        self._thread.recomputation = recomputation
        call_after_backward(recomputation.end)
        return recomputation

    def _require_call_is_known(self, node: int) -> None:
        """Raise if it cannot be told which call made the autograd node with this number."""
        if self._has_gradients_in_other_thread:  # Each thread numbers its nodes from 0.
            raise InputError(
                "With gradient checkpointing, run the model in the thread that entered the "
                "scrubber's `with` block. In place of DataParallel, use DistributedDataParallel."
            )
        has_forgotten_calls = len(self._finished_calls) == _REMEMBERED_CALLS
        if has_forgotten_calls and self._first_node <= node < self._finished_calls[0].nodes.stop:
            raise InputError(
                "With gradient checkpointing, a scrubber cannot repeat a pass that lies so far "
                "back. Call backward() more often."
            )


def call_after_backward(action: Callable[[], None]) -> None:
    """Call `action` once, when the backward pass that runs now has ended or failed."""

    def callback() -> None:
        """Run the action, unless it has run already."""
        run_once()

    # If the pass fails, autograd drops its callbacks without calling them. The finalizer then runs.
    run_once = weakref.finalize(callback, action)
    torch.autograd.Variable._execution_engine.queue_callback(callback)


def _call_that_made(node: int | None, calls: Iterable[_Call]) -> _Call | None:
    """Return the innermost of the calls that made the node with this number, or None."""
    makers = (call for call in calls if node in call.nodes)
    return min(makers, key=lambda call: len(call.nodes), default=None)


def _next_node_number() -> int:
    """Return the number that autograd will give to this thread's next node."""
    return torch._C._autograd._get_sequence_nr()


def _running_node_number() -> int | None:
    """Return the number of the node that a backward pass runs now, or None outside of one."""
    node = torch._C._current_autograd_node()
    return None if node is None else int(node._sequence_nr())
