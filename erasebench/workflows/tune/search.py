"""Search erasers' parameters, by running each trial as an ordinary cell.

All searches advance together, one trial in each round. Trials are stored like any results and the
samplers are seeded, so a second run replays the search without fitting anything again.

A *cell* is one eraser on one dataset with one seed. The *control* is the reference method that
erases nothing, and that scores are relative to.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from erasebench.contracts.search_space import Range, search_space
from erasebench.errors import InputError
from erasebench.log import log
from erasebench.planning.cell import Cell
from erasebench.planning.components import Component
from erasebench.planning.variants import with_parameters
from erasebench.protocol.seeds import derive_seed
from erasebench.ranking.datasets import rank_datasets
from erasebench.ranking.scores import leakage_against_limit
from erasebench.results.result import Ranking, Result, Status
from erasebench.results.searches import TrialScores
from erasebench.text.entries import Entry
from erasebench.workflows.tune.sampler import Sampler


@dataclass(frozen=True)
class SearchBudget:
    """How long each eraser's search on each dataset may go on."""

    trials: int
    #: The search ends early once its fits have taken so long together.
    fit_seconds: int | None = None


@dataclass(frozen=True)
class Trial:
    """One setting of an eraser's parameters, and how well it did."""

    #: What the search maximises: the score, or the retention within a limit on leakage. Beyond
    #: that limit it is negative. A grid search has a criterion of its own. It is None if the trial
    #: could not be judged.
    merit: float | None
    leakage: float | None = None
    status: Status = "ok"
    reason: str = ""
    #: The parameters that the search chose. A sampler's first trial has none: it uses the suite's.
    parameters: dict[str, Any] = field(default_factory=dict)
    #: How long the fit took, if it was timed.
    seconds: float = 0.0
    #: In a grid search: the values that the merit is made of, by the metric's label.
    measures: dict[str, float] = field(default_factory=dict)
    #: In a sampled search: the numbers from which each goal's merit follows.
    scores: TrialScores = field(default_factory=TrialScores)


class Search:
    """The search for one eraser's parameters on one dataset."""

    def __init__(self, cell: Cell) -> None:
        self.cell = cell
        self.trials: list[Trial] = []

    @property
    def seconds(self) -> float:
        """How long all its fits have taken."""
        return sum(trial.seconds for trial in self.trials)

    @property
    def best(self) -> Trial | None:
        """The trial with the highest merit, or None. A tie goes to the earliest, so to defaults."""
        ranked = [trial for trial in self.trials if trial.merit is not None]
        return max(ranked, key=lambda trial: trial.merit or 0, default=None)


class _SampledSearch(Search):
    """A search in which a sampler draws each trial's parameters from the eraser's search space.

    It has one or more *goals*. Each is a limit on leakage, or None for the score. They take turns
    to choose a trial, and each learns from all trials. A trial's `merit` is that of the first goal.
    """

    def __init__(self, cell: Cell, goals: Sequence[float | None]) -> None:
        super().__init__(cell)
        space = free_parameters(cell.method)
        self.is_tunable = bool(space)
        self._goals = goals
        seed = derive_seed("tuning", cell.dataset.cls.name, cell.method.cls.name, cell.seed)
        self._sampler = Sampler(space, len(goals), seed)
        # The parameters of the trial that was last asked for.
        self._open_parameters: dict[str, Any] = {}

    def ask(self) -> Cell:
        """Return the cell of the next trial. The first has the suite's own settings."""
        if not self.trials:
            return self.cell
        self._open_parameters = self._sampler.ask(goal=(len(self.trials) - 1) % len(self._goals))
        return trial_cell(self.cell, self._open_parameters)

    def tell(self, trial: Trial) -> None:
        """Record how the trial did that `ask` last returned."""
        merits = [_merit(trial.scores, goal) for goal in self._goals]
        self.trials.append(replace(trial, merit=merits[0], parameters=self._open_parameters))
        self._sampler.tell(self.cell.method.parameters | self._open_parameters, merits)


def free_parameters(eraser: Component) -> dict[str, Range | list[Any]]:
    """Return the eraser's search space, without the parameters that are written after its name."""
    return {
        name: choices
        for name, choices in search_space(eraser.cls).items()
        if name not in eraser.entry.parameters
    }


def trial_cell(cell: Cell, parameters: dict[str, Any]) -> Cell:
    """Return the cell with these parameters for its eraser, whose label then shows them."""
    eraser = cell.method
    entry = Entry(eraser.cls.name, eraser.entry.parameters | parameters)
    return replace(cell, method=replace(with_parameters(eraser, parameters), entry=entry))


