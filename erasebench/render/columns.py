"""A table's columns as text."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from erasebench.ranking.table import Figure, Row, Standing, Table
from erasebench.results.result import SIDES, Score

POINTER, HARM = " ◄", "harm"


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
    #: An escaped name, with what its row adds to it.
    name: Callable[[str, Row], str] = lambda name, row: name + POINTER * row.is_marked
    #: A number of the paper's.
    quoted: Callable[[str], str] = str
    #: In a paper's table those stand beside ours, and not on a line below.
    quotes_beside: bool = False
    #: Characters across, in the measure of plain text.
    width: int = 120
    #: The audit's figures have an interval, and no standard deviation.
    is_brief: bool = False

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
    group: str = ""


def one_line(text: str) -> str:
    """No line breaks, and no control codes."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else " " for character in text)


def columns(table: Table, style: Style) -> list[Column]:
    """All but the erasers' names. The audit's come first."""
    measures = [
        _measure(table, column, style)
        for column in table.columns
        if not (table.ranking and column.label in table.ranking.factors)
    ]
    if table.groups:
        return [
            replace(e, group=style.text(g)) for e, g in zip(measures, table.groups, strict=True)
        ]
    found = [*_ranked(table, style), *measures, *_sides(table, style)]
    found.sort(key=lambda column: not column.is_audit)
    labels = {each.label for each in table.columns}
    if table.ranking and not table.product and table.ranking.leakage in labels:
        sources = [table.figure(row, table.ranking.leakage).source for row in table.rows]
        is_audit = not style.is_brief
        winners = Column("Best attacker", [*map(style.text, sources)], None, is_audit, "left")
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
        _place(standing, style) if row.competes else "control"
        for row, standing in zip(table.rows, standings, strict=True)
    ]
    scores = [_with_interval(each.score, ".2f", style) for each in standings]
    if table.is_overall:
        pairs = zip(scores, standings, strict=True)
        scores = ["" if each.score.mean is None else text for text, each in pairs]
    scores = _flagged(scores, HARM, [each.score.harms for each in standings], style)
    merit = "Score" if table.budget is None or not table.is_overall else "Retention"
    is_mean = table.is_overall and any(each.label.endswith("]") for each in table.columns)
    heading = f"Mean {merit.lower()}" if is_mean else merit
    found = [
        Column("Place", places, is_audit=True, alignment="left"),
        Column(f"{heading} {style.up}", scores, is_audit=True),
    ]
    by_label = {column.label: column for column in table.columns}
    audit = table.ranking.factors if table.ranking else ()
    for label, column in ((each, by_label[each]) for each in audit if each in by_label):
        figures = [table.figure(row, label) for row in table.rows]
        cells = [_with_interval(figure, column.number_format, style) for figure in figures]
        if table.ranking and label == table.ranking.leakage:
            cells = _flagged(cells, "^", [each.is_rising for each in figures], style)
            cells = _flagged(cells, "!", [each.fools_probe for each in standings], style)
        found.append(Column(_heading(column, style), cells, is_audit=True))
    return found


def _flagged(cells: list[str], flag: str, flagged: list[bool], style: Style) -> list[str]:
    marks = (f" {style.text(flag)}" if each else style.blank * (1 + len(flag)) for each in flagged)
    return [*map(str.__add__, cells, marks)] if any(flagged) else cells


def _sides(table: Table, style: Style) -> list[Column]:
    """The figures of which retention is the lower."""
    label = table.ranking.retention if table.ranking and not table.product else None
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
    is_audit = bool(table.ranking and column.panel and not (style.is_brief or table.product))
    mark = style.mark if any(figure.place for figure in figures) else lambda value, _: value
    cells = [mark(_value(each, column.number_format, style), each.place) for each in figures]
    cells = _flagged(cells, HARM, [each.harms for each in figures], style)
    published = [
        ""
        if each.published is None
        else mark(style.quoted(style.text(format(each.published, column.number_format))), None)
        for each in figures
    ]
    if table.groups and style.quotes_beside:
        cells = [f"{ours} {paper}".strip() for ours, paper in zip(cells, published, strict=True)]
        published = []
    is_dataset = table.is_overall and column.label.endswith("]")
    heading = style.text(column.heading) if is_dataset else _heading(column, style)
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
    if figure.interval is None:
        return _value(figure, number_format, style)
    ends = [style.text(format(min(max(end, 0), 1), number_format)) for end in figure.interval]
    is_exact = ends[0] == ends[1]  # As far as its digits show.
    shown = replace(figure, spread=None) if is_exact or style.is_brief else figure
    value = _value(shown, number_format, style)
    return value if is_exact else f"{value} {style.interval(style.dash.join(ends))}"
