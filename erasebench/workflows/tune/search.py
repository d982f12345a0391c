"""Run trials as cells, round by round. A rerun replays the search from the stored results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from erasebench.contracts.search_space import Range, search_space
from erasebench.errors import InputError, needs_extra
from erasebench.log import log
from erasebench.planning.cell import Cell
from erasebench.planning.variants import with_parameters
from erasebench.protocol.seeds import derive_seed
from erasebench.ranking.leaderboard import build_tables
from erasebench.ranking.standings import leakage_against_limit
from erasebench.results.result import Ranking, Result, Status
from erasebench.text.entries import Entry

# Below any real merit, so that the search turns away from what fails.
_FAILED = -2.0
_RANDOM_TRIALS = 4


@dataclass(frozen=True)
class Trial:
    parameters: dict[str, Any]
    #: None unless it is ok, which takes a rank.
    merit: float | None
    leakage: float | None = None
    status: Status = "ok"
    reason: str = ""
    #: Of the fit, if it was timed.
    seconds: float = 0.0


@dataclass
class Search:
    """Of one eraser on one dataset. Its first trial has the suite's own settings."""

    cell: Cell
    trials: list[Trial] = field(default_factory=list)

    def __post_init__(self) -> None:
        optuna = import_optuna()
        eraser = self.cell.method
        fixed = eraser.entry.parameters
        self._space = {n: each for n, each in search_space(eraser.cls).items() if n not in fixed}
        seed = derive_seed("tuning", self.cell.dataset.cls.name, eraser.cls.name, self.cell.seed)
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIALS)
        self._search = optuna.create_study(direction="maximize", sampler=sampler)
        self._asked: Any = None
        self._values: dict[str, Any] = {}

    @property
    def is_tunable(self) -> bool:
        return bool(self._space)

    @property
    def seconds(self) -> float:
        return sum(trial.seconds for trial in self.trials)

    @property
    def best(self) -> Trial | None:
        """Of equal trials the first, so the default stays unless it is beaten."""
        ranked = [trial for trial in self.trials if trial.merit is not None]
        return max(ranked, key=lambda trial: trial.merit or 0, default=None)

    def ask(self) -> Cell:
        eraser = self.cell.method
        if not self.trials:
            return self.cell
        self._asked = self._search.ask()
        self._values = {name: self._suggest(name, each) for name, each in self._space.items()}
        entry = Entry(eraser.cls.name, eraser.entry.parameters | self._values)
        return replace(self.cell, method=with_parameters(eraser, self._values, entry=entry))

    def tell(self, trial: Trial) -> None:
        self.trials.append(replace(trial, parameters=self._values))
        if self._asked is not None:
            self._search.tell(self._asked, _FAILED if trial.merit is None else trial.merit)

    def _suggest(self, name: str, each: Range | list[Any]) -> Any:
        if isinstance(each, list):
            return each[self._asked.suggest_categorical(name, range(len(each)))]
        suggest = self._asked.suggest_int if each.is_whole else self._asked.suggest_float
        return each.tidy(suggest(name, each.low, each.high, log=each.is_log))


def import_optuna() -> Any:
    with needs_extra("tune", "Tuning needs"):
        import optuna
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    return optuna


def search(
    cells: Sequence[Cell],
    trials: int,
    max_leakage: float | None,
    run: Callable[[Sequence[Cell]], list[Result]],
    fit_seconds: float | None = None,
) -> list[Search]:
    """`cells` has one seed, and the control on each dataset."""
    cells = [_for_tuning(cell, is_timed=fit_seconds is not None) for cell in cells]
    controls = [cell for cell in cells if cell.method.label == _ranking(cell).control]
    every = [Search(cell) for cell in cells if cell not in controls]
    searches = [one for one in every if one.is_tunable]
    if fixed := sorted({one.cell.method.label for one in every if not one.is_tunable}):
        log.info(f"These have nothing to tune, and keep their parameters: {', '.join(fixed)}.")
    active = searches
    for number in range(1, trials + 1):
        if not active:
            break
        log.info(f"Trial {number} of {trials}.")
        asked = [one.ask() for one in active]
        batch = sorted(
            [*controls, *asked], key=lambda cell: (cell.dataset.position, cell.dataset.label)
        )
        results = {(each.dataset.label, each.eraser.label): each for each in run(batch)}
        for one, cell in zip(active, asked, strict=True):
            labels = (_ranking(cell).control, cell.method.label)
            control, result = (results[cell.dataset.label, each] for each in labels)
            timings = {each.label for each in cell.metrics if each.cls.is_timing}
            seconds = sum(each.value or 0 for each in result.scores if each.label in timings)
            one.tell(replace(_trial(control, result, max_leakage), seconds=seconds))
        # What is skipped with its defaults does not suit the dataset, whatever its parameters.
        active = [one for one in active if one.trials[0].status != "skipped"]
        active = [one for one in active if fit_seconds is None or one.seconds < fit_seconds]
    return searches


def _ranking(cell: Cell) -> Ranking:
    assert cell.settings.ranking is not None
    return cell.settings.ranking


def _for_tuning(cell: Cell, *, is_timed: bool) -> Cell:
    metrics = [each for each in cell.metrics if each.label in _ranking(cell).factors]
    timings = [each for each in cell.metrics if is_timed and each.cls.is_timing][:1]
    if is_timed and not timings:
        raise InputError("--fit-seconds needs a metric of the fit's time. Add one to the suite.")
    return replace(cell, metrics=(*metrics, *timings))


def _trial(control: Result, result: Result, max_leakage: float | None) -> Trial:
    if result.status != "ok":
        return Trial({}, None, status=result.status, reason=result.reason)
    table = build_tables([control, result])[0]
    [row] = [each for each in table.rows if each.label == result.eraser.label]
    if not (table.ranking and row.standing and row.standing.merits):
        return Trial({}, None, status="skipped", reason=table.notes[0])
    if table.product:
        return Trial({}, row.standing.score.mean)
    leakage = table.figure(row, table.ranking.leakage).mean or 0
    retention = table.figure(row, table.ranking.retention).mean or 0
    if max_leakage is None:
        return Trial({}, row.standing.score.mean, leakage)
    # Over the budget the merit is negative, and leads the search towards it.
    room = max_leakage - leakage_against_limit(table, row)
    return Trial({}, retention if room >= 0 else room, leakage)
