"""`run`: compute the selected cells, or list what a run would do with each.

A *cell* is one method on one dataset with one seed, and a *job* is the work that is left to do on
it. *Rivals* are the stored results that `--against` names. A *shard* is one of several parts of a
run. A *label* is a plugin's name with its parameters.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from erasebench.downloads.dry_run import dry_run
from erasebench.errors import InputError
from erasebench.evaluation.jobs import Job
from erasebench.files import file_name, write_atomically
from erasebench.log import log
from erasebench.planning.cell import Cell
from erasebench.planning.data_source import DataSource
from erasebench.planning.request import Execution, Selection
from erasebench.planning.shards import cells_of_shard
from erasebench.planning.tuned_plan import members, search_rules, subject_of, tuned_cells
from erasebench.ranking.grouping import group_by
from erasebench.results.paper import PAPER_PROFILE
from erasebench.results.result import Result
from erasebench.results.searches import SEARCHES_FILE
from erasebench.text.wording import format_duration
from erasebench.workflows.against import (
    Against,
    comparable_cells,
    new_cells,
    prepare_against,
    wanted_cells,
)
from erasebench.workflows.leaderboard import Board, View
from erasebench.workflows.runner import Runner
from erasebench.workflows.setup import Setup, prepare
from erasebench.workflows.tune.equal_searches import EqualSearches


@dataclass(frozen=True)
class Run:
    """A finished run: its cells, and the result of each."""

    setup: Setup
    #: The folder in which the results are stored.
    out: Path
    cells: list[Cell]
    results: list[Result]
    #: The stored results of --against, among which these are ranked.
    rivals: Sequence[Result] = ()

    def layout_for(self, output_format: str, requested: str | None) -> str:
        """Return the layout in which to show this run: the requested one, or else a fitting one."""
        has_data = any(result.data for result in self.results)
        selection = self.setup.selection
        if selection.profile == PAPER_PROFILE and not (selection.metrics or selection.sweep):
            requested = requested or "paper"
        if requested == "paper" and self.results and not has_data:
            return "summary"  # So that the error is about the data, and not about the layout.
        if requested:
            return requested
        # A summary has no room for the user's own data in full, for named metrics, or for a sweep.
        if self.setup.user_data or selection.metrics or selection.sweep:
            return "details"
        return "details" if output_format in ("csv", "html") else "summary"

    def board(self, layout: str | None, *, paper_values: bool = True) -> Board:
        """Rank the results among their rivals, and lay out the tables."""
        view = View(
            layout=layout,
            tables=self.setup.selection.tables,
            highlight=self._highlighted_labels(),
            added=self._users_labels(),
            paper_values=paper_values,
            max_leakage=self.setup.selection.max_leakage,
        )
        # A rival's older copy of a cell that failed here would stand in for it.
        failed = {result.cell_id for result in self.results if result.status == "failed"}
        rivals = [result for result in self.rivals if result.cell_id not in failed]
        return Board([*rivals, *self.results], view)

    def write_full_report(self, board: Board) -> Path:
        """Write all tables as Markdown into the results folder, and return the file's path."""
        path = self.out / f"report-{file_name(self.setup.suite.name)}.md"
        write_atomically(path, board.report())
        return path

    def _eraser_cells(self) -> list[Cell]:
        """Return the cells of erasers, without finders and without points of trade-off curves."""
        return [cell for cell in self.cells if not (cell.method.curve or cell.is_finder)]

    def _users_labels(self) -> list[str]:
        """Return the labels of the erasers that the user named or brought as plugins."""
        offers = self.setup.registry.all("eraser")
        third_party_names = {offer.name for offer in offers if not offer.built_in}
        labels = {
            cell.method.label
            for cell in self._eraser_cells()
            if self.setup.selection.erasers or cell.method.cls.name in third_party_names
        }
        return sorted(labels)

    def _highlighted_labels(self) -> list[str]:
        """Return the labels of the erasers that ran or were named, to highlight among rivals."""
        if not self.rivals:
            return []
        computed = {cell.method.label for cell in self._eraser_cells()}
        named = {entry.label for entry in self.setup.selection.erasers}
        stored = {
            result.eraser.label
            for result in self.rivals
            if named & {result.eraser.label, result.eraser.entry}
        }
        return sorted(computed | stored)


class PlannedCell(NamedTuple):
    """What a run would do with one cell."""

    cell: Cell
    #: In words, such as "stored", or "to run, about 5 s".
    action: str


class _Plan(NamedTuple):
    """The cells of a run, with their runner, and the stored rivals that they will join."""

    setup: Setup
    runner: Runner
    #: In a tuned ranking, their erasers still have the default parameters.
    cells: list[Cell]
    rivals: list[Result]
    #: None unless the ranking is tuned.
    searches: EqualSearches | None


