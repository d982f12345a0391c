"""Give each eraser of a tuned ranking one row, although it ran at up to three settings.

Its *search* chose one setting for the score, which is the eraser's row, and perhaps another for the
suite's leakage budget. The eraser also ran at its default parameters. Both choices were made
without test rows, so each ranking may show the eraser at the setting that was chosen for it.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from erasebench.ranking.standings import MethodResults
from erasebench.results.result import Result
from erasebench.results.searches import SearchRules


def rules_of_searches(results: Iterable[Result]) -> SearchRules | None:
    """Return the rules of most of these results' searches, or None if none had a search."""
    counts = Counter(result.eraser.search.rules for result in results if result.eraser.search)
    return max(counts, key=counts.__getitem__, default=None)


def one_row_each(methods: Sequence[MethodResults], limit: float | None) -> list[MethodResults]:
    """Return the methods, with a tuned eraser's other settings held by its row.

    If the ranking has a `limit` on leakage, that row shows the setting that suits the limit.
    """
    tuned = {
        method.record.entry: method
        for method in methods
        if method.is_entrant and _is_chosen_for_score(method)
    }
    rows = []
    for method in methods:
        record = method.record
        row = tuned.get(record.entry) if method.is_entrant else None
        if row and record.tuned_for is not None and record.search == row.record.search:
            row.for_budget = method
        elif row and record.label == record.entry:
            row.at_defaults = method
        else:
            rows.append(method)
    return [at_limit(row, limit) for row in rows]


def at_limit(method: MethodResults, limit: float | None) -> MethodResults:
    """Return the method under its own name, at its setting for the budget if a limit needs it.

    Under a looser limit than the budget, the search's rows decide that, and never the test rows.
    """
    other = method.for_budget
    if other is None or limit is None:
        return method
    best = method.record.search.best if method.record.search else None
    is_looser = limit > (other.record.tuned_for or 0)
    if is_looser and best and (best.leakage or 0) <= limit:
        return method
    # It keeps the row's label and note, which join its rows on several datasets.
    names = method.record.model_dump(include={"label", "shown_as", "tuning"})
    return replace(other, record=other.record.model_copy(update=names))


def _is_chosen_for_score(method: MethodResults) -> bool:
    """Return whether a search of a tuned ranking chose this setting for its score."""
    record = method.record
    return bool(record.search and record.tuning) and record.tuned_for is None
