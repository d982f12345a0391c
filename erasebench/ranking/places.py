"""Order rows by merit. Erasers that are very close, or that an interval cannot separate, tie."""

from collections import Counter
from itertools import combinations
from typing import Any

from erasebench.ranking.table import NO_RIVAL, Row, Standing, Table
from erasebench.ranking.uncertainty import average, is_clear_lead


def assign_places(table: Table) -> None:
    """Give each rival its range of places within its section, and sort the rows."""
    scored = [(row, row.standing) for row in table.rows if row.standing and row.standing.merits]
    for baseline in (standing for _, standing in scored if standing.is_baseline):
        for _, standing in scored:
            standing.score.harms = _compare(standing, baseline) < 0
    entrants = [(row, standing) for row, standing in scored if row.competes]
    sizes = Counter(row.section for row, _ in entrants)
    rivals = [(row, standing) for row, standing in entrants if not standing.left_out]
    by_row: dict[str, dict[str, int]] = {row.label: {} for row, _ in rivals}
    for (row, standing), (other, theirs) in combinations(rivals, 2):
        if other.section == row.section:
            by_row[row.label][other.label] = verdict = _compare(standing, theirs)
            by_row[other.label][row.label] = -verdict
    for row, standing in rivals:
        if sizes[row.section] == 1:
            standing.left_out = NO_RIVAL
            continue
        verdicts = by_row[row.label]
        standing.tied_with = [label for label, verdict in verdicts.items() if verdict == 0]
        best = 1 + sum(verdict < 0 for verdict in verdicts.values())
        standing.places = (best, best + len(standing.tied_with))
    table.rows.sort(key=_order)


def _compare(first: Standing, second: Standing) -> int:
    """Return 1 if the first is clearly ahead, −1 if the second is, and 0 for a tie."""
    leads = [a.lead_over(b) for a, b in zip(first.merits, second.merits, strict=True)]
    if None in leads:
        return 0
    mean, margin = average([*filter(None, leads)])
    return is_clear_lead(mean, margin) - is_clear_lead(-mean, margin)


def _order(row: Row) -> tuple[Any, ...]:
    standing = row.standing
    if point := row.eraser.curve:
        return row.section_order, row.eraser.position, point.of, point.order
    merit = sum(each.mean for each in standing.merits) if standing and standing.merits else -1.0
    if not row.competes:
        return row.section_order, 0, row.eraser.position
    return row.section_order, 1 if standing and standing.qualifies else 2, -merit
