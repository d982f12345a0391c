"""Decide which cells a run computes, and at which settings.

A *cell* is one method on one dataset with one seed. *Rivals* are the stored results that
`--against` names. A *shard* is one of several parts of a run. In a tuned ranking, a *search*
chooses each eraser's settings before the cells run.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from erasebench.errors import InputError
from erasebench.log import log
from erasebench.planning.cell import Cell
from erasebench.planning.data_source import DataSource
from erasebench.planning.request import Execution, Selection
from erasebench.planning.shards import cells_of_shard
from erasebench.planning.tuned_plan import members, search_rules, tuned_cells
from erasebench.ranking.grouping import group_by
from erasebench.results.result import Result
from erasebench.results.searches import SEARCHES_FILE
from erasebench.workflows.against import (
    Against,
    comparable_cells,
    new_cells,
    prepare_against,
    wanted_cells,
)
from erasebench.workflows.runner import Runner
from erasebench.workflows.setup import Setup, prepare
from erasebench.workflows.tune.equal_searches import EqualSearches


@dataclass(frozen=True)
class RunPlan:
    """The cells of a run, with their runner, and the stored rivals that they will join."""

    setup: Setup
    runner: Runner
    #: In a tuned ranking, their erasers still have the default parameters.
    selected: list[Cell]
    rivals: list[Result]
    #: None unless the ranking is tuned.
    searches: EqualSearches | None

    @classmethod
    def of(
        cls,
        selection: Selection,
        execution: Execution,
        source: DataSource | None = None,
        against: Against | None = None,
    ) -> Self:
        """Decide which erasers run: all, or those that the stored rivals lack."""
        _require_compatible(selection, source, against)
        if against is None:
            setup = prepare(selection, execution.hardware, source)
            # A run on the user's data ends in a choice, which `fit` must check on new rows.
            cells = setup.cells(is_choosing=True)
            rivals: list[Result] = []
        else:
            setup, rivals = prepare_against(selection, execution.hardware, against)
            cells = wanted_cells(setup, rivals)

        runner = Runner(setup, execution)
        if not setup.selection.is_tuned:
            return cls(setup, runner, cells, rivals, searches=None)
        rules = search_rules(setup.selection, setup.suite)
        cells = members(cells, selection, setup.suite, has_rivals=bool(rivals))
        if rivals:  # No search is spent on data that the rivals did not have.
            cells = comparable_cells(runner.build_jobs(cells), rivals)
        searches = EqualSearches(setup, execution, rules, cells)
        if selection.shard and searches.missing:
            raise InputError(
                "Shards cannot share a search. Run this once without --shard until the searches "
                f"have ended, and copy {execution.out / SEARCHES_FILE} into each shard's --out."
            )
        return cls(setup, runner, cells, rivals, searches)

    def announce_searches(self) -> None:
        """Say how long any searches that are left will take, together with the run after them."""
        if self.searches and self.searches.missing:
            jobs = self.runner.build_jobs(self.selected, as_if_new=True)
            of_one_setting = sum(job.expected_seconds for job in jobs)
            log.info(self.searches.forecast(of_one_setting))

    def search(self) -> None:
        """Do any searches that are left, after saying how long they will take."""
        self.announce_searches()
        if self.searches:
            self.searches.run()

    def cells(self) -> list[Cell]:
        """Return the cells at any tuned settings, without those of rivals or of other shards."""
        cells = tuned_cells(self.selected, self.searches.found) if self.searches else self.selected
        if self.setup.selection.shard:
            return cells_of_shard(cells, self.setup.selection.shard)
        if not self.rivals:
            return cells
        cells = new_cells(cells, self.setup, self.rivals)
        if not cells:
            log.info("Those results have all these erasers. Add yours with --plugin or --eraser.")
        return comparable_cells(self.runner.build_jobs(cells), self.rivals)

    def compute(self, cells: Sequence[Cell]) -> list[Result]:
        """Compute the cells. A setting that a search chose twice is fitted only once."""
        if self.rivals and not cells:
            return []
        if not self.searches:
            return self.runner.run(cells)
        alike = group_by(cells, lambda cell: (cell.dataset_label, cell.method.version, cell.seed))
        firsts = [first for first, *_ in alike.values()]
        repeats = [cell for _, *others in alike.values() for cell in others]
        return self.runner.run(firsts) + (self.runner.run(repeats) if repeats else [])


def _require_compatible(
    selection: Selection, source: DataSource | None, against: Against | None
) -> None:
    """Refuse flags that do not go with --tuned or with --against."""
    if selection.is_tuned and source:
        raise InputError("--tuned is for a suite's datasets. On your own, use `erasebench tune`.")
    sets_the_test = source or selection.finders or selection.attackers or selection.encoder
    if against and (sets_the_test or selection.shard):
        raise InputError(
            "--against takes its datasets and attackers from stored results. Leave out --data, "
            "--encoder, --attacker, --finder and --shard."
        )
