"""Say what an audit's upper bound proves, what it leaves out, and why it misses a limit.

A *bound* holds against every attacker. It is the leakage that was *counted* on the test rows, plus
a *slack* for their being only a sample. A *reading* is a leakage that attackers measured, of the
whole concept or of a part such as one class.
"""

from erasebench.results.audit import Audit, Reading, Scope
from erasebench.results.bound import Bound
from erasebench.text.wording import format_list, round_up_to_two_digits

ASSUMPTION = (
    "The proof is for new rows like the test rows, and needs test rows that had no part in "
    "fitting or choosing the eraser."
)
_UNPROVEN_PARTS: dict[Scope, str] = {
    "class": "single classes",
    "subgroup": "subgroups",
    "range": "ranges of values",
    "column": "the file's other columns",
    "file": "the file's other columns",
}


def is_covered(audit: Audit, reading: Reading) -> bool:
    """Return whether one of the audit's bounds is a bound on the very thing that was read."""
    return not reading.is_of_file and any(
        (bound.scope, bound.name) == (reading.scope, reading.name) and not bound.is_of_quartiles
        for bound in audit.bounds
    )


def what_is_proven(audit: Audit, bound: Bound) -> str:
    """Return the sentence that states the bound of the whole concept."""
    if not bound.is_of_quartiles:
        subject = "the leakage"
        if audit.attribute_bounds:
            subject = "the leakage of each attribute, and of their combination,"
    elif audit.attribute_bounds:
        subject = "the leakage of each attribute (for a number, of its quartile)"
    elif audit.kind == "vector":
        subject = "the leakage of each dimension's quartile"
    else:
        subject = "the leakage of the number's quartile"
    return f"It is proven, with 95% confidence, that {subject} is at most {bound} for any attacker."


def unproven_parts(audit: Audit) -> list[str]:
    """Return words for each sort of reading that the audit's bounds do not cover."""
    parts = [
        bound.name or "the attributes' combination"
        for bound in audit.bounds
        if bound.scope != "whole" and not bound.says_something
    ]
    if any(bound.is_of_quartiles for bound in audit.bounds):
        parts.append("a number's exact value (R²)")
    for reading in audit.readings:
        if reading.scope in _UNPROVEN_PARTS and audit.is_handed_on(reading):
            parts.append(_UNPROVEN_PARTS[reading.scope])
    return list(dict.fromkeys(parts))


def what_is_only_measured(audit: Audit) -> list[str]:
    """Return one sentence on the readings that no bound covers, or none if all are covered."""
    parts = unproven_parts(audit)
    return [f"Not proven, but only measured by attackers: {format_list(parts)}."] if parts else []


def obstacles_to_proof(audit: Audit, limit: float) -> list[str]:
    """Return the reasons why the audit's bound does not meet a limit, with what may help."""
    bound = audit.bound
    if bound is None:
        return ["The audit holds no bound on leakage, so nothing is proven."]
    if bound.value <= limit:
        return []

    if bound.says_something:
        reasons = [
            f"The proven bound{_part_named(audit, bound)} is {bound}, above the limit of "
            f"{limit:g}: {bound.counted:.3f} was counted in {bound.source}, and {bound.slack:.3f} "
            "is slack for so few rows."
        ]
    else:
        reasons = [
            f"Nothing is proven: {bound.source}. A proof needs an eraser whose output takes only "
            "a few distinct values, and many new test rows for each."
        ]
    return reasons + _advice_on_rows(audit, bound, limit)


def _part_named(audit: Audit, whole: Bound) -> str:
    """Return words such as " of sex" for the part with the highest bound, if there are parts."""
    for bound in audit.bounds:
        if bound.scope != "whole" and bound.value == whole.value:
            return f" of {bound.name or 'the combination'}"
    return ""


def _advice_on_rows(audit: Audit, bound: Bound, limit: float) -> list[str]:
    """Return one sentence on how many test rows a proof needs, or none if rows are not lacking."""
    if limit == 0:
        return ["No number of rows can prove a leakage of exactly 0."]
    # Each attribute, and their combination, must come within the limit.
    growths = [part.growth_needed(limit) for part in audit.bounds]
    if None not in growths:
        rows = _rows_text(audit, max(growth or 0 for growth in growths))
        return [f"If the counts stay as they are, a proof needs about {rows}."]
    slack = max(part.slack for part in audit.bounds)
    if slack > limit:
        rows = _rows_text(audit, (slack / limit) ** 2)
        return [f"The slack alone is {slack:.3f}, so any proof of this limit needs over {rows}."]
    if bound.says_something:
        return ["Erase more, or use fewer distinct outputs."]
    return []


def _rows_text(audit: Audit, growth: float) -> str:
    """Return words for `growth` times the audit's test rows, rounded up to two digits."""
    _, _, n_test_rows = audit.rows
    needed = round_up_to_two_digits(n_test_rows * growth)
    return f"{needed:,} test rows in place of {n_test_rows:,}"
