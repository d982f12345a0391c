"""Measure settings of erasers on the user's data without its test rows, and remember them all.

A *trial* fits one setting. Its *worth* is how well it does the task, or else its retention. Only a
trial that is worth more than the best so far is attacked, since that takes far longer. A few quick
attackers, the *scouts*, go first. The others can only find more, so they meet only what the scouts
let through.
"""

import time
from dataclasses import dataclass, replace

import numpy as np

from erasebench.errors import PLUGIN_FAULTS, InputError, describe
from erasebench.evaluation.eraser_stages import EraserStages
from erasebench.evaluation.job_runner import cell_conditions
from erasebench.evaluation.stages import Fit
from erasebench.log import log
from erasebench.planning.components import Component
from erasebench.ranking.gate import Verdict, judge
from erasebench.ranking.outlook import Outlook, outlook_of
from erasebench.results.audit import Audit
from erasebench.results.result import Outcome
from erasebench.workflows.audit_assembly import Measured, assemble_audit
from erasebench.workflows.audit_fit import audit_cell, stages_for
from erasebench.workflows.audit_scorer import AuditScorer
from erasebench.workflows.setup import Setup
from erasebench.workflows.usable_fit import makes_all_rows_equal, obstacle_to_keeping_space


@dataclass(frozen=True)
class Trial:
    """One setting of one eraser, and what was measured of it."""

    eraser: Component
    worth: float
    #: The next three are None if the setting kept too little for its leakage to matter.
    audit: Audit | None = None
    verdict: Verdict | None = None
    outlook: Outlook | None = None
    #: Only the scouts attacked it, so it may leak more than its audit says.
    is_only_scouted: bool = False

    @property
    def passes(self) -> bool:
        """Whether the setting passes the gate on the rows that it was tried on."""
        return self.verdict is not None and self.verdict.verdict == "pass"

    @property
    def has_room(self) -> bool:
        """Whether it passes by so much that it should pass on the test rows too."""
        return self.passes and self.outlook is not None and self.outlook.is_within_limit

    @property
    def leaks_too_much(self) -> bool:
        """Whether its leakage was measured, and leaves no room."""
        return self.outlook is not None and not self.has_room


