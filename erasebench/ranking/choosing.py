"""Show part of a leaderboard. Places stay those among all erasers."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from erasebench.errors import InputError, unknown_name
from erasebench.ranking.table import Row, Table
from erasebench.results.result import Entrant
from erasebench.text.entries import parse_entry


def labels_of(role: str, wanted: Collection[str], entrants: Iterable[Entrant]) -> set[str]:
    """A name stands for all its settings, and a label for one, however it is spelt."""
    entrants, found = [*entrants] if wanted else [], set()
    known = {(each.name, each.label) for each in entrants}
    for text in wanted:
        is_label = any(text in pair for pair in known)
        written = text if is_label else parse_entry(text).label
        if not (labels := {label for name, label in known if written in (name, label)}):
            stored = {each for pair in known for each in pair}
            raise InputError(f"In these results: {unknown_name(role, text, stored)}")
        found |= labels
    return found


def narrowed(table: Table, erasers: Collection[str], metrics: Collection[str]) -> Table | None:
    """With only these labels, where any are given, and the control. None if nothing is left."""
    if erasers:
        chosen = {row.label for row in table.rows if row.eraser.label in erasers}
        if not chosen:
            return None
        rows = [row for row in table.rows if row.label in chosen or _is_reference(row, table)]
        is_partial = len(rows) < len(table.rows) and any(row.standing for row in rows)
        notes = ["Places are among all erasers, also those that are not shown."] * is_partial
        table = replace(table, rows=rows, notes=[*notes, *table.notes])
    if metrics and not table.is_overall:
        whole = table.breakdown_of.label if table.breakdown_of else None
        labels = (whole or each.label.partition("[")[0] for each in table.columns)
        kept = [place for place, label in enumerate(labels) if label in metrics]
        if not kept:
            return None
        table = replace(
            table,
            columns=[table.columns[place] for place in kept],
            groups=table.groups and [table.groups[place] for place in kept],
            rows=[replace(e, figures=[e.figures[place] for place in kept]) for e in table.rows],
        )
    return table


def _is_reference(row: Row, table: Table) -> bool:
    ranking = table.sample.ranking
    return (
        row.label == ranking.control if ranking else row is table.rows[0] and row.eraser.is_control
    )
