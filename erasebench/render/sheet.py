"""A plain table of text, for results that are not a ranking of erasers."""

from dataclasses import dataclass, field

from erasebench.render.columns import Style
from erasebench.render.grid import Grid
from erasebench.render.layout import GAP


@dataclass
class Sheet:
    title: str
    description: str
    headings: list[str]
    rows: list[list[str]]
    #: So many columns at the left name the row.
    keys: int = 1
    notes: list[str] = field(default_factory=list)
    #: That of its results, if it has any.
    series: tuple[object, ...] = ()

    def grids(self, style: Style) -> list[Grid]:
        """As many as it takes to fit the width. Each repeats the rows' names."""

        def text(raw: str) -> str:
            return style.plus_minus.join(map(style.text, raw.split("±")))

        grids = []
        for part in self._folds(style.width) if self.rows else ():
            columns = [*range(self.keys), *part]
            headings, *rows = (
                [text(row[i]) for i in columns] for row in (self.headings, *self.rows)
            )
            rows = [row for row in rows if any(row[self.keys :])]
            alignment = ["left"] * self.keys + ["right"] * len(part)
            grids += [Grid(headings, alignment, rows)] * bool(rows)
        return grids

    def _folds(self, width: int) -> list[list[int]]:
        widths = [
            GAP
            + max(len(heading) + GAP, *(len(row[index]) + ("±" in row[index]) for row in self.rows))
            for index, heading in enumerate(self.headings)
        ]
        room, folds = width - sum(widths[: self.keys]), [[self.keys]]
        for index in range(self.keys + 1, len(widths)):
            if sum(widths[each] for each in (*folds[-1], index)) > room:
                folds.append([])
            folds[-1].append(index)
        return folds
