"""`run --against`: rank new erasers among stored results, which are called their rivals.

The new erasers must meet the same test as the rivals. So the run takes its datasets, metrics,
attackers, profile and seeds from the stored results, and computes only the cells that those lack.
If the rivals were tuned, the new erasers get the same search.

A *cell* is one eraser on one dataset with one seed. The *control* is the reference method that
erases nothing. A *profile* sets the size of a run. A *label* is a plugin's name with the parameters
that were written after it, and an `Entrant` is the stored record of a plugin as it ran.
"""

import json
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from erasebench.encoders.endpoint import is_endpoint
from erasebench.errors import InputError
from erasebench.evaluation.jobs import Job, stages_of
from erasebench.log import log, warn
from erasebench.planning.cell import Cell
from erasebench.planning.request import Hardware, Selection
from erasebench.planning.suite import PROFILES, ProfileName, Suite, TunedRanking
from erasebench.ranking.grouping import group_by
from erasebench.ranking.identities import unify_labels
from erasebench.ranking.selection import matching_labels
from erasebench.ranking.settings import rules_of_searches
from erasebench.registry import Role
from erasebench.results.packs import read_results
from erasebench.results.paper import PAPER_PROFILE
from erasebench.results.protocols import PROTOCOL
from erasebench.results.result import Entrant, MethodRecord, Result
from erasebench.results.searches import SearchRules
from erasebench.text.entries import Entry, parse_entry
from erasebench.workflows.setup import Setup, prepare


@dataclass(frozen=True)
class Against:
    """Which stored results are the rivals."""

    #: A results folder, a pack (many results in one file), or "published".
    path: Path
    #: The profile and the first seed that the user insists on. None takes what is stored.
    profile: ProfileName | None = None
    first_seed: int | None = None


def prepare_against(
    selection: Selection, hardware: Hardware, against: Against
) -> tuple[Setup, list[Result]]:
    """Return a setup that has the settings of the stored results, and those results."""
    if against.profile == PAPER_PROFILE:
        raise InputError(
            "The paper profile gives no rank, so it takes no --against. Leave out one of them."
        )
    stored = _rankable_results(against.path)
    suites = sorted({result.suite for result in stored})
    suites_sentence = (
        f"Under protocol {PROTOCOL}, {against.path} has erasers' results of these suites: "
        f"{', '.join(suites) or 'none'}."
    )
    if selection.suite is None and len(suites) != 1:
        raise InputError(f"Give --suite. {suites_sentence}")
    setup = prepare(replace(selection, suite=selection.suite or suites[0]), hardware)
    if setup.suite.name not in suites:
        raise InputError(f"The suite {setup.suite.name} has no rivals. {suites_sentence}")

    of_suite = [result for result in stored if result.suite == setup.suite.name]
    rivals = _of_selected_seeds(_fullest_series(of_suite, selection, against), selection, against)
    # The control ran on every dataset with every seed, so its results show all the settings.
    controls = [result for result in rivals if result.is_of_control] or rivals
    first_control = controls[0]
    profile = cast(ProfileName, first_control.profile)
    seeds = sorted({result.seed for result in controls})
    log.info(
        f"Against {against.path}: protocol {first_control.protocol}, profile {profile}, "
        f"seed numbers {', '.join(map(str, seeds))}."
    )
    suite = _suite_as_stored(setup, profile, controls)
    rules = rules_of_searches(rivals)
    if rules:
        suite = _with_search_rules(suite, rules)
    elif selection.is_tuned:
        raise InputError(
            f"The erasers of {against.path} were not tuned, so yours would have an edge. Leave out "
            "--tuned, or leave out --against so that they are tuned too."
        )
    adopted = replace(
        setup.selection,
        is_tuned=rules is not None,
        profile=profile,
        max_rows=_row_cap(first_control),
        first_seed=seeds[0],
        seeds=seeds[-1] - seeds[0] + 1,
        datasets=(),
    )
    return replace(setup, selection=adopted, suite=suite), rivals


def wanted_cells(setup: Setup, rivals: Sequence[Result]) -> list[Cell]:
    """Return the cells of the erasers that are to join the rivals' tables.

    They are the erasers that the user named. If none was named, the user's plugin erasers run.
    Without such plugins, the built-in erasers run that the rivals do not include.
    """
    built_in = setup.registry.built_in_names("eraser")
    cells = [cell for cell in setup.cells() if not cell.is_finder]
    has_plugins = any(cell.method.cls.name not in built_in for cell in cells)
    control_label = setup.suite.control.label if setup.suite.control else None
    datasets_and_seeds = {(result.dataset.label, result.seed) for result in rivals}
    stored_labels = {result.eraser.label for result in rivals}
    stored_labels |= {result.eraser.entry for result in rivals}

    def is_wanted(cell: Cell) -> bool:
        """Return whether the cell has rivals, and its eraser is one of those to add."""
        eraser = cell.method
        if (cell.dataset_label, cell.seed) not in datasets_and_seeds:
            return False
        if eraser.label == control_label:
            return False
        if setup.selection.erasers or eraser.cls.name not in built_in:
            return True
        return not (has_plugins or eraser.label in stored_labels)

    return [cell for cell in cells if is_wanted(cell)]


