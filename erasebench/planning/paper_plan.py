"""Narrow a plan to what the tables of the suite's paper need, for the profile `paper`.

A *plan* is a list of cells, each of which is one eraser on one dataset with one seed. The
*selection* is what the user asked for, and the *suite* supplies the rest. A *stand-in* is a dataset
that takes the place of one of the paper's. A *label* is a plugin's name with its parameters.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from erasebench.errors import InputError
from erasebench.log import log
from erasebench.planning.cell import Cell
from erasebench.planning.eraser_plan import first_at_hand
from erasebench.planning.request import Selection
from erasebench.planning.suite import Suite
from erasebench.registry import Registry
from erasebench.results.paper import PAPER_PROFILE, Paper, PaperTable


@dataclass
class _Needs:
    """The labels of the erasers and metrics that the tables show for one dataset."""

    erasers: set[str] = field(default_factory=set)
    metrics: set[str] = field(default_factory=set)


def require_paper_to_apply(selection: Selection, suite: Suite, *, is_own_data: bool) -> None:
    """Refuse the paper profile where there is no paper to reproduce, and --table without it."""
    if selection.profile != PAPER_PROFILE:
        if selection.tables:
            raise InputError("--table chooses among a paper's tables. Add --profile paper.")
        return
    if is_own_data:
        raise InputError(
            "The paper profile runs a paper's tables on that paper's datasets, and takes no data "
            "of your own. Give --profile full instead."
        )
    if suite.paper is None:
        raise InputError(
            f"The suite {suite.name} declares no paper's tables, so it has no paper profile. Give "
            "--profile quick, standard or full."
        )


def paper_cells(
    cells: Sequence[Cell], selection: Selection, suite: Suite, registry: Registry
) -> list[Cell]:
    """Return the cells that fill the selected tables, each with only the metrics that it needs.

    Erasers and metrics that a flag names are kept, and so are erasers that the suite does not list,
    which are the user's plugins. The metrics of the suite's score stay too, so that the audit's
    view can be read beside the paper's.
    """
    assert suite.paper is not None
    tables = suite.paper.tables_named(selection.tables)
    planned = {cell.dataset.cls.name for cell in cells}
    needs = _needs_by_dataset(suite.paper, tables, planned, selection, registry)
    optional_erasers = set()
    if not (selection.erasers or selection.all_pairs):
        optional_erasers = {entry.label for entry in suite.entries if entry != suite.control}

    kept = []
    for cell in cells:
        needed = needs.get(cell.dataset.cls.name)
        if needed is None or cell.is_finder or cell.withholds_class:
            continue
        if cell.method.entry.label in optional_erasers - needed.erasers:
            continue
        if not selection.metrics:
            cell = _with_only_metrics(cell, needed.metrics)
        if cell.metrics:
            kept.append(cell)
    if not kept:
        raise InputError(
            f"The suite {suite.name} lists none of the datasets and metrics of its paper's tables. "
            "Add them to it."
        )
    return kept


def _needs_by_dataset(
    paper: Paper,
    tables: Sequence[PaperTable],
    planned: Collection[str],
    selection: Selection,
    registry: Registry,
) -> dict[str, _Needs]:
    """Return what the tables need of each dataset that runs, by its name among those `planned`."""
    in_paper = dict.fromkeys(name for table in tables for name in table.columns)
    candidates = {name: paper.candidates_for(name) for name in in_paper}
    if selection.datasets:
        _require_places_in_tables(planned, candidates.values())

    needs: dict[str, _Needs] = {}
    for name in in_paper:
        chosen = [candidate for candidate in candidates[name] if candidate in planned]
        if not selection.datasets:
            # If none is at hand, the first one's cells are skipped, and say how to get its data.
            chosen = first_at_hand(chosen, selection, registry) or chosen[:1]
            if chosen and chosen != [name]:
                log.info(f"{chosen[0]} stands in for {name}.")
        for dataset in chosen:
            needed = needs.setdefault(dataset, _Needs())
            for table in tables:
                if name in table.columns:
                    needed.erasers.update(table.rows)
                    needed.metrics.update(table.columns[name])
    return needs


def _require_places_in_tables(named: Collection[str], candidates: Collection[list[str]]) -> None:
    """Refuse a dataset that the user named, unless it is among some column's candidates."""
    usable = dict.fromkeys(name for names in candidates for name in names)
    unusable = sorted(set(named) - usable.keys())
    if unusable:
        raise InputError(
            f"{unusable[0]} fills no column of the paper's tables that are to run. Choose from: "
            f"{', '.join(usable)}. Or give another profile."
        )


def _with_only_metrics(cell: Cell, labels: Collection[str]) -> Cell:
    """Return the cell with only these of its metrics, and those of its suite's score."""
    ranking = cell.settings.ranking
    wanted = {*labels, *(ranking.factors if ranking else ())}
    return replace(cell, metrics=tuple(metric for metric in cell.metrics if metric.label in wanted))
