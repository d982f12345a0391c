"""A report on one erasure, in plain words, for someone who must approve it.

The *audit* holds what attackers could read from the erased vectors, as *readings*: the leakage of
the whole concept, and of parts such as one class. Some suites score an erasure by a product of
other metrics, which are then the score's *factors*.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from erasebench.ranking.estimates import NOT_RUN
from erasebench.ranking.gate import Verdict, subject_of
from erasebench.ranking.standings import DatasetRanking, MethodResults
from erasebench.render import audit_comparison, markdown
from erasebench.render.assurance import assurance_paragraphs
from erasebench.render.audit_text import format_reading, product_lines
from erasebench.render.price import explain_price, price_table
from erasebench.render.table import Caption, Column, Number, Row, Table, text_table
from erasebench.results.audit import Audit, is_rising
from erasebench.text.wording import format_interval
from erasebench.version import __version__

_MOST_ROWS = 12
_NOT_PROMISED = "Erasure does not make a model fair, and does not make the data anonymous."
_ABOUT_THE_MAP = (
    "Up to 1,000 test rows, placed by t-SNE so that neighbours stay near. After a good erasure the "
    "concept's colours mix, and the task's stay apart."
)


@dataclass(frozen=True)
class FileRecord:
    """A file that the erasure read or wrote."""

    #: What it is to the erasure, such as "Data".
    role: str
    name: str
    sha256: str


@dataclass(frozen=True, kw_only=True)
class Case:
    """All that the report says about one erasure."""

    audit: Audit
    files: Sequence[FileRecord]
    #: The number of rows that have a concept, and the number of features.
    shape: tuple[int, int]
    #: The number of rows in each class, if the concept has classes.
    class_counts: Mapping[str, int]
    #: Sentences on what was done to the vectors.
    method: Sequence[str]
    #: Whether the audit meets the user's limit on leakage.
    verdict: Verdict
    #: The command that repeats the erasure and its audit.
    command: str
    #: The ranking of all erasers that were tried, if the command compared any.
    alternatives: DatasetRanking | None = None
    #: The URL of a two-dimensional plot of the rows, if there is one.
    picture: str = ""
    #: Sentences on what the factors of a suite's own score mean.
    terms: Sequence[str] = ()


@dataclass(frozen=True)
class _Section:
    """A heading with its paragraphs, which any table, picture and command follow in this order."""

    heading: str
    paragraphs: Sequence[str]
    table: Table | None = None
    picture: str = ""
    command: str = ""


def render(case: Case, *, as_html: bool) -> str:
    """Return the report as one HTML page, or as Markdown."""
    title = f"Erasure report: {case.audit.concept}"
    if as_html:
        from erasebench.render.html import template

        return template("report.html").render(title=title, sections=_sections(case))

    blocks = [f"# {markdown.escape(title)}"]
    for section in _sections(case):
        blocks.append(f"## {section.heading}")
        blocks += [markdown.prose(paragraph) for paragraph in section.paragraphs]
        if section.table:
            blocks += markdown.pipe_tables(section.table)
        if section.picture:
            blocks.append(f"![{section.heading}]({section.picture})")
        if section.command:
            blocks.append("\n".join(f"    {line}" for line in section.command.splitlines()))
    return "\n\n".join(blocks) + "\n"


def _sections(case: Case) -> list[_Section]:
    """Return the report's sections in their order."""
    audit = case.audit
    verdict = str(case.verdict)
    warnings = [f"Warning: {warning}" for warning in audit.warnings if warning not in verdict]
    sections = [
        _Section("In short", [*_summary_paragraphs(audit, case.terms), verdict, *warnings]),
        _Section("What is proven, and what is not", assurance_paragraphs(audit)),
        *_comparison_sections(audit),
        _data_section(case),
        _Section("What was removed", case.method),
    ]
    if case.picture:
        sections.append(_Section("A map of the rows", [_ABOUT_THE_MAP], picture=case.picture))
    notes = [note for note in audit.notes if note not in (*audit.warnings, *case.method)]
    version = f"With erasebench {__version__}, protocol {audit.protocol} and seed {audit.seed}:"
    return [
        *sections,
        _Section(
            "What attackers could still read", _leakage_paragraphs(audit), _leakage_of_parts(audit)
        ),
        _Section("What it cost", _cost_paragraphs(audit), price_table(audit.price)),
        _alternatives_section(case.alternatives),
        _Section("What is not promised", [_NOT_PROMISED, *notes]),
        _Section("To repeat it", [version], command=case.command),
    ]


