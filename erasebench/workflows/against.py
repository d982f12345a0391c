"""`run --against`: meet stored results on their own terms, and run only what they lack."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from erasebench.encoders.endpoint import is_endpoint
from erasebench.errors import InputError
from erasebench.evaluation.jobs import Job, stages_of
from erasebench.log import log, warn
from erasebench.planning.cell import Cell
from erasebench.planning.request import Request
from erasebench.planning.suite import PROFILES, Suite
from erasebench.ranking.choosing import labels_of
from erasebench.ranking.grouping import grouped
from erasebench.ranking.methods import unified
from erasebench.registry import Role
from erasebench.results.packs import read_results
from erasebench.results.protocols import PROTOCOL
from erasebench.results.result import Entrant, Result
from erasebench.text.entries import Entry, parse_entry
from erasebench.workflows.preparing import Setup, prepare


def prepare_against(request: Request, place: Path) -> tuple[Setup, list[Result]]:
    """The request and its suite with the settings of the results there, and those results."""
    found = [e for e in read_results([place]) if e.data and not (e.finding or e.is_on_own_data)]
    found = _of_this_protocol([each for each in found if not each.withholds_class], place)
    suites = sorted({each.suite for each in found})
    if request.suite is None and len(suites) != 1:
        raise InputError(f"Give --suite. {_holdings(place, suites)}")
    setup = prepare(replace(request, suite=request.suite or suites[0]))
    if setup.suite.name not in suites:
        raise InputError(f"The suite {setup.suite.name} has no rivals. {_holdings(place, suites)}")
    rivals = _chosen(request, place, [each for each in found if each.suite == setup.suite.name])
    controls = [e for e in rivals if e.ranking and e.eraser.label == e.ranking.control] or rivals
    model, seeds = controls[0], sorted({each.seed for each in controls})
    log.info(
        f"Against {place}: protocol {model.protocol}, profile {model.profile}, seed numbers "
        f"{', '.join(map(str, seeds))}."
    )
    adopted = replace(
        setup.request,
        profile=model.profile,  # type: ignore[arg-type]
        max_rows=_row_cap(model),
        first_seed=seeds[0],
        seeds=seeds[-1] - seeds[0] + 1,
        datasets=(),
    )
    return replace(setup, request=adopted, suite=_suite_of(controls, setup)), rivals


def new_cells(cells: Sequence[Cell], rivals: Sequence[Result], setup: Setup) -> list[Cell]:
    """Of the erasers that were named; or else of the user's plugins, or else of any new ones."""
    tables = {(each.dataset.label, each.seed) for each in rivals}
    known = {label for each in rivals for label in (each.eraser.label, each.eraser.entry)}
    stored = grouped(rivals, lambda each: (each.dataset.label, each.seed, each.eraser.identity))
    built_in = {offer.name for offer in setup.registry.all("eraser") if offer.built_in}
    has_own = any(cell.method.cls.name not in built_in and not cell.finding for cell in cells)

    def is_new(cell: Cell) -> bool:
        method = stages_of(cell).describe(cell)["eraser"]
        if (
            method.name in built_in
            and not setup.request.erasers
            and (has_own or method.label in known)
        ):
            return False
        # An author edits a plugin without raising its revision.
        return not any(
            each.status == "ok"
            and (method.name in built_in or each.eraser.version == method.version)
            for each in stored[cell.dataset.label, cell.seed, method.identity]
        )

    def is_wanted(cell: Cell) -> bool:
        is_control = setup.suite.control and cell.method.label == setup.suite.control.label
        return (cell.dataset_label, cell.seed) in tables and not (is_control or cell.finding)

    return [cell for cell in cells if is_wanted(cell) and is_new(cell)]


def comparable(jobs: Sequence[Job], rivals: Sequence[Result]) -> list[Cell]:
    """Without the cells whose data is not the rivals', which would stand in a table alone."""
    tables = {each.data.table_id for each in rivals if each.data}
    strays = {
        job.cell.dataset.label for job in jobs if job.data and job.data.table_id not in tables
    }
    cells = [job.cell for job in jobs if job.cell.dataset.label not in strays]
    if strays:
        problem = (
            f"Other data than that of the results: {', '.join(sorted(strays))}. One side may be a "
            "sample, or another version of the files."
        )
        if not cells:
            raise InputError(f"{problem} Run without --against, so that the rivals run too.")
        warn(f"{problem} It is left out.")
    return cells


def _of_this_protocol(results: Sequence[Result], place: Path) -> list[Result]:
    current = [result for result in results if result.protocol == PROTOCOL]
    if results and not current:
        numbers = " and ".join(sorted({str(result.protocol) for result in results}))
        raise InputError(
            f"{place} has results of protocol {numbers}, and new ones would be of protocol "
            f"{PROTOCOL}. Run without --against, so that the rivals run again too."
        )
    return current


