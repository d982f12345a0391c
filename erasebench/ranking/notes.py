"""What a table's reader must know of its gaps and its mixed versions."""

from collections import defaultdict
from collections.abc import Iterable

from erasebench.ranking.grouping import grouped
from erasebench.ranking.table import Row, Table
from erasebench.results.protocols import FIXED_TEST_ROWS_SINCE
from erasebench.results.result import KEPT_AFTER, Result, Status

# Tables show two decimals.
_VISIBLE_GAP = 0.005


def table_notes(table: Table) -> list[str]:
    notes = [*(table.sample.data.notes if table.sample.data else []), *_troubles(table)]
    notes += sorted(note for row in table.rows for note in _missing_seeds(table, row))
    current = [row for row in table.rows if not row.superseded]
    entrants = {frozenset(row.scores) for row in current if not row.eraser.curve}
    swept = {frozenset(row.scores) for row in current if row.eraser.curve}
    if swept - entrants:
        seeds = ", ".join(map(str, sorted(frozenset().union(*swept))))
        notes.append(f"The seeds of the trade-off curves: {seeds}.")
    if len(entrants) > 1:
        notes.append(
            "Rows have different seeds, as when a shard is missing. A score uses only those that "
            "the control has too, and rows that share none count as tied."
        )
    notes += [*_kept_scores(table), *tuning_notes(table)]
    if any(row.superseded for row in table.rows):
        notes.append(
            "Rows marked @ are from an older revision, code or parameters, and get no place."
        )
    for column in table.columns:
        scores = [score for row in table.rows for score in row.by_seed(column.label).values()]
        # Equal hashes have equal parameters, and are far quicker to compare.
        versions = {(score.version, score.revision): score for score in scores}
        if len({score.identity for score in versions.values()}) > 1:
            notes.append(
                f"{column.label} comes from several versions of the metric. Run all cells again."
            )
    return notes


def tuning_notes(table: Table) -> list[str]:
    tunings = dict.fromkeys(row.eraser.tuning for row in table.rows if row.eraser.tuning)
    if table.sample.protocol >= FIXED_TEST_ROWS_SINCE and not table.sample.is_on_own_data:
        return [f"(tuned): {tuning}." for tuning in tunings]
    return [
        f"(tuned): {tuning}. Other seeds split afresh, so their test rows overlap those."
        for tuning in tunings
    ]


def new_class_notes(table: Table) -> list[str]:
    rules = grouped(table.rows, lambda row: row.eraser.new_class)
    return [
        f"{', '.join(row.shown for row in rows)}: a row of a new class {rule}."
        for rule, rows in rules.items()
        if rule and table.sample.withholds_class
    ]


def processor_notes(results: Iterable[Result]) -> list[str]:
    names = {str(each.environment.get("processor")) for each in results if each.status == "ok"}
    note = f"Times do not compare, since cells ran on {' and '.join(sorted(names))}."
    return [note] if len(names) > 1 else []


def control_notes(results: Iterable[Result]) -> list[str]:
    """Merged folders each bring a control, and every score is relative to the one that counts."""
    leakages = defaultdict(list)
    for result in results:
        if (ranking := result.ranking) and result.eraser.label == ranking.control:
            for score in result.scores:
                if score.label == ranking.leakage and score.value is not None:
                    leakages[result.seed].append(score.value)
    gap = max((max(each) - min(each) for each in leakages.values()), default=0)
    note = (
        f"The control is stored more than once, with leakages up to {gap:.2f} apart. The newest "
        "counts, for every row's score."
    )
    return [note] if gap >= _VISIBLE_GAP else []


def _missing_seeds(table: Table, row: Row) -> list[str]:
    counts = {column.label: len(row.by_seed(column.label)) for column in table.columns}
    return [
        f"{row.label}: only {count} of {row.seeds} seeds ran "
        f"{', '.join(metric for metric in counts if counts[metric] == count)}."
        for count in sorted(set(counts.values()) - {0, row.seeds})
    ]


def _kept_scores(table: Table) -> list[str]:
    notes = []
    for row in table.rows:
        scores = (score for scores in row.scores.values() for score in scores.values())
        if fault := next((score.rerun_fault for score in scores if score.rerun_fault), ""):
            notes.append(f"{row.label}: {KEPT_AFTER} {fault}")
    return notes


def _troubles(table: Table) -> list[str]:
    # For each outcome and reason: the metrics that it struck, by row.
    troubles: dict[tuple[Status, str], dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for row in table.rows:
        for score in (score for scores in row.scores.values() for score in scores.values()):
            if score.status != "ok":
                troubles[score.status, score.reason][row.label].add(score.label)
    return [_trouble(table, *trouble, struck) for trouble, struck in troubles.items()]


def _trouble(table: Table, status: Status, reason: str, struck: dict[str, set[str]]) -> str:
    """Name the metrics and the erasers, unless it is all of them."""
    metrics = sorted(set().union(*struck.values()))
    what = ", ".join(metrics) if len(metrics) < len(table.columns) else ""
    everyone = len(struck) == len(table.rows) > 1
    who = "" if everyone else ", ".join(row.shown for row in table.rows if row.label in struck)
    subject = " of ".join(filter(None, (what, who)))
    return f"{subject or 'All'} {status}: {reason}"
