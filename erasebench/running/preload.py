"""The fork server imports this, so that no worker has to load the libraries again."""

from contextlib import suppress
from importlib.metadata import entry_points

import torch._dynamo  # noqa: F401

import erasebench.running.serving  # noqa: F401
from erasebench.errors import PLUGIN_FAULTS

# Not other people's plugins: they may start threads or a GPU, which a fork would break.
for point in entry_points(group="erasebench"):
    if point.dist and point.dist.name == "erasebench":
        with suppress(*PLUGIN_FAULTS):  # Each registry reports it.
            point.load()
