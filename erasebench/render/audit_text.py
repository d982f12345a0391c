"""Word an audit as lines of text for the terminal.

A *reading* is one measured leakage, of the whole concept or of a part such as one class. Its *noise
floor* is the value that luck alone can reach.
"""

from collections.abc import Iterator

from erasebench.ranking.proof import what_is_proven
from erasebench.render.audit_comparison import comparison_lines
from erasebench.render.price import explain_price, price_text
from erasebench.results.audit import Audit, Reading, is_rising, worst_reading
from erasebench.text.wording import format_interval

_LOWER_BOUND_NOTE = (
    "No attacker found more than this; a better one might. 0 is chance, and 1 is all."
)
_TWO_BOUNDS_NOTE = "A better attacker might find more, up to the bound. 0 is chance, and 1 is all."


def audit_lines(audit: Audit) -> Iterator[str]:
    """Yield all lines of an audit: its title, the leakage, what erasure kept, and the notes."""
    _, _, n_test_rows = audit.rows
    yield (
        f"Audit of {audit.concept} ({audit.kind}), on {n_test_rows:,} test rows, under "
        f"protocol {audit.protocol}"
    )
    yield from product_lines(audit)
    if audit.whole:
        yield from _leakage_lines(audit, audit.whole)
        yield from _breakdown_lines(audit)
        yield from _subgroup_lines(audit)
    yield from _bound_lines(audit)
    yield from _retention_and_score_lines(audit)
    if audit.price:
        yield from price_text(audit.price)
        yield explain_price(audit.price)
    if audit.comparison:
        yield from comparison_lines(audit.comparison)
    for note in audit.notes:
        yield f"Warning: {note}" if note in audit.warnings else note
    if audit.whole:
        is_bounded = audit.bound and audit.bound.says_something and not audit.bound.is_of_quartiles
        yield _TWO_BOUNDS_NOTE if is_bounded else _LOWER_BOUND_NOTE


def product_lines(audit: Audit) -> list[str]:
    """Return lines for the score and its factors if it is a product of metrics, else no lines.

    Some suites score by such a product, and not by leakage and retention. The score's line is
    first.
    """
    if audit.score is None or not audit.score_factors:
        return []
    formula = " x ".join(audit.score_factors)
    lines = [f"Score ({formula}): {audit.score:.2f}{_before_erasure(audit.original_score)}"]
    for factor in audit.score_factors:
        before = _before_erasure(audit.original_measures.get(factor))
        lines.append(f"{factor}: {audit.measures[factor]:.2f}{before}")
    return lines


def format_reading(reading: Reading) -> str:
    """Return a reading's value and interval as text, or "cannot tell" if it has no value."""
    if reading.value is None:
        return "cannot tell"
    return f"{reading.value:.2f}{format_interval(reading.interval)}"


def _before_erasure(value: float | None) -> str:
    """Return the clause that states a value before erasure, or "" if there is no such value."""
    if value is None:
        return ""
    return f", from {value:.2f} before erasure"


def _leakage_lines(audit: Audit, whole: Reading) -> Iterator[str]:
    """Yield the leakage of the concept, of its attributes or dimensions, and of the whole file."""
    yield f"Leakage: {format_reading(whole)}{_before_erasure(audit.original_leakage)}"
    attributes = audit.readings_of("attribute")
    for attribute in attributes:
        yield f"  {attribute.name}: {format_reading(attribute)}"
    for combination in audit.readings_of("combination"):
        yield f"  Their combination: {format_reading(combination)}"
    if not attributes:
        for dimension, leakage in audit.leakage_parts.items():
            yield f"  {dimension}: {leakage:.2f}"
    if audit.file_reading:
        yield f"With the file's other columns: {format_reading(audit.file_reading)}"
    yield f"Best attacker: {audit.attacker}. Noise floor: {whole.floor or 0:.2f}"


def _breakdown_lines(audit: Audit) -> Iterator[str]:
    """Yield the worst class, the leakage by number of rows, and the accuracy on the surest rows."""
    worst_class = worst_reading(audit.class_readings)
    if worst_class and len(audit.class_readings) > 2:
        yield (
            f"Worst class against the rest: {worst_class.name}, at {format_reading(worst_class)}. "
            f"Its noise floor: {worst_class.floor or 0:.2f}"
        )

    curve = audit.leakage_by_rows
    if curve:
        points = [f"{leakage:.2f} with {int(n_rows):,}" for n_rows, leakage in curve.items()]
        line = f"Leakage by the attackers' labelled rows: {', '.join(points)}."
        if is_rising(list(curve.values())):
            line += " It is still rising."
        yield line

    for sureness in audit.sureness:
        subject = "The attackers"
        if sureness.attribute:
            subject = f"On {sureness.attribute}, the attackers"
        yield (
            f"{subject} are right on {sureness.accuracy:.0%} of rows, and on "
            f"{sureness.surest_accuracy:.0%} of the tenth where they are surest."
        )


def _subgroup_lines(audit: Audit) -> Iterator[str]:
    """Yield a heading and the leakage of each subgroup, if the audit has subgroups."""
    if not audit.subgroup_readings:
        return
    yield "Leakage by subgroup:"
    for subgroup in audit.subgroup_readings:
        if subgroup.value is None:
            yield f"  {subgroup.name}: cannot tell"
        else:
            yield f"  {subgroup.name}: {subgroup.value:.2f} (noise floor {subgroup.floor or 0:.2f})"


def _bound_lines(audit: Audit) -> Iterator[str]:
    """Yield the upper bounds on leakage, if any of them says something."""
    if not audit.bound or not any(bound.says_something for bound in audit.bounds):
        return
    if audit.bound.says_something:
        yield f"Upper bound: {what_is_proven(audit, audit.bound)}"
    else:
        yield "Upper bound, with 95% confidence for each:"
    for bound in audit.bounds:
        if bound.scope != "whole":
            name = bound.name or "Their combination"
            if bound.is_of_quartiles:
                name += ", by quartile"
            yield f"  {name}: {bound if bound.says_something else 'none'}"


def _retention_and_score_lines(audit: Audit) -> Iterator[str]:
    """Yield how much of the input the erasure kept, the score, and the suite's other metrics."""
    if audit.retention is not None:
        line = f"Retention: {audit.retention:.2f}{format_interval(audit.retention_interval)}"
        if audit.retention_across is not None:
            groups = "classes" if audit.classes else "groups of like values"
            line += f"; {audit.retention_within:.2f} within {groups}"
            line += f", {audit.retention_across:.2f} across"
        yield line
    if audit.recall_at_10 is not None and not audit.has_search_price:
        yield f"Recall@10 of the original neighbours: {audit.recall_at_10:.2f}"
    if audit.score is not None and not audit.score_factors:
        yield f"Score: {audit.score:.2f}"
    for name, value in audit.measures.items():
        if name not in audit.score_factors:
            yield f"{name}: {value:.2f}"