def new_cells(cells: Sequence[Cell], setup: Setup, rivals: Sequence[Result]) -> list[Cell]:
    """Return those of the cells that the rivals' results do not hold already."""
    built_in = setup.registry.built_in_names("eraser")
    scored = group_by(
        (result for result in rivals if result.status == "ok"),
        lambda result: _row_and_seed(result.dataset.label, result.eraser, result.seed),
    )
    new = []
    for cell in cells:
        method = stages_of(cell).describe(cell)["eraser"]
        same_method = scored.get(_row_and_seed(cell.dataset.label, method, cell.seed), [])
        if method.name not in built_in:
            # An author edits a plugin without increasing its revision, so its code must match too.
            same_method = [old for old in same_method if old.eraser.version == method.version]
        if not same_method:
            new.append(cell)
    return new


def comparable_cells(jobs: Sequence[Job], rivals: Sequence[Result]) -> list[Cell]:
    """Return the jobs' cells, but not those whose data here differs from that of the rivals."""
    # A table id identifies one version of a dataset's data.
    table_ids = {result.data.table_id for result in rivals if result.data}
    differing = {
        job.cell.dataset.label for job in jobs if job.data and job.data.table_id not in table_ids
    }
    cells = [job.cell for job in jobs if job.cell.dataset.label not in differing]
    if differing:
        problem = (
            f"Other data than that of the results: {', '.join(sorted(differing))}. One side may be "
            "a sample, or another version of the files."
        )
        if not cells:
            raise InputError(f"{problem} Run without --against, so that the rivals run too.")
        warn(f"{problem} It is left out.")
    return cells


def _row_and_seed(dataset: str, method: MethodRecord, seed: int) -> Hashable:
    """Return a key that two cells share if one adds nothing to a table that has the other."""
    # A search may choose the defaults, or one setting for both rankings. Each is still a row.
    role = method.label if method.search else None
    return dataset, method.identity, role, seed


def _with_search_rules(suite: Suite, rules: SearchRules) -> Suite:
    """Return the suite with the search that the rivals had, whatever it declares today."""
    without = suite.tuned_ranking.without if suite.tuned_ranking else []
    tuned_ranking = TunedRanking(trials=rules.trials, rows=rules.rows, without=without)
    ranking = suite.ranking.model_copy(update={"budget": rules.budget}) if suite.ranking else None
    return suite.model_copy(update={"tuned_ranking": tuned_ranking, "ranking": ranking})


def _rankable_results(path: Path) -> list[Result]:
    """Read the stored results that new ones could join: erasers on datasets, in this protocol."""
    results = [
        result
        for result in read_results([path])
        if result.data and not (result.is_of_finder or result.is_on_own_data)
        if not result.series.is_on_unseen_class and result.profile != PAPER_PROFILE
    ]
    current = [result for result in results if result.protocol == PROTOCOL]
    if results and not current:
        numbers = " and ".join(sorted({str(result.protocol) for result in results}))
        raise InputError(
            f"{path} has results of protocol {numbers}, and new ones would be of protocol "
            f"{PROTOCOL}. Run without --against, so that the rivals run again too."
        )
    return current


def _row_cap(result: Result) -> int | None:
    """Return the limit on the data rows that erasers got when the result was computed, if any."""
    return result.resized_to or (result.data.max_rows if result.data else None)


def _fullest_series(
    results: Sequence[Result], selection: Selection, against: Against
) -> list[Result]:
    """Return the results of one profile and size, on the selected datasets.

    Such a set of results is called a series here. Of those that agree with the user's flags, the
    one with the most leaderboard rows is taken.
    """
    results = unify_labels(results)
    names = [entry.label for entry in selection.datasets]
    wanted = matching_labels("dataset", names, (result.dataset for result in results))
    all_series = list(group_by(results, lambda result: (result.series, result.resized_to)).values())
    with_all_wanted = [
        series for series in all_series if wanted <= {result.dataset.label for result in series}
    ]
    candidates = with_all_wanted or all_series

    agreeing = [
        series
        for series in candidates
        if series[0].profile in PROFILES
        and against.profile in (None, series[0].profile)
        and selection.max_rows in (None, _row_cap(series[0]))
    ]
    if not agreeing:
        profiles = sorted({f"profile {series[0].profile}" for series in candidates})
        raise InputError(
            f"--against takes the settings of its results, and {against.path} has "
            f"{', '.join(profiles)}. Leave out --profile and --max-rows."
        )
    fullest = max(agreeing, key=_leaderboard_row_count)
    return [result for result in fullest if not wanted or result.dataset.label in wanted]


