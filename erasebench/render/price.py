"""Show the price of an erasure as one table, with each measure before and after."""

import textwrap
from collections.abc import Sequence

from tabulate import tabulate

from erasebench.render.fields import one_line
from erasebench.render.table import Caption, Table, text_table
from erasebench.results.price import Figure, PriceLine, Topic

# In the terminal, a longer name goes on in the next line, so that the numbers stay in view.
_NAME_WIDTH = 44
_EXPLANATIONS: dict[Topic, str] = {
    "task": "The task is done by a model that is trained anew on each set of vectors.",
    "fairness": "A gap says how differently that model treats the groups, and 0 is alike.",
    "search": (
        "The search is by cosine, for each test row's ten nearest. Some loss of recall is meant, "
        "since the original results went by the concept too."
    ),
}


def price_table(lines: Sequence[PriceLine]) -> Table | None:
    """Return the table for a report, or None if there are no lines."""
    if not lines:
        return None
    headings, *rows = _texts(lines)
    return text_table(Caption("The price"), headings, rows)


def price_text(lines: Sequence[PriceLine]) -> list[str]:
    """Return the table as lines for the terminal, or none if there is nothing to show."""
    if not lines:
        return []
    headings, *rows = _texts(lines)
    wrapped = [[textwrap.fill(one_line(name), _NAME_WIDTH), *values] for name, *values in rows]
    return tabulate(wrapped, headings, disable_numparse=True).split("\n")


def explain_price(lines: Sequence[PriceLine]) -> str:
    """Return sentences on how to read the table."""
    topics = dict.fromkeys(line.topic for line in lines)
    return " ".join(_EXPLANATIONS[topic] for topic in topics)


def _texts(lines: Sequence[PriceLine]) -> list[list[str]]:
    """Return the headings, and then the texts of each line.

    If nothing was erased, there is only one column of figures.
    """
    is_erased = any(line.before for line in lines)
    figure_headings = ["Before (95%)", "After (95%)"] if is_erased else ["Value (95%)"]
    texts = [["Measure", *figure_headings, "Chance"]]
    for line in lines:
        figures = [line.before, line.after] if is_erased else [line.after]
        chance = "" if line.chance is None else format(line.chance, line.number_format)
        figure_texts = [_figure_text(figure, line.number_format) for figure in figures]
        texts.append([line.name, *figure_texts, chance])
    return texts


def _figure_text(figure: Figure | None, number_format: str) -> str:
    """Return a value with its interval, as in "0.20 (0.18 to 0.22)", or "undefined"."""
    if figure is None:
        return "undefined"
    text = format(figure.value, number_format)
    if figure.interval is None:
        return text
    low, high = (format(end, number_format) for end in figure.interval)
    return text if low == high else f"{text} ({low} to {high})"
