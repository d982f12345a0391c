"""Show the second ranking: who keeps most at a leakage within the suite's *budget*.

It always goes with a table of the first ranking, on the same datasets. If any eraser qualifies, it
is a table that follows that one. If none does, or after a summary, it is a note below the first.
"""

from collections.abc import Sequence
from dataclasses import replace

from erasebench.ranking.budget import BudgetRanking
from erasebench.ranking.estimates import Estimate
from erasebench.ranking.grouping import group_by
from erasebench.ranking.overall import OverallEntry, OverallRanking
from erasebench.ranking.standings import DatasetRanking, NoRank, Section
from erasebench.render.builders.common import (
    Display,
    caveats_about,
    leakage_marks,
    protocol_legend,
    rank_column,
    rank_value,
)
from erasebench.render.builders.modalities import weighting_clause
from erasebench.render.builders.overall import short_name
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

# A sentence names at most so many erasers or datasets, and a table's note so many.
_MOST_IN_SENTENCE = 3
_MOST_IN_NOTE = 10
_WHY_LEFT_OUT = {
    NoRank.OVER_BUDGET: "Over the budget, on average or clearly in one class or range",
    NoRank.CANNOT_TELL: "Cannot tell, as their noise floor is above the budget",
}


def with_second_ranking(
    first: Table, second: BudgetRanking | None, display: Display
) -> list[Table]:
    """Return a table of the first ranking, with the second as a note or as a further table."""
    if second is None:
        return [first]
    entries = second.overall.entries if second.overall else []
    standings = {entry.method.label: entry.standing for entry in entries}
    rows = [
        replace(row, budget_standing=standings.get(row.method.label)) if row.method else row
        for row in first.rows
    ]
    first = replace(first, rows=rows)
    if second.qualified and first.kind is not TableKind.SUMMARY:
        return [first, budget_table(second, first, display)]
    note = Note(NoteKind.RANKING, budget_sentence(second))
    # LaTeX prints only the first few notes, and a summary's first explains its columns.
    position = sum(note.kind is NoteKind.LEGEND for note in first.notes)
    return [replace(first, notes=[*first.notes[:position], note, *first.notes[position:]])]


def budget_sentence(second: BudgetRanking) -> str:
    """Say in a line or two who keeps most within the budget, or why nobody is named."""
    opening = f"{budget_heading(second)}: "
    if second.overall is None:
        floor = min(second.too_noisy.values())
        return f"{opening}cannot tell, as the noise floor is {floor:.3f}."
    sections = group_by(second.qualified, lambda entry: entry.method.section)
    sentences = []
    if Section.MAIN in sections:
        sentences.append(f"{_leader_text(sections.pop(Section.MAIN))}.")
    else:
        sentences.append(_nobody_text(second, is_about_main_section=bool(sections)))
    for section, entries in sections.items():
        sentences.append(f"Ranked apart ({section}): {_leader_text(entries)}.")
    sentences += _too_noisy_texts(second)
    if second.qualified:
        sentences += _miss_texts(second, second.qualified[:1])
        sentences += [*_weak_audit_texts(second.overall), *_curve_texts(second)]
    return opening + " ".join(sentences)


def budget_heading(second: BudgetRanking) -> str:
    """Return the name of the second ranking."""
    return f"Most kept at leakage up to {second.budget:g}"


def budget_table(second: BudgetRanking, first: Table, display: Display) -> Table:
    """Return the qualified erasers and the controls, to follow the table of the first ranking."""
    overall = second.overall
    assert overall is not None
    ranking = overall.ranking
    is_mean = len(overall.datasets) > 1
    ranks = rank_column()
    retention = Column(
        "Mean retention" if is_mean else "Retention", ColumnKind.SCORE, higher_is_better=True
    )
    leakage = Column(
        "Highest leakage" if is_mean else "Leakage",
        ColumnKind.FACTOR,
        key="highest leakage" if is_mean else ranking.leakage,
        higher_is_better=False,
    )
    dataset_columns = _dataset_columns(overall) if is_mean else {}

    rows = []
    for entry in overall.entries:
        if not (entry.standing.qualifies or (entry.standing.merits and not entry.competes)):
            continue
        values: dict[Column, Value] = {
            ranks: rank_value(entry.method, entry.standing),
            retention: Number(entry.standing.score),
            leakage: Number(_highest_leakage(overall, entry), leakage_marks(entry.standing)),
        }
        for dataset, method in zip(overall.datasets, entry.by_dataset, strict=True):
            if dataset in dataset_columns and method:
                estimate = replace(method.estimate(ranking.retention), spread=None, margin=None)
                values[dataset_columns[dataset]] = Number(estimate)
        row = Row(
            names=(entry.method.name,),
            values=values,
            method=entry.method,
            standing=entry.standing,
            section=entry.method.section,
            is_highlighted=display.highlights(entry.method),
        )
        rows.append(row)

    return Table(
        _caption(second, overall, first.caption),
        [ranks, retention, leakage, *dataset_columns.values()],
        rows,
        TableKind.BUDGET if first.kind is TableKind.DATASET else TableKind.OVERALL,
        notes=_notes(second, overall),
        caveats=caveats_about(overall.datasets),
        legend=protocol_legend(overall.series, overall.datasets[0].metrics),
        series=overall.series,
        datasets=overall.datasets,
    )


