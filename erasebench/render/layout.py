"""What the terminal, Markdown and LaTeX forms of a table have in common."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from erasebench.ranking.table import CURVES, NAME_WIDTH, Table
from erasebench.render.columns import Column, Style, columns
from erasebench.render.grid import Grid
from erasebench.results.protocols import CAVEATS
from erasebench.results.result import MAPPED_BACK, SIDES

# The widest that plain text gets, by which every format is folded.
_MEASURE = Style(
    lambda text: text[:NAME_WIDTH], lambda value, _: f"{value} (1)", plus_minus="+-", blank=" "
)
GAP = 2

_AUDIT_SCORE = "(1 - leakage / the control's leakage) x retention"
_SCORE_LEGEND = (
    "Score = {}. In brackets: 95% intervals. A range of places is a tie: paired intervals cannot "
    "separate those erasers, pair by pair. *: on the Pareto front of {}."
)
_RANK_LEGEND = (
    "Leakage is the most that an attacker found, trained on the eraser's own rows or on fresh "
    "ones. It is a lower bound, and no proof of erasure.",
    "Rows not marked (tuned) have their default parameters, but for the profile's budgets and any "
    "in their names.",
)
_FLAG_LEGEND = '!: the paper\'s probe says "erased", and the audit disagrees.'
_HARM_LEGEND = "harm: its score is below that of doing nothing, beyond the paired 95% interval."
_MAPPED_LEGEND = (
    "mapped back: its output is in another space, so a ridge regression takes it to the model's."
)
_RISING_LEGEND = "^: leakage still rises with the attackers' rows, so more rows would find more."
_SIDES_LEGEND = "Retention is the lower of that within classes and that across them."
_MARK_LEGEND = (
    "(1), (2), (3): the best three of a column, controls aside. Equal values share a place."
)


def title(table: Table) -> str:
    sample = table.sample
    concept = f": {sample.data.concept}" if sample.data and not sample.is_on_own_data else ""
    if table.breakdown_of:
        concept += f", {table.breakdown_of.heading} in parts"
    subject = f"Overall{table.mark}" if table.is_overall else f"{sample.dataset.label}{concept}"
    subject = table.caption.title if table.caption else subject
    tuned = ", with tuning" if any(row.eraser.tuning for row in table.rows) else ""
    series = "suite {}, profile {}, protocol {}".format(*sample.series)
    return f"{subject} ({series}{tuned})"


def description(table: Table) -> str:
    """The size of the data, and how to read the figures."""
    if table.caption:
        quotes = any(each.published is not None for row in table.rows for each in row.figures)
        text = table.caption.description + ", each followed by the paper's" * quotes
        return text + ("; (1), (2), (3) mark the best." if _has_places(table) else ".")
    entrants = [row for row in table.rows if not row.eraser.curve] or table.rows
    data, seeds = table.sample.data, {row.seeds for row in entrants}
    if table.is_overall:
        merit = "score"
        if table.budget is not None:
            merit = f"retention, among erasers with leakage up to {table.budget:g} on all"
        return f"Over {len(table.columns)} datasets. Ranked by mean {merit}."
    if data is None or table.breakdown_of:
        return ""
    train, holdout, test = data.rows
    count = "Over seeds" if len(seeds) > 1 else f"Over {max(seeds)} seeds"
    spread = "One seed." if seeds == {1} else f"{count}: mean and standard deviation."
    sizes = f"{train:,} train, {holdout:,} holdout and {test:,} test rows, {data.width} dimensions"
    spare = f" Attackers get {data.spare_rows:,} further rows." if data.spare_rows else ""
    return f"{sizes}.{spare if any(each.panel for each in table.columns) else ''} {spread}"


def section_title(section: str) -> str:
    return "Trade-off curves" if section == CURVES else section and f"Ranked apart: {section}"


def legend(tables: Sequence[Table]) -> list[str]:
    """How to read these tables."""
    ranked = [e for e in tables if not e.caption and any(row.standing for row in e.rows)]
    lines = [*dict.fromkeys(map(_score_legend, ranked)), *(_RANK_LEGEND if ranked else ())]
    lines += [*caveats(tables), *marks(tables)]
    rows = [row for table in tables if not (table.caption or table.product) for row in table.rows]
    has_sides = any(SIDES in figure.details for row in rows for figure in row.figures)
    return [*lines, *[_SIDES_LEGEND] * has_sides]


def _score_legend(table: Table) -> str:
    if table.product:
        return _SCORE_LEGEND.format(table.product.formula, " and ".join(table.product.factors))
    return _SCORE_LEGEND.format(_AUDIT_SCORE, "leakage and retention")


def caveats(tables: Sequence[Table]) -> list[str]:
    audited = {table.sample.protocol for table in tables if any(e.panel for e in table.columns)}
    return [caveat for protocol, caveat in CAVEATS.items() if protocol in audited]


def marks(tables: Sequence[Table]) -> list[str]:
    rows, lines = [row for table in tables for row in table.rows], []
    ranked = [(table, table.ranking) for table in tables if table.ranking and not table.product]
    if any(row.standing and row.standing.fools_probe for row in rows):
        lines.append(_FLAG_LEGEND)
    if any(table.figure(row, e.leakage).is_rising for table, e in ranked for row in table.rows):
        lines.append(_RISING_LEGEND)
    figures = (e for row in rows if row.standing for e in (row.standing.score, *row.figures))
    if any(each.harms for each in figures):
        lines.append(_HARM_LEGEND)
    if any(_has_places(table) for table in tables if not table.caption):
        lines.append(_MARK_LEGEND)
    return lines


def _has_places(table: Table) -> bool:
    return any(figure.place for row in table.rows for figure in row.figures)


def remarks(tables: Sequence[Table]) -> list[str]:
    erasers = (row.eraser for table in tables for row in table.rows)
    found = list(dict.fromkeys(f"{each.name}: {each.remark}" for each in erasers if each.remark))
    is_mapped = any(row.shown.endswith(MAPPED_BACK) for table in tables for row in table.rows)
    return found + [_MAPPED_LEGEND] * is_mapped


def wrapped(text: str, width: int, *, split_words: bool) -> str:
    return textwrap.fill(text, width, break_long_words=split_words, break_on_hyphens=False)


def grids(table: Table, style: Style, *, audit_only: bool = False) -> list[Grid]:
    """The table in as many grids as it takes to fit the width. Each repeats the names."""
    if table.sample.data is None:
        return [Grid(["Method", "Status"], ["left"] * 2, [["all", table.sample.status]])]
    measure = replace(_MEASURE, width=style.width, is_brief=style.is_brief)
    shown, plain = (
        [each for each in columns(table, form) if each.is_audit or not audit_only]
        for form in (style, measure)
    )
    parts = _folds(table, plain, measure)
    if table.caption and table.is_overall:  # A summary has the datasets' scores only if they fit.
        parts = (
            parts
            if len(parts) == 1
            else [slice(-sum(e.label.endswith("]") for e in table.columns) or None)]
        )
    return [_grid(table, shown[part], style) for part in parts]


def _folds(table: Table, plain: Sequence[Column], measure: Style) -> list[slice]:
    """Runs of columns. Unless all fit in one, the first holds the audit's alone."""
    padding = 0 if measure.is_brief else GAP  # tabulate's, which LaTeX does not print.
    widths = [
        GAP + max(len(each.heading) + padding, *map(len, [*each.cells, *(each.published or ())]))
        for each in plain
    ]
    audit = sum(column.is_audit for column in plain)

    def room(part: Sequence[Column]) -> int:
        # In LaTeX a section's title spans all columns.
        names = [e[0] for e in _lines(table, part, measure) if any(e[1:]) or not measure.is_brief]
        return measure.width - max([len("Method") + GAP, *map(len, names)])

    if sum(widths) <= room(plain):
        return [slice(None)]
    start = sum(total <= room(plain[:audit]) for total in accumulate(widths[:audit]))
    rest, most = widths[start:], room(plain[start:])
    # The narrowest limit that needs no further grid, so that the grids come out alike.
    fewest = len(_starts(rest, most))
    limit = next(each for each in range(most + 1) if len(_starts(rest, each)) == fewest)
    starts = sorted({0, *(start + each for each in _starts(rest, limit))})
    return [slice(*ends) for ends in zip(starts, [*starts[1:], None], strict=True)]


def _starts(widths: Sequence[int], limit: int) -> list[int]:
    starts, used = [], limit
    for index, width in enumerate(widths):
        used += width
        if used > limit:
            starts.append(index)
            used = width
    return starts


def _grid(table: Table, part: Sequence[Column], style: Style) -> Grid:
    return Grid(
        ["Method", *(column.heading for column in part)],
        ["left", *(column.alignment for column in part)],
        _lines(table, part, style),
        ["", *(column.group for column in part)] if table.groups else (),
    )


def _lines(table: Table, part: Sequence[Column], style: Style) -> list[list[str]]:
    lines, section = [], ""
    for index, row in enumerate(table.rows):
        if row.section != section and not table.groups:
            section = row.section
            lines.append([style.text(section_title(section)), *[""] * len(part)])
        name = style.name(style.text(row.shown), row)
        lines.append([name, *(column.cells[index] for column in part)])
        published = [column.published[index] if column.published else "" for column in part]
        if any(published):
            whose = "(paper)" if table.groups else f"(paper's {row.shown.partition(':')[0]})"
            lines.append([style.quoted(style.text(whose)), *published])
    return lines
