"""The worse of two leakages that were measured on different rows, figure by figure."""

from erasebench.results.result import CURVE, SUREST, Detail, Outcome

Details = dict[str, dict[str, Detail]]


def worse_leakage(first: Outcome, second: Outcome) -> Outcome:
    """Return the higher one, with the worse of each detail.

    A class or a range may be exposed in the one whose average is lower.
    """
    if second.value is None or first.value is None:
        return second
    higher, lower = (second, first) if second.value > first.value else (first, second)
    return higher.model_copy(update={"details": _worse_details(higher.details, lower.details)})


def _worse_details(preferred: Details, other: Details) -> Details:
    worse = other | preferred
    for kind in preferred.keys() & other.keys() - {CURVE}:
        ours, theirs = preferred[kind], other[kind]
        if kind == SUREST:  # Its figures belong together.
            worse[kind] = max(ours, theirs, key=lambda found: found["surest"].value)
        else:
            shared = {name: _worse(ours[name], theirs[name]) for name in ours if name in theirs}
            worse[kind] = theirs | ours | shared
    return worse


def _worse(first: Detail, second: Detail) -> Detail:
    def severity(detail: Detail) -> tuple[bool, float]:
        return detail.value > (detail.floor or 0), detail.value

    worse, better = sorted((first, second), key=severity, reverse=True)
    return worse.model_copy(update={"details": _worse_details(worse.details, better.details)})
