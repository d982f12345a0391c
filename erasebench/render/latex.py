"""Tables as LaTeX floats that fit a page. They need the booktabs package, and no other."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from erasebench.ranking.grouping import group_by
from erasebench.render import bibliography
from erasebench.render.fields import one_line
from erasebench.render.grid import NAME_WIDTH, VERDICT_KINDS, Grid, Style, grids, wrap
from erasebench.render.legend import (
    legend_lines,
    mark_lines,
    numbers_in,
    protocol_warnings,
    remark_lines,
)
from erasebench.render.table import Row, Table, TableKind
from erasebench.render.verdicts import with_verdict_notes
from erasebench.results.notes import NoteKind, note_lines

# What a page of LaTeX's `article` class holds in \footnotesize: the width of a table, its number of
# lines, and the length of the notes below it.
_CHARACTERS_ACROSS = 82
_TABLE_LINES = 38
_NOTE_CHARACTERS = 800
# However long its notes are, a float keeps room for this many lines of its table.
_FEWEST_TABLE_LINES = 10
# LaTeX runs out of room for floats that wait, so a page break follows every so many.
_FLOATS_AT_ONCE = 16
_ALWAYS_PRINTED = (NoteKind.CAVEAT, NoteKind.VERDICT, NoteKind.TOLERANCE, NoteKind.LEGEND)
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
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "–": "--",
        "Δ": r"$\Delta$",
        "≠": r"$\neq$",
        "×": r"$\times$",
        "λ": r"$\lambda$",
        "σ": r"$\sigma$",
    }
)


def _escape(text: str) -> str:
    """Return any text as one line that LaTeX shows as it is."""
    return one_line(text).translate(_ESCAPES)


def _escape_and_stack(text: str) -> str:
    """Escape a text for a table, and stack it in several lines if it is too long for a column."""
    if len(text) <= NAME_WIDTH:
        return _escape(text)
    lines = wrap(text, NAME_WIDTH, split_words=True).splitlines()
    return r"\shortstack[l]{" + r"\\".join(map(_escape, lines)) + "}"


def _cite(citation: str) -> str:
    """Return the command that cites a plugin's references, or "" if it has none."""
    keys = [bibliography.key_of(reference) for reference in bibliography.references(citation)]
    return rf"~\cite{{{','.join(keys)}}}" if keys else ""


def _row_name(name: str, row: Row) -> str:
    """Return a row's name with its method's citation, in bold if the row is highlighted."""
    if row.is_highlighted:
        name = rf"\textbf{{{name}}} $\triangleleft$"
    return name + _cite(row.method.record.citation) if row.method else name


def _with_top_rank(value: str, rank: int | None) -> str:
    """Return a value in bold and with its rank, if it is among its column's best three."""
    return rf"\textbf{{{value}}}$^{{({rank})}}$" if rank else value


_STYLE = Style(
    escape=_escape_and_stack,
    with_top_rank=_with_top_rank,
    row_name=_row_name,
    paper_value=r"\textit{{{}}}".format,
    up=r"$\uparrow$",
    down=r"$\downarrow$",
    width=_CHARACTERS_ACROSS,
    is_compact=True,
)


@dataclass(frozen=True)
class _Float:
    """As much of a table as one page holds."""

    grid: Grid
    #: The words that its \label is made from.
    key: str
    #: The caption's two sentences, as LaTeX and without their full stops.
    title: str
    description: str
    #: The notes that are printed below it, and those that find no room and become comments.
    notes: Sequence[str]
    comments: Sequence[str]


def render(tables: Sequence[Table], *, in_full: bool = True, name: str = "") -> str:
    """Return the tables as floats, after comments that hold the legend.

    Without `in_full`, a ranked dataset's table shows only the rank, the score and the metrics that
    the score is made of. A ranked suite's tables of the parts of a metric are then left out.
    The floats' labels are made from `name` if there is one, and else from their captions.
    """
    comments = ["These tables need the package booktabs.", *legend_lines(tables)]
    floats = []
    caveats = []
    for table in tables:
        if table.status_without_data or not table.rows:
            comments += note_lines(note for note in table.notes if note.kind is not NoteKind.CAVEAT)
            caveats += [note for note in table.notes if note.kind is NoteKind.CAVEAT]
        elif in_full:
            floats += _floats(table)
        elif table.kind is TableKind.DATASET and table.is_ranked:
            floats += _floats(table.with_columns(table.columns_of(*VERDICT_KINDS)))
        elif not (table.kind is TableKind.BREAKDOWN and table.datasets[0].newest.ranking):
            floats += _floats(table)

    blocks = ["\n".join(f"% {_escape(comment)}" for comment in comments)]
    uses: Counter[str] = Counter()
    for number, page in enumerate(floats, 1):
        label = re.sub("[^a-z0-9]+", "-", (name or page.key).lower()).strip("-")
        uses[label] += 1
        blocks.append(_source(page, label if uses[label] == 1 else f"{label}:{uses[label]}"))
        if number % _FLOATS_AT_ONCE == 0:
            blocks.append(r"\clearpage")
    # A table without rows has no float to print its caveats in. They become text, unless another
    # table's float prints them.
    in_floats = {note for table in tables if table.rows for note in table.caveats}
    blocks += map(_escape, note_lines(note for note in caveats if note not in in_floats))
    return "\n\n".join(blocks) + "\n"


def bib(tables: Sequence[Table]) -> str:
    """Return a BibTeX entry for everything that `render` cites for these tables."""
    citations = [method.record.citation for table in tables for method in table.methods]
    citations += [table.caption.citation for table in tables]
    return bibliography.entries(citations, _escape_for_bibtex)


