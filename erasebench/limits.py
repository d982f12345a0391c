"""Limits on the size of inputs, and checks that the work will fit into memory.

Each limit lies above real use, and docs/own-data.md lists them. A *cell* is one method on one
dataset with one seed.
"""

from contextlib import suppress
from pathlib import Path

from erasebench.errors import InputError

MOST_ROWS = 50_000_000
MOST_COLUMNS = 20_000
MOST_CLASSES = 256
#: The most subgroups for which `--by` reports the leakage.
MOST_SUBGROUPS = 50
MOST_YAML_BYTES = 2_000_000
#: The most values in a YAML file, once its aliases are expanded.
MOST_YAML_VALUES = 1_000_000

# Rough amounts of memory, in bytes. Reading takes room for a value and for copies of it.
_BYTES_PER_VALUE_READ = 12
# A cell holds the splits, their erased copies and rescaled copies for the attackers, and also
# covariance matrices.
_BYTES_PER_VALUE_IN_CELL = 32
_BYTES_PER_COVARIANCE_ENTRY = 40
# What a worker process takes before it has any data.
_BYTES_PER_WORKER = 1_000_000_000
# The files in which a container states its limit on memory, under cgroups 2 and 1.
_CONTAINER_LIMIT_FILES = (
    "/sys/fs/cgroup/memory.max",
    "/sys/fs/cgroup/memory/memory.limit_in_bytes",
)


def require_size(what: str, rows: int, width: int) -> None:
    """Raise if a matrix is beyond the limits, or too large to read into the free memory.

    `what` is the matrix's name in the message.
    """
    if rows > MOST_ROWS or width > MOST_COLUMNS:
        raise InputError(
            f"{what} has about {rows:,} rows of {width:,} dimensions. The limits are {MOST_ROWS:,} "
            f"rows and {MOST_COLUMNS:,} dimensions. Take a sample, or fewer dimensions."
        )
    _require_memory(what, rows, width, _BYTES_PER_VALUE_READ * rows * width)


def require_room_for_cell(what: str, rows: int, width: int) -> None:
    """Raise if the free memory cannot hold one cell on data of this size, named `what`."""
    _require_memory(what, rows, width, _bytes_for_cell(rows, width))


def cells_at_once(rows: int, width: int) -> int:
    """Return how many cells on data of this size the free memory holds, but at least 1.

    Each cell is counted with a process of its own, and with twice the least memory that it needs.
    """
    bytes_per_cell = _BYTES_PER_WORKER + 2 * _bytes_for_cell(rows, width)
    return max(available_memory() // bytes_per_cell, 1)


def available_memory() -> int:
    """Return the machine's free memory in bytes, or the container's limit if that is lower."""
    import psutil

    sizes = [psutil.virtual_memory().available]
    for file in _CONTAINER_LIMIT_FILES:
        with suppress(OSError, ValueError):  # The file may be absent, or say "max".
            sizes.append(int(Path(file).read_text()))
    return int(min(sizes))


def _bytes_for_cell(rows: int, width: int) -> int:
    """Return a rough lower bound on the memory that one cell needs."""
    return _BYTES_PER_VALUE_IN_CELL * rows * width + _BYTES_PER_COVARIANCE_ENTRY * width**2


def _require_memory(what: str, rows: int, width: int, needed_bytes: int) -> None:
    """Raise if fewer bytes are free than are needed. The other arguments go into the message."""
    free_bytes = available_memory()
    if needed_bytes > free_bytes:
        raise InputError(
            f"{what}: about {rows:,} rows of {width:,} dimensions need {needed_bytes / 1e9:,.1f} "
            f"GB of memory, and {free_bytes / 1e9:,.1f} GB are free. Use a sample of the rows; a "
            "fitted eraser can then be applied to a file of any size."
        )
