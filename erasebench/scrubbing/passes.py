"""Know which call of a model a state belongs to, even when a backward pass computes it again.

Gradient checkpointing reruns a layer long after its call has ended. Autograd numbers its nodes in
the order in which they are made, so the node that asks for the rerun tells which call that was.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import nn

from erasebench.errors import InputError
from erasebench.scrubbing.positions import FirstPositions

# This bounds the memory of a long training run inside one `with` block.
_REMEMBERED_CALLS = 2000


@dataclass
class Call:
    first: FirstPositions
    #: The numbers of the autograd nodes that it made.
    nodes: range = range(0)


@dataclass
class _Rerun:
    """One node's rerun. Nested checkpoints start further backward passes within it."""

    backward_pass: int
    node: int
    is_scrubbed: bool
    call: Call | None
    #: The calls that the rerun itself made, if a whole model was checkpointed.
    calls: list[Call] = field(default_factory=list)


class _Thread(threading.local):
    def __init__(self) -> None:
        #: The innermost call is the last.
        self.running: dict[nn.Module, Call] = {}
        self.rerun: _Rerun | None = None


class Passes:
    """The forward passes of one `with` block."""

    def __init__(self) -> None:
        self._first_node, self._owner = _next_node(), threading.get_ident()
        self._end_node: int | None = None
        self._thread = _Thread()
        self._finished: deque[Call] = deque(maxlen=_REMEMBERED_CALLS)
        self._trains_elsewhere = False

    def close(self) -> None:
        self._end_node = _next_node()

    def begin(self, module: nn.Module, first: FirstPositions) -> None:
        self._thread.running.pop(module, None)  # An interrupted call has never ended.
        self._thread.running[module] = Call(first, range(_next_node(), _next_node()))
        if self._rerun() is None and torch.is_grad_enabled():
            self._trains_elsewhere |= threading.get_ident() != self._owner

    def end(self, module: nn.Module) -> None:
        call = self._thread.running.pop(module, None)
        if call is None:
            return
        call.nodes = range(call.nodes.start, _next_node())
        if rerun := self._rerun():
            rerun.calls.append(call)
        elif call.nodes:
            self._finished.append(call)

    def is_scrubbed(self) -> bool:
        """Tell whether what runs now is, or repeats, a pass that began inside the block."""
        if rerun := self._rerun():
            return rerun.is_scrubbed
        return self._end_node is None

    def is_in_call(self) -> bool:
        return bool(self._thread.running)

    def first_positions(self) -> FirstPositions:
        """Return those of the innermost call that runs now, or that is being repeated."""
        call = next(reversed(self._thread.running.values()), None)
        if call is None and (rerun := self._rerun()):
            call = _maker_of(_running_node()._sequence_nr(), rerun.calls) or rerun.call
        return call.first if call else FirstPositions()

    def _rerun(self) -> _Rerun | None:
        node, rerun = _running_node(), self._thread.rerun
        if node is None:
            self._thread.rerun = None
            return None
        backward_pass, number = torch._C._current_graph_task_id(), node._sequence_nr()
        if rerun and (rerun.backward_pass != backward_pass or rerun.node == number):
            return rerun
        self._require_known(number)
        is_scrubbed = self._first_node <= number < (self._end_node or number + 1)
        call = _maker_of(number, reversed(self._finished))
        self._thread.rerun = _Rerun(backward_pass, number, is_scrubbed, call)
        after_backward(lambda: setattr(self._thread, "rerun", None))
        return self._thread.rerun

    def _require_known(self, node: int) -> None:
        if self._trains_elsewhere:  # Each thread numbers its nodes from 0.
            raise InputError(
                "With gradient checkpointing, run the model in the thread that entered the "
                "scrubber's `with` block. In place of DataParallel, use DistributedDataParallel."
            )
        has_forgotten = len(self._finished) == _REMEMBERED_CALLS
        if has_forgotten and self._first_node <= node < self._finished[0].nodes.stop:
            raise InputError(
                "With gradient checkpointing, a scrubber cannot repeat a pass that lies so far "
                "back. Call backward() more often."
            )


def after_backward(action: Callable[[], None]) -> None:
    """Have the backward pass that runs now call this at its end."""
    torch.autograd.Variable._execution_engine.queue_callback(action)


def _maker_of(node: int, calls: Iterable[Call]) -> Call | None:
    """Return the innermost call that made the node."""
    makers = (call for call in calls if node in call.nodes)
    return min(makers, key=lambda call: len(call.nodes), default=None)


def _next_node() -> int:
    return torch._C._autograd._get_sequence_nr()


def _running_node() -> Any:
    return torch._C._current_autograd_node()
