"""Group items by a key, without sorting them first."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


def group_by(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Return the items of each key, in their given order. A key that no item has gives []."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups
