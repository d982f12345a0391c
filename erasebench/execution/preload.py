"""The fork server imports this, so that no worker has to load the libraries again."""

import gc
from contextlib import suppress
from importlib import import_module
from importlib.metadata import entry_points

from erasebench.errors import PLUGIN_FAULTS


def _load() -> None:
    import_module("torch._dynamo")
    import_module("erasebench.execution.serving")
    # Not other people's plugins: they may start threads or a GPU, which a fork would break.
    for point in entry_points(group="erasebench"):
        if point.dist and point.dist.name == "erasebench":
            with suppress(*PLUGIN_FAULTS):  # Each registry reports it.
                point.load()


# Modules stay for good, and searching them for garbage takes a quarter of the time.
gc.disable()
try:
    _load()
finally:
    gc.freeze()
    gc.enable()
