"""The tables of an overall ranking: in full, for each kind of data, and as the summary of a run.

An overall ranking orders the methods by their mean *merit* over several datasets. The merit is the
score, or the retention if the user set a *budget*, which is a limit on leakage. The *factors* are
the metrics that the score is made of. An *entry* is one method's standing over all datasets. A
*modality* is a kind of data, such as words or images.
"""

from collections.abc import Sequence
from dataclasses import replace
from textwrap import shorten

from erasebench.ranking.estimates import FAILED
from erasebench.ranking.notes import new_class_notes, tuning_notes
from erasebench.ranking.overall import OverallEntry, OverallRanking, merit_estimate
from erasebench.ranking.standings import (
    HIGHEST_USEFUL_FLOOR,
    DatasetRanking,
    MetricInfo,
    NoRank,
    Section,
)
from erasebench.render.builders.common import (
    Display,
    caveats_about,
    defaults_column,
    defaults_notes,
    leakage_marks,
    metric_column,
    protocol_legend,
    rank_column,
    rank_value,
    ranking_legend,
    score_value,
    settings_text,
)
from erasebench.render.builders.modalities import (
    membership_notes,
    modality_columns,
    modality_rank,
    standing_notes,
    weighting_clause,
)
from erasebench.render.grid import NAME_WIDTH
from erasebench.render.table import (
    Caption,
    Column,
    ColumnKind,
    Number,
    Row,
    Table,
    TableKind,
    Value,
)
from erasebench.results.notes import Note, NoteKind
from erasebench.text.wording import format_list

# A summary's notes list at most so many names, and give at most so many lines to failures.
_MOST_NAMES = 10
_MOST_FAILURES = 3
_LONGEST_REASON = 200


def overall_table(overall: OverallRanking, display: Display) -> Table:
    """Return the ranking in full: every method, with what it is ranked by on each dataset."""
    heading = "Overall" if overall.is_as_declared else f"Ranking on {_count_datasets(overall)}"
    notes = [*_coverage_notes(overall), *membership_notes(overall), *_full_notes(overall)]
    return _full_table(overall, display, heading=heading, subject="(overall)", notes=notes)


def modality_tables(overall: OverallRanking, display: Display) -> list[Table]:
    """Return the ranking on each modality in full, or no table if there is only one modality."""
    notes = []
    if not overall.is_as_declared:
        declared = format_list(overall.declared, _MOST_NAMES)
        text = f"These may not be all datasets of their kind that count, which are in {declared}."
        notes.append(Note(NoteKind.RANKING, text))
    return [
        _full_table(
            ranking,
            display,
            heading=f"Kind of data: {modality}",
            subject=f"(all {modality})",
            notes=[*notes, *_full_notes(ranking)],
        )
        for modality, ranking in overall.by_modality.items()
    ]


def summary_table(overall: OverallRanking, display: Display) -> Table:
    """Return the ranking in short: the best method first, with the means of the score's factors.

    A method that did not run on every dataset has no row, and only a note names it. A method that
    failed does have a row.
    """
    series = overall.series
    entries = []
    for entry in overall.entries:
        if entry.standing.score.status == "failed":
            entries.append(replace(entry, standing=replace(entry.standing, no_rank=NoRank.FAILED)))
        elif entry.standing.merits:
            entries.append(entry)

    is_mean = len(overall.datasets) > 1
    merit = "mean " if is_mean else ""
    merit += (
        "score" if overall.budget is None else f"retention, at leakage up to {overall.budget:g}"
    )
    weights = weighting_clause(overall)
    names = format_list([dataset.newest.dataset_entry for dataset in overall.datasets], _MOST_NAMES)
    caption = Caption(
        heading=f"Ranking by {overall.ranking.rule.name} on {names}{series.mark}",
        settings=settings_text(series, (entry.method for entry in entries)),
        description=f"By {merit}{weights}, with 95% intervals; a range of ranks is a tie.",
        subject=f"ranking{series.mark}",
        basis=f"By {merit}{weights}",
    )
    metrics = summary_metrics(overall)
    table = _ranking_table(overall, entries, metrics, display, has_dataset_columns=is_mean)
    return replace(
        table.with_winners_first(),
        kind=TableKind.SUMMARY,
        caption=caption,
        notes=_summary_notes(overall, entries, display),
        legend=protocol_legend(series, metrics),
    )


def summary_metrics(overall: OverallRanking) -> list[MetricInfo]:
    """Return the metrics that a summary shows: the score's factors, and any that the suite adds."""
    ranking = overall.ranking
    # Within a budget, retention is what methods are ranked by, and has its column already.
    labels = list(ranking.factors) if overall.budget is None else [ranking.leakage]
    for label in ranking.beside:
        if all(dataset.metric(label) for dataset in overall.datasets):
            labels.append(label)
    metrics = (overall.datasets[0].metric(label) for label in labels)
    return [metric for metric in metrics if metric]


