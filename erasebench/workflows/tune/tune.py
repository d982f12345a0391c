"""Give each eraser the same trials, and write a suite file with the best parameters.

A *search* is the tuning of one eraser on one dataset, and a *trial* is one setting that it tries.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from erasebench.errors import InputError
from erasebench.files import require_not_input, require_writable
from erasebench.log import warn
from erasebench.planning.data_source import DataSource
from erasebench.planning.request import Execution, Selection
from erasebench.planning.suite import Tuning, find_suite, read_suite
from erasebench.results.protocols import PROTOCOL
from erasebench.text.yaml_text import read_yaml
from erasebench.workflows.runner import Runner
from erasebench.workflows.setup import prepare
from erasebench.workflows.tune.output import chosen_parameters, early_stop_counts, write_suite
from erasebench.workflows.tune.search import Search, SearchBudget, import_optuna, run_searches


@dataclass(frozen=True)
class Tuned:
    """What `tune` found, and where it wrote that."""

    #: One for each eraser and dataset.
    searches: list[Search]
    #: The suite file. None if no trial had a rank, or if an earlier file was kept.
    path: Path | None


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
    import_optuna()  # A missing extra is reported before any data is read.
    write = write or execution.out / "tuned.yaml"
    selection = replace(selection, seeds=1, all_pairs=True, is_tuning=True)
    setup = prepare(selection, execution.hardware, source)
    suite = setup.suite
    if suite.ranking is None or suite.finders or setup.guide or selection.finders:
        raise InputError("Tuning needs a suite of erasers that has a ranking, and true labels.")
    suite_file = find_suite(str(selection.suite or suite.name), setup.registry)
    data_files = source.files if source else []
    require_not_input(write, [suite_file, *data_files, *selection.plugin_files])
    require_writable(write.parent)

    untuned = replace(setup, suite=suite.model_copy(update={"tuning": None}))
    cells = untuned.cells()
    for cell in cells:
        if cell.method.has_objects:
            raise InputError(
                f"{cell.method.label} has a Python object as a parameter, which a suite file "
                "cannot hold. Make it the default of a subclass, and tune that."
            )
    runner = Runner(setup, replace(execution, out=execution.out / "tuning"))
    searches = run_searches(cells, budget, selection.max_leakage, runner.run)
    if not searches:
        raise InputError("None of these erasers has a search_space, so there is nothing to tune.")
    parameters = chosen_parameters(searches)
    if not parameters or not _may_replace(write, searches):
        return Tuned(searches, path=None)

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
    content = {"name": suite.name} | read_yaml(suite_file)
    write_suite(write, content, cells, tuning, keeps_datasets=source is not None)
    return Tuned(searches, write)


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
        earlier = read_suite(path).tuning
    except InputError:
        return None
    by_dataset = earlier.parameters if earlier else {}
    for search in fruitless:
        if search.cell.method.label in by_dataset.get(search.cell.dataset.label, {}):
            return search
    return None
