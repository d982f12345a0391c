"""`run`: compute a request's cells and rank them. For the user's own data, recommend an eraser."""

from collections.abc import Iterator
from dataclasses import dataclass

from erasebench.downloads.dry_run import dry_run
from erasebench.evaluation.loading import Loader
from erasebench.log import log
from erasebench.planning.cell import Cell
from erasebench.planning.components import changed
from erasebench.planning.request import Request
from erasebench.planning.shards import shard_of
from erasebench.ranking.recommending import recommend, space_advice
from erasebench.ranking.table import Table
from erasebench.results.result import Result
from erasebench.text.entries import Entry
from erasebench.text.wording import duration
from erasebench.workflows.cells import run_cells, surveyed
from erasebench.workflows.preparing import Setup, prepare


@dataclass(frozen=True)
class Run:
    setup: Setup
    cells: list[Cell]
    results: list[Result]

    def recommendation(self, table: Table) -> tuple[list[str], Entry | None]:
        """In words, and as the entry for `fit`, which starts from the eraser's own defaults."""
        task_metric = self.setup.suite.task_metric
        advice = recommend(table, task_metric.label if task_metric else None)
        if advice.row is None:
            return advice.sentences, None
        label = advice.row.label
        eraser = next(cell.method for cell in self.cells if cell.method.label == label)
        same_space = all(each.same_space for each in self.results if each.eraser.label == label)
        entry = Entry(eraser.cls.name, changed(eraser.cls, eraser.parameters))
        return [*advice.sentences, space_advice(same_space)], entry


def run(request: Request) -> Run:
    setup = prepare(request)
    cells = _cells(setup)
    return Run(setup, cells, run_cells(cells, setup))


def listed_cells(request: Request) -> Iterator[str]:
    """What a run would do with each. Nothing is fitted, downloaded or written."""
    with dry_run():
        setup = prepare(request)
        jobs = surveyed(_cells(setup), setup, Loader())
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


def _cells(setup: Setup) -> list[Cell]:
    shard = setup.request.shard
    return shard_of(setup.cells(), *shard) if shard else setup.cells()
