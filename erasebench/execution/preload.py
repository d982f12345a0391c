"""Load the libraries into the fork server, so that no worker has to import them again.

Importing this module does the work. Only the fork server, from which workers are forked, does so.
"""

import gc
from contextlib import suppress
from importlib import import_module
from importlib.metadata import entry_points

from erasebench.errors import PLUGIN_FAULTS


def _import_libraries() -> None:
    """Import torch with what it would load late, the worker's code, and the built-in plugins."""
    import_module("torch._dynamo")
    import_module("erasebench.execution.worker_process")
    # Other people's plugins are left out. They may start threads or a GPU, which a fork breaks.
    for entry_point in entry_points(group="erasebench"):
        if entry_point.dist and entry_point.dist.name == "erasebench":
            with suppress(*PLUGIN_FAULTS):  # Each worker's registry reports the error.
                entry_point.load()


# Modules stay for good, and searching them for garbage would take a quarter of the time.
gc.disable()
try:
    _import_libraries()
finally:
    gc.freeze()
    gc.enable()
