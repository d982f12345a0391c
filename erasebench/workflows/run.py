"""`run`: compute the selected cells, or list what a run would do with each.

A *cell* is one method on one dataset with one seed, and a *job* is the work that is left to do on
it. *Rivals* are the stored results that `--against` names. A *label* is a plugin's name with its
parameters.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from erasebench.downloads.dry_run import dry_run
from erasebench.evaluation.jobs import Job
from erasebench.files import file_name, write_atomically
from erasebench.log import log
from erasebench.planning.cell import Cell
from erasebench.planning.data_source import DataSource
from erasebench.planning.request import Execution, Selection
from erasebench.planning.tuned_plan import subject_of
from erasebench.results.paper import PAPER_PROFILE
from erasebench.results.result import Result
from erasebench.text.wording import format_duration
from erasebench.workflows.against import Against
from erasebench.workflows.leaderboard import Board, View
from erasebench.workflows.run_plan import RunPlan
from erasebench.workflows.setup import Setup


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


def run(
    selection: Selection,
    execution: Execution,
    source: DataSource | None = None,
    against: Against | None = None,
) -> Run:
    """Compute the selected cells, on the suite's datasets or on the user's data in `source`."""
    plan = RunPlan.of(selection, execution, source, against)
    plan.search()
    cells = plan.cells()
    return Run(plan.setup, execution.out, cells, plan.compute(cells), plan.rivals)


def preview(
    selection: Selection,
    execution: Execution,
    source: DataSource | None = None,
    against: Against | None = None,
) -> list[PlannedCell]:
    """Return what `run` would do with each cell. Nothing is fitted, downloaded or written."""
    with dry_run():
        plan = RunPlan.of(selection, execution, source, against)
        jobs = plan.runner.build_jobs(plan.cells())
        plan.announce_searches()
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
