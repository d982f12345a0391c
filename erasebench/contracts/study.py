"""The study contract."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Study:
    """An analysis that ends in a table and a figure. Constructor arguments are its parameters.

    Set `name`, and write the three methods. What `measure` yields is stored, so the table and the
    figure can be made again without it. An ablation needs no class: it is a suite file with a grid.
    """

    name: ClassVar[str]
    #: How many seeds it runs on, unless it is told.
    usual_seeds: ClassVar[int] = 3
    citation: ClassVar[str] = ""
    #: What a reader of the table must know.
    notes: Sequence[str] = ()

    def measure(self, seed: int) -> Iterable[Mapping[str, str | float | None]]:
        """Records of texts and numbers. Together with `seed` they are the rows of `measured`."""
        raise NotImplementedError

    def table(self, measured: "pd.DataFrame") -> "pd.DataFrame":
        """The table, as text. Its first column names the rows.

        Notes that depend on the measurements go into its `attrs["notes"]`.
        """
        raise NotImplementedError

    def draw(self, measured: "pd.DataFrame", figure: "Figure") -> None:
        """Fill an empty matplotlib figure."""
        raise NotImplementedError
