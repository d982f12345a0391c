"""The audit of one set of vectors, as `audit` prints it and as saved erasers hold it."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainSerializer

# Leakage that gains more than this between the last two points of its curve is still rising.
_RISE = 0.03
# Among many columns one passes its floor by luck, but then with less leakage than this.
_TELLING = 0.03

Scope = Literal["whole", "attribute", "combination", "class", "subgroup", "range", "column", "file"]
_Figures = Annotated[
    Mapping[str, float],
    AfterValidator(MappingProxyType),
    PlainSerializer(dict),
    Field(default_factory=dict, validate_default=True),
]


def is_rising(curve: Sequence[float]) -> bool:
    return len(curve) > 1 and curve[-1] - curve[-2] > _RISE


class _Value(BaseModel):
    model_config = ConfigDict(frozen=True)


class Reading(_Value):
    """One leakage that a limit applies to: of the whole concept, or of some part of it."""

    scope: Scope
    #: Of the attribute, class, subgroup, range or column.
    name: str = ""
    #: The named attribute that a class, subgroup or range belongs to, if there are several.
    attribute: str = ""
    #: It was read from the vectors together with the file's other columns.
    is_of_file: bool = False
    #: None if there were too few test rows to measure it.
    value: float | None
    #: Half the width of its 95% interval.
    margin: float | None = None
    #: What luck alone can reach.
    floor: float | None = None

    @property
    def leakage(self) -> float:
        """The value, or 0 where there is none."""
        return self.value or 0.0

    @property
    def interval(self) -> list[float] | None:
        if self.margin is None:
            return None
        return [max(self.leakage - self.margin, 0.0), min(self.leakage + self.margin, 1.0)]

    @property
    def is_beyond_luck(self) -> bool:
        return self.leakage > (self.floor or 0)

    @property
    def is_clear(self) -> bool:
        """Whether it is too large to be the luckiest of many figures."""
        return self.is_beyond_luck and self.leakage > max(self.margin or 0, _TELLING)


class Sureness(_Value):
    """How often an attacker is right on all test rows, and on the tenth where it is surest."""

    attribute: str = ""
    accuracy: float
    surest_accuracy: float
    #: Half the width of the 95% interval of `surest_accuracy`.
    margin: float = 0.0
    #: The accuracy of guessing, and what luck alone can reach on the surest rows.
    chance: float = 0.0
    floor: float = 1.0


class Audit(_Value):
    """All that an audit found. Its verdict under any limit is a function of this value alone."""

    concept: str
    kind: str
    classes: tuple[str, ...]
    #: In train, holdout and test.
    rows: tuple[int, int, int]
    #: The most that any attacker trained on.
    labelled_rows: int | None
    protocol: int
    seed: int | None

    #: Empty if there were too few rows to measure any leakage.
    readings: tuple[Reading, ...] = ()
    #: The file's columns that `apply` leaves out. No limit applies to their readings.
    withheld_columns: tuple[str, ...] = ()
    sureness: tuple[Sureness, ...] = ()
    attacker: str | None = None
    #: For each dimension of a vector concept.
    leakage_parts: _Figures
    #: By the most labelled rows that an attacker had.
    leakage_by_rows: _Figures

    task_score: float | None = None
    #: These need the vectors both before and after erasure.
    original_leakage: float | None = None
    retention: float | None = None
    retention_interval: tuple[float, float] | None = None
    retention_within: float | None = None
    retention_across: float | None = None
    score: float | None = None
    recall_at_10: float | None = None
    original_task_score: float | None = None
    #: The suite's other measures that use attackers, and its task metric.
    measures: _Figures
    #: Under a suite with a score of its own: the measures whose product that is, and their values
    #: and the score before erasure.
    score_factors: tuple[str, ...] = ()
    original_measures: _Figures
    original_score: float | None = None

    notes: tuple[str, ...] = ()
    #: Those of the notes that say why `leakage` alone may mislead.
    warnings: tuple[str, ...] = ()
    #: Those of the warnings that keep any limit from being met.
    doubts: tuple[str, ...] = ()

    def with_notes(self, *notes: str) -> "Audit":
        return self.model_copy(update={"notes": (*self.notes, *notes)})

    def with_warnings(self, *warnings: str) -> "Audit":
        noted = self.with_notes(*warnings)
        return noted.model_copy(update={"warnings": (*self.warnings, *warnings)})

    def readings_of(self, scope: Scope) -> list[Reading]:
        """Return those of this scope, but none that only the file's other columns gave."""
        return [each for each in self.readings if each.scope == scope and not each.is_of_file]

    @property
    def whole(self) -> Reading | None:
        """The leakage of the vectors. With several attributes, it is the highest of theirs."""
        return next(iter(self.readings_of("whole")), None)

    @property
    def class_readings(self) -> list[Reading]:
        """Each of the concept's classes against the rest. Of two classes, that is the whole."""
        if self.whole and len(self.classes) == 2:
            return [self.whole.model_copy(update={"name": name}) for name in self.classes]
        found = self.readings_of("class")
        return [each for each in found if each.value is not None and not each.attribute]

    @property
    def subgroup_readings(self) -> list[Reading]:
        """For each subgroup, the highest reading of any attribute."""
        highest: dict[str, Reading] = {}
        for reading in self.readings_of("subgroup"):
            if reading.leakage >= highest.get(reading.name, reading).leakage:
                highest[reading.name] = reading
        return [*highest.values()]

    @property
    def leaking_columns(self) -> list[Reading]:
        """The file's other columns that give the concept away, the worst first."""
        leaking = [column for column in self.readings_of("column") if column.is_clear]
        return sorted(leaking, key=lambda column: -column.leakage)

    def is_handed_on(self, reading: Reading) -> bool:
        return not (reading.scope == "column" and reading.name in self.withheld_columns)

    @property
    def file_reading(self) -> Reading | None:
        """The leakage of the vectors with those columns, which is at least that of any part."""
        if not (together := self.readings_of("file")):
            return None
        parts = [
            *together,
            *self.readings_of("whole"),
            *filter(self.is_handed_on, self.leaking_columns),
        ]
        return max(parts, key=lambda part: part.leakage)

    def as_dict(self) -> dict[str, Any]:
        """Return the keys of `audit --json`: the fields, and the main readings by name."""
        nothing = Reading(scope="whole", value=None)
        whole, file = self.whole or nothing, self.file_reading or nothing
        worst_class = worst(self.class_readings) or nothing
        combination = next(iter(self.readings_of("combination")), nothing)
        sureness = next((each for each in self.sureness if not each.attribute), None)
        subgroups = self.subgroup_readings
        return self.model_dump(mode="json") | {
            "leakage": whole.value,
            "leakage_interval": whole.interval,
            "noise_floor": whole.floor,
            "leakage_by_attribute": (
                _values(self.readings_of("attribute")) or {self.concept: whole.value}
            ),
            "leakage_of_combination": combination.value,
            "leakage_by_class": _values(self.class_readings),
            "worst_class": worst_class.name or None,
            "worst_class_interval": worst_class.interval,
            "worst_class_floor": worst_class.floor,
            "leakage_by_subgroup": _values(subgroups),
            "noise_floor_by_subgroup": {each.name: each.floor for each in subgroups},
            "accuracy": sureness.accuracy if sureness else None,
            "surest_accuracy": sureness.surest_accuracy if sureness else None,
            "leakage_by_column": _values(self.readings_of("column")),
            "leaking_columns": [column.name for column in self.leaking_columns],
            "file_leakage": file.value,
            "file_leakage_interval": file.interval,
        }


def worst(readings: Sequence[Reading]) -> Reading | None:
    """Return the highest reading that luck cannot explain, or else the highest of all."""
    return max(readings, key=lambda each: (each.is_beyond_luck, each.leakage), default=None)


def _values(readings: Sequence[Reading]) -> dict[str, float | None]:
    return {reading.name: reading.value for reading in readings}