def short_name(dataset: DatasetRanking, among: Sequence[DatasetRanking]) -> str:
    """Return a dataset's label, or only its name if the parameters make the label too long.

    The parameters stay if another dataset `among` these has the same name.
    """
    name = dataset.newest.dataset.name
    label = dataset.newest.dataset_entry
    is_alone = sum(other.newest.dataset.name == name for other in among) == 1
    return name if is_alone and len(label) > NAME_WIDTH else label


def _count_datasets(overall: OverallRanking) -> str:
    """Return the number of the ranking's datasets in words, such as "3 datasets"."""
    count = len(overall.datasets)
    return "1 dataset" if count == 1 else f"{count} datasets"


def _full_table(
    overall: OverallRanking, display: Display, *, heading: str, subject: str, notes: Sequence[Note]
) -> Table:
    """Return a table of every method, with what it is ranked by on each dataset."""
    series = overall.series
    if overall.budget is None:
        merit = "score"
        basis = "The score on each dataset and its mean"
    else:
        merit = f"retention, among erasers with leakage up to {overall.budget:g} on all"
        basis = "Retention on each dataset and its mean"
    weights = weighting_clause(overall)
    caption = Caption(
        heading=heading + series.mark,
        settings=settings_text(series, (entry.method for entry in overall.entries)),
        description=f"Over {_count_datasets(overall)}. Ranked by mean {merit}{weights}.",
        subject=subject + series.mark,
        basis=basis + weights,
    )
    table = _ranking_table(
        overall, overall.entries, metrics=[], display=display, has_dataset_columns=True
    )
    return replace(table, caption=caption, notes=notes, legend=ranking_legend(overall.ranking.rule))


def _ranking_table(
    overall: OverallRanking,
    entries: Sequence[OverallEntry],
    metrics: Sequence[MetricInfo],
    display: Display,
    *,
    has_dataset_columns: bool,
) -> Table:
    """Return a table of these entries without caption or notes.

    Its columns are the rank, the mean merit, the means of `metrics`, the rank on each modality,
    and perhaps each dataset.
    """
    merit = "Score" if overall.budget is None else "Retention"
    merit_key = "score" if overall.budget is None else overall.ranking.retention
    column_of_ranks = rank_column()
    heading = f"Mean {merit.lower()}" if has_dataset_columns else merit
    merit_column = Column(heading, ColumnKind.SCORE, higher_is_better=True)
    metric_columns = [metric_column(metric) for metric in metrics]
    at_defaults = defaults_column()
    modalities = modality_columns(overall, merit_key)
    dataset_columns = {
        dataset: Column(
            short_name(dataset, overall.datasets),
            ColumnKind.DATASET,
            key=f"{merit_key}[{dataset.label}]",
        )
        for dataset in overall.datasets
    }

    rows = []
    for entry in entries:
        method = entry.method
        standing = entry.standing
        values: dict[Column, Value] = {column_of_ranks: rank_value(method, standing)}
        if standing.score.mean is not None:
            values[merit_column] = score_value(standing.score, does_harm=standing.does_harm)
        for column in metric_columns:
            estimate = entry.mean_of(column.metric) if standing.merits else FAILED
            is_leakage = column.metric == overall.ranking.leakage
            values[column] = Number(
                estimate, leakage_marks(standing) if is_leakage else frozenset()
            )
        if overall.budget is None and entry.score_at_defaults:
            values[at_defaults] = Number(entry.score_at_defaults)
        for column, ranking in modalities.items():
            values[column] = modality_rank(ranking, method.label)
        for dataset, results in zip(overall.datasets, entry.by_dataset, strict=True):
            estimate = replace(merit_estimate(dataset, results), spread=None, margin=None)
            does_harm = bool(results and results.standing and results.standing.does_harm)
            values[dataset_columns[dataset]] = score_value(estimate, does_harm=does_harm)
        row = Row(
            names=(method.name,),
            values=values,
            method=method,
            standing=standing,
            section=method.section,
            is_highlighted=display.highlights(method),
        )
        rows.append(row)

    columns = [column_of_ranks, merit_column, *metric_columns]
    if any(at_defaults in row.values for row in rows):
        columns.append(at_defaults)
    columns += modalities
    if has_dataset_columns:
        columns += dataset_columns.values()
    return Table(
        Caption(""),
        columns,
        rows,
        TableKind.OVERALL,
        caveats=caveats_about(overall.datasets),
        series=overall.series,
        datasets=overall.datasets,
    )


def _coverage_notes(overall: OverallRanking) -> list[Note]:
    """Return a note if the ranking is over other datasets than its suite declares."""
    if overall.is_as_declared:
        return []
    declared = format_list(overall.declared, _MOST_NAMES)
    text = f"This is not the suite's overall ranking, which is on {declared}."
    return [Note(NoteKind.RANKING, text)]


