"""A table's columns as text."""

from collections.abc import Callable
from dataclasses import dataclass

from erasebench.ranking.table import Figure, Standing, Table
from erasebench.results.result import SIDES, Score


@dataclass(frozen=True)
class Style:
    #: Makes users' text stay text.
    escape: Callable[[str], str]
    #: A value with its place, or with None.
    mark: Callable[[str, int | None], str]
    up: str = "↑"
    down: str = "↓"
    plus_minus: str = "±"
    dash: str = "–"
    #: As wide as a character, for aligning a column of which only some cells have a sign.
    blank: str = ""
    interval: Callable[[str], str] = "({})".format

    def text(self, raw: str) -> str:
        return self.escape(one_line(raw))


@dataclass(frozen=True)
class Column:
    heading: str
    #: One for each row, and the paper's number if there is one.
    cells: list[str]
    published: list[str] | None = None
    is_audit: bool = False
    alignment: str = "right"


def one_line(text: str) -> str:
    """No line breaks, and no control codes."""
    return "".join(character if character.isprintable() else " " for character in text)


def columns(table: Table, style: Style) -> list[Column]:
    """All but the erasers' names. The audit's come first."""
    measures = [
        _measure(table, column, style)
        for column in table.columns
        if not (table.ranking and column.label in (table.ranking.leakage, table.ranking.retention))
    ]
    found = [*_ranked(table, style), *measures, *_sides(table, style)]
    found.sort(key=lambda column: not column.is_audit)
    if table.ranking:
        sources = [table.figure(row, table.ranking.leakage).source for row in table.rows]
        winners = Column("Best attacker", [*map(style.text, sources)], None, True, "left")
        found.insert(sum(column.is_audit for column in found), winners)
    if _has_uneven_seeds(table) and not table.is_overall:
        seeds = [str(row.seeds) for row in table.rows]
        found.insert(0, Column("Seeds", seeds, is_audit=bool(table.ranking)))
    return found


def _has_uneven_seeds(table: Table) -> bool:
    """Curves may have fewer than the entrants, which a note says in less room."""
    entrants = {row.seeds for row in table.rows if not row.eraser.curve}
    swept = {row.seeds for row in table.rows if row.eraser.curve}
    return len(entrants) > 1 or len(swept) > 1


def _ranked(table: Table, style: Style) -> list[Column]:
    standings = [row.standing for row in table.rows if row.standing]
    if not standings:
        return []
    places = [
        "control" if row.eraser.is_control else _place(standing, style)
        for row, standing in zip(table.rows, standings, strict=True)
    ]
    scores = [_with_interval(each.score, ".2f", style) for each in standings]
    if table.is_overall:
        pairs = zip(scores, standings, strict=True)
        scores = ["" if each.score.mean is None else text for text, each in pairs]
    overall = "Mean score" if table.budget is None else "Mean retention"
    found = [
        Column("Place", places, is_audit=True, alignment="left"),
        Column(f"{overall if table.is_overall else 'Score'} {style.up}", scores, None, True),
    ]
    for label in (table.ranking.leakage, table.ranking.retention) if table.ranking else ():
        column = next(column for column in table.columns if column.label == label)
        figures = [table.figure(row, label) for row in table.rows]
        cells = [_with_interval(figure, column.number_format, style) for figure in figures]
        if len(found) == 2:
            cells = _flagged(cells, "^", [each.is_rising for each in figures], style)
            cells = _flagged(cells, "!", [each.fools_probe for each in standings], style)
        found.append(Column(_heading(column, style), cells, is_audit=True))
    return found


def _flagged(cells: list[str], flag: str, flagged: list[bool], style: Style) -> list[str]:
    marks = (f" {style.text(flag)}" if each else style.blank * 2 for each in flagged)
    return [*map(str.__add__, cells, marks)] if any(flagged) else cells


def _sides(table: Table, style: Style) -> list[Column]:
    """The figures of which retention is the lower."""
    label = table.ranking.retention if table.ranking else None
    sides = [table.figure(row, label).details.get(SIDES, {}) for row in table.rows]
    return [
        Column(
            f"{style.text(name.capitalize())} {style.up}",
            [f"{each[name].value:.2f}" if name in each else "" for each in sides],
        )
        for name in dict.fromkeys(name for each in sides for name in each)
    ]


def _place(standing: Standing, style: Style) -> str:
    places = style.dash.join(map(str, dict.fromkeys(standing.places or ())))
    return (places or standing.left_out) + (style.text(" *") if standing.on_front else "")


def _measure(table: Table, column: Score, style: Style) -> Column:
    figures = [table.figure(row, column.label) for row in table.rows]
    is_audit = bool(table.ranking and column.panel)
    mark = style.mark if any(figure.place for figure in figures) else lambda value, _: value
    cells = [mark(_value(each, column.number_format, style), each.place) for each in figures]
    published = [
        ""
        if each.published is None
        else mark(style.text(format(each.published, column.number_format)), None)
        for each in figures
    ]
    heading = style.text(column.heading) if table.is_overall else _heading(column, style)
    return Column(heading, cells, published, is_audit)


def _heading(column: Score, style: Style) -> str:
    return f"{style.text(column.heading)} {style.up if column.higher_is_better else style.down}"


def _value(figure: Figure, number_format: str, style: Style) -> str:
    if figure.mean is None:
        return figure.why_none
    numbers = [figure.mean] if figure.spread is None else [figure.mean, figure.spread]
    texts = [style.text(format(number, number_format)) for number in numbers]
    return f" {style.plus_minus} ".join(texts)


def _with_interval(figure: Figure, number_format: str, style: Style) -> str:
    """For the ranking's figures, which all lie in [0, 1]."""
    value = _value(figure, number_format, style)
    if figure.interval is None:
        return value
    ends = (style.text(format(min(max(end, 0), 1), number_format)) for end in figure.interval)
    return f"{value} {style.interval(style.dash.join(ends))}"
