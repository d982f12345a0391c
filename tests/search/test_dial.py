"""Test how a dial is turned, on made-up erasers whose leakage and retention are known formulas."""

import math

import numpy as np
import pytest

from erasebench.planning.components import components
from erasebench.ranking.gate import judge
from erasebench.ranking.outlook import outlook_of
from erasebench.registry import Registry
from erasebench.results.audit import Audit, Reading
from erasebench.results.bound import Bound
from erasebench.text.entries import Entry
from erasebench.workflows.search.candidates import Candidate
from erasebench.workflows.search.dial import turn_dial
from erasebench.workflows.search.search import most_promising
from erasebench.workflows.search.trials import Trial, Trials

LIMIT = 0.1
MARGIN = 0.02
# The gate adds one margin, and the search leaves room of one more.
MOST_LEAKAGE = LIMIT - 2 * MARGIN


def audit_with(leakage, *parts, margin=MARGIN, floor=0.03, bounds=()):
    return Audit(
        concept="a",
        kind="categorical",
        classes=("x", "y"),
        rows=(2000, 1000, 1000),
        labelled_rows=3000,
        protocol=3,
        seed=0,
        readings=(Reading(scope="whole", value=leakage, margin=margin, floor=floor), *parts),
        bounds=bounds,
    )


class KnownTrials(Trials):
    """Trials that fit nothing. Leakage and worth are functions of the parameter `strength`."""

    def __init__(self, leakage, worth=lambda strength: 1 - strength):
        self.limit = LIMIT
        self.all = []
        self.attacks = 0
        self.leakage = leakage
        self.worth = worth

    def worth_of(self, eraser):
        return self.worth(eraser.parameters["strength"])

    def run(self, eraser):
        trial = Trial(eraser, self.worth_of(eraser))
        if trial.worth > self.best_worth:
            self.attacks += 1
            audit = audit_with(self.leakage(eraser.parameters["strength"]))
            outlook = outlook_of(audit, LIMIT, growth=1, prove=False)
            trial = Trial(eraser, trial.worth, audit, judge(audit, LIMIT), outlook)
        self.all.append(trial)
        return trial


@pytest.fixture(scope="module")
def noise():
    return components(Registry(), "eraser", [Entry("noise")])[0]


CURVES = {
    "straight": lambda strength: 0.5 * (1 - strength),
    "falls early": lambda strength: 0.4 * math.exp(-6 * strength),
    "falls late": lambda strength: 0.6 * (1 - strength**3),
    "level at first": lambda strength: min(0.18, 0.5 * (1 - strength)),
}


@pytest.mark.parametrize("curve", CURVES)
def test_the_dial_ends_near_the_gentlest_setting_that_has_room(noise, curve):
    leakage = CURVES[curve]
    trials = KnownTrials(leakage)
    turn_dial(Candidate(noise, "strength", (0.0, 1.0)), trials)

    ideal = next(value for value in np.linspace(0, 1, 1001) if leakage(value) <= MOST_LEAKAGE)
    assert ideal - 0.001 <= trials.best.eraser.parameters["strength"] <= ideal + 0.04
    assert trials.attacks <= 5


def test_a_setting_that_has_room_untouched_is_attacked_once(noise):
    trials = KnownTrials(lambda strength: 0.01)
    turn_dial(Candidate(noise, "strength", (0.0, 1.0)), trials)
    assert [trial.eraser.label for trial in trials.all] == ["noise:strength=0.0"]


def test_the_strongest_setting_is_tried_before_giving_up(noise):
    trials = KnownTrials(lambda strength: 0.0 if strength == 1 else 0.11)
    turn_dial(Candidate(noise, "strength", (0.0, 1.0)), trials)
    assert trials.best.eraser.parameters["strength"] == 1


def test_an_eraser_that_keeps_less_than_the_best_is_never_attacked(noise):
    trials = KnownTrials(CURVES["straight"])
    turn_dial(Candidate(noise, "strength", (0.0, 1.0)), trials)
    attacks, best = trials.attacks, trials.best

    trials.worth = lambda strength: best.worth / 2
    turn_dial(Candidate(noise, "strength", (0.0, 1.0)), trials)
    assert (trials.attacks, trials.best) == (attacks, best)


def test_the_gentle_end_of_an_erasers_own_range_is_found(noise):
    trials = KnownTrials(lambda strength: 0.5 * strength, worth=lambda strength: strength)
    turn_dial(Candidate(noise, "strength", (0.0, 1.0), is_oriented=False), trials)
    assert trials.best.eraser.parameters["strength"] == pytest.approx(0.11, abs=0.011)


def test_a_choice_at_the_edge_of_its_room_passes_nine_times_in_ten():
    rng = np.random.default_rng(0)
    passes = []
    for growth in rng.choice([0.5, 1, 3], 2000):
        # The first audit measured the most that has room, and was off by its own luck.
        measured = LIMIT - outlook_of(audit_with(0, floor=0), LIMIT, growth, prove=False).reach
        truth = measured + rng.normal(0, MARGIN / 1.96)
        margin = MARGIN / math.sqrt(growth)
        second = audit_with(truth + rng.normal(0, margin / 1.96), margin=margin, floor=0)
        passes.append(judge(second, LIMIT).verdict == "pass")
    assert 0.89 < np.mean(passes) < 0.95


def test_the_rows_needed_bring_the_reach_down_to_the_limit():
    outlook = outlook_of(audit_with(0.06, margin=0.06), LIMIT, growth=1, prove=False)
    assert outlook.growth_needed == pytest.approx(9)
    larger = outlook_of(audit_with(0.06, margin=0.06 / 3), LIMIT, growth=1, prove=False)
    assert larger.reach == pytest.approx(LIMIT)
    assert outlook_of(audit_with(0.11), LIMIT, growth=1, prove=False).growth_needed is None


def test_a_proof_needs_room_in_its_bound_and_in_what_it_does_not_cover():
    bounds = (Bound(value=0.05, slack=0.02),)
    covered = audit_with(0.03, margin=0.2, bounds=bounds)
    assert outlook_of(covered, LIMIT, growth=1, prove=True).reach == pytest.approx(0.07)

    subgroup = Reading(scope="subgroup", name="north", value=0.05, margin=0.04)
    uncovered = audit_with(0.03, subgroup, bounds=bounds)
    assert outlook_of(uncovered, LIMIT, growth=1, prove=True).reach == pytest.approx(0.13)


@pytest.mark.parametrize(("worth_without_room", "winner"), [(0.52, 0.9), (0.9, 0.1)])
def test_a_setting_without_room_wins_only_if_it_keeps_far_more(noise, worth_without_room, winner):
    trials = KnownTrials(
        leakage={0.9: 0.04, 0.1: 0.07}.get, worth={0.9: 0.5, 0.1: worth_without_room}.get
    )
    trials.worth_by_chance = 0
    dial = Candidate(noise, "strength", (0.0, 1.0))
    safe, risky = trials.run(dial.at(0.9)), trials.run(dial.at(0.1))

    assert (safe.has_room, risky.has_room, risky.passes) == (True, False, True)
    assert most_promising(trials).eraser.parameters["strength"] == winner
