"""The audit of one set of vectors, as `audit` prints it and as saved erasers store it.

An audit trains attackers to predict the concept from the vectors. Their best test score is the
*leakage*, from 0 (chance) to 1. It is measured for the whole concept, and for parts such as one
class or one subgroup. Each such measurement is a `Reading`. Its *noise floor* is the leakage
that luck alone can reach.

The names of the fields are stored in users' files, and are keys of `audit --json`.
"""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainSerializer

from erasebench.results.audit_comparison import Comparison
from erasebench.results.bound import Bound
from erasebench.results.price import PriceLine

# Leakage that gains more than this between the last two points of its curve is still rising.
_RISE = 0.03
# Among many columns, one passes its noise floor by luck, but then with less leakage than this.
_LEAST_CLEAR_LEAKAGE = 0.03

#: What a reading measures:
#:   whole: the concept, as read from the vectors;
#:   attribute, combination: one of several columns that were named as the concept, or all at once;
#:   class: one class against all the others;
#:   subgroup: the concept, among the rows that share a value of the `--by` column;
#:   range: whether a number lies in a range, such as its top 1%;
#:   column: the concept, as read from one of the file's other columns;
#:   file: the concept, as read from the vectors together with the file's other columns.
Scope = Literal["whole", "attribute", "combination", "class", "subgroup", "range", "column", "file"]

# A read-only mapping from names to numbers, which is empty by default.
_NamedNumbers = Annotated[
    Mapping[str, float],
    AfterValidator(MappingProxyType),
    PlainSerializer(dict),
    Field(default_factory=dict, validate_default=True),
]


def is_rising(curve: Sequence[float]) -> bool:
    """Return whether a series of leakages, from few labelled rows to many, ends in a clear rise."""
    return len(curve) > 1 and curve[-1] - curve[-2] > _RISE


class _FrozenModel(BaseModel):
    """A pydantic model whose fields cannot be changed."""

    model_config = ConfigDict(frozen=True)


class Reading(_FrozenModel):
    """One leakage that a limit applies to: of the whole concept, or of some part of it."""

    scope: Scope
    #: The name of the attribute, class, subgroup, range or column.
    name: str = ""
    #: The attribute that a class, subgroup or range belongs to, if the concept has several.
    attribute: str = ""
    #: True for a part, such as a class, that was read from the vectors together with the file's
    #: other columns.
    is_of_file: bool = False
    #: The leakage, or None if there were too few test rows to measure it.
    value: float | None
    #: Half the width of the value's 95% interval.
    margin: float | None = None
    #: The noise floor.
    floor: float | None = None

    @property
    def leakage(self) -> float:
        """The value, or 0 if it could not be measured."""
        return self.value or 0.0

    @property
    def interval(self) -> list[float] | None:
        """The two ends of the 95% interval, clipped to [0, 1], or None if there is no margin."""
        if self.margin is None:
            return None
        return [max(self.leakage - self.margin, 0.0), min(self.leakage + self.margin, 1.0)]

    @property
    def is_beyond_luck(self) -> bool:
        """Whether the leakage is above its noise floor."""
        return self.leakage > (self.floor or 0)

    @property
    def is_clear(self) -> bool:
        """Whether the leakage is too large to be merely the luckiest of many readings."""
        return self.is_beyond_luck and self.leakage > max(self.margin or 0, _LEAST_CLEAR_LEAKAGE)


class Sureness(_FrozenModel):
    """How often an attacker is right on all test rows, and on the tenth where it is surest."""

    #: The attribute that the attacker predicted, if the concept has several.
    attribute: str = ""
    accuracy: float
    #: The accuracy on the tenth of the test rows where the attacker is most confident.
    surest_accuracy: float
    #: Half the width of the 95% interval of `surest_accuracy`.
    margin: float = 0.0
    #: The chance level of the accuracy.
    chance: float = 0.0
    #: The noise floor of `surest_accuracy`.
    floor: float = 1.0


