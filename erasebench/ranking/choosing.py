"""Show part of a leaderboard. Places stay those among all erasers."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from erasebench.errors import InputError, unknown_name
from erasebench.ranking.grouping import grouped
from erasebench.ranking.table import Row, Table
from erasebench.results.result import PART_JOINT, Entrant, Result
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


def chosen_results(
    results: Sequence[Result], suite: str | None, profile: str | None, datasets: Sequence[str]
) -> list[Result]:
    """A finder keeps its scores on these datasets, wherever it was trained."""
    for key, wanted in {"suite": suite, "profile": profile}.items():
        if wanted and wanted not in (known := {getattr(each, key) for each in results}):
            raise InputError(f"In these results: {unknown_name(key, wanted, known)}")
        results = [each for each in results if wanted in (None, getattr(each, key))]
    if not (labels := labels_of("dataset", datasets, (each.dataset for each in results))):
        return [*results]
    findings = (each.finding for each in results if each.dataset.label in labels)
    tests = tuple({each.dataset + PART_JOINT for each in findings if each})
    kept = (_tested_on(each, tests) if each.finding else each for each in results)
    return [
        e
        for e in kept
        if e.dataset.label in labels or (e.finding and any(s.parts or s.gaps for s in e.scores))
    ]


def _tested_on(result: Result, tests: tuple[str, ...]) -> Result:
    def kept(parts: Mapping[str, Any]) -> dict[str, Any]:
        return {name: each for name, each in parts.items() if name.startswith(tests)}

    scores = [
        e.model_copy(update={"parts": kept(e.parts), "gaps": kept(e.gaps)}) for e in result.scores
    ]
    return result.model_copy(update={"scores": scores})


def one_for_each_dataset(tables: Sequence[Table]) -> list[Table]:
    """Of several versions of the data: that with a marked row, then most rows, then the newest."""

    def merit(table: Table) -> tuple[bool, int, str]:
        return any(row.is_marked for row in table.rows), len(table.rows), table.sample.finished

    found = []
    for versions in grouped(tables, lambda table: table.subject).values():
        best = max(versions, key=merit)
        found.append(replace(best, has_other_versions=len(versions) > 1))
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
        if not kept or (
            table.groups and all(e.figures[n].mean is None for e in table.rows for n in kept)
        ):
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
