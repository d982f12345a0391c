"""Give each eraser the same trials, and write a suite with the best parameters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from erasebench.errors import InputError
from erasebench.evaluation.loading import Loader
from erasebench.files import require_not_input, require_writable
from erasebench.log import warn
from erasebench.planning.request import Request
from erasebench.planning.suite import Tuning, find_suite, read_suite
from erasebench.results.protocols import PROTOCOL
from erasebench.text.yaml_text import read_yaml
from erasebench.workflows.cells import run_cells
from erasebench.workflows.preparing import prepare
from erasebench.workflows.tune.outcome import chosen_parameters, fewer_trials, write_suite
from erasebench.workflows.tune.search import Search, import_optuna, search


@dataclass(frozen=True)
class Tuned:
    searches: list[Search]
    #: The suite file, unless no trial had a rank, or an earlier file is kept.
    path: Path | None


def tune(request: Request, write: Path | None) -> Tuned:
    import_optuna()
    write, trials = write or request.out / "tuned.yaml", request.trials
    if trials is None:
        raise InputError("trials must be a whole number from 2, not None.")
    setup = prepare(replace(request, seeds=1, all_pairs=True, out=request.out / "tuning"))
    suite = setup.suite
    if suite.ranking is None or suite.finders or setup.guide or (request.finders and not setup.own):
        raise InputError("Tuning needs a suite of erasers that has a ranking, and true labels.")
    path = find_suite(str(request.suite or suite.name), setup.registry)
    require_not_input(write, [path, request.data, request.columns.labels, *request.plugin_files])
    require_writable(write.parent)

    cells = replace(setup, suite=suite.model_copy(update={"tuning": None})).cells()
    for eraser in (cell.method for cell in cells if cell.method.has_objects):
        raise InputError(
            f"{eraser.label} has a Python object as a parameter, which a suite file cannot hold. "
            "Make it the default of a subclass, and tune that."
        )
    run = partial(run_cells, setup=setup, loader=Loader())
    searches = search(cells, trials, request.max_leakage, run, request.fit_seconds)
    if not searches:
        raise InputError("None of these erasers has a search_space, so there is nothing to tune.")
    if not (parameters := chosen_parameters(searches)):
        return Tuned(searches, None)
    if lost := _lost_search(write, searches):
        problem = (
            f"{write} is left as it was, since it has parameters for {lost.cell.method.label} on "
            f"{lost.cell.dataset.label}, which has no trial with a rank this time. Mend that, or "
            "name another file with --write."
        )
        if lost.trials[0].status != "failed":
            raise InputError(f"{problem} It was skipped: {lost.trials[0].reason}")
        warn(problem)
        return Tuned(searches, None)
    tuning = Tuning(
        trials=trials,
        seed=request.first_seed,
        profile=request.profile,
        protocol=PROTOCOL,
        max_rows=cells[0].settings.max_rows,
        max_leakage=request.max_leakage,
        parameters=parameters,
        fit_seconds=request.fit_seconds,
        fewer_trials=fewer_trials(searches, trials) or None,
    )
    content = {"name": suite.name} | read_yaml(path)
    write_suite(write, content, cells, tuning, keeps_datasets=bool(setup.own))
    return Tuned(searches, write)


def _lost_search(path: Path, searches: Sequence[Search]) -> Search | None:
    """Return a search that found nothing, although the suite file there has its parameters."""
    fruitless = [search for search in searches if search.best is None]
    if not fruitless or not path.is_file():
        return None
    try:
        earlier = read_suite(path).tuning
    except InputError:
        return None
    by_dataset = earlier.parameters if earlier else {}
    for lost in fruitless:
        if lost.cell.method.label in by_dataset.get(lost.cell.dataset.label, {}):
            return lost
    return None
