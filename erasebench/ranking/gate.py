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
        return found + [text for text, _ in self._exposed_rows()]

    def verdict(self, limit: float) -> tuple[int, list[str]]:
        """The exit status, and the reasons for it. Without a leakage, the audit's notes say why."""
        if self.leakage is None:
            return CANNOT_TELL, []
        average, parts = overall(self.leakage), [e for each in self._parts().values() for e in each]
        # A part's figure is the best of many, so it takes more than luck to convict.
        convicting = [average, *(each for each in parts if each.is_beyond_luck)]
        if (highest := max(convicting, key=lambda each: each.value)).value > limit:
            return OVER, [f"{highest}, above the limit of {limit:g}.", *self._obstacles()]
        doubts = self._obstacles() + [text for text, value in self._exposed_rows() if value > limit]
        unsure = max([average, *parts], key=_reach)
        if _reach(unsure) > limit:
            doubts.append(
                f"{unsure}, with a noise floor of {unsure.floor:.2f}, so it may be above the limit "
                f"of {limit:g}. Give more labelled rows."
            )
        return (CANNOT_TELL if doubts else WITHIN), doubts

    def _parts(self) -> dict[str, list[Reading]]:
        details = self.leakage.details if self.leakage else {}
        return {
            kind: [Reading.of(kind, name, each) for name, each in named.items()]
            for kind, named in details.items()
            if kind in (CLASSES, SUBGROUPS)
        }

    def _obstacles(self) -> list[str]:
        found = [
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