def _summary_paragraphs(audit: Audit, terms: Sequence[str]) -> list[str]:
    """Return the opening paragraphs: any score of the suite's own, and the leakage."""
    paragraphs = []
    score_lines = product_lines(audit)
    if score_lines:
        score, *factors = score_lines
        sentences = [score, *(factor.capitalize() for factor in factors), "1 is the best of each."]
        paragraphs.append(". ".join(sentences))
        if terms:
            paragraphs.append(" ".join(terms))
    if audit.whole is None:
        return [*paragraphs, "There are too few rows to tell how much of the concept can be read."]
    paragraphs.append(
        f"Leakage is {format_reading(audit.whole)}{_before(audit.original_leakage)}. It says how "
        f"well {audit.concept} can be read from the vectors: 0 is guessing, and 1 is always right."
    )
    attributes = audit.readings_of("attribute")
    if attributes:
        leakages = "; ".join(f"{reading.name} {format_reading(reading)}" for reading in attributes)
        paragraphs.append(
            f"That is the highest of the attributes and their combination. Each alone: {leakages}."
        )
    if audit.file_reading:
        paragraphs.append(
            f"With the other columns of the file, it is {format_reading(audit.file_reading)}."
        )
    return paragraphs


def _before(value: float | None) -> str:
    """Return the clause that gives a value before erasure, or "" if there is none."""
    return "" if value is None else f", from {value:.2f} before"


def _comparison_sections(audit: Audit) -> list[_Section]:
    """Return one section on how new rows compare with the stored audit, or none for other rows."""
    if audit.comparison is None:
        return []
    paragraph = audit_comparison.rows_paragraph(audit.comparison)
    return [
        _Section(
            audit_comparison.HEADING,
            [paragraph],
            audit_comparison.comparison_table(audit.comparison),
        )
    ]


def _data_section(case: Case) -> _Section:
    """Return the section on the files, the rows and the classes."""
    files = [f"{file.role}: {file.name}, with the SHA-256 {file.sha256}." for file in case.files]
    n_rows, width = case.shape
    train, validation, test = case.audit.rows
    sizes = (
        f"{n_rows:,} labelled rows of {width:,} features. The audit used {train:,} train rows, "
        f"{validation:,} validation rows, and {test:,} test rows that nothing trained on."
    )
    counts = [(name, f"{count:,}") for name, count in case.class_counts.items()]
    table = _first_rows(text_table(Caption("Classes"), ["Class", "Rows"], counts))
    return _Section("The data", [*files, sizes], table)


def _leakage_paragraphs(audit: Audit) -> list[str]:
    """Return the paragraphs on how leakage was measured, and how it grows with labelled rows."""
    if audit.whole is None:
        return ["Nothing could be measured."]
    paragraphs = [
        f"Several models were trained to read the concept, on up to {audit.labelled_rows:,} "
        "labelled rows, and the best counts. By luck alone it could reach "
        f"{audit.whole.floor or 0:.2f}, so nothing below that can be seen."
    ]
    curve = audit.leakage_by_rows
    if curve:
        points = "; ".join(f"{leakage:.2f} with {int(rows):,}" for rows, leakage in curve.items())
        paragraph = f"By the number of labelled rows that attackers had: {points}."
        if is_rising(list(curve.values())):
            paragraph += " It still rises, so more rows would find more."
        paragraphs.append(paragraph)
    return paragraphs


