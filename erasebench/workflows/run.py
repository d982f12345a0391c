"""`run`: compute a request's cells and rank them. For the user's own data, recommend an eraser."""

import shlex
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from erasebench.downloads.data_file import is_incomplete
from erasebench.downloads.dry_run import dry_run
from erasebench.encoders.model_files import is_at_hand
from erasebench.evaluation.loading import Loader
from erasebench.evaluation.running import cell_conditions
from erasebench.files import file_name, write_atomically
from erasebench.log import log, warn
from erasebench.planning.cell import Cell
from erasebench.planning.components import changed
from erasebench.planning.request import Request
from erasebench.planning.shards import shard_of
from erasebench.ranking.gate import judge
from erasebench.ranking.recommending import on_a_new_class, oracle_advice, recommend, space_advice
from erasebench.ranking.table import Table
from erasebench.registry import Role
from erasebench.results.result import Result
from erasebench.results.store import Store
from erasebench.text.entries import Entry
from erasebench.text.wording import duration
from erasebench.workflows.against import comparable, new_cells, prepare_against
from erasebench.workflows.audit import audit_cell, audit_fit, stages_for
from erasebench.workflows.cells import run_cells, surveyed
from erasebench.workflows.copied_columns import copied_by_apply
from erasebench.workflows.leaderboard import Board, View
from erasebench.workflows.preparing import Setup, prepare
from erasebench.workflows.reporting import Report, removal


@dataclass(frozen=True)
class Run:
    setup: Setup
    cells: list[Cell]
    results: list[Result]
    #: Those of `--against`.
    rivals: Sequence[Result] = ()

    def board(self, layout: str | None, *, paper_values: bool = True) -> Board:
        request, registry = self.setup.request, self.setup.registry
        methods = {cell.method for cell in self.cells if not (cell.method.curve or cell.finding)}
        joined = {offer.name for offer in registry.all("eraser") if not offer.built_in}
        own = [e.label for e in methods if request.erasers or e.cls.name in joined]
        marked = []
        if request.against:
            stored = {each.eraser.label for each in self.rivals}
            marked = [*{e.label for e in methods} | ({e.label for e in request.erasers} & stored)]
        view = View(
            layout=layout,
            highlight=marked,
            added=own,
            paper_values=paper_values,
            max_leakage=request.max_leakage,
        )
        # A rival's older copy of a cell that failed here would stand in for it.
        failed = {result.cell_id for result in self.results if result.status == "failed"}
        rivals = [result for result in self.rivals if result.cell_id not in failed]
        return Board([*rivals, *self.results], view)

    def write_report(self, board: Board) -> Path:
        path = self.setup.request.out / f"report-{file_name(self.setup.suite.name)}.md"
        write_atomically(path, board.report())
        return path

    def skipped(self, width: int) -> str:
        """One line on all that was skipped, with the command that gets what is missing."""
        request, gaps = self.setup.request, [e for e in self.results if e.status == "skipped"]
        places = {e.cell_id for e in self.results if any(not s.is_final for s in e.scores)}
        owners = (e for c in self.cells if c.cell_id in places for e in (c.dataset, *c.metrics))
        unloaded = {e.dataset.name for e in gaps if e.data is None}
        names = [*dict.fromkeys(e.cls.name for e in owners if _can_fetch(e.cls, unloaded))]
        count = f"{len(gaps)} of {len(self.results)} cells" if gaps else "some metrics"
        if not names:
            who = (each.eraser.label if each.data else each.dataset.label for each in gaps)
            named = f"Skipped {count}: {', '.join(dict.fromkeys(who))}. The report says why."
            return (
                named if len(named) <= width else f"Skipped {count}. The report says why."
            ) * bool(gaps)
        plugins = [f"--plugin={each}" for each in request.plugin_files]
        roles: tuple[Role, ...] = ("dataset", "metric")
        built_in = {e.name for role in roles for e in self.setup.registry.all(role) if e.built_in}
        plugins = [] if built_in.issuperset(names) else plugins
        lines = (
            f"Skipped {count}. To get the data: erasebench data fetch {shlex.join(each + plugins)}"
            for each in (names, ["--suite", str(request.suite)])
        )
        first, second = lines
        return first if len(first) <= width or request.datasets or len(names) < 3 else second

    def recommendation(self, tables: Sequence[Table]) -> tuple[list[str], Cell | None]:
        """In words, and as its first cell. It goes by the first table."""
        table = tables[0]
        task_metric, keep_space = self.setup.suite.task_metric, self.setup.request.keep_space
        advice = recommend(table, task_metric.label if task_metric else None, keep_space=keep_space)
        if advice.row is None:
            return advice.sentences, None
        cell = next(cell for cell in self.cells if cell.method.label == advice.row.label)
        needs = oracle_advice(advice.row.eraser.needs_concept, advice.row.eraser.new_class)
        needs += on_a_new_class(advice.row, tables)
        return [*advice.sentences, *needs, space_advice(advice.row.same_space)], cell

    def report_on(self, tables: Sequence[Table], report: Report) -> None:
        """The recommended eraser is fitted again, since results hold no vectors."""
        if report.path.exists() and self._has_failed_rerun():
            warn(f"{report.path} is left as it was, since a cell that had scores has now failed.")
            return
        (sentences, chosen), own, request = (
            self.recommendation(tables),
            self.setup.own,
            self.setup.request,
        )
        assert own is not None
        metrics = audit_cell(self.setup).metrics
        stages, fit = stages_for(replace(chosen or self.cells[0], metrics=metrics)), None
        if chosen:
            with cell_conditions(chosen):
                fit = stages.fit()
        audit = audit_fit(self.setup, stages, fit, copied_by_apply(own))
        if chosen:
            audit = audit.with_notes(
                "The eraser was chosen on these test rows, which flatters it a little."
            )
        method = [removal(own, chosen.method) if chosen else "Nothing.", *sentences]
        files = {"Data": request.data, "Labels": request.columns.labels}
        verdict = judge(audit, request.max_leakage)
        report.write(audit, own, files, method, verdict, tables[0], (stages, fit))

    def _has_failed_rerun(self) -> bool:
        failed = {result.cell_id for result in self.results if result.status == "failed"}
        stored = Store(self.setup.request.out).read_all(warns=False) if failed else []
        return any(result.cell_id in failed and result.status == "ok" for result in stored)


