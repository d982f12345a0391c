"""Give each eraser the same trials, and write a suite file with the best parameters.

A *search* is the tuning of one eraser on one dataset, and a *trial* is one setting that it tries.
Trials are sampled, except in the paper profile, which tries the grid that its suite declares.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from erasebench.errors import InputError
from erasebench.files import require_not_input, require_writable
from erasebench.log import warn
from erasebench.planning.cell import Cell
from erasebench.planning.data_source import DataSource
from erasebench.planning.paper_plan import require_paper_to_apply
from erasebench.planning.request import Execution, Selection
from erasebench.planning.suite import Tuning, find_suite, read_suite
from erasebench.results.paper import PAPER_PROFILE
from erasebench.results.protocols import PROTOCOL
from erasebench.text.yaml_text import read_yaml
from erasebench.workflows.runner import Runner
from erasebench.workflows.setup import Setup, prepare
from erasebench.workflows.tune.grid import run_grids
from erasebench.workflows.tune.output import (
    chosen_parameters,
    early_stop_counts,
    write_paper_suite,
    write_suite,
)
from erasebench.workflows.tune.sampler import import_optuna
from erasebench.workflows.tune.search import Search, SearchBudget, run_searches


@dataclass(frozen=True)
class Tuned:
    """What `tune` found, and where it wrote that."""

    #: One for each eraser and dataset.
    searches: list[Search]
    #: The suite file. None if no trial had a rank, or if an earlier file was kept.
    path: Path | None = None
    #: What that file says was chosen.
    tuning: Tuning | None = None
    #: What a grid search maximised. It is empty for any other search.
    criterion: str = ""


def tune(
    selection: Selection,
    execution: Execution,
    budget: SearchBudget,
    source: DataSource | None = None,
    write: Path | None = None,
) -> Tuned:
    """Search the parameters of each selected eraser on each dataset, without any test row.

    The suite with the chosen parameters goes to `write`, or else to tuned.yaml in the results
    folder. The trials are stored in that folder's subfolder tuning.
    """
    write = write or execution.out / "tuned.yaml"
    execution = replace(execution, out=execution.out / "tuning")
    selection = replace(selection, seeds=1, is_tuning=True)
    if selection.profile == PAPER_PROFILE:
        if budget.fit_seconds is not None or selection.max_leakage is not None:
            raise InputError(
                "In the paper profile, tuning tries a whole grid and judges by the paper's "
                "measures. Leave out --fit-seconds and --max-leakage."
            )
        setup, content = _prepare(selection, execution, source, write)
        return _tune_on_grid(setup, content, execution, write)
    import_optuna()  # A missing extra is reported before any data is read.
    setup, content = _prepare(replace(selection, all_pairs=True), execution, source, write)
    return _tune_by_sampling(setup, content, execution, budget, write)


def _prepare(
    selection: Selection, execution: Execution, source: DataSource | None, write: Path
) -> tuple[Setup, dict[str, Any]]:
    """Return the setup and its suite file's content. Refuse what cannot be tuned or written."""
    setup = prepare(selection, execution.hardware, source)
    suite = setup.suite
    require_paper_to_apply(selection, suite, is_own_data=source is not None)
    if suite.ranking is None or suite.finders or setup.guide or selection.finders:
        raise InputError("Tuning needs a suite of erasers that has a ranking, and true labels.")
    suite_file = find_suite(str(selection.suite or suite.name), setup.registry)
    data_files = source.files if source else []
    require_not_input(write, [suite_file, *data_files, *selection.plugin_files])
    require_writable(write.parent)
    return setup, {"name": suite.name} | read_yaml(suite_file)


def _untuned_cells(setup: Setup) -> list[Cell]:
    """Return the selected cells, without any parameters that an earlier search chose."""
    name = setup.selection.profile
    profiles = {name: setup.suite.profile(name).model_copy(update={"tuning": None})}
    suite = setup.suite.model_copy(
        update={"tuning": None, "profiles": setup.suite.profiles | profiles}
    )
    cells = replace(setup, suite=suite).cells()
    for cell in cells:
        if cell.method.has_objects:
            raise InputError(
                f"{cell.method.label} has a Python object as a parameter, which a suite file "
                "cannot hold. Make it the default of a subclass, and tune that."
            )
    return cells