def _escape_for_bibtex(text: str) -> str:
    """Escape a text for BibTeX, which counts even escaped braces, so braces become commands."""
    return _escape(text).replace(r"\{", r"\textbraceleft{}").replace(r"\}", r"\textbraceright{}")


def _floats(table: Table) -> list[_Float]:
    """Split a table into floats, each of which is narrow and short enough for a page."""
    caption = table.caption
    key = caption.title
    if table.series and caption.subject:
        key = f"{table.series.suite} {table.series.profile} {caption.subject}"
    title = _escape(caption.title) + _cite(caption.citation)

    floats = []
    for grid in grids(table, _STYLE):
        shown = with_verdict_notes(table.with_columns(grid.columns))
        description, further_sentences = _description(shown)
        notes, comments = _notes(shown, further_sentences)
        # Notes beyond their allowance take their room from the table's lines.
        excess = max(sum(map(len, notes)) - _NOTE_CHARACTERS, 0)
        room = max(_TABLE_LINES - math.ceil(excess / _CHARACTERS_ACROSS), _FEWEST_TABLE_LINES)
        for index, page in enumerate(_pages(grid, room)):
            page_title = f"{title}, continued" if index else title
            floats.append(
                _Float(
                    grid=page,
                    key=key,
                    title=page_title,
                    description=_escape(description),
                    notes=notes,
                    comments=comments,
                )
            )
    return floats


def _description(table: Table) -> tuple[str, str]:
    """Return the caption's second sentence without its full stop, and what is left for a note."""
    basis = table.caption.basis
    if not basis or table.kind is TableKind.PAPER:
        first, _, others = table.caption.description.partition(". ")
        return first.rstrip(".") or "Means of the stored results", others
    if table.is_ranked:
        basis += ", with 95% intervals; a range of ranks is a tie"
        if table.kind is TableKind.DATASET:
            basis += ", and * marks the Pareto front"
    elif any(
        number.estimate.spread is not None for number in numbers_in(table.rows, table.columns)
    ):
        basis += ", with standard deviations"
    return basis, ""


def _notes(table: Table, description: str) -> tuple[list[str], list[str]]:
    """Return the notes to print below a float, and those for which there is no room.

    The notes that explain marks and verdicts, the caveats on the data and on the protocol, and the
    suite's remarks on methods are printed however long they are. Other notes are printed while
    there is room. The first of those is `description`, the part of it that the caption lacks.
    """
    caveats = list(table.caveats)
    caveats += [
        note for note in table.notes if note.kind in _ALWAYS_PRINTED and note not in caveats
    ]
    printed = [
        *mark_lines([table]),
        *note_lines(caveats),
        *protocol_warnings([table]),
        *remark_lines([table]),
    ]
    ranking = table.datasets[0].ranking if table.is_ranked and table.datasets else None
    # A summary's own notes say this.
    if ranking and ranking.rule.hides_concept and table.kind is not TableKind.SUMMARY:
        printed.append("Leakage is what attackers found, and no proof of erasure.")
    others = [description] if description else []
    others += note_lines(note for note in table.notes if note not in caveats)

    used = sum(map(len, printed))
    for index, note in enumerate(others):
        used += len(note)
        if used > _NOTE_CHARACTERS:
            return printed + others[:index], others[index:]
    return printed + others, []


def _pages(grid: Grid, lines_per_page: int) -> list[Grid]:
    """Split a grid into pages, where a stacked text counts as several lines."""
    height = 0
    numbered = []
    for line in grid.lines:
        # A stacked text has a LaTeX line break between each two of its lines.
        height += 1 + max(text.count("\\\\") for text in line)
        numbered.append(((height - 1) // lines_per_page, line))
    pages = group_by(numbered, lambda page_and_line: page_and_line[0]).values()
    return [replace(grid, lines=[line for _, line in page]) for page in pages]


def _source(page: _Float, label: str) -> str:
    """Return the LaTeX of one float."""
    lines = [
        r"\begin{table}[htbp]",
        r"\centering",
        rf"\caption{{{page.title}. {page.description}.}}",
        rf"\label{{tab:{label}}}",
        r"\smallskip\footnotesize\setlength{\tabcolsep}{3pt}",
        *_tabular(page.grid),
    ]
    if page.notes:
        lines += [r"\par\smallskip\raggedright", *map(_escape, page.notes)]
    lines += [f"% {_escape(comment)}" for comment in page.comments]
    lines.append(r"\end{table}")
    return "\n".join(lines)


def _tabular(grid: Grid) -> list[str]:
    """Return the lines of a grid's tabular environment."""
    alignments = "".join("l" if side == "left" else "r" for side in grid.alignments)
    lines = [rf"\begin{{tabular}}{{{alignments}}}", r"\toprule"]
    if grid.groups:
        lines += _group_headings(grid)
    lines += [rf" {' & '.join(grid.headings)} \\", r"\midrule"]
    for line in grid.lines:
        if any(line[1:]):
            lines.append(rf" {' & '.join(line)} \\")
        else:  # It is a section's title.
            lines.append(rf" \multicolumn{{{len(line)}}}{{l}}{{{line[0]}}} \\")
    return [*lines, r"\bottomrule", r"\end{tabular}"]


def _group_headings(grid: Grid) -> list[str]:
    """Return the line of the groups' headings, and the line of the rules below them."""
    headings = []
    rules = []
    first = 1
    for heading, count in grid.spans:
        headings.append(rf"\multicolumn{{{count}}}{{c}}{{{heading}}}")
        if heading:
            rules.append(rf"\cmidrule(lr){{{first}-{first + count - 1}}}")
        first += count
    return [" & ".join(headings) + r" \\", " ".join(rules)]
