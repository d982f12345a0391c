"""Our numbers in the layout of a paper's tables: its methods down, and its datasets across."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from erasebench.ranking.leaderboard import mark_top_three
from erasebench.ranking.table import Caption, Figure, Row, Table
from erasebench.results.paper import Paper, PaperTable
from erasebench.results.result import TUNED, MethodRecord


def paper_table(
    paper: Paper,
    declared: PaperTable,
    tables: Sequence[Table],
    added: Collection[str] = (),
    asked: Collection[str] | None = None,
    *,
    is_brief: bool = False,
) -> Table | None:
    """From the datasets' tables of one series. None if they fill no cell.

    The erasers labelled in `added` follow the paper's. A brief table has no row that did not run.
    If only some datasets were `asked` for, the others have no columns.
    """
    sources = {name: _source(paper, declared, name, tables) for name in declared.columns}
    found = [each for each in sources.values() if each]
    if not found:
        return None
    names = [name for name, each in sources.items() if each or asked is None or name in asked]
    columns = [(name, metric) for name in names for metric in declared.columns[name]]
    rows = (row for each in found for row in each.rows if not (row.eraser.curve or row.superseded))
    further = {e.label: e.shown for e in rows if e.label in added and e.label not in declared.rows}
    table = Table(found[0].sample, [])
    for name, metric in columns:
        source, about = sources[name], paper.metrics[metric]
        dataset = source.sample.dataset.label if source else name
        table.groups.append(_heading(paper, name, source))
        update: dict[str, object] = {
            "label": f"{metric}[{dataset}]",
            "heading": about.heading,
            "panel": [],
        }
        update |= {"higher_is_better": about.best == "highest", "number_format": about.format}
        table.columns.append(found[0].columns[0].model_copy(update=update))
    counts = set[int]()
    for label, shown in (declared.rows | further).items():
        ours = {name: _row(source, label) for name, source in sources.items()}
        counts |= {each.seeds for each in ours.values() if each}
        figures = [_figure(sources[name], ours[name], metric) for name, metric in columns]
        for figure, (name, metric) in zip(figures, columns, strict=True):
            figure.published = paper.datasets[name].value(label, metric)
        if row := next(filter(None, ours.values()), None):
            is_tuned = any(each and each.label != label for each in ours.values())
            table.rows.append(replace(row, shown=shown + TUNED * is_tuned, figures=figures))
        elif not is_brief:
            record = MethodRecord(
                name=label, label=label, parameters={}, version="", position=0, needs_task=False
            )
            table.rows.append(Row(label, shown, record, {}, figures, superseded=False))
    for row in table.rows:
        row.standing = None
    mark_top_three(table, table.rows, marks_equals=False)
    seeds = sorted(counts - {0})
    count = " to ".join(dict.fromkeys(map(str, (seeds[0], seeds[-1]))))
    table.caption = Caption(
        declared.name,
        f"{declared.name} of {paper.name}: {declared.caption.rstrip('.')}",
        "Our values " + ("from one seed" if seeds == [1] else f"as means of {count} seeds"),
        paper.citation,
    )
    table.notes = _notes(paper, sources, table.rows, is_brief=is_brief)
    return table


def _source(paper: Paper, declared: PaperTable, name: str, tables: Sequence[Table]) -> Table | None:
    """The dataset's own table, or else the first of the stand-ins that fill most rows."""
    order = [name, *paper.datasets[name].stand_ins]

    def valued(table: Table) -> list[Row]:
        figures = ((e, table.figure(e, m)) for e in table.rows for m in declared.columns[name])
        return [row for row, figure in figures if figure.mean is not None]

    def merit(table: Table) -> tuple[bool, int, int, bool, int]:
        dataset, rows = table.sample.dataset, valued(table)
        rivals = {row.eraser.entry for row in rows if not row.eraser.is_control}
        filled, is_plain = len(rivals & declared.rows.keys()), dataset.label == dataset.name
        is_own = dataset.name == name and bool(rivals)
        return is_own, filled, -order.index(dataset.name), is_plain, len(rows)

    usable = (each for each in tables if each.sample.dataset.name in order and valued(each))
    return max(usable, key=merit, default=None)


def _row(table: Table | None, label: str) -> Row | None:
    rows = {row.label: row for row in table.rows} if table else {}
    return rows.get(label) or rows.get(label + TUNED)


def _figure(table: Table | None, row: Row | None, metric: str) -> Figure:
    found = table.figure(row, metric) if table and row else Figure(None)
    return Figure(found.status, found.mean, undefined=found.undefined)


def _heading(paper: Paper, name: str, source: Table | None) -> str:
    heading = paper.datasets[name].heading
    if source is None:
        return f"{heading} (no results)"
    dataset = source.sample.dataset
    sort = "" if dataset.name == name else "stand-in: "
    return heading if dataset.label == name else f"{heading} ({sort}{dataset.label})"


def _notes(
    paper: Paper, sources: dict[str, Table | None], rows: Sequence[Row], *, is_brief: bool
) -> list[str]:
    notes = []
    for name, source in sources.items():
        if source and (data := source.sample.data):
            dataset, about = source.sample.dataset, paper.datasets[name]
            if dataset.name != name:
                notes.append("A stand-in is other data than the paper's, so its values differ.")
            more = [] if is_brief else [f"{data.rows[0]:,} training rows.", *data.notes]
            said = [*dict.fromkeys([*more, *source.caveats])]
            notes += [f"{dataset.label}: {' '.join(said)}"] * bool(said)
            if about.source and not (is_brief or any(about.source in each for each in said)):
                notes.append(f"The paper's numbers for {about.heading}: {about.source}")
    if oracles := [row.shown for row in rows if row.eraser.needs_concept]:
        notes.append(f"Given the concept of each row that it erases: {', '.join(oracles)}.")
    return [*dict.fromkeys(notes)]
