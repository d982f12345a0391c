"""The loose forms that Python arguments may take, and their conversion to plain ones.

A single item may stand for a list of one, and a string for a path.
"""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypeVar

from pydantic import NonNegativeInt

Item = TypeVar("Item")
#: A path; or the name of a suite or an encoder, where the argument takes either.
Location: TypeAlias = str | PathLike[str]
#: One path or several.
Locations: TypeAlias = Location | Sequence[Location]
#: One name or several.
Names: TypeAlias = str | Sequence[str]
#: Plugin files, which register their classes through hooks, or the plugin classes themselves.
Plugins: TypeAlias = Location | type | Sequence[Location | type]
#: One entry or several. An entry is a plugin's name with parameters, such as "kram:epochs=50".
#: From Python it may also be a class, or an eraser instance.
Entries: TypeAlias = Any
#: The number of worker processes, or "auto" for one on each core.
Jobs: TypeAlias = NonNegativeInt | Literal["auto"]


def as_tuple(items: Item | Sequence[Item] | None) -> tuple[Item, ...]:
    """Return a list or tuple as a tuple. Anything else is one item, and None is no item."""
    if items is None:
        return ()
    if isinstance(items, list | tuple):
        return tuple(items)
    return (items,)  # type: ignore[return-value]


def as_names(names: Names | None) -> tuple[str, ...]:
    """Return one name, or any collection of names, as a tuple. None stands for no name."""
    if names is None:
        return ()
    return (names,) if isinstance(names, str) else tuple(names)


def as_path(location: Location | None) -> Path | None:
    """Return the location as a path, or None if there is none."""
    return None if location is None else Path(location)


def as_paths(locations: Locations) -> list[Path]:
    """Return one location, or each of several, as a path."""
    if isinstance(locations, str | PathLike):
        return [Path(locations)]
    return [Path(location) for location in locations]


def as_text(location: Location | None) -> str | None:
    """Return as a string what may be a name or a path, such as a suite or an encoder."""
    return None if location is None else str(location)
