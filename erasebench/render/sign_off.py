"""A report on one erasure, in plain words, for someone who must approve it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from markupsafe import Markup

from erasebench.ranking.gate import Verdict, subject_of
from erasebench.render import markdown
from erasebench.render.audit_text import figure, product_lines
from erasebench.render.grid import Grid
from erasebench.results.audit import Audit, is_rising
from erasebench.text.wording import span
from erasebench.version import __version__

_MOST_LINES = 12
_NOT_PROMISED = [
    "Leakage is a lower bound. A better attacker, or one with more labelled rows, may find more.",
    "Someone who can call the eraser on inputs of their own can learn to undo it.",
    "The figures hold for data like these rows. Audit again when the data or the encoder changes.",
    "Erasure does not make a model fair, and does not make the data anonymous.",
]
_MAP = (
    "Up to 1,000 test rows, placed by t-SNE so that neighbours stay near. After a good erasure the "
    "concept's colours mix, and the task's stay apart."
)
_PAGE = Markup(
    '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
    '<meta name="viewport" content="width=device-width, initial-scale=1">\n<title>{}</title>\n'
    "<style>body {{ max-width: 46rem; margin: 1rem auto; padding: 0 1rem; "
    "font: 14px/1.4 system-ui, sans-serif; overflow-wrap: anywhere }} "
    "h1 {{ font-size: 1.4rem }} h2 {{ margin: 0.9rem 0 0; font-size: 1.05rem }} "
    "p {{ margin: 0.3rem 0 }} table {{ border-collapse: collapse }} "
    "pre {{ white-space: pre-wrap }} img {{ max-width: 100% }} "
    "th, td {{ padding: 0.1rem 0.8rem 0.1rem 0; border-bottom: 1px solid #ddd; text-align: left }} "
    "@media print {{ body {{ margin: 0; font-size: 9.5pt }} }}</style>\n{}\n</html>\n"
)


@dataclass(frozen=True)
class Case:
    audit: Audit
    #: By what each is, as "Data": its name, and its SHA-256.
    files: Mapping[str, tuple[str, str]]
    #: Of the rows that have a concept.
    shape: tuple[int, int]
    class_counts: Mapping[str, int]
    #: What was done to the vectors, and what became of the limit.
    method: Sequence[str]
    verdict: Verdict
    command: str
    #: Headings, and a line for each eraser that was tried: its name, score and the score's factors.
    alternatives: Sequence[Sequence[str]] = ()
    #: The address of a map of the rows.
    picture: str = ""
    #: What the factors of a suite's own score mean.
    terms: Sequence[str] = ()


@dataclass
class _Section:
    heading: str
    paragraphs: Sequence[str]
    #: The first line holds the headings.
    table: Sequence[Sequence[str]] = ()
    code: str = field(default="", kw_only=True)
    picture: str = field(default="", kw_only=True)


def render(case: Case, *, as_html: bool) -> str:
    title = f"Erasure report: {case.audit.concept}"
    return (_html if as_html else _markdown)(title, [*_sections(case)])


def _sections(case: Case) -> Iterator[_Section]:
    audit, (rows, width) = case.audit, case.shape
    verdict = str(case.verdict)
    warnings = [f"Warning: {warning}" for warning in audit.warnings if warning not in verdict]
    yield _Section("In short", [*_summary(audit, case.terms), verdict, *warnings])
    files = [f"{role}: {name}, with the SHA-256 {sha}." for role, (name, sha) in case.files.items()]
    train, holdout, test = audit.rows
    sizes = (
        f"{rows:,} labelled rows of {width:,} features. The audit used {train:,} of the eraser's "
        f"training rows, {holdout:,} further ones, and {test:,} test rows that nothing trained on."
    )
    counts = [[name, f"{count:,}"] for name, count in case.class_counts.items()]
    yield _Section("The data", [*files, sizes], counts and [["Class", "Rows"], *_few(counts)])
    yield _Section("What was removed", case.method)
    if case.picture:
        yield _Section("A map of the rows", [_MAP], picture=case.picture)
    yield _Section("What attackers could still read", [*_leakage(audit)], _parts(audit))
    yield _Section("What it cost", [*_cost(audit)])
    tried = [*case.alternatives[:1], *_few(case.alternatives[1:])]
    formula = " times ".join(audit.score_factors) or "the share of leakage removed, times retention"
    scored = f"All met the same test. The score is {formula}."
    none = "This command compared none. `erasebench run --data` does."
    yield _Section(
        "The alternatives tried", *([[scored], tried] if case.alternatives else [[none]])
    )
    notes = [each for each in audit.notes if each not in (*audit.warnings, *case.method)]
    yield _Section("What is not promised", [*_NOT_PROMISED, *notes])
    version = f"With erasebench {__version__}, protocol {audit.protocol} and seed {audit.seed}:"
    yield _Section("To repeat it", [version], code=case.command)


def _few(lines: Sequence[Sequence[str]]) -> list[Sequence[str]]:
    more = [f"and {len(lines) - _MOST_LINES} more", *[""] * (len(lines[0]) - 1)] if lines else []
    return [*lines[:_MOST_LINES], *[more] * (len(lines) > _MOST_LINES)]


def _summary(audit: Audit, terms: Sequence[str]) -> Iterator[str]:
    if lines := product_lines(audit):
        yield f"{'. '.join([lines[0], *map(str.capitalize, lines[1:])])}. 1 is the best of each."
        yield " ".join(terms)
    if audit.whole is None:
        yield "There are too few rows to tell how much of the concept can be read."
        return
    before = "" if audit.original_leakage is None else f", from {audit.original_leakage:.2f} before"
    yield (
        f"Leakage is {figure(audit.whole)}{before}. It says how well "
        f"{audit.concept} can be read from the vectors: 0 is guessing, and 1 is always right."
    )
    if attributes := audit.readings_of("attribute"):
        figures = "; ".join(f"{each.name} {figure(each)}" for each in attributes)
        yield f"That is the highest of the attributes and their combination. Each alone: {figures}."
    if audit.file_reading:
        yield f"With the other columns of the file, it is {figure(audit.file_reading)}."


def _leakage(audit: Audit) -> Iterator[str]:
    if audit.whole is None:
        yield "Nothing could be measured."
        return
    yield (
        f"Several models were trained to read the concept, on up to {audit.labelled_rows:,} "
        "labelled rows, and the best counts. By luck alone it could reach "
        f"{audit.whole.floor or 0:.2f}, so nothing below that can be seen."
    )
    if curve := audit.leakage_by_rows:
        points = "; ".join(f"{each:.2f} with {int(rows):,}" for rows, each in curve.items())
        rising = " It still rises, so more rows would find more." * is_rising([*curve.values()])
        yield f"By the number of labelled rows that attackers had: {points}.{rising}"


def _parts(audit: Audit) -> list[Sequence[str]]:
    found: list[tuple[str, float | None]] = []
    for reading in audit.readings:
        is_unremarkable = reading.scope == "range" and not reading.is_beyond_luck
        if not (reading.scope in ("whole", "file") or reading.is_of_file or is_unremarkable):
            found.append((subject_of(reading), reading.value))
    if not audit.readings_of("attribute"):
        found += [(f"the dimension {name}", value) for name, value in audit.leakage_parts.items()]
    found.sort(key=lambda pair: -2 if pair[1] is None else -pair[1])
    lines = [[name, "cannot tell" if each is None else f"{each:.2f}"] for name, each in found]
    return [["Part", "Leakage"], *_few(lines)] if lines else []


def _cost(audit: Audit) -> Iterator[str]:
    if audit.retention is not None:
        yield (
            f"Retention is {audit.retention:.2f}{span(audit.retention_interval)}. It says how well "
            "each row's neighbours survive: 1 is all, and 0 is no better than chance."
        )
    if audit.recall_at_10 is not None:
        yield (
            f"Recall@10 is {audit.recall_at_10:.2f}: a cosine search of the test rows still finds "
            "that share of its first ten results. Some of the loss is meant, since those results "
            "went by the concept too."
        )
    if audit.task_score is None and not audit.score_factors:
        yield "No task was measured. --task COL does that."
    elif audit.task_score is not None:
        before = audit.original_task_score
        yield (
            f"A model that is trained on these vectors scores {audit.task_score:.2f} on the task"
            + ("" if before is None else f", from {before:.2f} before")
            + ". 0 is guessing, and 1 is perfect."
        )


def _markdown(title: str, sections: Sequence[_Section]) -> str:
    blocks = [f"# {markdown.text(title)}"]
    for section in sections:
        blocks += [f"## {section.heading}", *map(markdown.text, section.paragraphs)]
        if section.table:
            headings, *lines = ([*map(markdown.text, line)] for line in section.table)
            blocks.append(Grid(headings, ["left"] * len(headings), lines).text("pipe"))
        blocks += [f"![{section.heading}]({section.picture})"] * bool(section.picture)
        blocks += ["\n".join(f"    {line}" for line in section.code.splitlines())]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _html(title: str, sections: Sequence[_Section]) -> str:
    def tagged(tag: str, *texts: str) -> Markup:
        return Markup("").join(Markup(f"<{tag}>{{}}</{tag}>\n").format(each) for each in texts)

    blocks = [tagged("h1", title)]
    for section in sections:
        blocks += [tagged("h2", section.heading), tagged("p", *section.paragraphs)]
        if section.table:
            lines = (tagged("td" if n else "th", *line) for n, line in enumerate(section.table))
            blocks.append(tagged("table", tagged("tr", *lines)))
        image = Markup('<img src="{}" alt="{}">\n').format(section.picture, section.heading)
        blocks += [image] * bool(section.picture)
        blocks += [tagged("pre", section.code)] * bool(section.code)
    return str(_PAGE.format(title, Markup("").join(blocks)))
