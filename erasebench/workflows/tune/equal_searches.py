"""Give every eraser of a tuned ranking the same search, or find the one that it has had.

A *search* is the tuning of one eraser on one dataset. Here it is named by its *subject*: a cell of
that eraser and dataset, with the eraser at its default parameters. The published searches come
with erasebench, and a run's own are stored in its results folder.
"""

from collections.abc import Sequence
from dataclasses import asdict, replace

from erasebench.contracts.search_space import Range
from erasebench.files import file_name
from erasebench.log import log
from erasebench.planning.cell import Cell
from erasebench.planning.components import Component
from erasebench.planning.request import Execution
from erasebench.planning.tuned_plan import Subject, as_trial, subject_of
from erasebench.protocol.fingerprints import fingerprint, plain
from erasebench.ranking.grouping import group_by
from erasebench.results.packs import published_files
from erasebench.results.searches import (
    SEARCHES_FILE,
    SearchRecord,
    SearchRules,
    TrialRecord,
    add_searches,
    read_searches,
)
from erasebench.text.wording import format_duration
from erasebench.workflows.runner import Runner
from erasebench.workflows.setup import Setup
from erasebench.workflows.tune.search import (
    Search,
    SearchBudget,
    free_parameters,
    ranking_of,
    run_searches,
    with_needed_metrics,
)

# The defaults run with one of the usual three seeds.
_SHARE_AT_DEFAULTS = 1 / 3
# Trials are stored with so many decimals. Further ones differ between processors.
_DECIMALS = 4


class EqualSearches:
    """The searches that some cells' erasers need: those that are stored, and those left to do.

    Args:
        cells: cells with erasers at their default parameters. Controls get no search.
    """

    def __init__(
        self, setup: Setup, execution: Execution, rules: SearchRules, cells: Sequence[Cell]
    ) -> None:
        self._setup = setup
        self._execution = execution
        self._rules = rules
        self._file = execution.out / SEARCHES_FILE
        self._first_trials = {
            subject_of(cell): with_needed_metrics(as_trial(cell, rules), is_timed=False)
            for cell in cells
            if not (cell.method.cls.is_control or cell.withholds_class)
        }
        stored = read_searches([*published_files(SEARCHES_FILE), self._file])
        by_key = {search.key: search for search in stored}
        #: The searches that have ended.
        self.found: dict[Subject, SearchRecord] = {}
        for subject, cell in self._first_trials.items():
            key = self._key(cell)
            if not free_parameters(cell.method):
                self.found[subject] = self._record(Search(cell))
            elif key in by_key:
                self.found[subject] = by_key[key]

    @property
    def missing(self) -> list[Cell]:
        """The first trial of each search that is left to do."""
        return [cell for subject, cell in self._first_trials.items() if subject not in self.found]

    def forecast(self, seconds_for_one_setting: float) -> str:
        """Say how long the missing searches will take, and the run of the settings they choose."""
        seconds = 0.0
        absent = []
        for dataset, cells in group_by(self.missing, lambda cell: cell.dataset.label).items():
            jobs = self._runner(cells[0]).build_jobs(cells, as_if_new=True)
            if not any(job.data for job in jobs):
                absent.append(dataset)
            seconds += self._rules.trials * sum(job.expected_seconds for job in jobs)
        # There may be a second setting for the budget, and one seed runs at the defaults.
        most_settings = _SHARE_AT_DEFAULTS + (1 if self._rules.budget is None else 2)
        in_all = seconds + most_settings * seconds_for_one_setting
        left_out = f" That leaves out the data not at hand: {', '.join(absent)}." if absent else ""
        return (
            f"Searches to do: {len(self.missing)}, of {self._rules.trials} trials each. On one "
            f"core they take about {format_duration(seconds)}, and with the run on test rows up to "
            f"about {format_duration(in_all)}.{left_out} A slow eraser takes longer, unless it "
            "declares expected_seconds. You can stop at any time, and the same command goes on."
        )

    def run(self) -> None:
        """Do the missing searches, a dataset at a time, and store those that have a result."""
        by_dataset = group_by(self.missing, lambda cell: cell.dataset.label)
        limits = [None] if self._rules.budget is None else [None, self._rules.budget]
        for number, (dataset, cells) in enumerate(by_dataset.items(), 1):
            log.info(f"Searching on {dataset}, dataset {number} of {len(by_dataset)}.")
            searches = run_searches(
                [self._control_beside(cells[0]), *cells],
                SearchBudget(self._rules.trials),
                limits,
                self._runner(cells[0]).run,
            )
            records = {subject_of(search.cell): self._record(search) for search in searches}
            self.found |= records
            # A search without a score may have lacked its data or an extra, and is tried again.
            add_searches(self._file, [record for record in records.values() if record.best])

    def _control_beside(self, trial: Cell) -> Cell:
        """Return the cell of the control, which a trial's score is relative to."""
        label = ranking_of(trial).control
        control = next(cell for cell in self._setup.cells() if cell.method.label == label)
        return replace(trial, method=control.method)

    def _runner(self, trial: Cell) -> Runner:
        """Return a runner for a dataset's trials. A folder for each keeps look-ups short."""
        folder = self._execution.out / "tuning" / file_name(trial.dataset.label)
        return Runner(self._setup, replace(self._execution, out=folder, keep_fits=0))

    def _key(self, trial: Cell) -> str:
        """Return a hash of all that decides a search, which is the same on every machine."""
        metrics = [part for metric in trial.metrics for part in metric.with_attackers_and_guide()]
        # Only a built-in's revision can be trusted to rise with its results.
        built_in = self._setup.registry.built_in_names("eraser")
        return fingerprint(
            trial.settings.suite,
            trial.concept,
            self._rules.model_dump(),
            _space_of(trial.method),
            [_identity(part) for part in (trial.dataset, trial.method, *metrics)],
            [part.source for part in trial.method.with_wrapped if part.cls.name not in built_in],
        )

    def _record(self, search: Search) -> SearchRecord:
        """Return the stored form of a finished search."""
        cell = search.cell
        trials = []
        for trial in search.trials:
            scores = trial.scores.model_dump(exclude_none=True)
            numbers = {name: round(value, _DECIMALS) for name, value in scores.items()}
            trials.append(TrialRecord(parameters=trial.parameters, reason=trial.reason, **numbers))
        return SearchRecord(
            suite=cell.settings.suite,
            dataset=cell.dataset.label,
            eraser=cell.method.label,
            key=self._key(cell),
            rules=self._rules,
            space=_space_of(cell.method),
            trials=trials,
        )


def _identity(plugin: Component) -> list[object]:
    """Return a plugin's name, parameters and revision."""
    return [plugin.cls.name, plugin.values, plugin.revision]


def _space_of(eraser: Component) -> dict[str, dict[str, object]]:
    """Return the range or the choices of each parameter that a search may set, as JSON data."""
    return {
        name: asdict(values) if isinstance(values, Range) else {"choices": plain(values)}
        for name, values in free_parameters(eraser).items()
    }
