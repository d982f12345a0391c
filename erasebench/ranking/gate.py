"""What an audit allows one to say: its warnings, and whether leakage is within a limit."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from erasebench.ranking.readings import deciding
from erasebench.ranking.standings import HIGHEST_USEFUL_FLOOR
from erasebench.results.audit import Audit, Reading, Sureness
from erasebench.text.wording import listed, span

# A class or subgroup stands out if it leaks this much more than the average.
_STANDS_OUT = 0.15
# The surest rows stand out at this gain in accuracy. A shift of Gaussian classes gives up to 0.2.
_FAR_SURER = 0.25
_PLURALS = {"attribute": "attributes", "class": "classes", "subgroup": "subgroups"}
_IN_WORDS = {"pass": "is met", "fail": "is not met", "cannot tell": "cannot be checked"}


@dataclass(frozen=True)
class Verdict:
    """Its fields are keys of `audit --json`. Without a limit, all three are None."""

    verdict: Literal["pass", "fail", "cannot tell"] | None = None
    limit: float | None = None
    reason: str | None = None

    @property
    def exit_status(self) -> int:
        return {None: 0, "pass": 0, "fail": 1, "cannot tell": 2}[self.verdict]

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        if self.verdict is None:
            return "No limit on leakage was set, so there is no verdict."
        return f"The limit of {self.limit:g} {_IN_WORDS[self.verdict]}. {self.reason}"


def judge(audit: Audit, limit: float | None) -> Verdict:
    """Pass only if the rows show that no reading is above the limit."""
    if limit is None:
        return Verdict()
    if audit.whole is None:
        reason = " ".join(["No leakage could be measured.", *audit.notes])
        return Verdict("cannot tell", limit, reason)

    obstacles = _obstacles(audit)
    readings = [*filter(audit.is_handed_on, audit.readings)]
    # A figure that luck can explain convicts nobody. It is dealt with below, as a doubt.
    highest = deciding([each for each in readings if each.is_beyond_luck])
    if highest and highest.leakage > limit:
        reasons = [f"{described(highest)}, above the limit of {limit:g}."]
        reasons += [*_exposed_ranges(audit), *obstacles, *_telling_columns(audit)]
        return Verdict("fail", limit, " ".join(reasons))

    for rows in _exposed_rows(audit):
        if (rows.surest_accuracy - rows.chance) / (1 - rows.chance) > limit:
            obstacles.append(_plain_in_some_rows(audit, rows))
    unsure = max(filter(_must_be_ruled_out, readings), key=_reach)
    if _reach(unsure) > limit:
        obstacles.append(
            f"{described(unsure)}, with a noise floor of {unsure.floor or 0:.2f}, so it may be "
            f"above the limit of {limit:g}. Give more labelled rows."
        )
    if obstacles:
        return Verdict("cannot tell", limit, " ".join(obstacles))
    highest = deciding(readings) or audit.whole
    reason = f"{described(highest)}, and attackers with {audit.labelled_rows:,} labelled rows"
    return Verdict("pass", limit, f"{reason} found no more.")


def warnings_for(audit: Audit) -> list[str]:
    """Return the reasons why the leakage alone may mislead, whatever the limit."""
    warnings = _obstacles(audit)
    if audit.whole is None:
        return warnings
    if (audit.whole.floor or 0) > max(HIGHEST_USEFUL_FLOOR, audit.whole.leakage / 2):
        warnings.append("The test set is too small to tell low leakage from none.")
    for scope in ("class", "subgroup"):
        parts = [each for each in audit.readings_of(scope) if each.is_beyond_luck]
        high = [each for each in parts if each.leakage > audit.whole.leakage + _STANDS_OUT]
        if high:
            highest, *others = sorted(high, key=lambda each: -each.leakage)
            warning = f"The average hides a {scope}. {described(highest)}."
            if others:
                warning += f" These stand out too: {listed([repr(e.name) for e in others])}."
            warnings.append(warning)
    warnings += [_plain_in_some_rows(audit, rows) for rows in _exposed_rows(audit)]
    return [*warnings, *_exposed_ranges(audit), *_telling_columns(audit)]


def subject_of(reading: Reading) -> str:
    """Name what a reading is of, as in "the class 'Black' of race"."""
    subject = {
        "whole": "the vectors",
        "attribute": reading.name,
        "combination": "the attributes' combination",
        "range": f"the {reading.name}",
        "file": "the whole file",
    }.get(reading.scope, f"the {reading.scope} {reading.name!r}")
    if reading.attribute:
        subject += f" of {reading.attribute}"
    if reading.is_of_file:
        subject += ", from the whole file,"
    return subject


def described(reading: Reading) -> str:
    subject = "Leakage" if reading.scope == "whole" else f"The leakage of {subject_of(reading)}"
    return f"{subject} is {reading.leakage:.3f}{span(reading.interval)}"


def _must_be_ruled_out(reading: Reading) -> bool:
    """Tails are too small, and columns too many, to ask that each be shown to be safe."""
    if reading.scope == "column":
        return reading.is_clear
    return reading.scope != "range" or reading.is_beyond_luck


def _reach(reading: Reading) -> float:
    """Leakage below the floor cannot be seen, and so cannot be ruled out."""
    return min(max(reading.leakage + (reading.margin or 0), reading.floor or 0), 1)


def _obstacles(audit: Audit) -> list[str]:
    """Return what keeps any limit from being met."""
    obstacles = [*audit.doubts]
    for scope, plural in _PLURALS.items():
        unmeasured = [each for each in audit.readings if each.scope == scope and each.value is None]
        if unmeasured:
            names = listed([*dict.fromkeys(each.name for each in unmeasured)])
            obstacles.append(
                f"Too few test rows, or only one value of the concept, are in these {plural}: "
                f"{names}."
            )
    return obstacles


def _telling_columns(audit: Audit) -> list[str]:
    columns = [*filter(audit.is_handed_on, audit.leaking_columns)]
    if not columns:
        return []
    figures = listed([f"{each.name} ({each.leakage:.2f})" for each in columns], 40)
    return [
        f"These columns are not erased, and give the concept away: {figures}. Hand on a file "
        "without them, as `apply` writes unless it has --keep; or, if they hold categories, fit "
        "with --encode-categories."
    ]


def _exposed_ranges(audit: Audit) -> list[str]:
    exposed = [each for each in audit.readings_of("range") if each.is_beyond_luck]
    if not exposed:
        return []
    exposed.sort(key=lambda each: -each.leakage)
    figures = listed([f"{subject_of(each)} at {each.leakage:.2f}" for each in exposed])
    return [f"Some rows are exposed by their values, since an attacker can pick out {figures}."]


def _exposed_rows(audit: Audit) -> list[Sureness]:
    return [
        rows
        for rows in audit.sureness
        if rows.surest_accuracy > max(rows.accuracy + _FAR_SURER + rows.margin / 2, rows.floor)
    ]


def _plain_in_some_rows(audit: Audit, rows: Sureness) -> str:
    subject = f"The attribute {rows.attribute}" if rows.attribute else "The concept"
    text = (
        f"{subject} is plain in some rows: an attacker is right on {rows.surest_accuracy:.0%} of "
        f"the tenth where it is surest, and on {rows.accuracy:.0%} of all."
    )
    return text if audit.readings_of("subgroup") else f"{text} --by COL can show which."
