"""The most that is taken on. Each limit lies above real use; docs/own-data.md lists them."""

from contextlib import suppress
from pathlib import Path

from erasebench.errors import InputError

MOST_ROWS = 50_000_000
MOST_COLUMNS = 20_000
MOST_CLASSES = 256
MOST_SUBGROUPS = 50
MOST_YAML_BYTES = 2_000_000
#: Once aliases are expanded.
MOST_YAML_VALUES = 1_000_000
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def require_size(what: str, rows: int, width: int) -> None:
    """Of vectors that are to be read into memory."""
    if rows > MOST_ROWS or width > MOST_COLUMNS:
        raise InputError(
            f"{what} has about {rows:,} rows of {width:,} dimensions. The limits are {MOST_ROWS:,} "
            f"rows and {MOST_COLUMNS:,} dimensions. Take a sample, or fewer dimensions."
        )
    _require_memory(what, rows, width, 12 * rows * width)


def require_room_for_cell(what: str, rows: int, width: int) -> None:
    _require_memory(what, rows, width, _cell_bytes(rows, width))


def cells_at_once(rows: int, width: int) -> int:
    """How many the free memory holds, each in a process of its own and with room to spare."""
    return max(available_memory() // (1_000_000_000 + 2 * _cell_bytes(rows, width)), 1)


def _cell_bytes(rows: int, width: int) -> int:
    """A rough lower bound: the splits, their erased copies, the attackers' views, a covariance."""
    return 32 * rows * width + 40 * width**2


def _require_memory(what: str, rows: int, width: int, needed: int) -> None:
    free = available_memory()
    if needed > free:
        raise InputError(
            f"{what}: about {rows:,} rows of {width:,} dimensions need {needed / 1e9:,.1f} GB of "
            f"memory, and {free / 1e9:,.1f} GB are free. Use a sample of the rows; a fitted eraser "
            "can then be applied to a file of any size."
        )


def available_memory() -> int:
    import psutil

    sizes = [psutil.virtual_memory().available]
    for file in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            sizes.append(int(Path(file).read_text()))
    return int(min(sizes))