class Audit(_FrozenModel):
    """Everything that an audit found. The verdict under any limit follows from this alone."""

    #: The concept's name.
    concept: str
    #: Whether the concept is categorical, continuous or a vector.
    kind: str
    classes: tuple[str, ...]
    #: The numbers of train, validation and test rows.
    rows: tuple[int, int, int]
    #: The most rows that any attacker trained on.
    labelled_rows: int | None
    #: The number of the rules by which the rows were split and attacked.
    protocol: int
    seed: int | None

    #: Empty if there were too few rows to measure any leakage.
    readings: tuple[Reading, ...] = ()
    #: Upper bounds on leakage. Empty if the suite names no such metric.
    bounds: tuple[Bound, ...] = ()
    #: The file's columns that `apply` leaves out. No limit applies to their readings.
    withheld_columns: tuple[str, ...] = ()
    #: How accurate the attackers are on the rows where they are most confident.
    sureness: tuple[Sureness, ...] = ()
    #: The attack that found the most, as in "kernel, both, decoded".
    attacker: str | None = None
    #: The leakage of each dimension of a vector concept.
    leakage_parts: _NamedNumbers
    #: The leakage that attackers found, keyed by the most labelled rows that they trained on.
    leakage_by_rows: _NamedNumbers

    #: How well the task, which is what downstream models predict, can be read from the vectors.
    task_score: float | None = None
    task_score_interval: tuple[float, float] | None = None
    # The next eight fields need the vectors both before and after erasure.
    original_leakage: float | None = None
    #: How well each row keeps its nearest neighbours, from 0 (chance) to 1 (all of them).
    retention: float | None = None
    retention_interval: tuple[float, float] | None = None
    #: The retention of neighbours in a row's own class, and of those in other classes.
    retention_within: float | None = None
    retention_across: float | None = None
    #: The share of leakage removed, times retention; or the product of `score_factors`.
    score: float | None = None
    #: The share of each row's ten nearest neighbours that are still among its ten nearest.
    recall_at_10: float | None = None
    original_task_score: float | None = None
    #: What the erasure costs in the user's terms: the task, its fairness, and a search's results.
    price: tuple[PriceLine, ...] = ()
    #: The values of the suite's other metrics that use attackers, and of its task metric.
    measures: _NamedNumbers
    #: If the suite's score is a product of metrics, these are their labels. The next two fields
    #: then hold those metrics' values before erasure, and the score before erasure.
    score_factors: tuple[str, ...] = ()
    original_measures: _NamedNumbers
    original_score: float | None = None

    #: For new rows that a saved eraser erased: their figures beside those of its stored audit.
    comparison: Comparison | None = None

    #: Sentences for the user.
    notes: tuple[str, ...] = ()
    #: The notes that say why the leakage alone may mislead.
    warnings: tuple[str, ...] = ()
    #: The warnings that keep any limit from being met.
    doubts: tuple[str, ...] = ()

    def with_notes(self, *notes: str) -> "Audit":
        """Return a copy of the audit with these notes appended."""
        return self.model_copy(update={"notes": (*self.notes, *notes)})

    def with_warnings(self, *warnings: str) -> "Audit":
        """Return a copy of the audit with these warnings appended to its warnings and its notes."""
        audit = self.with_notes(*warnings)
        return audit.model_copy(update={"warnings": (*self.warnings, *warnings)})

    def readings_of(self, scope: Scope) -> list[Reading]:
        """Return the readings of one scope, except those that are marked `is_of_file`."""
        return [
            reading
            for reading in self.readings
            if reading.scope == scope and not reading.is_of_file
        ]

    @property
    def whole(self) -> Reading | None:
        """The leakage of the vectors, or None if it could not be measured.

        If the concept has several attributes, this is the highest of their leakages.
        """
        readings = self.readings_of("whole")
        return readings[0] if readings else None

    @property
    def bound(self) -> Bound | None:
        """The upper bound on the leakage of the vectors, or None if the audit has none.

        If the concept has several attributes, it holds for all of them at once.
        """
        return next((bound for bound in self.bounds if bound.scope == "whole"), None)

    @property
    def attribute_bounds(self) -> list[Bound]:
        """The upper bound of each attribute, if the concept has several."""
        return [bound for bound in self.bounds if bound.scope == "attribute"]

    @property
    def task_price(self) -> PriceLine | None:
        """The main measure of the task before and after erasure, such as its accuracy."""
        return next((line for line in self.price if line.topic == "task"), None)

    @property
    def has_search_price(self) -> bool:
        """Whether the price tells what a search returns, in more detail than `recall_at_10`."""
        return any(line.topic == "search" for line in self.price)

    @property
    def class_readings(self) -> list[Reading]:
        """The measured leakage of each of the concept's classes against the others.

        With two classes, both have the leakage of the whole concept.
        """
        if self.whole and len(self.classes) == 2:
            return [self.whole.model_copy(update={"name": name}) for name in self.classes]
        return [
            reading
            for reading in self.readings_of("class")
            if reading.value is not None and not reading.attribute
        ]

    @property
    def subgroup_readings(self) -> list[Reading]:
        """The reading of each subgroup. Among several attributes, the highest one is taken."""
        highest: dict[str, Reading] = {}
        for reading in self.readings_of("subgroup"):
            if reading.name not in highest or reading.leakage >= highest[reading.name].leakage:
                highest[reading.name] = reading
        return list(highest.values())

    @property
    def leaking_columns(self) -> list[Reading]:
        """The readings of the file's other columns that give the concept away, the worst first."""
        leaking = [column for column in self.readings_of("column") if column.is_clear]
        return sorted(leaking, key=lambda column: -column.leakage)

    def is_handed_on(self, reading: Reading) -> bool:
        """Return whether a reading is of data that the erased file will hold.

        That is true of all readings except those of the columns that `apply` leaves out.
        """
        is_withheld = reading.scope == "column" and reading.name in self.withheld_columns
        return not is_withheld

    @property
    def file_reading(self) -> Reading | None:
        """The leakage of the vectors together with the columns that are written beside them.

        A file leaks at least as much as its vectors or any one column, so the highest of these
        readings is taken. It is None if no column was audited together with the vectors.
        """
        file_readings = self.readings_of("file")
        if not file_readings:
            return None
        written_columns = [column for column in self.leaking_columns if self.is_handed_on(column)]
        candidates = [*file_readings, *self.readings_of("whole"), *written_columns]
        return max(candidates, key=lambda reading: reading.leakage)

    def as_dict(self) -> dict[str, Any]:
        """Return what `audit --json` prints: all fields, and the main readings under plain keys."""
        missing = Reading(scope="whole", value=None)
        whole = self.whole or missing
        file = self.file_reading or missing
        worst_class = worst_reading(self.class_readings) or missing
        combinations = self.readings_of("combination")
        by_attribute = _values_by_name(self.readings_of("attribute"))
        bound = self.bound.value if self.bound else None
        bound_by_attribute: dict[str, float | None] = {
            part.name: part.value for part in self.attribute_bounds
        }
        subgroups = self.subgroup_readings
        sureness = next((record for record in self.sureness if not record.attribute), None)
        return self.model_dump(mode="json") | {
            "leakage": whole.value,
            "leakage_interval": whole.interval,
            "noise_floor": whole.floor,
            "leakage_by_attribute": by_attribute or {self.concept: whole.value},
            "leakage_of_combination": combinations[0].value if combinations else None,
            "leakage_bound": bound,
            "leakage_bound_by_attribute": bound_by_attribute or {self.concept: bound},
            "leakage_by_class": _values_by_name(self.class_readings),
            "worst_class": worst_class.name or None,
            "worst_class_interval": worst_class.interval,
            "worst_class_floor": worst_class.floor,
            "leakage_by_subgroup": _values_by_name(subgroups),
            "noise_floor_by_subgroup": {subgroup.name: subgroup.floor for subgroup in subgroups},
            "accuracy": sureness.accuracy if sureness else None,
            "surest_accuracy": sureness.surest_accuracy if sureness else None,
            "leakage_by_column": _values_by_name(self.readings_of("column")),
            "leaking_columns": [column.name for column in self.leaking_columns],
            "file_leakage": file.value,
            "file_leakage_interval": file.interval,
        }


def format_headline_values(stored_audit: Mapping[str, Any]) -> list[str]:
    """Return texts such as "leakage 0.031" for the leakage and the retention that were measured.

    `stored_audit` is what `Audit.as_dict` gave, in this or any earlier release.
    """
    texts = []
    for key in ("leakage", "retention"):
        if stored_audit.get(key) is not None:
            texts.append(f"{key} {stored_audit[key]:.3f}")
    return texts


def worst_reading(readings: Sequence[Reading]) -> Reading | None:
    """Return the highest reading that luck cannot explain, or else the highest of all."""
    return max(
        readings, key=lambda reading: (reading.is_beyond_luck, reading.leakage), default=None
    )


def _values_by_name(readings: Sequence[Reading]) -> dict[str, float | None]:
    """Return a mapping from the name of each reading to its value."""
    return {reading.name: reading.value for reading in readings}