def _leaderboard_row_count(series: Sequence[Result]) -> int:
    """Count the pairs of dataset and eraser in the results, without points of trade-off curves."""
    erasers = [result for result in series if not result.eraser.curve]
    return len({(result.dataset.label, result.eraser.label) for result in erasers})


def _of_selected_seeds(
    results: Sequence[Result], selection: Selection, against: Against
) -> list[Result]:
    """Return the results of the seeds that the user asked for, which by default are all."""
    stored = sorted({result.seed for result in results})
    seeds = [seed for seed in stored if against.first_seed is None or seed >= against.first_seed]
    if len(seeds) < (selection.seeds or 1):
        raise InputError(
            f"{against.path} has the seeds {', '.join(map(str, stored))}. Leave out --seeds and "
            "--first-seed."
        )
    return [result for result in results if result.seed in seeds[: selection.seeds]]


def _suite_as_stored(setup: Setup, profile_name: ProfileName, controls: Sequence[Result]) -> Suite:
    """Return the installed suite with the datasets, metrics and attackers that `controls` had."""
    scores = [score for result in controls for score in result.scores]
    # A score's panel is its list of attackers.
    panel = next((score.panel for score in scores if score.panel), [])
    datasets = _usable("dataset", [result.dataset for result in controls], setup)
    metrics = _usable("metric", scores, setup)
    # No profile sets an attacker's parameters, so its label says all.
    attackers = _usable("attacker", panel, setup)

    suite = setup.suite
    profile = suite.profile(profile_name)
    # Without pairings, the profile runs every eraser on every dataset.
    every_pair = profile.model_copy(
        update={
            "pairings": {},
            "everyone_on": [],
            "without": [name for name in profile.without if setup.registry.has("eraser", name)],
            "encoders": [],
            "datasets": _parameters_outside_labels(datasets),
            "metrics": _parameters_outside_labels(metrics),
        }
    )
    changes: dict[str, object] = {"profiles": {profile_name: every_pair}}
    for key, entrants in (("datasets", datasets), ("metrics", metrics), ("attackers", attackers)):
        if entrants:
            changes[key] = [
                Entry(entrant.name, _parameters_in_label(entrant)) for entrant in entrants
            ]
    if suite.ranking:
        # The probe (one weak attacker's metric) and the metrics `beside` the score decide no rank,
        # so the results may lack them.
        stored = {score.label for score in scores}
        probe = suite.ranking.probe
        changes["ranking"] = suite.ranking.model_copy(
            update={
                "probe": probe if probe and probe.label in stored else None,
                "beside": [entry for entry in suite.ranking.beside if entry.label in stored],
            }
        )
    return suite.model_copy(update=changes)


def _parameters_in_label(entrant: Entrant) -> dict[str, Any]:
    """Return the parameters that are written in a stored plugin's label."""
    return parse_entry(entrant.label).parameters


def _parameters_outside_labels(entrants: Sequence[Entrant]) -> dict[str, dict[str, Any]]:
    """Return, by name, the parameters that a profile or a default set for the stored results."""
    by_name: dict[str, dict[str, Any]] = {}
    for entrant in entrants:
        in_label = _parameters_in_label(entrant)
        others = {key: value for key, value in entrant.parameters.items() if key not in in_label}
        by_name[entrant.name] = others | by_name.get(entrant.name, {})
    return by_name


def _usable(role: Role, entrants: Sequence[Entrant], setup: Setup) -> list[Entrant]:
    """Return each stored dataset, metric or attacker that can run here, once and in order.

    `role` says which of the three the `entrants` are. Warn of each that is left out, and raise an
    InputError if none is left.
    """
    by_label = {entrant.label: entrant for entrant in entrants}
    named_datasets = {entry.label for entry in setup.selection.datasets}
    usable = []
    for entrant in sorted(by_label.values(), key=lambda entrant: entrant.position):
        if not setup.registry.has(role, entrant.name):
            warn(f"The {role} {entrant.name} is not installed, and is left out.")
        elif is_endpoint(json.dumps(entrant.parameters)) and entrant.label not in named_datasets:
            # Someone else's file must not choose where texts and keys are sent.
            warn(
                f"{entrant.label} names a server, and is left out unless --dataset names it in "
                "full."
            )
        else:
            usable.append(entrant)
    if entrants and not usable:
        raise InputError(f"No {role} of those results can be used. Give its file with --plugin.")
    return usable
