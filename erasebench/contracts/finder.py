"""The finder contract."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from erasebench.arrays import Array
from erasebench.contracts.concept import Concept


@dataclass(frozen=True, kw_only=True, eq=False)
class Search:
    """All that a finder may learn from. None of it is a holdout or test row."""

    #: The labelled rows. There are none for a finder that sets `needs_labels = False`.
    X: Array
    #: For each group, a 0 or 1 for each labelled row. Every group has both.
    labels: Mapping[str, Array]
    #: Of the labelled rows, for a finder that sets `needs_task`.
    task: Concept | None
    #: The other training rows.
    unlabelled: Array
    #: Turns texts into vectors in the space of `X`. It raises `Unavailable` if there is no encoder.
    embed: Callable[[Sequence[str]], Array]
    seed: int
    device: str


class Finder:
    """A way to find identity groups in embeddings. Constructor arguments are its parameters.

    Set `name`, and write `fit` and `activations`. Groups are named ATTRIBUTE/GROUP, such as
    "gender/female".
    """

    name: ClassVar[str]
    #: Raise it when its numbers change. Leaderboards keep revisions apart.
    revision: ClassVar[int] = 1
    citation: ClassVar[str] = ""
    #: Without labels it is the same on every dataset, so it has no transfer and no label curve.
    needs_labels: ClassVar[bool] = True
    needs_task: ClassVar[bool] = False
    #: An activation above this means that the group is present. Without one there is no F1.
    threshold: ClassVar[float | None] = None

    def fit(self, search: Search) -> None:
        raise NotImplementedError

    def activations(self, X: Array) -> Mapping[str, Array]:
        """For each group that it knows, a number per row: the higher, the more present."""
        raise NotImplementedError

    def sources(self) -> Iterable[Path]:
        """Files that it reads. Its cells rerun when one changes."""
        return ()
