"""Write a table's values as text. Each format then escapes and decorates that text in its way."""

from dataclasses import dataclass

from erasebench.ranking.estimates import Estimate
from erasebench.ranking.verdicts import Verdict
from erasebench.render.table import Column, ColumnKind, Mark, Number, Quartiles, Rank, Row, Table


@dataclass(frozen=True)
class Field:
    """The texts of one row in one column. None of them is escaped."""

    #: Such as "0.41 ± 0.02", "2–4" or "failed".
    text: str
    #: The ends of the 95% interval, as in "0.38–0.44".
    interval: str = ""
    #: The signs after the value, such as "*", in the order in which they are written.
    marks: tuple[Mark, ...] = ()
    #: 1, 2 or 3 if the value is among the best three of its column.
    top_rank: int | None = None
    #: A paper's number for the same method and column.
    paper: str = ""


def field_of(row: Row, column: Column, *, is_compact: bool = False) -> Field:
    """Return the texts of a row's value in a column.

    Where a value has an interval, `is_compact` leaves out its standard deviation.
    """
    value = row.values.get(column, "")
    paper = ""
    if column in row.paper_values:
        paper = format(row.paper_values[column], column.paper_format or column.number_format)
    if isinstance(value, str):
        return Field(value, paper=paper)
    if isinstance(value, Verdict):
        return Field(value.agreement.value)
    if isinstance(value, Rank):
        return Field(rank_text(value.ranks) or value.reason, marks=_in_order(value.marks))

    # A finder's value may cover only some of the groups that its row has.
    coverage = f" [{value.coverage.covered}/{value.coverage.total}]" if value.coverage else ""
    if isinstance(value, Quartiles):
        return Field(_quartiles_text(value, column.number_format) + coverage, paper=paper)
    text, interval = _number_texts(value, column, is_compact=is_compact)
    return Field(
        text + coverage,
        interval=interval,
        marks=_in_order(value.marks),
        top_rank=value.top_rank,
        paper=paper,
    )


def rank_text(ranks: tuple[int, int] | None) -> str:
    """Return a rank as "3", a tie as "2–4", and no rank as ""."""
    if ranks is None:
        return ""
    best, worst = ranks
    return str(best) if best == worst else f"{best}–{worst}"


def heading_of(column: Column) -> str:
    """Return a column's heading, with an arrow that points towards better values."""
    if column.higher_is_better is None:
        return column.heading
    return f"{column.heading} {'↑' if column.higher_is_better else '↓'}"


def untouched_text(table: Table, column: Column) -> str:
    """Return a metric's mean before erasure, which gives its column a scale, or "" if it has none.

    That is the mean of the control that the table's ranking compares the erasers with.
    """
    is_of_metric = column.kind in (ColumnKind.FACTOR, ColumnKind.ATTACK, ColumnKind.METRIC)
    ranking = table.datasets[0].ranking if table.is_ranked else None
    if ranking is None or not is_of_metric:
        return ""
    for row in table.rows:
        estimate = row.estimate(column)
        is_control = row.method is not None and row.method.label == ranking.control
        if is_control and estimate and estimate.mean is not None:
            return format(estimate.mean, column.number_format)
    return ""


def one_line(text: str) -> str:
    """Return the text with a space in place of each line break and control code."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else " " for character in text)


def _in_order(marks: frozenset[Mark]) -> tuple[Mark, ...]:
    """Return the marks in the order in which they are written."""
    return tuple(mark for mark in Mark if mark in marks) if marks else ()


def _number_texts(number: Number, column: Column, *, is_compact: bool) -> tuple[str, str]:
    """Return the text of a mean with any standard deviation, and the text of its interval.

    Only the score, and the metrics that it is made of (its factors), show an interval. Without a
    mean, the first text is a word such as "failed".
    """
    estimate = number.estimate
    if estimate.mean is None:
        return estimate.gap, ""
    mean = format(estimate.mean, column.number_format)
    with_spread = mean
    if estimate.spread is not None:
        with_spread += f" ± {estimate.spread:{column.number_format}}"
    if column.kind not in (ColumnKind.SCORE, ColumnKind.FACTOR) or estimate.interval is None:
        return with_spread, ""
    interval = _interval_text(estimate, column.number_format)
    return (mean if is_compact or not interval else with_spread), interval


def shown_interval(estimate: Estimate) -> tuple[float, float]:
    """Return the ends of an estimate's interval, clipped to [0, 1]."""
    assert estimate.interval is not None
    low, high = (min(max(end, 0), 1) for end in estimate.interval)
    return low, high


def _interval_text(estimate: Estimate, number_format: str) -> str:
    """Return an estimate's interval as text, or "" if its ends would look the same."""
    low, high = (format(end, number_format) for end in shown_interval(estimate))
    return "" if low == high else f"{low}–{high}"


def _quartiles_text(quartiles: Quartiles, number_format: str) -> str:
    """Return a median, followed by its quartiles in brackets."""
    return (
        f"{quartiles.median:{number_format}} "
        f"({quartiles.lower:{number_format}}, {quartiles.upper:{number_format}})"
    )
