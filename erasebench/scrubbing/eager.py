"""Turn off the fast paths of torch that would bypass a forward hook on a model."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import nn


class _CompilerPause:
    """A context manager inside which code from `torch.compile` runs uncompiled.

    Compiled code would ignore any hook that was added after it was compiled. The compiler's
    setting is global, and the `with` blocks that edit different models need not end in order. So
    the open blocks are counted, and the last one to end restores the setting.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open_blocks = 0
        self._restore_setting = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            # Until this module is imported nothing is compiled, and importing it is slow.
            if "torch._dynamo" in sys.modules:
                self._restore_setting.enter_context(torch.compiler.set_stance("force_eager"))
            self._open_blocks += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._open_blocks -= 1
            if self._open_blocks == 0:
                self._restore_setting.close()


_COMPILER_PAUSE = _CompilerPause()


@contextmanager
def eager_mode(model: nn.Module) -> Iterator[None]:
    """Run nothing compiled until the block ends, and keep the model's states in plain tensors.

    Torch's own `TransformerEncoder` would otherwise pack padded states into nested tensors.
    """
    packing_encoders = [
        module
        for module in model.modules()
        if isinstance(module, nn.TransformerEncoder) and module.use_nested_tensor
    ]
    try:
        for encoder in packing_encoders:
            encoder.use_nested_tensor = False
        with _COMPILER_PAUSE:
            yield
    finally:
        for encoder in packing_encoders:
            encoder.use_nested_tensor = True
