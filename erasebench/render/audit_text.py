"""An audit as the terminal shows it."""

from collections.abc import Iterator

from erasebench.results.audit import Audit, Reading, is_rising, worst
from erasebench.text.wording import span

_BOUND = "No attacker found more than this; a better one might. 0 is chance, and 1 is all."


def audit_lines(audit: Audit) -> Iterator[str]:
    yield (
        f"Audit of {audit.concept} ({audit.kind}), on {audit.rows[-1]:,} test rows, under "
        f"protocol {audit.protocol}"
    )
    yield from product_lines(audit)
    if audit.whole:
        yield from _leakage_lines(audit, audit.whole)
    yield from _cost_lines(audit)
    for note in audit.notes:
        yield f"Warning: {note}" if note in audit.warnings else note
    if audit.whole:
        yield _BOUND


def product_lines(audit: Audit) -> list[str]:
    """Return the score and its factors, if the suite has a score of its own."""
    if audit.score is None or not audit.score_factors:
        return []
    name = f"Score ({' x '.join(audit.score_factors)})"
    lines = [f"{name}: {audit.score:.2f}{_before(audit.original_score)}"]
    for factor in audit.score_factors:
        before = _before(audit.original_measures.get(factor))
        lines.append(f"{factor}: {audit.measures[factor]:.2f}{before}")
    return lines


def figure(reading: Reading) -> str:
    """Return the value with its interval."""
    if reading.value is None:
        return "cannot tell"
    return f"{reading.value:.2f}{span(reading.interval)}"


def _before(value: float | None) -> str:
    return "" if value is None else f", from {value:.2f} before erasure"


def _leakage_lines(audit: Audit, whole: Reading) -> Iterator[str]:
    yield f"Leakage: {figure(whole)}{_before(audit.original_leakage)}"
    attributes = audit.readings_of("attribute")
    for attribute in attributes:
        yield f"  {attribute.name}: {figure(attribute)}"
    for combination in audit.readings_of("combination"):
        yield f"  Their combination: {figure(combination)}"
    if not attributes:
        yield from (f"  {name}: {value:.2f}" for name, value in audit.leakage_parts.items())
    if audit.file_reading:
        yield f"With the file's other columns: {figure(audit.file_reading)}"
    yield f"Best attacker: {audit.attacker}. Noise floor: {whole.floor or 0:.2f}"

    if len(audit.class_readings) > 2 and (worst_class := worst(audit.class_readings)):
        yield (
            f"Worst class against the rest: {worst_class.name}, at {figure(worst_class)}. Its "
            f"noise floor: {worst_class.floor or 0:.2f}"
        )
    if curve := audit.leakage_by_rows:
        points = ", ".join(f"{value:.2f} with {int(rows):,}" for rows, value in curve.items())
        rising = " It is still rising." if is_rising([*curve.values()]) else ""
        yield f"Leakage by the attackers' labelled rows: {points}.{rising}"
    for rows in audit.sureness:
        subject = f"On {rows.attribute}, the attackers" if rows.attribute else "The attackers"
        yield (
            f"{subject} are right on {rows.accuracy:.0%} of rows, and on "
            f"{rows.surest_accuracy:.0%} of the tenth where they are surest."
        )
    if audit.subgroup_readings:
        yield "Leakage by subgroup:"
    for subgroup in audit.subgroup_readings:
        if subgroup.value is None:
            yield f"  {subgroup.name}: cannot tell"
        else:
            yield f"  {subgroup.name}: {subgroup.value:.2f} (noise floor {subgroup.floor or 0:.2f})"


def _cost_lines(audit: Audit) -> Iterator[str]:
    if audit.retention is not None:
        line = f"Retention: {audit.retention:.2f}{span(audit.retention_interval)}"
        if audit.retention_across is not None:
            groups = "classes" if audit.classes else "groups of like values"
            line += f"; {audit.retention_within:.2f} within {groups}"
            line += f", {audit.retention_across:.2f} across"
        yield line
    if audit.recall_at_10 is not None:
        yield f"Recall@10 of the original neighbours: {audit.recall_at_10:.2f}"
    if audit.score is not None and not audit.score_factors:
        yield f"Score: {audit.score:.2f}"
    for name, value in audit.measures.items():
        if name not in audit.score_factors:
            yield f"{name}: {value:.2f}"