def _can_fetch(owner: Any, unloaded: Container[str]) -> bool:
    models = getattr(owner, "hub_models", ()) if owner.name in unloaded else ()
    return is_incomplete(owner.files) or not all(map(is_at_hand, models))


def entry_for_fit(cell: Cell) -> Entry:
    """`fit` starts from the eraser's own defaults, and not from a profile's budgets."""
    return Entry(cell.method.cls.name, changed(cell.method.cls, cell.method.parameters))


def run(request: Request) -> Run:
    setup, cells, rivals = _planned(request, loader := Loader())
    return Run(setup, cells, run_cells(cells, setup, loader) if cells or not rivals else [], rivals)


def listed_cells(request: Request) -> Iterator[str]:
    """What a run would do with each. Nothing is fitted, downloaded or written."""
    with dry_run():
        setup, cells, _ = _planned(request, loader := Loader())
        jobs = surveyed(cells, setup, loader)
    for job in jobs:
        if job.pending:
            again = " again in full, as no fit is stored" if job.has_scores else ""
            how = " from its stored fit" if job.has_fit else again
            yield f"{job.cell}: to run{how}, about {duration(job.expected_seconds)}"
        elif (result := job.result()).status == "ok":
            yield f"{job.cell}: stored"
        else:
            yield f"{job.cell}: {result.status}: {result.reason}"
    seconds = sum(job.expected_seconds for job in jobs)
    estimate = f", about {duration(seconds)}" if seconds else ""
    log.info(f"{sum(bool(job.pending) for job in jobs)} of {len(jobs)} cells to run{estimate}.")


def _planned(request: Request, loader: Loader) -> tuple[Setup, list[Cell], list[Result]]:
    """With the results that the cells are to be ranked among."""
    if request.against is None:
        cells = (setup := prepare(request)).cells()
        return setup, shard_of(cells, *request.shard) if request.shard else cells, []
    setup, rivals = prepare_against(request, request.against)
    if not (cells := new_cells(setup.cells(), rivals, setup)):
        log.info("Those results have all these erasers. Add yours with --plugin or --eraser.")
    jobs = surveyed(cells, setup, loader)
    return setup, comparable(jobs, rivals), rivals
