"""What the terminal, Markdown and LaTeX forms of a table have in common."""

from collections.abc import Callable
from dataclasses import dataclass

from tabulate import tabulate

from erasebench.reporting.leaderboard import Figure, Table
from erasebench.running.results import Score


@dataclass(frozen=True)
class Style:
    #: Makes users' text stay text.
    escape: Callable[[str], str]
    #: A value with its place, or with None.
    mark: Callable[[str, int | None], str]
    up: str = "↑"
    down: str = "↓"
    plus_minus: str = "±"

    def text(self, raw: str) -> str:
        return self.escape(one_line(raw))


def one_line(text: str) -> str:
    """No line breaks, and no control codes."""
    return "".join(character if character.isprintable() else " " for character in text)


def title(table: Table) -> str:
    sample = table.sample
    concept = f": {sample.data.concept}" if sample.data else ""
    if table.breakdown_of:
        concept += f", {table.breakdown_of.heading} in parts"
    return f"{sample.dataset.label}{concept} (suite {sample.suite}, profile {sample.profile})"


def description(table: Table) -> str:
    """The size of the data, and how to read the figures."""
    data, seeds = table.sample.data, {row.seeds for row in table.rows}
    if data is None or table.breakdown_of:
        return ""
    train, holdout, test = data.rows
    count = "Over seeds" if len(seeds) > 1 else f"Over {max(seeds)} seeds"
    spread = "One seed." if seeds == {1} else f"{count}: mean and standard deviation."
    sizes = f"{train:,} train, {holdout:,} holdout and {test:,} test rows, {data.width} dimensions"
    return f"{sizes}. {spread}"


LEGEND = "(1), (2), (3): the best three of a column, controls aside. Equal values share a place."


def has_places(table: Table) -> bool:
    return any(figure.place for row in table.rows for figure in row.figures)


def grid(table: Table, style: Style, tablefmt: str) -> str:
    if table.sample.data is None:
        return tabulate([["all", table.sample.status]], ["Method", "Status"], tablefmt)
    show_seeds = len({row.seeds for row in table.rows}) > 1
    headers = ["Method", *["Seeds"] * show_seeds]
    headers += [
        f"{style.text(column.heading)} {style.up if column.higher_is_better else style.down}"
        for column in table.columns
    ]
    lines, section = [], ""
    for row in table.rows:
        if row.section != section:
            section = row.section
            lines.append([style.text(f"Ranked apart: {section}"), *[""] * (len(headers) - 1)])
        figures = zip(row.figures, table.columns, strict=True)
        cells = [style.mark(_value(*pair, style), pair[0].place) for pair in figures]
        lines.append([style.text(row.shown), *[str(row.seeds)] * show_seeds, *cells])
        if any(figure.published is not None for figure in row.figures):
            figures = zip(row.figures, table.columns, strict=True)
            cells = [style.mark(_published(*pair, style), None) for pair in figures]
            lines.append(
                [style.text(f"(paper's {row.shown.partition(':')[0]})"), *[""] * show_seeds, *cells]
            )
    alignment = ["left", *["right"] * (len(headers) - 1)]
    return tabulate(lines, headers, tablefmt, disable_numparse=True, colalign=alignment)


def _value(figure: Figure, column: Score, style: Style) -> str:
    if figure.mean is None:
        return figure.why_none
    numbers = [figure.mean] if figure.spread is None else [figure.mean, figure.spread]
    texts = [style.text(format(number, column.number_format)) for number in numbers]
    return f" {style.plus_minus} ".join(texts)


def _published(figure: Figure, column: Score, style: Style) -> str:
    if figure.published is None:
        return ""
    return style.text(format(figure.published, column.number_format))
