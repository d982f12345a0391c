"""Decide whether an audit shows that leakage is within a limit, and word its warnings.

An audit holds *readings*: the leakage of the whole concept, and of parts such as one class, one
subgroup or one of the file's other columns. Each has a 95% interval and a *noise floor*, which is
the value that luck alone can reach. A wrong "pass" is the worst mistake that this module can make,
so every doubt leads to "cannot tell".

An audit may also hold a *bound*, which no attacker can exceed. If a proof is asked for, the bound
takes the place of the intervals of the readings that it covers. All other rules stay.
"""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, Literal

from erasebench.ranking import proof
from erasebench.ranking.readings import deciding_reading
from erasebench.ranking.standings import HIGHEST_USEFUL_FLOOR
from erasebench.results.audit import Audit, Reading, Scope, Sureness
from erasebench.text.wording import format_interval, format_list

# A class or subgroup stands out if it leaks this much more than the average.
_LEAKAGE_THAT_STANDS_OUT = 0.15
# The rows on which an attacker is surest stand out if its accuracy is this much higher there. Two
# Gaussian classes that differ only in their means give a gain of up to 0.2.
_ACCURACY_GAIN_THAT_STANDS_OUT = 0.25
_MOST_LISTED_COLUMNS = 40

_PLURALS = {"attribute": "attributes", "class": "classes", "subgroup": "subgroups"}
_VERDICT_PHRASES = {"pass": "is met", "fail": "is not met", "cannot tell": "cannot be checked"}
_EXIT_STATUSES = {None: 0, "pass": 0, "fail": 1, "cannot tell": 2}


@dataclass(frozen=True)
class Verdict:
    """Whether an audit meets a limit on leakage, and why.

    The fields are keys of `audit --json`. If no limit was set, all of them are None.
    """

    verdict: Literal["pass", "fail", "cannot tell"] | None = None
    limit: float | None = None
    reason: str | None = None
    #: Whether the limit was to be met by what attackers find, or by an upper bound.
    basis: Literal["attackers", "proof"] | None = None

    @property
    def exit_status(self) -> int:
        """The command's exit status: 1 for "fail", 2 for "cannot tell", and otherwise 0."""
        return _EXIT_STATUSES[self.verdict]

    def as_dict(self) -> dict[str, Any]:
        """Return the fields by name."""
        return asdict(self)

    def __str__(self) -> str:
        if self.verdict is None:
            return "No limit on leakage was set, so there is no verdict."
        return f"The limit of {self.limit:g} {_VERDICT_PHRASES[self.verdict]}. {self.reason}"


def judge(audit: Audit, limit: float | None, *, prove: bool = False) -> Verdict:
    """Return the verdict on an audit under a limit on leakage, or an empty one without a limit.

    It is "fail" if a reading that luck cannot explain is above the limit. It is "pass" only if the
    test rows show that no reading is above the limit. Anything in between is "cannot tell".
    With `prove`, a pass also needs the audit's upper bound to be within the limit.
    """
    if limit is None:
        return Verdict()
    basis: Literal["attackers", "proof"] = "proof" if prove else "attackers"
    if audit.whole is None:
        reason = " ".join(["No leakage could be measured.", *audit.notes])
        return Verdict("cannot tell", limit, reason, basis)

    # A column that the erased file will not hold cannot leak.
    readings = [reading for reading in audit.readings if audit.is_handed_on(reading)]
    # A reading that luck can explain does not fail the audit. It may still keep it from passing.
    highest = deciding_reading([reading for reading in readings if reading.is_beyond_luck])
    if highest and highest.leakage > limit:
        reasons = [
            f"{_describe(highest)}, above the limit of {limit:g}.",
            *_exposed_range_warnings(audit),
            *_obstacles_to_any_limit(audit),
            *_leaking_column_warnings(audit),
        ]
        return Verdict("fail", limit, " ".join(reasons), basis)

    obstacles = _obstacles_to_any_limit(audit)
    if prove:
        obstacles += proof.obstacles_to_proof(audit, limit)
        readings = [reading for reading in readings if not proof.is_covered(audit, reading)]
    obstacles += _obstacles_to_limit(audit, readings, limit)
    if obstacles:
        return Verdict("cannot tell", limit, " ".join(obstacles), basis)

    if prove and audit.bound:
        reasons = [
            proof.what_is_proven(audit, audit.bound),
            *proof.what_is_only_measured(audit),
            proof.ASSUMPTION,
        ]
        return Verdict("pass", limit, " ".join(reasons), basis)
    highest = deciding_reading(readings) or audit.whole
    reason = (
        f"{_describe(highest)}, and attackers with {audit.labelled_rows:,} labelled rows found no "
        "more."
    )
    return Verdict("pass", limit, reason, basis)


