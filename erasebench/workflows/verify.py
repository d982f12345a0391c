"""`verify`: run stored cells again, from their results alone, and compare."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from erasebench.encoders.endpoint import is_endpoint
from erasebench.errors import InputError, Unavailable
from erasebench.evaluation.loading import Loader
from erasebench.evaluation.survey import Survey, reloaded
from erasebench.execution.pool import run_here
from erasebench.log import warn
from erasebench.planning.cell import Cell
from erasebench.planning.plan import make_plan
from erasebench.planning.request import Request, as_plugins
from erasebench.planning.suite import PROFILES, Suite
from erasebench.registry import Registry, Role
from erasebench.results.packs import read_results
from erasebench.results.protocols import PROTOCOL
from erasebench.results.result import Entrant, Result, Score


class _Superseded(Unavailable):
    pass


@dataclass(frozen=True)
class Comparison:
    metric: str
    stored: float
    again: float | None
    #: None for a metric, such as a time, that no rerun can match.
    agrees: bool | None


@dataclass(frozen=True)
class Verdict:
    result: Result
    comparisons: list[Comparison]
    #: Why the cell was not verified, or why a value is missing.
    reason: str
    #: Its code has been replaced, so there is nothing to compare it with.
    is_superseded: bool = False

    @property
    def word(self) -> str:
        if not self.comparisons:
            return "superseded" if self.is_superseded else "not verified"
        return "differ" if any(each.agrees is False for each in self.comparisons) else "agree"


def verify(
    places: Iterable[Path], only: Mapping[str, Collection[Any]], tolerance: float, **options: Any
) -> Iterator[Verdict]:
    """`only` may list erasers, datasets and seeds. `options` are a request's plugins and jobs."""
    if not tolerance >= 0:
        raise InputError(f"tolerance must be a number from 0, not {tolerance!r}.")
    chosen = [result for result in read_results(places) if result.status == "ok"]
    for role, wanted in only.items():
        chosen = [each for each in chosen if not wanted or _names(each)[role] & {*wanted}]
    if not chosen:
        raise InputError("No stored cell with scores matches. `erasebench leaderboard` shows them.")
    for role, wanted in only.items():
        for stray in {*wanted}.difference(*(_names(each)[role] for each in chosen)):
            warn(f"--{role} {stray} matches no stored cell with scores.")
    yield from verdicts(chosen, only["eraser"], tolerance, options)


def verdicts(
    chosen: Iterable[Result], named: Collection[str], tolerance: float, options: dict[str, Any]
) -> Iterator[Verdict]:
    registry = Registry(as_plugins(options["plugins"])).warned()
    for result in chosen:
        try:
            _require_same_protocol(result)
            _require_same_revisions(result, registry)
            request, loader = _request(result, named, registry, options), Loader()
            assert isinstance(request.suite, Suite)
            [cell] = make_plan(request, request.suite, registry)
            [job] = Survey(loader).jobs([replace(cell, withholds_class=result.withholds_class)])
            [job] = (
                run_here(iter([(job, reloaded(job, loader))]), request) if job.pending else [job]
            )
            again = job.result()
            verdict = Verdict(result, [*_compare(result, again, tolerance, job.cell)], again.reason)
        except (InputError, Unavailable) as error:
            verdict = Verdict(result, [], str(error), isinstance(error, _Superseded))
        yield verdict


def _entrants(result: Result) -> list[tuple[Role, Entrant]]:
    scores = _valued(result)
    entrants: list[tuple[Role, Entrant]] = [("dataset", result.dataset), ("eraser", result.eraser)]
    entrants += [("metric", each) for each in scores]
    return entrants + [("attacker", each) for score in scores for each in score.panel]


def _require_same_protocol(result: Result) -> None:
    if result.protocol < PROTOCOL:
        raise _Superseded(
            f"It is of protocol {result.protocol}, which no longer runs. Run its suite again."
        )
    if result.protocol > PROTOCOL:
        raise Unavailable(f"It is of protocol {result.protocol}. Upgrade erasebench.")


def _require_same_revisions(result: Result, registry: Registry) -> None:
    for role, each in _entrants(result):
        now = registry.get(role, each.name).item.revision if registry.has(role, each.name) else 0
        if now and now != each.revision:
            refusal = _Superseded if now > each.revision else Unavailable
            raise refusal(f"It is of revision {each.revision} of {each.name}; this is {now}.")


def _names(result: Result) -> dict[str, set[Any]]:
    eraser, dataset = ({each.name, each.label} for each in (result.eraser, result.dataset))
    return {"eraser": eraser, "dataset": dataset, "seed": {result.seed}}


def _request(
    result: Result, named: Collection[str], registry: Registry, options: dict[str, Any]
) -> Request:
    """Only names and parameters come from the result. The user gave the erasers in `named`."""
    data, scores = result.data, _valued(result)
    if data is None or not scores or result.profile not in PROFILES:
        raise Unavailable("It has no score.")
    if result.finding or result.eraser.guide:
        raise Unavailable("Cells with a finder cannot be verified. Run their suite again.")
    if result.is_on_own_data or result.eraser.is_from_file:
        raise Unavailable("It was computed from files that the result does not hold.")
    if result.eraser.has_objects:
        raise Unavailable("A parameter was a Python object, which the result does not hold.")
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
    return Request.of(
        suite=suite,
        profile=result.profile,
        erasers=suite.erasers,
        seeds=1,
        first_seed=result.seed,
        max_rows=data.max_rows,
        threads=threads if isinstance(threads, int) and 0 < threads <= 256 else 1,
        **options,
    )


def _compare(stored: Result, again: Result, tolerance: float, cell: Cell) -> Iterator[Comparison]:
    """The tolerance is absolute for values up to 1, and relative above."""
    if again.data is None or stored.data is None:
        raise Unavailable(again.reason)
    if again.data.table_id != stored.data.table_id:
        raise Unavailable("The data here, or its size, differs from the result's.")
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