def _caption(second: BudgetRanking, overall: OverallRanking, first: Caption) -> Caption:
    """Return the caption of the second ranking's table, which names that of the `first`."""
    limit = f"leakage up to {second.budget:g}"
    if len(overall.datasets) > 1:
        basis = f"By mean retention{weighting_clause(overall)}, among erasers with {limit} on all"
    else:
        basis = f"By retention, among erasers with {limit}"
    return replace(
        first,
        heading=f"{first.heading}, most kept at {limit}",
        description=f"{basis}. The attackers' figure decides who qualifies.",
        subject=f"{first.subject} at {limit}",
        basis=basis,
    )


def _dataset_columns(overall: OverallRanking) -> dict[DatasetRanking, Column]:
    """Return a column for the retention on each dataset."""
    return {
        dataset: Column(
            short_name(dataset, overall.datasets),
            ColumnKind.DATASET,
            key=f"{overall.ranking.retention}[{dataset.label}]",
        )
        for dataset in overall.datasets
    }


def _highest_leakage(overall: OverallRanking, entry: OverallEntry) -> Estimate:
    """Return a method's leakage on the dataset where it is highest, since a mean would hide it."""
    leakages = [method.estimate(overall.ranking.leakage) for method in entry.by_dataset if method]
    return replace(max(leakages, key=lambda leakage: leakage.mean or 0), spread=None)


def _notes(second: BudgetRanking, overall: OverallRanking) -> list[Note]:
    """Return the notes on the datasets and erasers that the table leaves out."""
    # What weakens a rank is a caveat, which every format prints.
    doubts = [*_too_noisy_texts(second), *_weak_audit_texts(overall), *_curve_texts(second)]
    doubts += _miss_texts(second, second.qualified)
    notes = [Note(NoteKind.CAVEAT, text) for text in doubts]
    for reason, words in _WHY_LEFT_OUT.items():
        names = [
            entry.method.name for entry in second.contenders if entry.standing.no_rank is reason
        ]
        if names:
            notes.append(Note(NoteKind.RANKING, f"{words}: {format_list(names, _MOST_IN_NOTE)}."))
    return notes


def _leader_text(entries: Sequence[OverallEntry]) -> str:
    """Name the best of one section's qualified erasers, with its retention and its ties."""
    leader, *others = entries
    evidence = "proven" if leader.standing.is_proven else "measured, not proven"
    text = f"{leader.method.name} (retention {leader.standing.score.mean:.2f}; {evidence})"
    tied = [
        other.method.name for other in others if other.method.label in leader.standing.tied_with
    ]
    if tied:
        text += f", tied with {format_list(tied, _MOST_IN_SENTENCE)}"
    return text


def _nobody_text(second: BudgetRanking, *, is_about_main_section: bool) -> str:
    """Say that no eraser qualifies, and which one comes nearest."""
    assert second.overall is not None
    text = "no eraser qualifies"
    if is_about_main_section:
        text += " without extra labels"
    if len(second.overall.datasets) > 1:
        text += " on every dataset"
    nearest = second.nearest
    if nearest is None or nearest.standing.qualifies:
        return f"{text}."
    figure = f"{second.highest_leakage(nearest):.2f}"
    if second.worst_part(nearest):
        figure += f" for {second.worst_part(nearest)}"
    if nearest.standing.no_rank is NoRank.CANNOT_TELL:
        figure += ", with a noise floor above the budget"
    return f"{text}. Nearest: {nearest.method.name}, at {figure}."


def _miss_texts(second: BudgetRanking, entries: Sequence[OverallEntry]) -> list[str]:
    """Return a warning for each of these erasers that is over budget outside the ranking."""
    texts = []
    for entry in entries:
        misses = second.misses_of(entry.method.label)
        if misses:
            places = [f"{dataset.label} ({leakage:.2f})" for dataset, leakage in misses.items()]
            where = format_list(places, _MOST_IN_NOTE)
            texts.append(f"Outside this ranking, {entry.method.name} misses the budget on {where}.")
    return texts


def _too_noisy_texts(second: BudgetRanking) -> list[str]:
    """Return a sentence on the datasets that cannot tell who meets the budget, if there are any."""
    if not second.too_noisy:
        return []
    names = format_list([dataset.label for dataset in second.too_noisy], _MOST_IN_NOTE)
    return [f"Left out, as a noise floor above {second.budget:g} cannot tell: {names}."]


def _weak_audit_texts(overall: OverallRanking) -> list[str]:
    """Return a warning if the suite left out attackers, since they might have found more."""
    if not any(dataset.newest.missing_attackers for dataset in overall.datasets):
        return []
    return ["Only some of the attackers ran, and the others may find more."]


def _curve_texts(second: BudgetRanking) -> list[str]:
    """Return a warning if a point of a trade-off curve qualifies, since it is one of many tries."""
    if not any(entry.method.label in second.curve_points for entry in second.qualified):
        return []
    count = sum(entry.method.label in second.curve_points for entry in second.contenders)
    return [
        f"Points of trade-off curves compete too, {count} in all. The best of them is picked on "
        "the scored rows, which flatters it."
    ]
