"""Our numbers in the layout of a paper's table: its methods down, and its datasets across.

Where one of the paper's datasets has no results, a stand-in of the same kind of data may fill its
columns. Columns that nothing fills are left out, and so are rows that did not run.

A *label* is a plugin's name with its parameters. A *control* is a point of reference, such as the
untouched vectors. An *oracle* is an eraser that must be told each row's concept when it erases.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from erasebench.ranking.estimates import NOT_RUN, Estimate
from erasebench.ranking.notes import tuning_notes
from erasebench.ranking.paper import method_for, source_for
from erasebench.ranking.standings import DatasetRanking, MethodResults
from erasebench.ranking.verdicts import Comparison, Verdict
from erasebench.render.builders.common import Display, caveats_about, settings_text, top_three
from erasebench.render.legend import numbers_in
from erasebench.render.table import (
    Caption,
    Column,
    ColumnKind,
    Mark,
    Number,
    Row,
    Table,
    TableKind,
    Value,
)
from erasebench.render.verdicts import tolerance_note, with_brief_verdicts, with_verdict_notes
from erasebench.results.notes import Note, NoteKind
from erasebench.results.paper import PAPER_PROFILE, Paper, PaperTable
from erasebench.results.result import TUNED


@dataclass(frozen=True)
class PaperLayout:
    """One table of a paper, with the results that fill it."""

    paper: Paper
    #: The table's rows and columns, as the suite's file declares them.
    declared: PaperTable
    #: The results for each of the table's datasets that has any, by the paper's name for it.
    sources: Mapping[str, DatasetRanking]
    #: The headings of its datasets that were wanted, and that nothing fills.
    unfilled: Sequence[str]

    @classmethod
    def of(
        cls,
        paper: Paper,
        declared: PaperTable,
        datasets: Sequence[DatasetRanking],
        wanted: Collection[str] | None,
    ) -> "PaperLayout":
        """Find the results for a table among one series' datasets.

        `wanted` holds the names of the datasets that the user asked for, or is None for all. Only
        those are reported as unfilled.
        """
        sources = {}
        unfilled = []
        for name in declared.columns:
            source = source_for(name, paper, declared, datasets)
            if source:
                sources[name] = source
            elif wanted is None or name in wanted:
                unfilled.append(paper.datasets[name].heading)
        return cls(paper, declared, sources, unfilled)

    @property
    def is_of_paper_profile(self) -> bool:
        """Whether the results come from the profile that exists to fill this table."""
        return any(source.series.profile == PAPER_PROFILE for source in self.sources.values())

    @property
    def unfilled_notes(self) -> list[Note]:
        """The one line that says which columns, or that the whole table, is left out."""
        if not self.unfilled:
            return []
        names = " and ".join(self.unfilled)
        left_out = "Its columns are" if len(self.unfilled) == 1 else "Their columns are"
        if not self.sources:
            left_out = f"{self.declared.name} of {self.paper.name} is"
        text = f"No results for {names}, or for like data. {left_out} left out."
        return [Note(NoteKind.GAP, text)]


def paper_table(
    layout: PaperLayout, added: Collection[str], display: Display, *, is_brief: bool = False
) -> Table | None:
    """Return the paper's table with our numbers, or None if no row of it ran.

    The erasers with the labels in `added` follow the paper's. A brief table has only the notes
    that even a summary needs, and gives its verdicts in one of them.
    """
    gives_verdicts = layout.paper.has_tolerances and display.shows_paper_values
    columns = _columns(layout, gives_verdicts=gives_verdicts)
    names = dict(layout.declared.rows)
    for source in layout.sources.values():
        in_rows = {method_for(label, source) for label in layout.declared.rows}
        for method in source.entrants:
            if method.label in added and method not in in_rows:
                names.setdefault(method.label, method.name)

    rows = []
    on_seeds = []
    not_run = []
    seed_counts = set()
    for label, name in names.items():
        by_dataset = {
            dataset: method_for(label, source) for dataset, source in layout.sources.items()
        }
        methods = {dataset: results for dataset, results in by_dataset.items() if results}
        if methods:
            rows.append(_row(layout, label, name, methods, columns, display))
            if gives_verdicts and not is_brief:
                on_seeds += _unsteady_notes(layout, label, name, methods, columns)
            seed_counts |= {len(method.scores) for method in methods.values()}
        else:
            not_run.append(name)
    if not rows:
        return None

    datasets = list(layout.sources.values())
    table = Table(
        Caption(""),
        list(columns),
        rows,
        TableKind.PAPER,
        notes=_notes(layout, rows, not_run, is_brief=is_brief),
        caveats=_stand_in_notes(layout) + caveats_about(datasets),
        series=datasets[0].series,
        datasets=datasets,
    )
    table = _with_top_three(table)
    if gives_verdicts:
        metrics = [layout.paper.metrics[column.metric] for column in columns if column.metric]
        table = replace(table, notes=[tolerance_note(metrics), *on_seeds, *table.notes])
        table = with_brief_verdicts(table) if is_brief else with_verdict_notes(table)
    return replace(table, caption=_caption(layout, table, seed_counts))


def _columns(layout: PaperLayout, *, gives_verdicts: bool) -> dict[Column, str]:
    """Return the table's columns, each with the paper's name for the dataset above it."""
    columns = {}
    for name, source in layout.sources.items():
        heading = layout.paper.datasets[name].heading
        if source.newest.dataset.name != name:
            heading += f" (stand-in: {source.label})"
        elif source.label != name:
            heading += f" ({source.label})"
        for label in layout.declared.columns[name]:
            metric = layout.paper.metrics[label]
            column = Column(
                metric.heading,
                key=f"{label}[{source.label}]",
                metric=label,
                number_format=metric.format,
                higher_is_better=metric.best == "highest",
                group=heading,
            )
            columns[column] = name
        if gives_verdicts:
            key = f"verdict[{source.label}]"
            columns[Column("Verdict", ColumnKind.VERDICT, key, is_text=True, group=heading)] = name
    return columns


def _row(
    layout: PaperLayout,
    label: str,
    name: str,
    methods: Mapping[str, MethodResults],
    columns: Mapping[Column, str],
    display: Display,
) -> Row:
    """Return the row of the eraser with this label, whose results are given by dataset."""
    verdicts = {
        dataset: _verdict(layout, dataset, label, methods[dataset])
        for column, dataset in columns.items()
        if column.kind is ColumnKind.VERDICT and dataset in methods
    }
    values: dict[Column, Value] = {}
    paper_values = {}
    for column, dataset in columns.items():
        verdict = verdicts.get(dataset)
        if column.kind is ColumnKind.VERDICT:
            values[column] = verdict or ""
            continue
        ours = methods[dataset].estimate(column.metric) if dataset in methods else NOT_RUN
        differs = verdict is not None and column.metric in verdict.differences
        values[column] = Number(
            Estimate(ours.status, ours.mean, is_undefined=ours.is_undefined),
            marks=frozenset([Mark.DIFFERS] if differs else []),
        )
        theirs = layout.paper.datasets[dataset].value(label, column.metric)
        if theirs is not None and display.shows_paper_values:
            paper_values[column] = theirs
    # In the paper profile, the search is part of the paper's own method, and a note tells of it.
    has_tuned_form = any(method.label != label for method in methods.values())
    if has_tuned_form and not layout.is_of_paper_profile:
        name += TUNED
    method = next(iter(methods.values()))
    return Row(
        names=(name,),
        values=values,
        method=method,
        is_highlighted=display.highlights(method),
        paper_values=paper_values,
        paper_name="(paper)",
    )


def _verdict(
    layout: PaperLayout, dataset: str, label: str, method: MethodResults
) -> Verdict | None:
    """Return how an eraser's numbers compare with the paper's in one dataset's columns."""
    if label not in layout.declared.rows:  # The paper's table lacks a row that a user added.
        return None
    comparison = Comparison(layout.paper, dataset, label, layout.sources[dataset], method)
    return comparison.verdict(layout.declared.columns[dataset])