def _leakage_of_parts(audit: Audit) -> Table | None:
    """Return the table of the classes, subgroups and other parts that leak most, if there are any.

    A part that could not be measured comes first, since it may leak more than any.
    """
    parts: list[tuple[str, float | None]] = []
    for reading in audit.readings:
        is_unremarkable = reading.scope == "range" and not reading.is_beyond_luck
        if not (reading.scope in ("whole", "file") or reading.is_of_file or is_unremarkable):
            parts.append((subject_of(reading), reading.value))
    if not audit.readings_of("attribute"):
        parts += [(f"the dimension {name}", value) for name, value in audit.leakage_parts.items()]
    unmeasured = [(name, "cannot tell") for name, value in parts if value is None]
    measured = [(name, value) for name, value in parts if value is not None]
    measured.sort(key=lambda part: -part[1])
    lines = unmeasured + [(name, f"{value:.2f}") for name, value in measured]
    return _first_rows(text_table(Caption("Leakage of parts"), ["Part", "Leakage"], lines))


def _cost_paragraphs(audit: Audit) -> list[str]:
    """Return the paragraphs on what the erasure kept of the neighbours and of the task."""
    paragraphs = []
    if audit.retention is not None:
        paragraphs.append(
            f"Retention is {audit.retention:.2f}{format_interval(audit.retention_interval)}. It "
            "says how well each row's neighbours survive: 1 is all, and 0 is no better than chance."
        )
    if audit.recall_at_10 is not None and not audit.has_search_price:
        paragraphs.append(
            f"Recall@10 is {audit.recall_at_10:.2f}: a cosine search of the test rows still finds "
            "that share of its first ten results. Some of the loss is meant, since those results "
            "went by the concept too."
        )
    if audit.price:
        paragraphs.append(explain_price(audit.price))
    if audit.task_price:
        return paragraphs
    if audit.task_score is not None:
        paragraphs.append(
            f"A model that is trained on these vectors scores {audit.task_score:.2f} on the task"
            f"{_before(audit.original_task_score)}. 0 is guessing, and 1 is perfect."
        )
    elif not audit.score_factors:
        paragraphs.append("No task was measured. --task COL does that.")
    return paragraphs


def _alternatives_section(dataset: DatasetRanking | None) -> _Section:
    """Return the section that lists the erasers which were tried, best first."""
    heading = "The alternatives tried"
    if dataset is None or dataset.ranking is None:
        return _Section(heading, ["This command compared none. `erasebench run --data` does."])
    score = Column("Score")
    metrics = (dataset.metric(label) for label in dataset.ranking.factors)
    factors = [Column(metric.heading, metric=metric.label) for metric in metrics if metric]
    rows = []
    for method in dataset.winners_first:
        estimates = {score: method.standing.score if method.standing else NOT_RUN}
        estimates |= {column: method.estimate(column.metric) for column in factors}
        values = {
            column: Number(replace(estimate, spread=None)) for column, estimate in estimates.items()
        }
        rows.append(Row((_name_with_remarks(method),), values))
    table = Table(Caption(heading), [score, *factors], rows, name_headings=["Eraser"])
    paragraph = f"All met the same test. Score = {dataset.ranking.rule.formula}."
    return _Section(heading, [paragraph], _first_rows(table))


def _name_with_remarks(method: MethodResults) -> str:
    """Return a method's name, and in brackets whether it is ranked apart and whether it harms."""
    remarks = []
    if method.record.is_control:
        remarks.append("control")
    elif method.section:
        remarks.append(method.section.value)
    if method.standing and method.standing.does_harm:
        remarks.append("does harm")
    return f"{method.name} ({', '.join(remarks)})" if remarks else method.name


def _first_rows(table: Table) -> Table | None:
    """Return the table cut to its first rows, with a last row that counts those left out.

    Return None if it has no rows.
    """
    if not table.rows:
        return None
    if len(table.rows) <= _MOST_ROWS:
        return table
    more = Row((f"and {len(table.rows) - _MOST_ROWS} more",), {table.columns[0]: "…"})
    return replace(table, rows=[*table.rows[:_MOST_ROWS], more])
