"""What an audit's figures allow one to say: its warnings, and whether leakage is within a limit."""

from dataclasses import dataclass, field
from typing import NamedTuple

from erasebench.ranking.standings import HIGHEST_USEFUL_FLOOR
from erasebench.ranking.uncertainty import Sampled
from erasebench.results.audit import span
from erasebench.results.result import CLASSES, SUBGROUPS, SUREST, Detail, Outcome
from erasebench.text.wording import listed

_CHANCE_RETENTION = 0.03
# A class or subgroup stands out if it leaks this much more than the average.
_STANDS_OUT = 0.15
# The surest rows stand out at this gain in accuracy. A shift of Gaussian classes gives up to 0.2.
_FAR_SURER = 0.25
_TELLING = 0.03
WITHIN, OVER, CANNOT_TELL = 0, 1, 2


class Reading(NamedTuple):
    """One leakage that a limit applies to."""

    subject: str
    value: float
    margin: float
    floor: float
    name: str = ""

    @classmethod
    def of(cls, kind: str, name: str, found: Detail) -> "Reading":
        subject = f"The leakage of the {kind} {name!r}"
        return cls(subject, found.value, found.margin or 0, found.floor or 0, repr(name))

    @property
    def interval(self) -> list[float]:
        return [max(self.value - self.margin, 0.0), min(self.value + self.margin, 1.0)]

    @property
    def is_beyond_luck(self) -> bool:
        return self.value > self.floor

    def __str__(self) -> str:
        return f"{self.subject} is {self.value:.3f}{span(self.interval)}"


def overall(outcome: Outcome) -> Reading:
    margin = Sampled.of({0: outcome}).margin if outcome.draws else 0.0
    return Reading("Leakage", outcome.value or 0.0, margin, outcome.floor or 0.0)


def gives_away(outcome: Outcome) -> bool:
    """Among many columns one passes the floor by luck, and then only just."""
    reading = overall(outcome)
    return reading.is_beyond_luck and reading.value > max(reading.margin, _TELLING)


def worst(details: dict[str, Detail]) -> str:
    """One that luck cannot explain, if there is any."""
    return max(
        details, key=lambda e: (details[e].value > (details[e].floor or 0), details[e].value)
    )


@dataclass
class Gate:
    leakage: Outcome | None
    retention: Outcome | None = None
    #: Classes and subgroups that have too few test rows for a figure, in words.
    unmeasured: list[str] = field(default_factory=list)
    #: Of each column that is copied beside the vectors, and of the vectors with them all.
    columns: dict[str, Outcome] = field(default_factory=dict)
    whole: Outcome | None = None
    #: Further reasons why no figure can be trusted.
    doubts: list[str] = field(default_factory=list)

    @property
    def leaking_columns(self) -> list[str]:
        names = (name for name, each in self.columns.items() if gives_away(each))
        return sorted(names, key=lambda name: -(self.columns[name].value or 0))

    def warnings(self) -> list[str]:
        found = self._obstacles()
        if self.leakage is None:
            return found
        average = overall(self.leakage)
        if average.floor > max(HIGHEST_USEFUL_FLOOR, average.value / 2):
            found.append("The test set is too small to tell low leakage from none.")
        for kind, parts in self._parts().items():
            high = [e for e in parts if e.is_beyond_luck and e.value > average.value + _STANDS_OUT]
            if high:
                highest, *others = sorted(high, key=lambda each: -each.value)
                names = listed([each.name for each in others])
                more = f" These stand out too: {names}." if others else ""
                found.append(f"The average hides a {kind}. {highest}.{more}")
        return found + [text for text, _ in self._exposed_rows()] + self._telling_columns()

    def verdict(self, limit: float) -> tuple[int, list[str]]:
        """The exit status, and the reasons for it. Without a leakage, the audit's notes say why."""
        if self.leakage is None:
            return CANNOT_TELL, []
        average, parts = overall(self.leakage), [e for each in self._parts().values() for e in each]
        # A part's figure is the best of many, so it takes more than luck to convict.
        if self.whole:
            parts.append(overall(self.whole)._replace(subject="The leakage of the whole file"))
        columns = (
            overall(self.columns[name])._replace(subject=f"The leakage of the column {name!r}")
            for name in self.leaking_columns
        )
        parts += columns
        convicting = [average, *(each for each in parts if each.is_beyond_luck)]
        if (highest := max(convicting, key=lambda each: each.value)).value > limit:
            return OVER, [
                f"{highest}, above the limit of {limit:g}.",
                *self._obstacles(),
                *self._telling_columns(),
            ]
        doubts = self._obstacles() + [text for text, value in self._exposed_rows() if value > limit]
        unsure = max([average, *parts], key=_reach)
        if _reach(unsure) > limit:
            doubts.append(
                f"{unsure}, with a noise floor of {unsure.floor:.2f}, so it may be above the limit "
                f"of {limit:g}. Give more labelled rows."
            )
        return (CANNOT_TELL if doubts else WITHIN), doubts

    def in_words(self, limit: float | None) -> list[str]:
        if limit is None:
            return []
        status, reasons = self.verdict(limit)
        said = {WITHIN: "is met", OVER: "is not met", CANNOT_TELL: "cannot be checked"}[status]
        return [
            f"The limit of {limit:g} {said}.",
            *(e for e in reasons if e not in self.warnings()),
        ]

    def _parts(self) -> dict[str, list[Reading]]:
        details = self.leakage.details if self.leakage else {}
        return {
            kind: [Reading.of(kind, name, each) for name, each in named.items()]
            for kind, named in details.items()
            if kind in (CLASSES, SUBGROUPS)
        }

    def _telling_columns(self) -> list[str]:
        if not (names := self.leaking_columns):
            return []
        figures = listed([f"{name} ({self.columns[name].value:.2f})" for name in names], 40)
        return [
            f"These columns are not erased, and give the concept away: {figures}. Leave them out "
            "with --drop COL; or, if they hold categories, fit with --encode-categories."
        ]

    def _obstacles(self) -> list[str]:
        found = self.doubts + [
            f"Too few test rows, or only one value of the concept, are in {each}."
            for each in self.unmeasured
        ]
        if self.retention is not None:
            # Mirroring a class ruins retention across classes, but leaves the rows matched.
            sides = [e.value for named in self.retention.details.values() for e in named.values()]
            kept = overall(self.retention)
            if max([kept.value, *sides]) < max(_CHANCE_RETENTION, 1.5 * kept.margin):
                found.append(
                    "Retention is at chance: nothing of the input is left, or the erased rows are "
                    "in another order. Give them in the input's order, or with its column of ids."
                )
        return found

    def _exposed_rows(self) -> list[tuple[str, float]]:
        """With their accuracy on the scale of leakage."""
        if self.leakage is None or not (found := self.leakage.details.get(SUREST)):
            return []
        sure, average, chance = found["surest"], found["all"].value, found["chance"].value
        if sure.value < max(average + _FAR_SURER, sure.floor or 0):
            return []
        text = (
            f"The concept is plain in some rows: an attacker is right on {sure.value:.0%} of the "
            f"tenth where it is surest, and on {average:.0%} of all."
        )
        text += "" if SUBGROUPS in self.leakage.details else " --by COL can show which."
        return [(text, (sure.value - chance) / (1 - chance))]


def _reach(reading: Reading) -> float:
    """Leakage below the floor cannot be seen, and so cannot be ruled out."""
    return max(reading.interval[1], min(reading.floor, 1))
