"""The base class of studies: analyses that end in a table and a figure."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Study:
    """An analysis that ends in a table and a figure. Constructor arguments are its parameters.

    Set `name`, and write the three methods. What `measure` yields is stored, so the table and the
    figure can be made again without it. An ablation needs no class: write a suite file, which lists
    datasets and erasers, with a grid of the parameters to vary.
    """

    name: ClassVar[str]
    #: The number of seeds to run, unless the user gives another.
    usual_seeds: ClassVar[int] = 3
    citation: ClassVar[str] = ""
    #: Sentences that a reader of the table must see.
    notes: Sequence[str] = ()

    def measure(self, seed: int) -> Iterable[Mapping[str, str | float | None]]:
        """Yield the measurements for one seed, as records of texts and numbers.

        Each record, with the column `seed` added, becomes a row of the data frame `measured` that
        `table` and `draw` get.
        """
        raise NotImplementedError

    def table(self, measured: "pd.DataFrame") -> "pd.DataFrame":
        """Return the study's table, with every value as text. The first column names the rows.

        Put notes that depend on the measurements into the table's `attrs["notes"]`.
        """
        raise NotImplementedError

    def draw(self, measured: "pd.DataFrame", figure: "Figure") -> None:
        """Draw the measurements on an empty matplotlib figure."""
        raise NotImplementedError
