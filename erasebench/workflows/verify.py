"""Run a stored cell again, from its result alone, and compare."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from erasebench.encoders.endpoint import is_endpoint
from erasebench.errors import Note, Unavailable
from erasebench.planning.cell import Cell
from erasebench.planning.plan import make_plan
from erasebench.planning.suite import PROFILES, Suite
from erasebench.registry import Registry
from erasebench.results.result import Entrant, Result, Score


@dataclass(frozen=True)
class Comparison:
    metric: str
    stored: float
    again: float | None
    #: None for a metric, such as a time, that no rerun can match.
    agrees: bool | None


def cell_of(result: Result, named: Collection[str], registry: Registry, warn: Note) -> Cell:
    """Only names and parameters come from the result. The user gave the erasers in `named`."""
    data, scores = result.data, _valued(result)
    if data is None or not scores or result.profile not in PROFILES:
        raise Unavailable("It has no score.")
    if result.finding or result.eraser.is_guided:
        raise Unavailable("Cells with a finder cannot be verified. Run their suite again.")
    if result.is_on_own_data or result.eraser.is_from_file:
        raise Unavailable("It was computed from files that the result does not hold.")
    if not registry.has("dataset", result.dataset.name):
        raise Unavailable(
            f"The dataset {result.dataset.name} is not installed. Give its file with --plugin."
        )
    # Someone else's file may choose neither what is imported nor where texts and keys go.
    is_asked_for = "." in result.eraser.name and result.eraser.name in named
    if not (registry.has("eraser", result.eraser.name) or is_asked_for):
        raise Unavailable(
            f"The eraser {result.eraser.name} is not installed. Give its file with --plugin, or "
            "name an import path with --eraser."
        )
    if is_endpoint(json.dumps(result.dataset.parameters)):
        raise Unavailable("Its dataset names a server. Run that cell yourself, and compare.")
    panel = next((score.panel for score in scores if score.panel), [])
    suite = Suite.model_validate(
        {
            "name": result.suite,
            "concept_kind": data.concept_kind,
            "concept": data.concept,
            "datasets": [_entry(result.dataset)],
            "erasers": [_entry(result.eraser)],
            "metrics": [*map(_entry, scores)],
            "attackers": [*map(_entry, panel)] or None,
        }
    )
    threads = result.environment.get("threads")
    [cell] = make_plan(
        suite,
        registry,
        warn,
        profile=result.profile,
        erasers=suite.erasers,
        seeds=1,
        first_seed=result.seed,
        max_rows=data.max_rows,
        threads=threads if isinstance(threads, int) and 0 < threads <= 256 else 1,
    )
    return cell


def compare(stored: Result, again: Result, tolerance: float, cell: Cell) -> Iterator[Comparison]:
    """The tolerance is absolute for values up to 1, and relative above."""
    if again.data is None or stored.data is None:
        raise Unavailable(again.reason)
    if again.data.table_id != stored.data.table_id:
        raise Unavailable("The data here, its size or the protocol differs from the result's.")
    for old in _valued(stored):
        new = next(
            (s for s in again.scores if (s.name, s.parameters) == (old.name, old.parameters)), None
        )
        value, claimed = new.value if new else None, old.value or 0.0
        agrees = value is not None and abs(value - claimed) <= tolerance * max(1, abs(claimed))
        is_timing = any(each.cls.name == old.name and each.cls.is_timing for each in cell.metrics)
        yield Comparison(old.label, claimed, value, None if is_timing else agrees)


def _valued(result: Result) -> list[Score]:
    return [score for score in result.scores if score.status == "ok"]


def _entry(entrant: Entrant) -> dict[str, object]:
    return {entrant.name: entrant.parameters}
