"""After a run on the user's own data, tell the price of one eraser, and warn of the others'.

The *price* is what an erasure costs in the user's own terms. The *control* is the reference method
that erases nothing, so its results are the values before erasure.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from erasebench.planning.price_plan import PriceMetrics
from erasebench.ranking.price import growth_warnings, price_lines, price_notes
from erasebench.ranking.standings import DatasetRanking, MethodResults
from erasebench.render.price import explain_price, price_text
from erasebench.results.price import PriceLine
from erasebench.text.wording import format_list

_MOST_ERASERS_NAMED = 12


@dataclass(frozen=True)
class RunPrice:
    """The price of one eraser in a run. It is empty if no price was measured."""

    #: The eraser's label.
    eraser: str = ""
    lines: Sequence[PriceLine] = ()
    #: Sentences on what the lines mean or leave out.
    notes: Sequence[str] = ()
    #: Sentences on the gaps that this eraser widens, and on the other erasers that widen one.
    warnings: Sequence[str] = ()

    def text_lines(self) -> list[str]:
        """Return the table with its title, notes and warnings, as lines for the terminal."""
        if not self.lines:
            return []
        return [
            f"The price of {self.eraser}:",
            *price_text(self.lines),
            explain_price(self.lines),
            *self.notes,
            *(f"Warning: {warning}" for warning in self.warnings),
        ]


def price_in_run(
    metrics: PriceMetrics, dataset: DatasetRanking, recommended: MethodResults | None
) -> RunPrice:
    """Return the price of the recommended eraser, or if there is none, of the table's first."""
    control = dataset.control
    data = dataset.newest.data
    if control is None or data is None:
        return RunPrice()
    lines_by_eraser = {
        method: price_lines(metrics, data.concept, control.by_seed, method.by_seed)
        for method in dataset.winners_first
        if method.is_entrant and not method.record.is_control
    }
    measured = [
        method for method, lines in lines_by_eraser.items() if any(line.after for line in lines)
    ]
    shown = recommended or next(iter(measured), None)
    if shown is None or shown not in measured:
        return RunPrice()

    lines = lines_by_eraser[shown]
    warnings = growth_warnings(lines, eraser=shown.label)
    others = [
        method.label
        for method in measured
        if method is not shown and any(line.has_grown for line in lines_by_eraser[method])
    ]
    if others:
        names = format_list(others, _MOST_ERASERS_NAMED)
        warnings.append(f"A gap between the groups clearly widens with {names}.")
    notes = price_notes(metrics, control.by_seed, shown.by_seed)
    return RunPrice(shown.label, lines, notes, warnings)
