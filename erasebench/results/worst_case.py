"""Combine two measurements of leakage on different rows, by taking the worse of each value.

A measurement has an overall value, and *details*: further values by their kind and then by name,
as in `details["class"]["female"]`. A detail may have details of its own. Its *noise floor* is the
value that luck alone can reach.
"""

from erasebench.results.result import CURVE, SUREST, Detail, Outcome

Details = dict[str, dict[str, Detail]]


def worse_leakage(first: Outcome, second: Outcome) -> Outcome:
    """Return the outcome with the higher leakage, with the worse version of each detail.

    The details are merged because a class or a range may be exposed in the outcome whose overall
    value is lower. If either outcome has no value, `second` is returned as it is.
    """
    if first.value is None or second.value is None:
        return second
    if second.value > first.value:
        return second.model_copy(update={"details": _worse_details(second.details, first.details)})
    return first.model_copy(update={"details": _worse_details(first.details, second.details)})


def _worse_details(preferred: Details, other: Details) -> Details:
    """Return all details of both arguments, and the worse one wherever both have the same one.

    A tie goes to `preferred`. The curve of leakage against the number of labelled rows is never
    mixed, and is taken from `preferred` too.
    """
    merged = other | preferred
    for kind in preferred:
        if kind == CURVE or kind not in other:
            continue
        if kind == SUREST:
            # The accuracies on all rows and on the surest rows belong together.
            merged[kind] = max(
                preferred[kind], other[kind], key=lambda accuracies: accuracies["surest"].value
            )
            continue
        merged[kind] = other[kind] | preferred[kind]
        for name, detail in preferred[kind].items():
            if name in other[kind]:
                merged[kind][name] = _worse_detail(detail, other[kind][name])
    return merged


def _worse_detail(first: Detail, second: Detail) -> Detail:
    """Return the more severe of two details, with the details of both merged into it."""
    worse, better = sorted((first, second), key=_severity, reverse=True)
    return worse.model_copy(update={"details": _worse_details(worse.details, better.details)})


def _severity(detail: Detail) -> tuple[bool, float]:
    """Return a sort key by which a detail above its noise floor is worse than any that is not."""
    return detail.value > (detail.floor or 0), detail.value