def _unsteady_notes(
    layout: PaperLayout,
    label: str,
    name: str,
    methods: Mapping[str, MethodResults],
    columns: Mapping[Column, str],
) -> list[Note]:
    """Return a note for each mean of a row that agrees with the paper while some seed does not."""
    notes = []
    for column, dataset in columns.items():
        theirs = layout.paper.datasets[dataset].value(label, column.metric)
        ours = methods[dataset].estimate(column.metric).mean if dataset in methods else None
        if theirs is None or ours is None:
            continue
        metric = layout.paper.metrics[column.metric]
        values = [score.value or 0 for score in methods[dataset].by_seed(column.metric).values()]
        is_any_seed_off = any(metric.side_beyond_tolerance(value, theirs) for value in values)
        if is_any_seed_off and not metric.side_beyond_tolerance(ours, theirs):
            listed = ", ".join(format(value, metric.format) for value in values)
            text = (
                f"{metric.heading} of {name} on {column.group} agrees only as a mean. Its seeds "
                f"give {listed}."
            )
            notes.append(Note(NoteKind.TOLERANCE, text))
    return notes


def _with_top_three(table: Table) -> Table:
    """Return the table with the best three of each column marked, unless all its values look equal.

    Controls and rows with a failure get no mark.
    """
    rivals = [
        index
        for index, row in enumerate(table.rows)
        if row.competes and table.status_of(row) == "ok"
    ]
    values = [dict(row.values) for row in table.rows]
    for column in table.columns:
        estimates = {index: table.rows[index].estimate(column) or NOT_RUN for index in rivals}
        means = {index: ours.mean for index, ours in estimates.items() if ours.mean is not None}
        if len({format(mean, column.number_format) for mean in means.values()}) > 1:
            for index, rank in top_three(means, column).items():
                number = values[index][column]
                assert isinstance(number, Number)
                values[index][column] = replace(number, top_rank=rank)
    rows = [replace(row, values=marked) for row, marked in zip(table.rows, values, strict=True)]
    return replace(table, rows=rows)


