"""Word the comparison of an audit of new rows with the stored audit, as lines or as a table."""

from collections.abc import Iterator

from erasebench.render.table import Caption, Table, text_table
from erasebench.results.audit_comparison import Comparison, Interval
from erasebench.results.bound import Bound
from erasebench.text.wording import format_interval

HEADING = "Against the stored audit"
_NAMES = {
    "leakage": "Leakage",
    "leakage_bound": "Upper bound",
    "retention": "Retention",
    "task_score": "Task score",
}
_CHANGES = {
    "higher": "higher, beyond the intervals",
    "lower": "lower, beyond the intervals",
    "within the intervals": "within the intervals",
    None: "no two intervals to compare",
}
# The audits differ in size if one has over this many times the test rows of the other.
_UNLIKE_SIZES = 1.5


def comparison_lines(comparison: Comparison) -> Iterator[str]:
    """Yield a heading, a line for each figure, and one on the rows."""
    yield f"{HEADING}:"
    for name, stored, now, change in _texts_by_figure(comparison):
        yield f"  {name}: {stored} then, {now} now: {change}"
    yield rows_paragraph(comparison)


def comparison_table(comparison: Comparison) -> Table:
    """Return the table with a row for each figure."""
    headings = ["Figure", "Stored", "Now", "Change"]
    return text_table(Caption(HEADING), headings, _texts_by_figure(comparison))


def rows_paragraph(comparison: Comparison) -> str:
    """Return sentences on the rows that both audits had, and on what a difference does."""
    paragraph = (
        f"Attackers had {_count(comparison.stored_labelled_rows)} labelled rows then, and "
        f"{_count(comparison.labelled_rows)} now. There were {comparison.stored_test_rows:,} test "
        f"rows then, and {comparison.test_rows:,} now."
    )
    fewer, more = sorted([comparison.stored_test_rows, comparison.test_rows])
    if more > _UNLIKE_SIZES * fewer:
        paragraph += " Each figure also moves with those numbers, even if the data is alike."
    return paragraph


def _texts_by_figure(comparison: Comparison) -> Iterator[tuple[str, str, str, str]]:
    """Yield each figure's name, its stored value, its value now, and the change."""
    for key, figure in comparison.figures.items():
        yield (
            _NAMES[key],
            _format(key, figure.stored, figure.stored_interval),
            _format(key, figure.now, figure.now_interval),
            _CHANGES[figure.change],
        )


def _format(key: str, value: float | None, interval: Interval | None) -> str:
    """Return a value with its interval, or a bound as it is printed everywhere."""
    if value is None:
        return "not measured"
    if key == "leakage_bound":
        bound = Bound(value=value, slack=0)
        return str(bound) if bound.says_something else "none"
    return f"{value:.2f}{format_interval(interval)}"


def _count(n_rows: int | None) -> str:
    """Return a number of rows, which the oldest audits did not record."""
    return "an unknown number of" if n_rows is None else f"{n_rows:,}"