class Trials:
    """Runs trials, prints a line for each, and keeps their record.

    Args:
        setup: the user's data, with a limit on leakage.
        n_test_rows: the number of rows on which the choice will be confirmed.
        keep_space: an eraser must keep the input's space, and store no rows.
    """

    def __init__(self, setup: Setup, n_test_rows: int, *, keep_space: bool) -> None:
        assert setup.selection.max_leakage is not None
        self.limit = setup.selection.max_leakage
        self.all: list[Trial] = []
        #: Why each setting that has no trial could not serve, by its label.
        self.refusals: dict[str, str] = {}
        #: How often all attackers have run.
        self.attacks = 0
        #: What guessing is worth, as the latest trial measured it.
        self.worth_by_chance = 0.0
        self._prove = setup.selection.prove
        self._keep_space = keep_space
        self._scouts = setup.suite.scouts
        self._control = stages_for(audit_cell(setup, is_choosing=True))
        self._growth = n_test_rows / len(self._control.split.test)
        ranking = self._control.cell.settings.ranking
        assert ranking is not None
        self._ranking = ranking
        task_metrics = setup.price.task
        [self._worth_metric] = self._metrics(
            task_metrics[0].label if task_metrics else ranking.retention
        )
        #: What trials are compared by, in words.
        self.worth_name = str(self._worth_metric.cls.heading or self._worth_metric.label).lower()

    @property
    def n_rows(self) -> int:
        """The number of rows that the trials use."""
        return len(self._control.split.rows)

    @property
    def best(self) -> Trial | None:
        """Of the trials that have room, the one that is worth most."""
        with_room = [trial for trial in self.all if trial.has_room]
        return max(with_room, key=lambda trial: trial.worth, default=None)

    @property
    def best_worth(self) -> float:
        """The worth that a trial must exceed to be of use."""
        return self.best.worth if self.best else -np.inf

    def expected_seconds(self, eraser: Component) -> float:
        """Return the eraser's own estimate of how long one of its trials takes to fit."""
        return self._stages_of(eraser).expected_seconds()

    def worth_of(self, eraser: Component) -> float | None:
        """Return a setting's worth without attacking it, or None if it cannot serve."""
        try:
            return self._worth(*self._fit(eraser))
        except PLUGIN_FAULTS as error:
            self._refuse(eraser, error)
            return None

    def run(self, eraser: Component) -> Trial | None:
        """Try one setting. Return None if it cannot serve, so that others may still be tried."""
        start = time.monotonic()
        try:
            trial = self._measure(eraser)
        except PLUGIN_FAULTS as error:
            self._refuse(eraser, error)
            return None
        self.all.append(trial)
        log.info(f"{eraser.label}: {self._describe(trial)} ({time.monotonic() - start:.0f} s)")
        return trial

    def attack_fully(self, trial: Trial) -> Trial:
        """Return the trial as all attackers find it, and record it in place of the scouts' one."""
        if not trial.is_only_scouted:
            return trial
        attacked = self._measure(trial.eraser, uses_scouts=False)
        self.all = [attacked if tried is trial else tried for tried in self.all]
        log.info(f"{trial.eraser.label}, with all attackers: {self._describe(attacked)}")
        return attacked

    def _refuse(self, eraser: Component, error: BaseException) -> None:
        """Record and print why a setting cannot serve."""
        self.refusals[eraser.label] = describe(error)
        log.info(f"{eraser.label} is left out. {describe(error)}")

    def _measure(self, eraser: Component, *, uses_scouts: bool = True) -> Trial:
        """Fit a setting, and measure as much of it as can still change the choice."""
        stages, fit = self._fit(eraser)
        worth = self._worth(stages, fit)
        if worth <= self.best_worth:
            return Trial(eraser, worth)

        scorer = AuditScorer(stages)
        outcomes = {}
        if self._prove:
            outcomes = scorer.score_fit(fit, self._metrics(self._ranking.bound))
            trial = self._judged(Trial(eraser, worth), stages, outcomes)
            assert trial.audit is not None
            if trial.audit.bound is None or trial.audit.bound.value > self.limit:
                return trial
        [leakage] = self._metrics(self._ranking.leakage)
        scouts = tuple(attacker for attacker in leakage.panel if attacker.cls.name in self._scouts)
        if scouts and uses_scouts:
            scouted = scorer.score_fit(fit, [replace(leakage, panel=scouts)])
            trial = self._judged(Trial(eraser, worth), stages, outcomes | scouted)
            if not trial.has_room:
                return replace(trial, is_only_scouted=True)
        self.attacks += 1
        outcomes |= scorer.score_fit(fit, [leakage])
        return self._judged(Trial(eraser, worth), stages, outcomes)

    def _stages_of(self, eraser: Component) -> EraserStages:
        """Return the object that fits and scores this setting on the trials' rows."""
        return EraserStages(replace(self._control.cell, method=eraser), self._control.loaded)

    def _fit(self, eraser: Component) -> tuple[EraserStages, Fit]:
        """Fit a setting, or raise an InputError if its output cannot serve."""
        stages = self._stages_of(eraser)
        with cell_conditions(stages.cell):
            fit = stages.fit()
        if makes_all_rows_equal(stages, fit):
            raise InputError("It makes all rows equal.")
        if self._keep_space:
            drawback = obstacle_to_keeping_space(fit)
            if drawback:
                raise InputError(f"It {drawback}, which --keep-space rules out.")
        return stages, fit

    def _worth(self, stages: EraserStages, fit: Fit) -> float:
        """Return the value of the metric that trials are compared by."""
        scorer = AuditScorer(stages)
        outcome = scorer.score_fit(fit, [self._worth_metric]).get(self._worth_metric.label)
        if outcome is None or outcome.value is None:
            raise InputError(f"Its {self.worth_name} cannot be measured. {scorer.notes[-1]}")
        self.worth_by_chance = outcome.floor or 0.0
        return outcome.value

    def _metrics(self, *labels: str | None) -> list[Component]:
        """Return the audit's metrics that have these labels."""
        return [metric for metric in self._control.cell.metrics if metric.label in labels]

    def _judged(self, trial: Trial, stages: EraserStages, outcomes: dict[str, Outcome]) -> Trial:
        """Return the trial with the audit that these outcomes make, its verdict and its outlook."""
        audit = assemble_audit(stages, Measured(ranking=self._ranking, after=outcomes))
        return replace(
            trial,
            audit=audit,
            verdict=judge(audit, self.limit, prove=self._prove),
            outlook=outlook_of(audit, self.limit, self._growth, prove=self._prove),
        )

    def _describe(self, trial: Trial) -> str:
        """Return a trial's figures, and what follows from them."""
        worth = f"{self.worth_name} {trial.worth:.3f}"
        if trial.outlook is None:
            return f"{worth}, which is not the best"
        if trial.has_room:
            conclusion = "the best so far"
        elif trial.passes:
            conclusion = "too near the limit"
        elif trial.verdict and trial.verdict.verdict == "cannot tell":
            conclusion = "not shown to be within the limit"
        else:
            conclusion = "not within the limit"
        by_whom = " by the quick attackers" if trial.is_only_scouted and not self._prove else ""
        return f"{worth}, {trial.outlook.headline}{by_whom}: {conclusion}"