def _caption(layout: PaperLayout, table: Table, seed_counts: Collection[int]) -> Caption:
    """Return the caption, which gives our number of seeds and explains the paper's numbers."""
    fewest = min(seed_counts)
    most = max(seed_counts)
    if most == 1:
        basis = "Our values from one seed"
    elif fewest == most:
        basis = f"Our values as means of {most} seeds"
    else:
        basis = f"Our values as means of {fewest} to {most} seeds"
    description = basis
    if any(row.paper_values for row in table.rows):
        description += ", each followed by the paper's"
    numbers = numbers_in(table.rows, table.columns)
    if any(number.top_rank for number in numbers):
        description += "; (1), (2), (3) mark the best"
    if any(Mark.DIFFERS in number.marks for number in numbers):
        description += f"; {Mark.DIFFERS.value} is out of tolerance"
    declared = layout.declared
    return Caption(
        heading=f"{declared.name} of {layout.paper.name}: {declared.caption.rstrip('.')}",
        settings=settings_text(table.datasets[0].series, table.methods),
        description=f"{description}.",
        subject=declared.name,
        basis=basis,
        citation=layout.paper.citation,
    )


def _notes(
    layout: PaperLayout, rows: Sequence[Row], not_run: Sequence[str], *, is_brief: bool
) -> list[Note]:
    """Return the notes on what is left out, on each dataset, and on the oracles among the rows."""
    notes = layout.unfilled_notes
    if not_run and not is_brief:
        notes.append(Note(NoteKind.GAP, f"Not run, and left out: {', '.join(not_run)}."))
    notes += _stand_in_notes(layout)
    for name, source in layout.sources.items():
        if is_brief:
            notes += caveats_about([source])
        else:
            notes += _notes_on_source(layout.paper, name, source)
    if layout.is_of_paper_profile:
        notes += _notes_on_settings(layout)
    oracles = [row.names[0] for row in rows if row.method and row.method.record.needs_concept]
    if oracles:
        text = f"Given the concept of each row that it erases: {', '.join(oracles)}."
        notes.append(Note(NoteKind.METHOD, text))
    return list(dict.fromkeys(notes))


def _notes_on_settings(layout: PaperLayout) -> list[Note]:
    """Return the notes that say where the paper profile's parameters come from."""
    notes = [Note(NoteKind.METHOD, layout.paper.recipes)] if layout.paper.recipes else []
    for source in layout.sources.values():
        methods = (method_for(label, source) for label in layout.declared.rows)
        on_tuning = tuning_notes(source.newest, filter(None, methods), lead="Searched")
        notes += [note.about(source.newest.dataset_entry) for note in on_tuning]
    return notes


def _stand_in_notes(layout: PaperLayout) -> list[Note]:
    """Return a caveat if a stand-in fills any of the table's columns."""
    if all(source.newest.dataset.name == name for name, source in layout.sources.items()):
        return []
    return [
        Note(NoteKind.CAVEAT, "A stand-in is other data than the paper's, so its values differ.")
    ]


def _notes_on_source(paper: Paper, name: str, source: DatasetRanking) -> list[Note]:
    """Return all notes on the data that fills a dataset's columns, and on the paper's numbers."""
    assert source.newest.data is not None
    train_rows, _, _ = source.newest.data.rows
    on_data = [Note(NoteKind.DATA, f"{train_rows:,} train rows."), *source.data_notes]
    notes = [note.about(source.newest.dataset_entry) for note in on_data]
    notes += caveats_about([source])
    described = paper.datasets[name]
    # `described.source` says where the paper's numbers stand. The data's notes may say so already.
    if described.source and not any(described.source in note.text for note in on_data):
        text = f"The paper's numbers for {described.heading}: {described.source}"
        notes.append(Note(NoteKind.DATA, text))
    return notes