def _tune_by_sampling(
    setup: Setup, content: dict[str, Any], execution: Execution, budget: SearchBudget, write: Path
) -> Tuned:
    """Sample each eraser's search space, judge by the suite's score, and write the suite."""
    selection = setup.selection
    cells = _untuned_cells(setup)
    searches = run_searches(cells, budget, [selection.max_leakage], Runner(setup, execution).run)
    if not searches:
        raise InputError("None of these erasers has a search_space, so there is nothing to tune.")
    parameters = chosen_parameters(searches)
    if not parameters or not _may_replace(write, searches):
        return Tuned(searches)

    tuning = Tuning(
        trials=budget.trials,
        seed=selection.first_seed,
        profile=selection.profile,
        protocol=PROTOCOL,
        max_rows=cells[0].settings.max_rows,
        max_leakage=selection.max_leakage,
        parameters=parameters,
        fit_seconds=budget.fit_seconds,
        fewer_trials=early_stop_counts(searches, budget.trials) or None,
    )
    write_suite(write, content, cells, tuning, keeps_datasets=setup.user_data is not None)
    return Tuned(searches, write, tuning)


def _tune_on_grid(
    setup: Setup, content: dict[str, Any], execution: Execution, write: Path
) -> Tuned:
    """Try the paper profile's grid, judge by the paper's measures, and write the suite."""
    selection = setup.selection
    profile = setup.suite.profile(selection.profile)
    declared = profile.search
    if declared is None:
        raise InputError(
            f"The paper profile of the suite {setup.suite.name} declares no grid to search. Add "
            "the key search to it, or tune in another profile."
        )
    for name in declared.grid:
        setup.registry.get("eraser", name)  # This is called only to raise for a mistyped name.
    setup = replace(setup, selection=replace(selection, metrics=(declared.probe, declared.kept)))
    cells = _untuned_cells(setup)
    searches = run_grids(cells, declared, Runner(setup, execution).run)
    parameters = chosen_parameters(searches)
    if not parameters or not _may_replace(write, searches):
        return Tuned(searches, criterion=declared.criterion)

    found = Tuning(
        trials=max(len(search.trials) for search in searches),
        seed=selection.first_seed,
        profile=selection.profile,
        protocol=PROTOCOL,
        max_rows=cells[0].settings.max_rows,
        criterion=declared.criterion,
        parameters=parameters,
    )
    tuning = _with_earlier_choices(found, profile.tuning)
    write_paper_suite(write, content, tuning)
    return Tuned(searches, write, tuning, declared.criterion)


def _with_earlier_choices(found: Tuning, earlier: Tuning | None) -> Tuning:
    """Add the suite's choices for other datasets and erasers, if they were made in the same way."""
    if earlier is None:
        return found
    outcome = {"parameters", "trials"}
    if earlier.model_dump(exclude=outcome) != found.model_dump(exclude=outcome):
        warn("The suite's earlier choices were made with other settings, and are left out.")
        return found
    parameters = {
        dataset: earlier.parameters.get(dataset, {}) | found.parameters.get(dataset, {})
        for dataset in earlier.parameters | found.parameters
    }
    trials = max(earlier.trials, found.trials)
    return found.model_copy(update={"parameters": parameters, "trials": trials})


def _may_replace(path: Path, searches: Sequence[Search]) -> bool:
    """Return whether the suite file may be written without losing an earlier search's parameters.

    Parameters would be lost if the file has some for a search that found none this time. Then warn
    if that search failed, and raise an InputError if it was skipped.
    """
    lost = _lost_search(path, searches)
    if lost is None:
        return True
    problem = (
        f"{path} is left as it was, since it has parameters for {lost.cell.method.label} on "
        f"{lost.cell.dataset.label}, which has no trial with a rank this time. Mend that, or "
        "name another file with --write."
    )
    if lost.trials[0].status != "failed":
        raise InputError(f"{problem} It was skipped: {lost.trials[0].reason}")
    warn(problem)
    return False


def _lost_search(path: Path, searches: Sequence[Search]) -> Search | None:
    """Return any search that found nothing, although the file at `path` has parameters for it."""
    fruitless = [search for search in searches if search.best is None]
    if not fruitless or not path.is_file():
        return None
    try:
        earlier = read_suite(path).tuning_in(searches[0].cell.settings.profile)
    except InputError:
        return None
    by_dataset = earlier.parameters if earlier else {}
    for search in fruitless:
        if search.cell.method.label in by_dataset.get(search.cell.dataset.label, {}):
            return search
    return None
