"""Search the grid that a suite declares for its paper profile, and judge by the paper's measures.

Each point of the grid runs as an ordinary *cell*: one eraser on one dataset with one seed. The
*control* is the reference method that erases nothing. The *probe* is the paper's model that tries
to predict the concept, and *guessing* is what a probe scores without looking at the vectors.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from erasebench.errors import InputError
from erasebench.log import log
from erasebench.planning.cell import Cell
from erasebench.planning.suite import GridSearch
from erasebench.results.result import Result, Score
from erasebench.workflows.tune.search import Search, Trial, ranking_of, trial_cell


def run_grids(
    cells: Sequence[Cell], declared: GridSearch, run_cells: Callable[[Sequence[Cell]], list[Result]]
) -> list[Search]:
    """Try every point of each cell's grid, and return the finished searches.

    The `cells` have one seed and the search's two metrics, and include the control on each dataset.
    """
    control_label = ranking_of(cells[0]).control
    searches = [Search(cell) for cell in cells if _grid_points(cell, declared)]
    if not searches:
        raise InputError(
            "The paper profile has no grid for these erasers, or their names fix all of it. It has "
            f"one for: {', '.join(declared.grid)}."
        )
    searched = {search.cell.dataset.label for search in searches}
    controls = [
        cell
        for cell in cells
        if cell.method.label == control_label and cell.dataset.label in searched
    ]
    trials = [
        (search, point, trial_cell(search.cell, point))
        for search in searches
        for point in _grid_points(search.cell, declared)
    ]
    log.info(f"Trying the {len(trials)} points of the suite's grids, whatever --trials says.")

    # No point depends on another's outcome, so all run at once.
    batch = [*controls, *(cell for _, _, cell in trials)]
    batch.sort(key=lambda cell: (cell.dataset.position, cell.dataset.label))
    results = {(result.dataset.label, result.eraser.label): result for result in run_cells(batch)}
    for search, point, cell in trials:
        control = results[cell.dataset.label, control_label]
        result = results[cell.dataset.label, cell.method.label]
        search.trials.append(replace(_judge_trial(control, result, declared), parameters=point))
    return searches


def share_of_fall(value: float, *, original: float, guessing: float) -> float:
    """Return how far a probe's value has moved from the original's towards guessing, from 0 to 1.

    A probe that does worse than guessing has only failed, so it earns no more than 1.
    """
    return min(max((original - value) / (original - guessing), 0.0), 1.0)


def _grid_points(cell: Cell, declared: GridSearch) -> list[dict[str, Any]]:
    """Return each combination of the values in the eraser's grid. Without a grid there is none."""
    eraser = cell.method
    # A parameter that the user or the suite wrote after the eraser's name stays fixed.
    grid = {
        name: values
        for name, values in declared.grid.get(eraser.cls.name, {}).items()
        if name not in eraser.entry.parameters
    }
    if not grid:
        return []
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def _judge_trial(control: Result, result: Result, declared: GridSearch) -> Trial:
    """Return a `Trial` whose merit is the share by which the probe fell, times what was kept."""
    probe = _score_of(result, declared.probe.label)
    kept = _score_of(result, declared.kept.label)
    original = _score_of(control, declared.probe.label)
    if probe.value is None or kept.value is None or original.value is None:
        lacking = next(score for score in (probe, kept, original) if score.value is None)
        return Trial(merit=None, status=lacking.status, reason=lacking.reason)

    guessing = control.data.guessing if control.data else None
    assert guessing is not None  # Every result that has a score records it.
    # The metric's direction is the eraser's: a higher error is better, and so is a lower accuracy.
    room = guessing - original.value if probe.higher_is_better else original.value - guessing
    if room <= 0:
        reason = "The probe does no better than guessing before erasure, so it cannot fall."
        return Trial(merit=None, status="skipped", reason=reason)
    fall = share_of_fall(probe.value, original=original.value, guessing=guessing)
    return Trial(fall * kept.value, measures={probe.label: probe.value, kept.label: kept.value})


def _score_of(result: Result, label: str) -> Score:
    """Return the result's score of the metric with this label."""
    return next(score for score in result.scores if score.label == label)