def warnings_for(audit: Audit) -> list[str]:
    """Return the reasons why an audit's overall leakage may mislead, whatever the limit."""
    warnings = _obstacles_to_any_limit(audit)
    whole = audit.whole
    if whole is None:
        return warnings
    # A high floor is no worry if the leakage is at least twice as high, and so plainly real.
    if (whole.floor or 0) > max(HIGHEST_USEFUL_FLOOR, whole.leakage / 2):
        warnings.append("The test set is too small to tell low leakage from none.")
    warnings += _hidden_part_warnings(audit, "class", whole.leakage)
    warnings += _hidden_part_warnings(audit, "subgroup", whole.leakage)
    for sureness in audit.sureness:
        if _surest_rows_stand_out(sureness):
            warnings.append(_surest_rows_warning(audit, sureness))
    warnings += _exposed_range_warnings(audit)
    warnings += _leaking_column_warnings(audit)
    return warnings


def subject_of(reading: Reading) -> str:
    """Return the words for what a reading measures, as in "the class 'Black' of race"."""
    subjects = {
        "whole": "the vectors",
        "attribute": reading.name,
        "combination": "the attributes' combination",
        "range": f"the {reading.name}",
        "file": "the whole file",
    }
    subject = subjects.get(reading.scope, f"the {reading.scope} {reading.name!r}")
    if reading.attribute:
        subject += f" of {reading.attribute}"
    if reading.is_of_file:
        subject += ", from the whole file,"
    return subject


def _describe(reading: Reading) -> str:
    """Return a clause that states a reading's subject, its leakage and its interval."""
    subject = "Leakage" if reading.scope == "whole" else f"The leakage of {subject_of(reading)}"
    return f"{subject} is {reading.leakage:.3f}{format_interval(reading.interval)}"


def _obstacles_to_any_limit(audit: Audit) -> list[str]:
    """Return the reasons why the audit cannot pass, however high the limit is.

    These are the warnings that the audit itself lists as `doubts`, and the attributes, classes and
    subgroups whose leakage could not be measured.
    """
    obstacles = list(audit.doubts)
    for scope, plural in _PLURALS.items():
        unmeasured = [
            reading.name
            for reading in audit.readings
            if reading.scope == scope and reading.value is None
        ]
        if unmeasured:
            distinct_names = list(dict.fromkeys(unmeasured))
            obstacles.append(
                f"Too few test rows, or only one value of the concept, are in these {plural}: "
                f"{format_list(distinct_names)}."
            )
    return obstacles


def _obstacles_to_limit(audit: Audit, readings: Iterable[Reading], limit: float) -> list[str]:
    """Return the reasons why leakage may be above this limit, although no reading shows that."""
    obstacles = []
    for sureness in audit.sureness:
        if _surest_rows_stand_out(sureness) and _leakage_of_surest_rows(sureness) > limit:
            obstacles.append(_surest_rows_warning(audit, sureness))

    checked_readings = [reading for reading in readings if must_be_shown_safe(reading)]
    riskiest = max(checked_readings, key=_highest_plausible_leakage, default=None)
    if riskiest and _highest_plausible_leakage(riskiest) > limit:
        obstacles.append(
            f"{_describe(riskiest)}, with a noise floor of {riskiest.floor or 0:.2f}, so it may be "
            f"above the limit of {limit:g}. Give more labelled rows."
        )
    return obstacles


