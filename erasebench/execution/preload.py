"""Load the libraries into the fork server, so that no worker has to import them again.

The fork server is the process of `multiprocessing` from which the workers are forked. It alone
imports this module, and the import itself does the loading.
"""

import gc
from contextlib import suppress
from importlib import import_module
from importlib.metadata import entry_points

from erasebench.errors import PLUGIN_FAULTS


def _import_libraries() -> None:
    """Import torch, the worker's code, and the built-in plugins."""
    import_module("torch._dynamo")  # torch would import this slow part at its first optimiser.
    import_module("erasebench.execution.worker_process")
    # Other people's plugins are left out. They may start threads or a GPU, which a fork breaks.
    for entry_point in entry_points(group="erasebench"):
        if entry_point.dist and entry_point.dist.name == "erasebench":
            with suppress(*PLUGIN_FAULTS):  # Each worker's registry reports the error.
                entry_point.load()


# Imported modules are never freed, yet searching them for garbage would take a quarter of the
# imports' time. So the collector is paused, and `freeze` then exempts them from later searches.
gc.disable()
try:
    _import_libraries()
finally:
    gc.freeze()
    gc.enable()