def run_searches(
    cells: Sequence[Cell],
    budget: SearchBudget,
    goals: Sequence[float | None],
    run_cells: Callable[[Sequence[Cell]], list[Result]],
) -> list[Search]:
    """Search the parameters of each cell's eraser, and return the finished searches.

    The `cells` have one seed, and include the control on each dataset. Each of the `goals` is a
    limit on leakage within which to keep most, or None for the highest score.
    """
    is_timed = budget.fit_seconds is not None
    cells = [with_needed_metrics(cell, is_timed=is_timed) for cell in cells]
    controls = [cell for cell in cells if cell.method.label == ranking_of(cell).control]
    candidates = [_SampledSearch(cell, goals) for cell in cells if cell not in controls]
    searches = [search for search in candidates if search.is_tunable]
    fixed = sorted({search.cell.method.label for search in candidates if not search.is_tunable})
    if fixed:
        log.info(f"These have nothing to tune, and keep their parameters: {', '.join(fixed)}.")

    active = searches
    for number in range(1, budget.trials + 1):
        if not active:
            break
        log.info(f"Trial {number} of {budget.trials}.")
        _run_round(active, controls, run_cells)
        # What is skipped with its defaults does not suit the dataset, whatever its parameters.
        active = [search for search in active if search.trials[0].status != "skipped"]
        if budget.fit_seconds is not None:
            active = [search for search in active if search.seconds < budget.fit_seconds]
    return list(searches)


def _run_round(
    searches: Sequence[_SampledSearch],
    controls: Sequence[Cell],
    run_cells: Callable[[Sequence[Cell]], list[Result]],
) -> None:
    """Run one trial of each search together with the controls, and tell each how it did."""
    asked = [search.ask() for search in searches]
    batch = sorted(
        [*controls, *asked], key=lambda cell: (cell.dataset.position, cell.dataset.label)
    )
    results = {(result.dataset.label, result.eraser.label): result for result in run_cells(batch)}
    for search, cell in zip(searches, asked, strict=True):
        control = results[cell.dataset.label, ranking_of(cell).control]
        result = results[cell.dataset.label, cell.method.label]
        timings = {metric.label for metric in cell.metrics if metric.cls.is_timing}
        seconds = sum(score.value or 0 for score in result.scores if score.label in timings)
        search.tell(replace(_measure_trial(control, result), seconds=seconds))


def ranking_of(cell: Cell) -> Ranking:
    """Return what the cell's suite ranks by. Only a suite that ranks can be tuned."""
    assert cell.settings.ranking is not None
    return cell.settings.ranking


def with_needed_metrics(cell: Cell, *, is_timed: bool) -> Cell:
    """Return the cell with only its score's metrics, and if `is_timed` one that times the fit."""
    metrics = [metric for metric in cell.metrics if metric.label in ranking_of(cell).factors]
    if is_timed:
        timings = [metric for metric in cell.metrics if metric.cls.is_timing]
        if not timings:
            raise InputError(
                "--fit-seconds needs a metric of the fit's time. Add one to the suite."
            )
        metrics.append(timings[0])
    return replace(cell, metrics=tuple(metrics))


def _measure_trial(control: Result, result: Result) -> Trial:
    """Rank a trial's result beside the control's, and return a `Trial` with its scores."""
    if result.status != "ok":
        return Trial(merit=None, status=result.status, reason=result.reason)
    [dataset] = rank_datasets([control, result])
    ranking = dataset.ranking
    method = dataset.method(result.eraser.label)
    if not (ranking and method and method.standing and method.is_comparable):
        return Trial(merit=None, status="skipped", reason=dataset.notes[0].text)
    score = method.standing.score.mean or 0
    if not ranking.rule.hides_concept:
        return Trial(score, scores=TrialScores(score=score))
    leakage = method.estimate(ranking.leakage)
    scores = TrialScores(
        score=score,
        leakage=leakage_against_limit(method, ranking),
        margin=leakage.margin,
        retention=method.estimate(ranking.retention).mean,
    )
    return Trial(score, leakage.mean or 0, scores=scores)


def _merit(scores: TrialScores, max_leakage: float | None) -> float | None:
    """Return a trial's score, or its retention within a limit. A failed trial has no merit."""
    if max_leakage is None or scores.leakage is None:
        return scores.score
    room = max_leakage - scores.leakage
    if room < 0:  # A negative merit leads the search back towards the limit.
        return room
    return scores.retention
