"""Turn one eraser's dial to the gentlest position at which it stays within the limit.

The dial's position runs from 0, where the eraser is gentlest, to 1. The search narrows an interval.
At its low end the eraser leaks too much. At its high end it leaks little enough, or else keeps less
than another eraser that does. A trial's *worth* is what it keeps, and its *reach* is the leakage
that the final audit could show.
"""

from scipy.interpolate import PchipInterpolator

from erasebench.workflows.search.candidates import Candidate
from erasebench.workflows.search.trials import Trial, Trials

# An attack by all attackers takes long, and a fit at another position takes little.
_MOST_ATTACKS = 5
_MOST_FITS = 8
# A smaller gain in accuracy or retention is not worth another trial.
_LEAST_GAIN = 0.002
# A trial aims this share of the limit below it. One that comes twice as near is near enough.
_CLOSENESS = 0.05
# A step stays this share of the interval away from both of its ends.
_LEAST_STEP = 0.04


def turn_dial(candidate: Candidate, trials: Trials) -> None:
    """Try a few of the candidate's settings. `trials` records them, and knows the best."""
    if not candidate.is_oriented:
        first, second = (trials.worth_of(candidate.at(end)) for end in (0, 1))
        if first is None or second is None:
            return
        if second > first:
            candidate = candidate.reversed()

    last_attack = trials.attacks + _MOST_ATTACKS
    gentlest = trials.run(candidate.at(0))
    if gentlest is None or not gentlest.leaks_too_much or candidate.parameter is None:
        return
    dial = _Dial(gentlest, trials)
    labels = {gentlest.eraser.label}
    for fits_left in reversed(range(_MOST_FITS - 1)):
        if trials.attacks >= last_attack or not dial.can_gain:
            return
        is_last = fits_left == 0 or trials.attacks == last_attack - 1
        position = dial.next_position(is_last=is_last)
        eraser = candidate.at(position)
        if eraser.label in labels:
            return  # The values are rounded, and none is left between the two ends.
        labels.add(eraser.label)
        dial.record(position, trials.run(eraser))


class _Dial:
    """What is known of one dial: its trials by position, and the interval that is left."""

    def __init__(self, gentlest: Trial, trials: Trials) -> None:
        self._trials = trials
        self._by_position = {0.0: gentlest}
        self._low = 0.0
        #: It is None for as long as every trial has leaked too much.
        self._high: float | None = None

    @property
    def can_gain(self) -> bool:
        """Whether a position within the interval may be clearly better than the best so far."""
        at_high = None if self._high is None else self._by_position.get(self._high)
        near_enough = self._trials.limit * (1 - 2 * _CLOSENESS)
        if at_high and at_high.outlook and at_high.outlook.reach > near_enough:
            return False
        if at_high and at_high.outlook is None and self._leaks_up_to_high_end():
            return False
        return self._by_position[self._low].worth >= self._trials.best_worth + _LEAST_GAIN

    def _leaks_up_to_high_end(self) -> bool:
        """Return whether two or more attacks suggest that the whole interval leaks too much."""
        assert self._high is not None
        n_attacked = sum(trial.outlook is not None for trial in self._by_position.values())
        return n_attacked >= 2 and self._where_limit_is_met(self._high) >= self._high

    def record(self, position: float, trial: Trial | None) -> None:
        """Narrow the interval. A setting that cannot serve, and so has no trial, is too strong."""
        if trial:
            self._by_position[position] = trial
        if trial and trial.leaks_too_much:
            self._low = position
        else:
            self._high = position

    def next_position(self, *, is_last: bool) -> float:
        """Return where the limit should just be met, or the best so far just be beaten."""
        low, high = self._low, self._high
        if high is None:
            position = self._where_limit_is_met(1.0)
            if is_last or position > 1 - _LEAST_STEP / 2:
                return 1.0
            return max(position, low + _LEAST_STEP * (1 - low))

        position = self._where_limit_is_met(high)
        if high not in self._by_position:
            position = min(position, (low + high) / 2)
        elif self._by_position[high].outlook is None:  # It kept too little to be attacked.
            worths = {tried: trial.worth for tried, trial in self._by_position.items()}
            to_beat = self._trials.best_worth + _LEAST_GAIN / 2
            position = min(position, _crossing(worths, to_beat, low, high))
        least_step = _LEAST_STEP * (high - low)
        return min(max(position, low + least_step), high - least_step)

    def _where_limit_is_met(self, end: float) -> float:
        """Interpolate the trials' reach. Until one shows otherwise, position 1 leaks nothing."""
        outlook = self._by_position[self._low].outlook
        assert outlook is not None
        reaches = {1.0: outlook.reach_without_leakage}
        for position, trial in self._by_position.items():
            if trial.outlook:
                reaches[position] = trial.outlook.reach
        return _crossing(reaches, self._trials.limit * (1 - _CLOSENESS), self._low, end)


def _crossing(values: dict[float, float], aim: float, start: float, end: float) -> float:
    """Return the first position in an interval where a curve through the values reaches the aim.

    If the curve does not get there, return the interval's end.
    """
    if len(values) < 2:
        return end
    positions = sorted(values)
    curve = PchipInterpolator(positions, [values[position] for position in positions])
    crossings = curve.solve(aim, extrapolate=False)
    return float(min(crossings[(start < crossings) & (crossings < end)], default=end))
