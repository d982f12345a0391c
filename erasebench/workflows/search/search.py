"""Choose the eraser and setting that keep most within a limit on leakage, without test rows.

A *candidate* is an eraser with a dial, and a *trial* measures one of its settings. A trial has
*room* if it passes the gate by so much that it should pass on the test rows too.
"""

import math
from dataclasses import replace
from typing import NamedTuple

from erasebench.errors import InputError, LimitNotMet
from erasebench.log import log
from erasebench.planning.components import Component
from erasebench.protocol.split import AUDIT_ROWS
from erasebench.ranking.proof import obstacles_to_proof
from erasebench.text.wording import round_up_to_two_digits
from erasebench.workflows.search.candidates import Candidate, listed_candidates, variants_of
from erasebench.workflows.search.dial import turn_dial
from erasebench.workflows.search.trials import Trial, Trials
from erasebench.workflows.setup import Setup

# Once a trial has room, a candidate is left out if it expects its fit to take longer than this. The
# estimate is a formula and no clock, so a slow machine makes the same choice.
_LONGEST_FURTHER_FIT = 30
# Trials that are no better than guessing count as this much better, so that the safest one wins.
_LEAST_LEAD = 1e-6
# A trial with room passes again at least this often. All those count as equally safe.
_CHANCE_WITH_ROOM = 0.9
_MORE_ROWS = "If the labelled rows are few, give more: a limit such as 0.1 takes thousands."


class Choice(NamedTuple):
    """The eraser that a search chose, and a sentence on how."""

    eraser: Component
    note: str


def choose_eraser(
    setup: Setup, named: Component | None, n_test_rows: int, *, keep_space: bool
) -> Choice:
    """Search the suite's candidates, or else the eraser that the user has `named`.

    A named eraser that has room is taken as it is. Raise `LimitNotMet` if no trial passes.
    """
    if named:
        candidates = variants_of(named, setup, keep_space=keep_space)
    else:
        candidates = listed_candidates(setup, keep_space=keep_space)
    trials = Trials(setup, n_test_rows, keep_space=keep_space)
    log.info(
        f"Searching for the best {trials.worth_name} at a leakage of at most {trials.limit:g}, on "
        f"{trials.n_rows:,} rows. The {n_test_rows:,} test rows are set aside."
    )
    if named:
        trials.run(named)
        if trials.best or not trials.all:
            candidates = []
        candidates = [candidate for candidate in candidates if _is_worth_trying(candidate, trials)]
    for candidate in candidates:
        if trials.best and trials.expected_seconds(candidate.at(0)) > _LONGEST_FURTHER_FIT:
            log.info(f"{candidate.eraser.label} is left out, since it is slow on so many rows.")
        else:
            turn_dial(candidate, trials)

    chosen = most_promising(trials) or _nearest_to_limit(trials)
    if not chosen.passes:
        raise _failure(chosen, trials, n_test_rows)
    note = "It was checked against the limit on other rows first."
    if len(trials.all) > 1:
        note = (
            f"{chosen.eraser.label} was chosen by {trials.worth_name} among {len(trials.all)} "
            "settings. The test rows had no part in that, and were used once."
        )
    return Choice(chosen.eraser, note)


def _is_worth_trying(candidate: Candidate, trials: Trials) -> bool:
    """Return False for a slow eraser's own dial, each position of which needs a whole new fit."""
    if candidate.is_oriented:
        return True
    return trials.expected_seconds(candidate.eraser) <= _LONGEST_FURTHER_FIT


def most_promising(trials: Trials) -> Trial | None:
    """Return the passing trial from which most is to be expected, or None if none passes.

    That is mostly the best one with room. But one without room wins if it keeps far more.
    """

    def promise(trial: Trial) -> float:
        """Weigh a trial's lead over guessing by its chance to pass again."""
        assert trial.outlook is not None
        chance = min(trial.outlook.chance, _CHANCE_WITH_ROOM)
        # A miss costs more than the eraser, since it uses up the test rows. So it counts twice.
        return max(trial.worth - trials.worth_by_chance, _LEAST_LEAD) * chance**2

    while True:
        chosen = max((trial for trial in trials.all if trial.passes), key=promise, default=None)
        if chosen is None or not chosen.is_only_scouted:
            return chosen
        trials.attack_fully(chosen)


def _nearest_to_limit(trials: Trials) -> Trial:
    """Return the trial that needs the fewest further rows, as all attackers find it."""
    if not trials.all:
        label, reason = next(iter(trials.refusals.items()))
        raise InputError(
            f"No eraser could be fitted and judged on the {trials.n_rows:,} rows of the search. "
            f"For {label}: {reason} {_MORE_ROWS}"
        )
    return trials.attack_fully(min(trials.all, key=_distance_from_limit))


def _distance_from_limit(trial: Trial) -> tuple[float, float]:
    """Return a sort key under which the trial that needs the fewest further rows comes first."""
    assert trial.outlook is not None
    return trial.outlook.growth_needed or math.inf, trial.outlook.reach


def _failure(nearest: Trial, trials: Trials, n_test_rows: int) -> LimitNotMet:
    """Return the error that says what came nearest to the limit, and how many rows it needs."""
    assert nearest.audit is not None
    assert nearest.verdict is not None
    sentences = [
        f"Of the settings that were tried, {nearest.eraser.label} came nearest, with "
        f"{trials.worth_name} {nearest.worth:.3f}.",
        _reason(nearest, trials.limit),
        *_advice(nearest, trials.limit, trials.n_rows + n_test_rows),
        "The test rows were not used.",
    ]
    verdict = replace(nearest.verdict, reason=" ".join(sentences))
    return LimitNotMet(str(verdict), nearest.audit.as_dict() | verdict.as_dict())


def _reason(trial: Trial, limit: float) -> str:
    """Return the gate's reason on a trial, which has only a bound if that missed the limit."""
    assert trial.audit is not None
    assert trial.verdict is not None
    if trial.audit.whole is None and trial.audit.bound:
        return obstacles_to_proof(trial.audit, limit)[0]
    return trial.verdict.reason or ""


def _advice(trial: Trial, limit: float, n_rows: int) -> list[str]:
    """Return sentences on the number of rows, and on the limit, with which a trial should pass."""
    outlook = trial.outlook
    assert outlook is not None
    if trial.audit and trial.audit.whole is None and outlook.reach >= 1:
        return [_MORE_ROWS]
    sentences = []
    if outlook.growth_needed and outlook.growth_needed > 1:
        needed = round_up_to_two_digits(n_rows * outlook.growth_needed)
        profile = ", and --profile full" if needed > AUDIT_ROWS else ""
        sentences.append(
            f"It should pass with about {needed:,} labelled rows in place of {n_rows:,}{profile}."
        )
    if limit < outlook.reach < 1:
        reachable = math.ceil(outlook.reach * 100) / 100
        sentences.append(f"With these rows, --max-leakage {reachable:g} is within reach.")
    return sentences
