"""Find the erasers within a *wrapper*: an eraser that declares `wraps_eraser`, and runs another.

The wrapped eraser may come from any plugin. So it is planned, sent to workers and saved under its
own name, like an eraser that stands alone. It may be a wrapper in turn.

`Eraser` imports this module, which is why erasers are annotated as `Any` here.
"""

from typing import Any

#: The parameter in which a wrapper gets the other eraser, as an entry or as an unfitted eraser.
WRAPPED_PARAMETER = "eraser"
#: The attribute in which a fitted wrapper keeps its fitted copy of that eraser.
WRAPPED_ATTRIBUTE = "eraser_"


def is_wrapper(cls: Any) -> bool:
    """Return whether a plugin's class, of any role, is an eraser that wraps another."""
    return bool(getattr(cls, "wraps_eraser", False))


def wrapped_classes(eraser: Any, attribute: str = WRAPPED_ATTRIBUTE) -> dict[str, type]:
    """Return the class of each eraser within this one, at any depth, by its name.

    `attribute` says where a wrapper has its eraser. One that is only a text there is left out.
    """
    classes = {}
    while is_wrapper(eraser):
        eraser = getattr(eraser, attribute, None)
        if hasattr(eraser, "fit"):
            # Unlike `type`, `__class__` gives the eraser's own class also for a loaded eraser.
            classes[eraser.name] = eraser.__class__
    return classes