def _full_notes(overall: OverallRanking) -> list[Note]:
    """Return the notes on the methods and datasets that the full ranking leaves out."""
    texts = []
    if any(entry.standing.no_rank is NoRank.INCOMPLETE for entry in overall.entries):
        texts.append(
            "'incomplete': it has no rank until one version of it has run on every dataset that "
            "counts, and failed on none."
        )
    if any(dataset.has_other_versions for dataset in overall.datasets):
        texts.append("Where a dataset has several tables, the one with most erasers counts.")
    uncounted = [dataset.label for dataset in overall.other_datasets if dataset.has_ranks]
    if uncounted:
        texts.append(f"Left out, as the suite does not count them: {', '.join(uncounted)}.")
    unranked = [dataset.label for dataset in overall.other_datasets if not dataset.has_ranks]
    if unranked:
        texts.append(f"Left out, as they give no rank: {', '.join(unranked)}.")
    return [Note(NoteKind.RANKING, text) for text in texts]


def _summary_notes(
    overall: OverallRanking, shown: Sequence[OverallEntry], display: Display
) -> list[Note]:
    """Return the notes of a summary whose rows are the `shown` entries."""
    rule = overall.ranking.rule
    notes = []
    if rule.terms:
        formula = f" Score = {rule.formula}." if overall.budget is None else ""
        notes.append(Note(NoteKind.LEGEND, rule.terms + formula))
    notes += _coverage_notes(overall)
    notes += standing_notes(overall, display)
    for dataset in overall.datasets:
        notes += _notes_on_dataset(dataset, overall)

    reasons = {entry.standing.no_rank for entry in shown if entry.method.section is Section.MAIN}
    if NoRank.NO_RIVAL in reasons:
        text = "An eraser with no rival gets no rank. `run --against published` adds rivals."
        notes.append(Note(NoteKind.RANKING, text))
    if NoRank.OVER_BUDGET in reasons:
        notes.append(Note(NoteKind.RANKING, "'over': its leakage is above the limit on a dataset."))
    methods = [entry.method for entry in shown]
    notes += tuning_notes(overall.datasets[0].newest, methods)
    if overall.budget is None:
        notes += defaults_notes(methods)
    notes += new_class_notes(overall.series, methods)

    all_datasets = [*overall.datasets, *overall.other_datasets]
    notes += _failure_notes(all_datasets)
    all_methods = {method.label for dataset in all_datasets for method in dataset.entrants}
    left_out = [dataset.label for dataset in overall.other_datasets]
    left_out += sorted(all_methods - {method.label for method in methods})
    if left_out:
        text = f"Only in the full tables: {format_list(left_out, _MOST_NAMES)}."
        notes.append(Note(NoteKind.RANKING, text))
    return notes


def _notes_on_dataset(dataset: DatasetRanking, overall: OverallRanking) -> list[Note]:
    """Return what a summary must say about one of its datasets."""
    rule = overall.ranking.rule
    subject = dataset.newest.dataset_entry
    notes = []
    if rule.control_competes and len(overall.datasets) > 1:
        notes.append(Note(NoteKind.RANKING, _winner_and_harm(dataset), subject))
    notes += caveats_about([dataset])
    floors = (method.estimate(overall.ranking.leakage).floor or 0 for method in dataset.methods)
    if rule.hides_concept and max(floors) > HIGHEST_USEFUL_FLOOR:
        text = "Too few test rows to tell low leakage from none."
        notes.append(Note(NoteKind.CAVEAT, text, subject))
    return notes


def _winner_and_harm(dataset: DatasetRanking) -> str:
    """Name a dataset's best method, and those that do harm on it, which a mean would hide.

    A method does harm if it scores clearly below doing nothing.
    """
    standings = {
        method.name: method.standing
        for method in dataset.methods
        if method.standing and method.competes
    }
    best = max(standings, key=lambda name: standings[name].score.mean or 0)
    text = f"{best} has the highest score, {standings[best].score.mean:.2f}."
    harmful = [name for name, standing in standings.items() if standing.does_harm]
    if harmful:
        text += f" Harm: {format_list(harmful, _MOST_NAMES)}."
    return text


def _failure_notes(datasets: Sequence[DatasetRanking]) -> list[Note]:
    """Return one reason for each method that failed, or the first few and a count of the rest."""
    by_method = {}
    for dataset in datasets:
        for method in dataset.methods:
            for score in method.all_scores:
                if score.status == "failed":
                    reason = shorten(score.reason, _LONGEST_REASON)
                    by_method[method.label] = f"{method.name} failed on {dataset.label}: {reason}"
    texts = list(by_method.values())
    if len(texts) > _MOST_FAILURES:
        kept = _MOST_FAILURES - 1
        texts = [*texts[:kept], f"{len(texts) - kept} more erasers failed."]
    return [Note(NoteKind.GAP, text) for text in texts]
