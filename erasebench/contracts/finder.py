"""The base class of finders: methods that estimate a concept from few labels or none.

The concept is a set of identity groups, such as "gender/female". For each group, a finder gives
every row an *activation*: a number that is higher where the group is more present.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from erasebench.arrays import Array
from erasebench.contracts.concept import Concept


@dataclass(frozen=True, kw_only=True, eq=False)
class Search:
    """A finder's training data. It holds no validation or test row."""

    #: The labelled rows. There are none for a finder that sets `needs_labels = False`.
    X: Array
    #: For each group, a 0 or 1 for each labelled row. Both values occur in every group.
    labels: Mapping[str, Array]
    #: The task of the labelled rows, for a finder that sets `needs_task`.
    task: Concept | None
    #: The train rows that are not in `X`.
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
    #: Increase the revision when the finder's numbers change. Leaderboards keep revisions apart.
    revision: ClassVar[int] = 1
    citation: ClassVar[str] = ""
    #: A finder that needs no labels is the same on every dataset. So it gets no score for transfer
    #: between datasets, and is not run repeatedly with growing numbers of labelled rows.
    needs_labels: ClassVar[bool] = True
    #: True if `fit` reads `search.task`.
    needs_task: ClassVar[bool] = False
    #: An activation above this means that the group is present. Without a threshold there is no F1.
    threshold: ClassVar[float | None] = None

    def fit(self, search: Search) -> None:
        """Learn to recognise the groups from the data in `search`."""
        raise NotImplementedError

    def activations(self, X: Array) -> Mapping[str, Array]:
        """Return, for each group that the finder knows, one number per row of X.

        The higher the number, the more the group is present in that row.
        """
        raise NotImplementedError

    def sources(self) -> Iterable[Path]:
        """Return the files that the finder reads, so that it is run again when one changes."""
        return ()
