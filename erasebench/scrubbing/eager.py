"""Turn off the fast paths of torch that would bypass a hook."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import nn


class _CompilerPause:
    """Code that torch.compile has made ignores any hook that is added later.

    The compiler's stance is global, and scrubbers need not end in order, so they are counted.
    """

    def __init__(self) -> None:
        self._lock, self._users, self._stance = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if "torch._dynamo" not in sys.modules:  # Nothing is compiled, and the import is slow.
                return
            if hasattr(torch.compiler, "set_stance"):
                self._stance.enter_context(torch.compiler.set_stance("force_eager"))
            else:  # Before torch 2.6, all that can be done is to compile again.
                torch.compiler.reset()

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._stance.close()


_COMPILER_PAUSE = _CompilerPause()


@contextmanager
def running_eagerly(model: nn.Module) -> Iterator[None]:
    """Within the block, nothing runs compiled, and no states are packed into nested tensors."""
    packers = [
        module
        for module in model.modules()
        if isinstance(module, nn.TransformerEncoder) and module.use_nested_tensor
    ]
    try:
        for encoder in packers:
            encoder.use_nested_tensor = False
        with _COMPILER_PAUSE:
            yield
    finally:
        for encoder in packers:
            encoder.use_nested_tensor = True
