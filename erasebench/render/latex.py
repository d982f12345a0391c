"""Leaderboards as LaTeX floats that fit a page. They need the booktabs package, and no other."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain

from erasebench.ranking.table import NAME_WIDTH, Row, Table
from erasebench.render import bibliography, layout
from erasebench.render.columns import Style, one_line
from erasebench.render.grid import Grid
from erasebench.render.sheet import Sheet

# What a page of the class article holds in \footnotesize: characters across, lines of a table,
# and characters of notes below it.
_WIDTH, _LINES, _NOTES = 82, 38, 800
# LaTeX runs out of room for floats that wait.
_FLOATS_AT_ONCE = 16
# By the first character of its legend, how a mark looks in a cell.
_SIGNS = {"!": " !", "^": r" \textasciicircum", "(": "$^{(", "h": " harm"}
_ESCAPES = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        # At the start of a row, these would be read as arguments of the line break before it.
        **{character: f"{{{character}}}" for character in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "±": r"$\pm$",
        "Δ": r"$\Delta$",
        "|": r"\textbar{}",
    }
)


def _text(raw: str) -> str:
    return one_line(raw).translate(_ESCAPES)


def _cell(text: str) -> str:
    if len(text) <= NAME_WIDTH:
        return _text(text)
    lines = layout.wrapped(text, NAME_WIDTH, split_words=True).splitlines()
    return r"\shortstack[l]{" + r"\\".join(map(_text, lines)) + "}"


def _cited(citation: str) -> str:
    keys = ",".join(map(bibliography.key_of, bibliography.references(citation)))
    return keys and rf"~\cite{{{keys}}}"


def _name(name: str, row: Row) -> str:
    name = rf"\textbf{{{name}}} $\triangleleft$" if row.is_marked else name
    return name + _cited(row.eraser.citation)


_STYLE = Style(
    escape=_cell,
    mark=lambda value, place: rf"\textbf{{{value}}}$^{{({place})}}$" if place else value,
    up=r"$\uparrow$",
    down=r"$\downarrow$",
    plus_minus=r"$\pm$",
    dash="--",
    name=_name,
    quoted=r"\textit{{{}}}".format,
    width=_WIDTH,
    is_brief=True,
)


@dataclass(frozen=True)
class _Float:
    grid: Grid
    key: str
    #: The caption's two sentences, as LaTeX and without their full stops.
    title: str
    description: str
    notes: list[str]


def render(tables: Sequence[Table], sheets: Sequence[Sheet] = (), *, in_full: bool = True) -> str:
    """Unless it is `in_full`, a ranked dataset has only the audit's columns."""
    floats = [each for sheet in sheets for each in _of_sheet(sheet)]
    for table in tables:
        if table.sample.data and (in_full or not (table.breakdown_of and table.sample.ranking)):
            floats += _of_table(table, in_full=in_full or not table.ranking)
    empty = [
        *(e.notes for e in tables if not e.sample.data),
        *(e.notes for e in sheets if not e.rows),
    ]
    comments = ["These tables need the package booktabs.", *layout.legend(tables), *chain(*empty)]
    counts, blocks = Counter[str](), ["\n".join(f"% {_text(each)}" for each in comments)]
    for number, page in enumerate(chain(*map(_pages, floats)), 1):
        key = re.sub("[^a-z0-9]+", "-", page.key.lower()).strip("-")
        counts[key] += 1
        blocks.append(_source(page, f"{key}:{counts[key]}".removesuffix(":1")))
        blocks += [r"\clearpage"] * (number % _FLOATS_AT_ONCE == 0)
    return "\n\n".join(blocks) + "\n"


def bib(tables: Sequence[Table]) -> str:
    """Holds all that `render` cites."""
    methods = (row.eraser.citation for table in tables for row in table.rows)
    return bibliography.entries([*methods, *map(_subject_citation, tables)], _bib_text)


def _bib_text(raw: str) -> str:
    """BibTeX counts even escaped braces."""
    return _text(raw).replace(r"\{", r"\textbraceleft{}").replace(r"\}", r"\textbraceright{}")


def _subject_citation(table: Table) -> str:
    if table.caption:
        return table.caption.citation
    return "" if table.is_overall else table.sample.dataset.citation