def run(
    selection: Selection,
    execution: Execution,
    source: DataSource | None = None,
    against: Against | None = None,
) -> Run:
    """Compute the selected cells, on the suite's datasets or on the user's data in `source`."""
    plan = _plan(selection, execution, source, against)
    if plan.searches:
        _announce_searches(plan, plan.searches)
        plan.searches.run()
    cells = _cells_to_run(plan)
    if plan.rivals and not cells:
        results = []
    elif plan.searches:
        results = _run_tuned_cells(plan.runner, cells)
    else:
        results = plan.runner.run(cells)
    return Run(plan.setup, execution.out, cells, results, plan.rivals)


def preview(
    selection: Selection,
    execution: Execution,
    source: DataSource | None = None,
    against: Against | None = None,
) -> list[PlannedCell]:
    """Return what `run` would do with each cell. Nothing is fitted, downloaded or written."""
    with dry_run():
        plan = _plan(selection, execution, source, against)
        jobs = plan.runner.build_jobs(_cells_to_run(plan))
        if plan.searches:
            _announce_searches(plan, plan.searches)
    unsearched = {subject_of(cell) for cell in plan.searches.missing} if plan.searches else set()
    summary = f"{sum(1 for job in jobs if job.pending)} of {len(jobs)} cells to run"
    seconds = sum(job.expected_seconds for job in jobs)
    if seconds:
        summary += f", about {format_duration(seconds)}"
    log.info(f"{summary}.")
    planned = []
    for job in jobs:
        is_waiting = subject_of(job.cell) in unsearched and job.data is not None
        planned.append(PlannedCell(job.cell, "to search first" if is_waiting else _action(job)))
    return planned


def _action(job: Job) -> str:
    """Say what a run would do with the job's cell, or why it can do nothing."""
    if not job.pending:
        result = job.result()
        return "stored" if result.status == "ok" else f"{result.status}: {result.reason}"
    if job.has_fit:
        action = "to run from its stored fit"
    elif job.has_scores:
        action = "to run again in full, as no fit is stored"
    else:
        action = "to run"
    return f"{action}, about {format_duration(job.expected_seconds)}"


def _plan(
    selection: Selection, execution: Execution, source: DataSource | None, against: Against | None
) -> _Plan:
    """Decide which erasers run: all, or those that the stored rivals lack."""
    if selection.is_tuned and source:
        raise InputError("--tuned is for a suite's datasets. On your own, use `erasebench tune`.")
    if against is None:
        setup = prepare(selection, execution.hardware, source)
        # A run on the user's data ends in a choice, which `fit` must be able to check on new rows.
        cells = setup.cells(is_choosing=True)
        rivals: list[Result] = []
    elif source or selection.shard or selection.finders or selection.attackers or selection.encoder:
        raise InputError(
            "--against takes its datasets and attackers from stored results. Leave out --data, "
            "--encoder, --attacker, --finder and --shard."
        )
    else:
        setup, rivals = prepare_against(selection, execution.hardware, against)
        cells = wanted_cells(setup, rivals)

    runner = Runner(setup, execution)
    if not setup.selection.is_tuned:
        return _Plan(setup, runner, cells, rivals, searches=None)
    rules = search_rules(setup.selection, setup.suite)
    cells = members(cells, selection, setup.suite, has_rivals=bool(rivals))
    if rivals:  # No search is spent on data that the rivals did not have.
        cells = comparable_cells(runner.build_jobs(cells), rivals)
    searches = EqualSearches(setup, execution, rules, cells)
    if selection.shard and searches.missing:
        raise InputError(
            "Shards cannot share a search. Run this once without --shard until the searches have "
            f"ended, and copy {execution.out / SEARCHES_FILE} into each shard's --out."
        )
    return _Plan(setup, runner, cells, rivals, searches)


def _cells_to_run(plan: _Plan) -> list[Cell]:
    """Return the plan's cells at any tuned settings, without those of rivals or other shards."""
    cells = tuned_cells(plan.cells, plan.searches.found) if plan.searches else plan.cells
    if plan.setup.selection.shard:
        return cells_of_shard(cells, plan.setup.selection.shard)
    if not plan.rivals:
        return cells
    cells = new_cells(cells, plan.setup, plan.rivals)
    if not cells:
        log.info("Those results have all these erasers. Add yours with --plugin or --eraser.")
    return comparable_cells(plan.runner.build_jobs(cells), plan.rivals)


def _announce_searches(plan: _Plan, searches: EqualSearches) -> None:
    """Say how long the searches that are left will take, together with the run after them."""
    if not searches.missing:
        return
    jobs = plan.runner.build_jobs(plan.cells, as_if_new=True)
    of_one_setting = sum(job.expected_seconds for job in jobs)
    log.info(searches.forecast(of_one_setting))


def _run_tuned_cells(runner: Runner, cells: Sequence[Cell]) -> list[Result]:
    """Compute the cells. Where a search chose one setting twice, the second reuses the first."""
    alike = group_by(cells, lambda cell: (cell.dataset_label, cell.method.version, cell.seed))
    firsts = [first for first, *_ in alike.values()]
    repeats = [cell for _, *others in alike.values() for cell in others]
    return runner.run(firsts) + (runner.run(repeats) if repeats else [])
