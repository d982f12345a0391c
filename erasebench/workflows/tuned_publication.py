"""Compute a tuned ranking piece by piece, and keep each piece where it can be committed.

A *part* is a suite's folder of the published leaderboards, and a *pack* is many results in one
file. A *cell* is one eraser on one dataset with one seed. Until all counted datasets have ended,
the part holds their work beside its published pack:

    searches.jsonl                the searches that have ended
    unfinished/DATASET.jsonl.gz   the results of a dataset that has ended
    unfinished/started/           the same for datasets of which cells are still missing

A results folder reuses a score only if the code and the libraries are exactly the same. That would
discard days of work on another machine, so here a result counts until a revision, a parameter or
its search changes.
"""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from erasebench.errors import InputError
from erasebench.evaluation.jobs import stages_of
from erasebench.files import file_name, write_if_changed
from erasebench.planning.cell import Cell
from erasebench.planning.request import Execution, Selection
from erasebench.ranking.grouping import group_by
from erasebench.results.packs import ENDING, packed, read_results
from erasebench.results.result import Result
from erasebench.results.searches import SEARCHES_FILE, add_searches
from erasebench.results.store import Store
from erasebench.text.entries import parse_entry
from erasebench.workflows.publication import OUR_PACK, UNFINISHED
from erasebench.workflows.run_plan import RunPlan


@dataclass(frozen=True)
class TunedPublication:
    """The tuned ranking of one suite, on its way into a part."""

    selection: Selection
    #: Each dataset gets a results folder of its own in `execution.out`.
    execution: Execution
    part: Path

    @cached_property
    def counted(self) -> list[str]:
        """The labels of the datasets that count for the suite's rank."""
        cells = RunPlan.of(self.selection, self.execution).selected
        return list(dict.fromkeys(cell.dataset.label for cell in cells))

    def advance(self, datasets: Sequence[str] = ()) -> list[str]:
        """Compute these datasets, or else all that count, and return those that have not ended.

        If all have ended, their results replace the part's published pack.
        """
        unknown = set(datasets) - set(self.counted)
        if unknown:
            raise InputError(f"{min(unknown)} does not count. These do: {', '.join(self.counted)}.")
        for dataset in datasets or self.counted:
            try:
                self._compute(dataset)
            finally:
                self._keep(dataset)
        # A dataset that ended earlier may be out of date by now.
        missing = [dataset for dataset in self.counted if not self._keep(dataset)]
        if not missing:
            results = read_results(self._ended_pack(dataset) for dataset in self.counted)
            write_if_changed(self.part / OUR_PACK, packed(results))
            shutil.rmtree(self.part / UNFINISHED)
        return missing

    def _compute(self, dataset: str) -> None:
        """Do a dataset's missing searches, and compute the cells that have no result yet."""
        plan = self._plan(dataset)
        plan.search()
        stored = {result.cell_id for result in self._current_results(dataset, plan)}
        missing = [cell for cell in plan.cells() if cell.cell_id not in stored]
        for result in plan.compute(missing) if missing else []:
            if not _has_ended(result):
                raise InputError(
                    f"{result.cell} has no scores: {result.reason} Mend that, and run this again."
                )

    def _keep(self, dataset: str) -> bool:
        """Bring a dataset's searches and results into the part, and return whether it has ended."""
        plan = self._plan(dataset)
        assert plan.searches is not None
        searches = [search for search in plan.searches.found.values() if search.best]
        if searches:
            add_searches(self.part / SEARCHES_FILE, searches)

        results = self._current_results(dataset, plan)
        # An eraser that does not suit the data is skipped, and its search is never stored.
        unsearched = {cell.method.label for cell in plan.searches.missing}
        scored = {result.eraser.label for result in results if result.status == "ok"}
        has_ended = len(results) == len(plan.cells()) and unsearched.isdisjoint(scored)

        ended, started = self._ended_pack(dataset), self._started_pack(dataset)
        if results:
            write_if_changed(ended if has_ended else started, packed(results))
        (started if has_ended else ended).unlink(missing_ok=True)
        return has_ended

    def _current_results(self, dataset: str, plan: RunPlan) -> list[Result]:
        """Return a stored result for each of the plan's cells that has one that still holds."""
        packs = [self._ended_pack(dataset), self._started_pack(dataset), self.part / OUR_PACK]
        stored = read_results(pack for pack in packs if pack.exists())
        stored += Store(self._folder(dataset)).read_all()
        by_cell = group_by(stored, lambda result: result.cell_id)
        current = []
        for cell in plan.cells():
            holding = [result for result in by_cell.get(cell.cell_id, []) if _holds(result, cell)]
            current += holding[:1]
        return current

    def _plan(self, dataset: str) -> RunPlan:
        """Plan the run on one dataset, with the searches that are stored by now."""
        selection = replace(self.selection, datasets=(parse_entry(dataset),))
        return RunPlan.of(selection, replace(self.execution, out=self._folder(dataset)))

    def _folder(self, dataset: str) -> Path:
        """Return a dataset's results folder, which also has the trials of a search under way."""
        return self.execution.out / file_name(dataset)

    def _ended_pack(self, dataset: str) -> Path:
        """Return the file in which a dataset's results wait for those of the other datasets."""
        return self.part / UNFINISHED / f"{file_name(dataset)}{ENDING}"

    def _started_pack(self, dataset: str) -> Path:
        """Return the file of a dataset's results while some of its cells are missing."""
        return self.part / UNFINISHED / "started" / f"{file_name(dataset)}{ENDING}"


def _has_ended(result: Result) -> bool:
    """Return whether a cell has its scores, or was skipped since it does not suit the data."""
    return result.data is not None and result.status != "failed"


def _holds(result: Result, cell: Cell) -> bool:
    """Return whether a stored result of this cell has ended, and is of today's plugins."""
    eraser = stages_of(cell).describe(cell)["eraser"]
    revisions = {(plugin.cls.name, plugin.revision) for plugin in cell.components}
    attackers = [attacker for score in result.scores for attacker in score.panel]
    others = [result.dataset, *result.scores, *attackers]
    return (
        _has_ended(result)
        and result.eraser.identity == eraser.identity
        and (result.status == "skipped" or result.eraser.search == eraser.search)
        and all((plugin.name, plugin.revision) in revisions for plugin in others)
    )
