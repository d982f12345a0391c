"""The version of erasebench, which the build and every stored file read."""

__version__ = "0.1.0"
