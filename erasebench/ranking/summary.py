"""One ranking for a whole run: as many erasers as possible, on the datasets that they all ran."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from statistics import fmean
from textwrap import shorten

from erasebench.ranking.notes import new_class_notes, tuning_notes
from erasebench.ranking.overall import combined, failed_labels, merited, ranked_tables
from erasebench.ranking.standings import HIGHEST_USEFUL_FLOOR
from erasebench.ranking.table import NO_RIVAL, Caption, Figure, Row, Standing, Table
from erasebench.text.wording import listed

_TERMS = (
    "Leakage is how much of the concept attackers still read, and is no proof of erasure. "
    "Retention is how well neighbours survive."
)
_SCORE = " Score = share of leakage removed x retention."


def summary_table(tables: Sequence[Table], marked: Collection[str] = ()) -> Table | None:
    """From the datasets' tables of one series. Datasets that a `marked` eraser lacks are left."""
    shared, failed = shared_tables(tables, marked), failed_labels(tables)
    if not shared:
        return None
    table = combined(shared, failed)
    table.rows = [row for row in table.rows if _has_score(row) or row.label in failed]
    for row in (each for each in table.rows if each.label in failed):
        row.standing = Standing(Figure("failed"), left_out="failed")
    table.rows.sort(key=lambda row: row.controls_last)
    _add_means(table, shared)

    names = listed([each.subject.removesuffix(table.mark) for each in shared])
    title = f"Ranking by {table.product.formula if table.product else 'the audit'} on {names}"
    title += table.mark
    merit = "score" if table.budget is None else f"retention, at leakage up to {table.budget:g}"
    table.caption = Caption(
        f"ranking{table.mark}",
        title,
        f"By {'mean ' * (len(shared) > 1)}{merit}, with 95% intervals; a range of places is a tie",
    )
    terms = _TERMS + _SCORE * (table.budget is None)
    table.notes = [*([] if table.product else [terms]), *_notes(table, tables, shared)]
    return table


def shared_tables(tables: Sequence[Table], marked: Collection[str] = ()) -> list[Table]:
    """The one on which most erasers ran, and those on which they all ran too."""
    ranked, failed = ranked_tables(tables), failed_labels(tables)
    if not ranked:
        return []

    def entrants(table: Table) -> set[str]:
        return {row.label for row in table.rows if merited(row)} - failed

    def rivals(table: Table) -> set[str]:
        return entrants(table) & {row.label for row in table.rows if not row.section}

    most = max(len(entrants(each) & {*marked}) for each in ranked)
    usable = [each for each in ranked if len(entrants(each) & {*marked}) == most]
    fullest = max(usable, key=lambda each: len(rivals(each)))
    wanted = rivals(fullest) | (entrants(fullest) & {*marked})
    return [each for each in usable if wanted <= entrants(each)]


def without_last(table: Table, count: int) -> Table:
    """Leave out so many rows from the end of the main ranking, and say so."""
    plain = [e for e in table.rows if not (e.section or e.is_marked or e.eraser.is_control)]
    dropped = {row.label for row in plain[3:][-count:]}
    note = f"{len(dropped)} lower rows are not shown. --details has all."
    rows = [row for row in table.rows if row.label not in dropped]
    return replace(table, rows=rows, notes=[note, *table.notes]) if dropped else table


def _has_score(row: Row) -> bool:
    return bool(row.standing and row.standing.merits)


def _add_means(table: Table, shared: Sequence[Table]) -> None:
    """The score's factors go before the datasets' columns, or in place of a single one."""
    ranking, kept = shared[0].ranking, len(shared) if len(shared) > 1 else 0
    assert ranking is not None
    # Within a budget, retention is the first column already.
    metrics = ranking.factors[: None if table.budget is None else 1]
    measured = set.intersection(*({column.label for column in each.columns} for each in shared))
    metrics += tuple(each for each in ranking.beside if each in measured)
    columns = [next(e for e in shared[0].columns if e.label == metric) for metric in metrics]
    table.columns = [*columns, *table.columns[:kept]]
    for row in table.rows:
        pairs = [(each, e) for each in shared for e in each.rows if e.label == row.label]
        means = [
            _mean([each.figure(e, metric) for each, e in pairs])
            if _has_score(row)
            else Figure("failed")
            for metric in metrics
        ]
        row.figures = [*means, *row.figures[:kept]]


def _mean(figures: Sequence[Figure]) -> Figure:
    gap = next((each for each in figures if each.mean is None), None)
    return gap or Figure("ok", fmean(each.mean or 0 for each in figures))


def _notes(table: Table, tables: Sequence[Table], shared: Sequence[Table]) -> list[str]:
    notes, shown = [], {row.label for row in table.rows}
    for each in shared:
        assert each.ranking is not None
        floor = max(each.figure(row, each.ranking.leakage).floor or 0 for row in each.rows)
        small = ["Too few test rows to tell low leakage from none."] * (
            floor > HIGHEST_USEFUL_FLOOR and not table.product
        )
        outcome = _outcome(each) if table.product and len(shared) > 1 else []
        if said := [*outcome, *each.caveats, *small]:
            notes.append(f"{each.subject.removesuffix(table.mark)}: {' '.join(said)}")
    left_out = {row.standing.left_out for row in table.rows if row.standing and not row.section}
    if NO_RIVAL in left_out:
        notes.append(
            "An eraser with no rival gets no place. `run --against published` adds rivals."
        )
    if "over" in left_out:
        notes.append("'over': its leakage is above the limit on a dataset.")
    notes += [*tuning_notes(table), *new_class_notes(table), *_failures(tables)]
    rows = (row for each in tables if each.sample.data for row in each.rows)
    erasers = {e.label for e in rows if not (e.eraser.curve or e.superseded)} - shown
    datasets = {each.sample.dataset.label: None for each in tables if each.sample.data}
    others = [e for e in datasets if e not in {each.sample.dataset.label for each in shared}]
    if left := [*others, *sorted(erasers)]:
        notes.append(f"Only in the full tables: {listed(left, 10)}.")
    return notes


def _outcome(table: Table) -> list[str]:
    """A mean would hide that an eraser helps on one dataset, and ruins another."""
    scores = {e.shown: e.standing.score for e in table.rows if e.standing and e.competes}
    best = max(scores, key=lambda name: scores[name].mean or 0)
    harmful = [name for name, score in scores.items() if score.harms]
    return [
        f"{best} has the highest score, {scores[best].mean:.2f}.",
        *[f"Harm: {listed(harmful, 10)}."] * bool(harmful),
    ]


def _failures(tables: Sequence[Table]) -> list[str]:
    reasons = {
        row.label: f"{row.shown} failed on {each.subject}: {shorten(score.reason, 200)}"
        for each in tables
        for row in each.rows
        for scores in row.scores.values()
        for score in scores.values()
        if score.status == "failed"
    }
    notes = [*reasons.values()]
    return notes if len(notes) <= 3 else [*notes[:2], f"{len(notes) - 2} more erasers failed."]
