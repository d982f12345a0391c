"""Audit one set of vectors, outside any leaderboard."""

import math
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from erasebench.arrays import Array
from erasebench.errors import PLUGIN_FAULTS, InputError, Note, Unavailable, Undefined, describe
from erasebench.evaluation.eraser_stages import cell_conditions, evaluation_of
from erasebench.evaluation.loading import Loaded
from erasebench.evaluation.measuring import measure
from erasebench.formats.batch import folded
from erasebench.formats.matching import matching_rows
from erasebench.formats.own.sources import Choices, Own, Source, read_vectors
from erasebench.planning.cell import Cell
from erasebench.planning.suite import Suite
from erasebench.protocol.split import Split
from erasebench.ranking.standings import HIGHEST_USEFUL_FLOOR, score
from erasebench.ranking.uncertainty import Sampled
from erasebench.registry import Registry
from erasebench.results.result import Outcome
from erasebench.workflows.preparing import plan_own

#: With the quick profile, an audit samples rows beyond these.
AUDIT_ROWS = 40_000
_CHANCE_RETENTION = 0.03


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
        return [*lines, *self.notes, *[bound] * (self.leakage is not None)]


def audit_cell(
    own: Own, suite: Suite, registry: Registry, warn: Note, *, seed: int = 0, **choices: Any
) -> tuple[Cell, Loaded]:
    """The cell of the named eraser, or else of the control, with only an audit's metrics."""
    if suite.ranking is None or suite.control is None:
        raise InputError(f"The suite {suite.name} has no ranking to audit by. Add that key.")
    choices.setdefault("erasers", [suite.control])
    cells = plan_own(own, suite, registry, warn, seeds=1, quick_rows=AUDIT_ROWS, **choices)
    [cell] = [
        each
        for each in cells
        if each.eraser.label.partition(" via ")[0].removesuffix(" (tuned)")
        == choices["erasers"][0].label
    ]
    ranking = (suite.ranking.retention, suite.ranking.leakage, suite.task_metric)
    labels = {entry.label for entry in ranking if entry}
    metrics = tuple(each for each in cell.metrics if each.panel or each.label in labels)
    return replace(cell, seed=seed, metrics=metrics), Loaded(own.data, own.concept, "")


def audit_vectors(cell: Cell, loaded: Loaded, split: Split, Z: Array | None) -> Audit:
    """Of the data itself, or of `Z`: the erased train, holdout and test rows, in that order."""
    ranking, concept = cell.settings.ranking, loaded.concept
    assert ranking is not None
    classes = [str(each) for each in concept.classes]
    audit = Audit(str(cell.concept), concept.kind, classes, [len(rows) for rows in split])
    audit.notes += loaded.data.notes

    def measured(vectors: Array, labels: set[str]) -> dict[str, Outcome]:
        evaluation = evaluation_of(cell, loaded, split, vectors, _no_transform, math.nan)
        outcomes = {}
        for metric in (each for each in cell.metrics if each.label in labels):
            try:
                outcomes[metric.label] = measure(metric, evaluation)
            except Undefined as error:
                audit.notes += [str(error)] * (str(error) not in audit.notes)
            except PLUGIN_FAULTS as error:
                raise InputError(f"{metric.label} failed: {describe(error)}") from error
        return outcomes

    X, labels = loaded.data.X[split.rows], {each.label for each in cell.metrics}
    with cell_conditions(cell):
        after = measured(X, labels - {ranking.retention}) if Z is None else measured(Z, labels)
        before = {} if Z is None else measured(X, {ranking.leakage})
    if found := after.pop(ranking.leakage, None):
        audit.leakage, audit.leakage_interval = found.value, _interval(found)
        audit.noise_floor, audit.attacker, audit.leakage_parts = (
            found.floor,
            found.source,
            found.parts,
        )
        if (found.floor or 0) > max(HIGHEST_USEFUL_FLOOR, (found.value or 0) / 2):
            audit.notes.append("The test set is too small to tell low leakage from none.")
    if kept := after.pop(ranking.retention, None):
        audit.retention, audit.retention_interval = kept.value, _interval(kept)
        if (kept.value or 0) < _CHANCE_RETENTION:
            audit.notes.append(
                "Retention is at chance: this is noise, or its rows are in another order."
            )
    if original := before.get(ranking.leakage):
        audit.original_leakage = original.value
        if (original.value or 0) <= (original.floor or 0):
            audit.notes.append("Before erasure, too, leakage was within the noise floor.")
        elif audit.leakage is not None and audit.retention is not None:
            audit.score = score(audit.leakage, original.value or 0, audit.retention)
    audit.measures = {label: each.value for label, each in after.items() if each.value is not None}
    return audit


def read_erased(source: Source, own: Own, choices: Choices, note: Note) -> Array:
    """The erased form of each of `own`'s rows."""
    assert own.rest is not None
    others = {folded(name) for name in (*own.rest.names, *choices.named, *choices.ignore)}
    Z, _, rest = read_vectors(source, choices.reading(note, ()), optional=others)
    matches = matching_rows(own.rest, rest, (), note)[own.rows]
    if (matches < 0).any():
        raise InputError(
            f"{rest.origin.file} lacks {(matches < 0).sum():,} of the {len(matches):,} labelled "
            f"rows of {own.name}. Give the erased form of each."
        )
    return np.asarray(Z[matches])


def _interval(outcome: Outcome) -> list[float] | None:
    if outcome.value is None or outcome.draws is None:
        return None
    margin = Sampled.of({0: outcome}).margin
    return [max(outcome.value - margin, 0.0), min(outcome.value + margin, 1.0)]


def _no_transform(_: Array) -> Array:
    raise Unavailable("The vectors were erased elsewhere, so no further ones can be.")
