"""Plan a tuned ranking, in which each eraser runs at the settings that its search chose.

A *search* is the tuning of one eraser on one dataset. It gives up to three settings: the best for
the score, the best within the suite's leakage budget, and the defaults, which run with one seed.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from erasebench.errors import InputError
from erasebench.planning.cell import Cell
from erasebench.planning.components import Component
from erasebench.planning.request import Selection
from erasebench.planning.suite import Suite
from erasebench.planning.variants import tuned_marks, with_parameters
from erasebench.results.paper import PAPER_PROFILE
from erasebench.results.protocols import PROTOCOL
from erasebench.results.searches import SearchRecord, SearchRules, TrialRecord

# Searches split the rows with this seed, whichever seeds the ranking then runs with.
_SEED_OF_SEARCHES = 0


class Subject(NamedTuple):
    """The labels of the dataset and the eraser that a search is about."""

    dataset: str
    eraser: str


def subject_of(cell: Cell) -> Subject:
    """Return the subject of the search that chooses this cell's parameters."""
    return Subject(cell.dataset.label, cell.method.entry.label)


def search_rules(selection: Selection, suite: Suite) -> SearchRules:
    """Return the rules of the suite's searches, or say why it can have no tuned ranking."""
    if suite.tuned_ranking is None or suite.ranking is None or suite.control is None:
        raise InputError(
            f"The suite {suite.name} has no tuned ranking. Leave out --tuned, or give the suite "
            "the keys tuned_ranking, ranking and control."
        )
    if suite.tuning or suite.finders or selection.profile == PAPER_PROFILE:
        raise InputError(
            "--tuned does not go with finders, the paper profile, or a suite that `erasebench "
            "tune` wrote. Leave it out."
        )
    return SearchRules(
        trials=suite.tuned_ranking.trials,
        rows=suite.tuned_ranking.rows,
        profile=selection.profile,
        protocol=PROTOCOL,
        budget=suite.ranking.budget,
    )


def as_trial(cell: Cell, rules: SearchRules) -> Cell:
    """Return the cell as a trial of a search, which has a sample of the rows and no test row."""
    settings = replace(
        cell.settings,
        is_tuning=True,
        max_rows=rules.rows,
        resized_to=rules.rows,
        has_spare_rows=False,
        paper=None,
    )
    return replace(cell, seed=_SEED_OF_SEARCHES, settings=settings)


def members(
    cells: Sequence[Cell], selection: Selection, suite: Suite, *, has_rivals: bool
) -> list[Cell]:
    """Return the cells that take part: those that flags name, or else those that the suite ranks.

    If there are stored rivals, the datasets are theirs, whether or not they count.
    """
    left_out = suite.tuned_ranking.without if suite.tuned_ranking else []
    if not selection.erasers:
        cells = [cell for cell in cells if cell.method.cls.name not in left_out]
    if not (selection.datasets or has_rivals):
        cells = [cell for cell in cells if _is_counted(cell)]
    for cell in cells:
        if not (cell.is_ranked or cell.withholds_class):
            raise InputError("A search needs the metrics of the suite's score. Leave out --metric.")
        if cell.method.has_objects or cell.method.curve:
            raise InputError(
                f"{cell.method.label} cannot be in a tuned ranking, which takes neither --sweep "
                "nor a Python object as a parameter."
            )
    return list(cells)


def tuned_cells(cells: Sequence[Cell], searches: Mapping[Subject, SearchRecord]) -> list[Cell]:
    """Replace each cell by those of its eraser's settings. A cell without a search stays."""
    first_seed = min((cell.seed for cell in cells), default=0)
    planned: list[Cell] = []
    for cell in cells:
        search = searches.get(subject_of(cell))
        if search is None:
            planned.append(cell)
        else:
            planned += _cells_of_search(cell, search, with_defaults=cell.seed == first_seed)
    return planned


def _is_counted(cell: Cell) -> bool:
    """Return whether the cell's dataset counts for the overall rank."""
    return (
        cell.settings.ranking is not None and cell.dataset.label in cell.settings.ranking.datasets
    )


def _cells_of_search(cell: Cell, search: SearchRecord, *, with_defaults: bool) -> Iterator[Cell]:
    """Yield the cell at each setting that its search chose, and perhaps at its defaults."""
    if search.best is None:
        # It has nothing to tune. Or no trial had a score, and the cell's result will say why.
        yield replace(cell, method=replace(cell.method, search=search))
        return
    yield replace(cell, method=_at_setting(cell.method, search, search.best, limit=None))
    if search.best_within_budget:
        eraser = _at_setting(cell.method, search, search.best_within_budget, search.rules.budget)
        yield replace(cell, method=eraser)
    if with_defaults:
        assert cell.settings.ranking is not None
        factors = cell.settings.ranking.factors
        yield replace(cell, metrics=tuple(m for m in cell.metrics if m.label in factors))


def _at_setting(
    eraser: Component, search: SearchRecord, trial: TrialRecord, limit: float | None
) -> Component:
    """Return the eraser with a trial's parameters, marked as tuned for the score or a limit."""
    rules = search.rules
    goal = "score" if limit is None else f"retention at leakage up to {limit:g}"
    description = (
        f"the best {goal} of {rules.trials} trials, which every eraser had on each dataset, on the "
        f"train and validation rows of a sample of up to {rules.rows:,}"
    )
    return replace(
        with_parameters(eraser, trial.parameters),
        marks=tuned_marks(limit),
        tuning=description,
        tuned_for=limit,
        search=search,
    )
