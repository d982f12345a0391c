"""The audit of one set of vectors, as `audit` prints it and as saved erasers hold it."""

from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass
class Audit:
    """Its fields are the keys of `audit --json`, and are stored with saved erasers."""

    concept: str
    kind: str
    classes: list[str]
    #: In train, holdout and test.
    rows: list[int]
    leakage: float | None = None
    leakage_interval: list[float] | None = None
    noise_floor: float | None = None
    attacker: str | None = None
    #: For each dimension of a vector concept.
    leakage_parts: dict[str, float] = field(default_factory=dict)
    #: These need the vectors both before and after erasure.
    original_leakage: float | None = None
    retention: float | None = None
    retention_interval: list[float] | None = None
    score: float | None = None
    #: The suite's other measures that use attackers, and its task metric.
    measures: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def lines(self) -> list[str]:
        def span(interval: list[float] | None) -> str:
            return " (95%: {:.2f} to {:.2f})".format(*interval) if interval else ""

        lines = [f"Audit of {self.concept} ({self.kind}), on {self.rows[-1]:,} test rows"]
        if self.leakage is not None:
            before = self.original_leakage
            lines += [
                f"Leakage: {self.leakage:.2f}{span(self.leakage_interval)}"
                + ("" if before is None else f", from {before:.2f} before erasure"),
                *(f"  {name}: {value:.2f}" for name, value in self.leakage_parts.items()),
                f"Best attacker: {self.attacker}. Noise floor: {self.noise_floor or 0:.2f}",
            ]
        if self.retention is not None:
            lines.append(f"Retention: {self.retention:.2f}{span(self.retention_interval)}")
        if self.score is not None:
            lines.append(f"Score: {self.score:.2f}")
        lines += [f"{label}: {value:.2f}" for label, value in self.measures.items()]
        bound = "No attacker found more than this; a better one might. 0 is chance, and 1 is all."
        return [*lines, *self.notes, *([] if self.leakage is None else [bound])]
