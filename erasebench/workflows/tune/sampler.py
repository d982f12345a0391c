"""Draw the next setting of a search from an eraser's search space, with Optuna's TPE sampler."""

from collections.abc import Mapping, Sequence
from typing import Any

from erasebench.contracts.search_space import Range
from erasebench.errors import needs_extra

# This is below the merit of any real trial, which is at least −1, so the search avoids what fails.
_MERIT_OF_FAILURE = -2.0
# The defaults and four random settings are tried before the sampler uses what it has learnt.
_FIRST_TRIALS = 5


def import_optuna() -> Any:
    """Return the module optuna with its logging turned down, or say which extra installs it."""
    with needs_extra("tune", "Tuning needs"):
        import optuna
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    return optuna


class Sampler:
    """Suggests settings for each of several goals. Every goal learns from every trial."""

    def __init__(self, space: Mapping[str, Range | list[Any]], n_goals: int, seed: int) -> None:
        self._optuna = import_optuna()
        self._space = space
        self._distributions = {name: self._distribution(values) for name, values in space.items()}
        # One generator serves all goals, so that their random settings differ.
        tpe = self._optuna.samplers.TPESampler(seed=seed, n_startup_trials=_FIRST_TRIALS)
        self._studies = [
            self._optuna.create_study(direction="maximize", sampler=tpe) for _ in range(n_goals)
        ]

    def ask(self, goal: int) -> dict[str, Any]:
        """Return a setting that is promising for the goal with this index."""
        study = self._studies[goal]
        drawn = study.ask(self._distributions)
        # The study learns only from `tell`, which gives it the rounded values that really ran.
        study.tell(drawn, state=self._optuna.trial.TrialState.FAIL)
        setting = {}
        for name, values in self._space.items():
            value = drawn.params[name]
            setting[name] = values[value] if isinstance(values, list) else values.tidy(value)
        return setting

    def tell(self, parameters: Mapping[str, Any], merits: Sequence[float | None]) -> None:
        """Record a setting's merit for each goal, which is None if its trial failed.

        A default may lie outside the search space, and that parameter then teaches nothing.
        """
        inside = {}
        for name, values in self._space.items():
            value = parameters[name]
            if isinstance(values, list) and value in values:
                inside[name] = values.index(value)
            elif isinstance(values, Range) and values.holds(value):
                inside[name] = value
        distributions = {name: self._distributions[name] for name in inside}
        for study, merit in zip(self._studies, merits, strict=True):
            value = _MERIT_OF_FAILURE if merit is None else merit
            study.add_trial(
                self._optuna.create_trial(params=inside, distributions=distributions, value=value)
            )

    def _distribution(self, values: Range | list[Any]) -> Any:
        """Return Optuna's form of a range or of a list of choices."""
        distributions = self._optuna.distributions
        if isinstance(values, list):
            # By index, since Optuna takes only plain values as choices.
            return distributions.CategoricalDistribution(range(len(values)))
        kind = distributions.IntDistribution if values.is_whole else distributions.FloatDistribution
        return kind(values.low, values.high, log=values.is_log)