def must_be_shown_safe(reading: Reading) -> bool:
    """Return whether a pass requires this reading's interval and floor to be within the limit.

    A range of a numeric concept, such as its top 1%, has too few rows to show that it is safe, and
    a file has too many columns. So a range or a column counts only if it was found to leak.
    """
    if reading.scope == "column":
        return reading.is_clear
    if reading.scope == "range":
        return reading.is_beyond_luck
    return True


def _highest_plausible_leakage(reading: Reading) -> float:
    """Return the top of a reading's interval, or its noise floor if that is higher.

    Leakage below the floor cannot be seen, and so it cannot be ruled out.
    """
    top_of_interval = reading.leakage + (reading.margin or 0)
    return min(max(top_of_interval, reading.floor or 0), 1)


def _surest_rows_stand_out(sureness: Sureness) -> bool:
    """Return whether an attacker is far more accurate on its surest rows, and beyond luck.

    Its surest rows are the tenth of the test rows on which it is most confident.
    """
    far_above_average = sureness.accuracy + _ACCURACY_GAIN_THAT_STANDS_OUT + sureness.margin / 2
    return sureness.surest_accuracy > max(far_above_average, sureness.floor)


def _leakage_of_surest_rows(sureness: Sureness) -> float:
    """Return the accuracy on the surest rows as a leakage, which is 0 at chance and 1 at best."""
    return (sureness.surest_accuracy - sureness.chance) / (1 - sureness.chance)


def _surest_rows_warning(audit: Audit, sureness: Sureness) -> str:
    """Return the warning that some rows give the concept away far more than the average does."""
    subject = f"The attribute {sureness.attribute}" if sureness.attribute else "The concept"
    warning = (
        f"{subject} is plain in some rows: an attacker is right on {sureness.surest_accuracy:.0%} "
        f"of the tenth where it is surest, and on {sureness.accuracy:.0%} of all."
    )
    if not audit.readings_of("subgroup"):
        warning += " --by COL can show which."
    return warning


def _hidden_part_warnings(audit: Audit, scope: Scope, average_leakage: float) -> list[str]:
    """Return one warning if any class or subgroup leaks far more than the average, else none."""
    parts = [
        part
        for part in audit.readings_of(scope)
        if part.is_beyond_luck and part.leakage > average_leakage + _LEAKAGE_THAT_STANDS_OUT
    ]
    if not parts:
        return []
    highest, *others = sorted(parts, key=lambda part: -part.leakage)
    warning = f"The average hides a {scope}. {_describe(highest)}."
    if others:
        warning += f" These stand out too: {format_list([repr(part.name) for part in others])}."
    return [warning]


def _exposed_range_warnings(audit: Audit) -> list[str]:
    """Return one warning if attackers can pick out a range of a numeric concept, else none."""
    exposed = [reading for reading in audit.readings_of("range") if reading.is_beyond_luck]
    if not exposed:
        return []
    exposed.sort(key=lambda reading: -reading.leakage)
    ranges = format_list([f"{subject_of(reading)} at {reading.leakage:.2f}" for reading in exposed])
    return [f"Some rows are exposed by their values, since an attacker can pick out {ranges}."]


def _leaking_column_warnings(audit: Audit) -> list[str]:
    """Return one warning if any column of the erased file gives the concept away, else none."""
    columns = [column for column in audit.leaking_columns if audit.is_handed_on(column)]
    if not columns:
        return []
    names = [f"{column.name} ({column.leakage:.2f})" for column in columns]
    return [
        "These columns are not erased, and give the concept away: "
        f"{format_list(names, _MOST_LISTED_COLUMNS)}. Hand on a file without them, as `apply` "
        "writes unless it has --keep; or, if they hold categories, fit with --encode-categories."
    ]
