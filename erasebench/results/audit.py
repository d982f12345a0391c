"""The audit of one set of vectors, as `audit` prints it and as saved erasers hold it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

# Leakage that gains more than this between the last two points of its curve is still rising.
_RISE = 0.03
_BOUND = "No attacker found more than this; a better one might. 0 is chance, and 1 is all."


def is_rising(curve: Sequence[float]) -> bool:
    return len(curve) > 1 and curve[-1] - curve[-2] > _RISE


@dataclass
class Audit:
    """Its fields are the keys of `audit --json`, and are stored with saved erasers."""

    concept: str
    kind: str
    classes: list[str]
    #: In train, holdout and test.
    rows: list[int]
    #: Audits that were stored without these are of protocol 1, and of an unknown seed.
    protocol: int = 1
    seed: int | None = None
    leakage: float | None = None
    leakage_interval: list[float] | None = None
    noise_floor: float | None = None
    attacker: str | None = None
    #: For each dimension of a vector concept.
    leakage_parts: dict[str, float] = field(default_factory=dict)
    #: Each class against the rest.
    leakage_by_class: dict[str, float] = field(default_factory=dict)
    worst_class: str | None = None
    worst_class_interval: list[float] | None = None
    worst_class_floor: float | None = None
    #: By the most labelled rows that an attacker had.
    leakage_by_rows: dict[str, float] = field(default_factory=dict)
    #: None where there are too few rows.
    leakage_by_subgroup: dict[str, float | None] = field(default_factory=dict)
    noise_floor_by_subgroup: dict[str, float | None] = field(default_factory=dict)
    #: How often an attacker is right on all test rows, and on the tenth where it is surest.
    accuracy: float | None = None
    surest_accuracy: float | None = None
    #: Of each further column of the file, but for the concept's and the task's; the names of those
    #: that give the concept away; and of the vectors and those columns together.
    leakage_by_column: dict[str, float] = field(default_factory=dict)
    leaking_columns: list[str] = field(default_factory=list)
    file_leakage: float | None = None
    file_leakage_interval: list[float] | None = None
    task_score: float | None = None
    #: These need the vectors both before and after erasure.
    original_leakage: float | None = None
    retention: float | None = None
    retention_interval: list[float] | None = None
    retention_within: float | None = None
    retention_across: float | None = None
    score: float | None = None
    recall_at_10: float | None = None
    original_task_score: float | None = None
    #: The suite's other measures that use attackers, and its task metric.
    measures: dict[str, float] = field(default_factory=dict)
    #: Under a suite with a score of its own: the measures whose product that is, and their values
    #: and the score before erasure.
    score_factors: list[str] = field(default_factory=list)
    original_measures: dict[str, float] = field(default_factory=dict)
    original_score: float | None = None
    notes: list[str] = field(default_factory=list)
    #: Those of the notes that say why `leakage` alone may mislead.
    warnings: list[str] = field(default_factory=list)

    def warn(self, text: str) -> None:
        self.warnings.append(text)
        self.notes.append(text)

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def lines(self) -> list[str]:
        test = f"on {self.rows[-1]:,} test rows, under protocol {self.protocol}"
        title = f"Audit of {self.concept} ({self.kind}), {test}"
        lines = [title, *self.product_lines(), *self._leakage_lines()]
        if self.retention is not None:
            lines.append(f"Retention: {self.retention:.2f}{span(self.retention_interval)}")
            if (across := self.retention_across) is not None:
                groups = "classes" if self.classes else "groups of like values"
                lines[-1] += f"; {self.retention_within:.2f} within {groups}, {across:.2f} across"
        if self.recall_at_10 is not None:
            lines.append(f"Recall@10 of the original neighbours: {self.recall_at_10:.2f}")
        if self.score is not None and not self.score_factors:
            lines.append(f"Score: {self.score:.2f}")
        lines += [f"{k}: {v:.2f}" for k, v in self.measures.items() if k not in self.score_factors]
        notes = [f"Warning: {each}" if each in self.warnings else each for each in self.notes]
        return [*lines, *notes, *([] if self.leakage is None else [_BOUND])]

    def product_lines(self) -> list[str]:
        if self.score is None or not self.score_factors:
            return []
        figures = [(f"Score ({' x '.join(self.score_factors)})", self.score, self.original_score)]
        figures += [
            (e, self.measures[e], self.original_measures.get(e)) for e in self.score_factors
        ]
        return [
            f"{name}: {now:.2f}" + ("" if was is None else f", from {was:.2f} before erasure")
            for name, now, was in figures
        ]

    def _leakage_lines(self) -> list[str]:
        if self.leakage is None:
            return []
        before = self.original_leakage
        lines = [
            f"Leakage: {self.leakage:.2f}{span(self.leakage_interval)}"
            + ("" if before is None else f", from {before:.2f} before erasure"),
            *(f"  {name}: {value:.2f}" for name, value in self.leakage_parts.items()),
            f"Best attacker: {self.attacker}. Noise floor: {self.noise_floor or 0:.2f}",
        ]
        if self.file_leakage is not None:
            whole = f"{self.file_leakage:.2f}{span(self.file_leakage_interval)}"
            lines.insert(1 + len(self.leakage_parts), f"With the file's other columns: {whole}")
        if self.worst_class is not None and len(self.leakage_by_class) > 2:
            value = self.leakage_by_class[self.worst_class]
            lines.append(
                f"Worst class against the rest: {self.worst_class}, at {value:.2f}"
                f"{span(self.worst_class_interval)}. Its noise floor: {self.worst_class_floor:.2f}"
            )
        if curve := self.leakage_by_rows:
            points = ", ".join(f"{each:.2f} with {int(rows):,}" for rows, each in curve.items())
            rising = " It is still rising." if is_rising([*curve.values()]) else ""
            lines.append(f"Leakage by the attackers' labelled rows: {points}.{rising}")
        if self.surest_accuracy is not None:
            lines.append(
                f"The attackers are right on {self.accuracy:.0%} of rows, and on "
                f"{self.surest_accuracy:.0%} of the tenth where they are surest."
            )
        lines += ["Leakage by subgroup:"] if self.leakage_by_subgroup else []
        for name, each in self.leakage_by_subgroup.items():
            floor = self.noise_floor_by_subgroup.get(name) or 0
            figure = "cannot tell" if each is None else f"{each:.2f} (noise floor {floor:.2f})"
            lines.append(f"  {name}: {figure}")
        return lines


def span(interval: Sequence[float] | None) -> str:
    return " (95%: {:.2f} to {:.2f})".format(*interval) if interval else ""