def _row_cap(result: Result) -> int | None:
    return result.resized_to or (result.data.max_rows if result.data else None)


def _holdings(place: Path, suites: Sequence[str]) -> str:
    names = ", ".join(suites) or "none"
    return f"Under protocol {PROTOCOL}, {place} has erasers' results of these suites: {names}."


def _chosen(request: Request, place: Path, results: Sequence[Result]) -> list[Result]:
    """Of those that suit the flags: the series with most rows."""
    results, names = unified(results), [each.label for each in request.datasets]
    labels = labels_of("dataset", names, (each.dataset for each in results))
    whole = grouped(results, lambda each: (*each.series, each.resized_to)).values()
    every = [each for each in whole if labels <= {e.dataset.label for e in each}] or whole

    def suits(result: Result) -> bool:
        own = {"profile": result.profile, "max_rows": _row_cap(result)}
        is_known = result.profile in PROFILES
        return is_known and all(getattr(request, e) == own[e] for e in request.given & own.keys())

    def merit(series: Sequence[Result]) -> int:
        return len({(e.dataset.label, e.eraser.label) for e in series if not e.eraser.curve})

    if not (series := max((each for each in every if suits(each[0])), key=merit, default=None)):
        held = sorted({f"profile {e[0].profile}" for e in every})
        raise InputError(
            f"--against takes the settings of its results, and {place} has {', '.join(held)}. "
            "Leave out --profile and --max-rows."
        )
    series = [each for each in series if each.dataset.label in labels or not labels]
    stored = sorted({each.seed for each in series})
    seeds = [e for e in stored if e >= request.first_seed or "first_seed" not in request.given]
    if len(seeds) < (request.seeds or 1):
        raise InputError(
            f"{place} has the seeds {', '.join(map(str, stored))}. Leave out --seeds and "
            "--first-seed."
        )
    return [each for each in series if each.seed in seeds[: request.seeds]]


def _suite_of(controls: Sequence[Result], setup: Setup) -> Suite:
    """Its datasets, metrics and attackers are as they were for the controls."""
    scores = [score for each in controls for score in each.scores]
    update: dict[str, object] = {}
    without = setup.suite.profile(controls[0].profile).without  # type: ignore[arg-type]
    budgets: dict[str, object] = {
        "pairings": {},
        "everyone_on": [],
        "without": [e for e in without if setup.registry.has("eraser", e)],
        "encoders": [],
    }
    entrants: dict[Role, Sequence[Entrant]] = {
        "dataset": [each.dataset for each in controls],
        "metric": scores,
        "attacker": next((each.panel for each in scores if each.panel), []),
    }
    for role, found in entrants.items():
        ordered = sorted({each.label: each for each in found}.values(), key=lambda e: e.position)
        usable = [each for each in ordered if _is_usable(role, each, setup)]
        if found and not usable:
            raise InputError(
                f"No {role} of those results can be used. Give its file with --plugin."
            )
        entries = [Entry(each.name, parse_entry(each.label).parameters) for each in usable]
        update |= {f"{role}s": entries} if entries else {}
        if role == "attacker":  # No profile sets their parameters, so their labels say all.
            continue
        shared: dict[str, dict[str, object]] = {}
        budgets[f"{role}s"] = shared
        for each, entry in zip(usable, entries, strict=True):
            unsaid = {k: v for k, v in each.parameters.items() if k not in entry.parameters}
            shared[each.name] = unsaid | shared.get(each.name, {})
    if ranking := setup.suite.ranking:  # It only flags rows, and the results may lack it.
        has_probe = ranking.probe and ranking.probe.label in {each.label for each in scores}
        beside = [each for each in ranking.beside if each.label in {e.label for e in scores}]
        kept = {"probe": ranking.probe if has_probe else None, "beside": beside}
        update["ranking"] = ranking.model_copy(update=kept)
    profile = controls[0].profile
    budget = setup.suite.profile(profile).model_copy(update=budgets)  # type: ignore[arg-type]
    return setup.suite.model_copy(update=update | {"profiles": {profile: budget}})


def _is_usable(role: Role, entrant: Entrant, setup: Setup) -> bool:
    if not setup.registry.has(role, entrant.name):
        warn(f"The {role} {entrant.name} is not installed, and is left out.")
        return False
    # Someone else's file must not choose where texts and keys go.
    is_named = entrant.label in {each.label for each in setup.request.datasets}
    if is_endpoint(json.dumps(entrant.parameters)) and not is_named:
        warn(f"{entrant.label} names a server, and is left out unless --dataset names it in full.")
        return False
    return True