def _of_sheet(sheet: Sheet) -> Iterator[_Float]:
    first, _, rest = sheet.description.partition(". ")
    for grid in sheet.grids(_STYLE):
        caption = _text(sheet.title), _text(first.rstrip(".") or "Means of the stored results")
        yield _Float(grid, sheet.title, *caption, [*filter(None, [rest, *sheet.notes])])


def _of_table(table: Table, *, in_full: bool) -> Iterator[_Float]:
    key = f"{table.sample.suite} {table.sample.profile} {table.subject}"
    title = _text(layout.title(table)) + _cited(_subject_citation(table))
    caveats = table.caveats if table.is_of_dataset else []
    notes = [*caveats, *layout.caveats([table]), *layout.remarks([table]), *table.notes]
    for number, grid in enumerate(layout.grids(table, _STYLE, audit_only=not in_full)):
        is_audit = bool(table.ranking) and not number
        description = _text(_description(table, is_audit=is_audit))
        # A note on the marks is only for the floats that have them.
        cells = "".join(chain(*grid.lines))
        marks = [each for each in layout.marks([table]) if _SIGNS[each[0]] in cells]
        yield _Float(grid, key, title, description, [*marks, *dict.fromkeys(notes)])


def _description(table: Table, *, is_audit: bool) -> str:
    if table.caption or table.sample.data is None:
        return layout.description(table).rstrip(".")
    seeds = max(row.seeds for row in table.rows)
    over = "From one seed" if seeds == 1 else f"Means over up to {seeds} seeds"
    over = over.replace("up to ", "") if all(row.seeds == seeds for row in table.rows) else over
    ties = "with 95% intervals; a range of places is a tie"
    if table.is_overall:
        merit = "The score" if table.budget is None else "Retention"
        return f"{merit} on each dataset and its mean, {ties}"
    over += f" on {table.sample.data.rows[2]:,} test rows"
    if is_audit:
        return f"{over}, {ties}, and * marks the Pareto front"
    return over + ", with standard deviations" * (seeds > 1)


def _pages(whole: _Float) -> Iterator[_Float]:
    lines = whole.grid.lines
    heights = accumulate(1 + max(cell.count("\\\\") for cell in line) for line in lines)
    pages = [(height - 1) // _LINES for height in heights]
    for page in dict.fromkeys(pages):
        part = [line for line, own in zip(lines, pages, strict=True) if own == page]
        title = whole.title + ", continued" * bool(page)
        yield replace(whole, grid=replace(whole.grid, lines=part), title=title)


def _source(each: _Float, key: str) -> str:
    """Notes that find no room become comments."""
    count = sum(size <= _NOTES for size in accumulate(map(len, each.notes)))
    notes = [*map(_text, each.notes)]
    return "\n".join(
        [
            r"\begin{table}[htbp]",
            r"\centering",
            rf"\caption{{{each.title}. {each.description}.}}",
            rf"\label{{tab:{key}}}",
            r"\smallskip\footnotesize\setlength{\tabcolsep}{3pt}",
            *_tabular(each.grid),
            *([r"\par\smallskip\raggedright", *notes[:count]] if count else []),
            *(f"% {note}" for note in notes[count:]),
            r"\end{table}",
        ]
    )


def _tabular(grid: Grid) -> Iterator[str]:
    yield rf"\begin{{tabular}}{{{''.join(side[0] for side in grid.alignments)}}}"
    yield r"\toprule"
    if spans := grid.spans:
        yield " & ".join(rf"\multicolumn{{{n}}}{{c}}{{{text}}}" for text, n in spans) + r" \\"
        ends = zip(spans, accumulate(count for _, count in spans), strict=True)
        yield " ".join(rf"\cmidrule(lr){{{end - n + 1}-{end}}}" for (text, n), end in ends if text)
    yield from (rf" {' & '.join(grid.headings)} \\", r"\midrule")
    for line in grid.lines:
        across = rf"\multicolumn{{{len(line)}}}{{l}}{{{line[0]}}}"
        yield rf" {' & '.join(line) if any(line[1:]) else across} \\"
    yield from (r"\bottomrule", r"\end{tabular}")
