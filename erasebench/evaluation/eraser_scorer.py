"""Score an eraser's output: build the `Evaluation` that a metric is given, and run the metric.

A *wild* row holds a value that lies absurdly far from the rest of its column. One such row would
decide a mean or a distance, and many would dilute a leak, so metrics see only the other rows,
which are called *ordinary*. Metrics that look for leaks also run with the wild rows.

An *attacker* is a model that is trained to predict the concept from the erased vectors, and a
metric's *panel* is its set of attackers. A `Component` is a plugin with its parameters.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from erasebench.arrays import Array, read_only
from erasebench.contracts.batches import HUGE, erase
from erasebench.contracts.concept import Concept
from erasebench.contracts.edits import as_edit, fit_way_back
from erasebench.contracts.metric import Evaluation, Part
from erasebench.errors import Unavailable
from erasebench.evaluation.stages import Fit, FitNeeded, Stages, measure
from erasebench.planning.components import Component
from erasebench.results.result import Outcome
from erasebench.results.worst_case import worse_leakage

_Panel = tuple[Component, ...]
# Takes an eraser and its output, and says whether a model of the input could read that output.
_SpaceCheck = Callable[[Any, Array], bool]


class EraserScorer:
    """A callable that scores one eraser's output with one metric at a time.

    Args:
        stages: The cell (one eraser on one dataset with one seed), its data and its split.
        fit: The fit that is scored.
        erased: The erased vectors, in the order of `stages.split.rows`.
        is_ordinary: A mask over all rows of the data, or None if no row is wild.
        scales: The number to divide each column by before comparing rows, if any.
        stays_in_space: Says whether an eraser's output is in the space of its input.
        select_queries: Gives a mask of the test rows to search from, or None for all of them.
    """

    def __init__(
        self,
        stages: Stages,
        fit: Fit,
        erased: Array,
        *,
        is_ordinary: Array | None,
        scales: Array | None,
        stays_in_space: _SpaceCheck,
        select_queries: Callable[[Concept], Array | None],
    ) -> None:
        self._stages = stages
        self._fit_seconds = math.nan if fit.seconds is None else fit.seconds
        self._is_ordinary = is_ordinary
        self._scales = scales
        self._select_queries = select_queries
        self._parts = self._make_parts(erased)
        train = self._parts[0]
        self._eraser = _FittedEraser(fit, erased, train, stays_in_space)
        # Metrics with the same attackers get the same object, through which they share the attacks.
        self._evaluations: dict[tuple[_Panel, bool], Evaluation] = {}
        panels = [metric.panel for metric in stages.cell.metrics if metric.panel]
        self._default_panel = panels[0] if panels else ()

    def __call__(self, metric: Component) -> Outcome:
        """Run the metric. If it seeks leaks and some rows are wild, give the worse of two runs."""
        panel = metric.panel or self._default_panel
        outcome = measure(metric, self._evaluation(panel, with_wild_rows=False))
        seeks_leaks = metric.cls.uses_attackers or metric.cls.checks_wild_rows
        if self._is_ordinary is None or not seeks_leaks:
            return outcome
        # The wild values may themselves give the concept away.
        with_wild_rows = measure(metric, self._evaluation(panel, with_wild_rows=True))
        if metric.cls.higher_is_better:
            return min(outcome, with_wild_rows, key=lambda candidate: candidate.value or 0)
        return worse_leakage(outcome, with_wild_rows)

    def _make_parts(self, erased: Array) -> list[Part]:
        """Return the vectors and labels of each part of the split.

        The parts are the train, validation, test and spare rows, and then the partly labelled train
        and test rows. Spare rows are those that a cap on rows keeps from the eraser.
        """
        split = self._stages.split
        data = self._stages.loaded.data
        if self._is_ordinary is not None:
            # Attackers must be able to sum the squares of a wild row without overflow.
            is_ordinary = self._is_ordinary[split.rows, None]
            erased = np.where(is_ordinary, erased, erased.clip(-HUGE, HUGE))
        boundaries = np.cumsum([len(rows) for rows in split.parts[:-1]])
        return [
            Part(
                X=read_only(data.X[rows]),
                Z=read_only(Z),
                concept=self._stages.loaded.concept[rows],
                task=None if data.task is None else data.task[rows],
                groups=None if data.groups is None else read_only(data.groups[rows]),
                subgroups=None if data.subgroups is None else data.subgroups[rows],
                twins=None if data.twins is None else read_only(data.twins[rows]),
            )
            for rows, Z in zip(split.parts, np.split(erased, boundaries), strict=True)
        ]

    def _ordinary_parts(self) -> list[Part]:
        """Return the parts of the split without their wild rows."""
        if self._is_ordinary is None:
            return self._parts
        parts = []
        for part, rows in zip(self._parts, self._stages.split.parts, strict=True):
            ordinary = part[self._is_ordinary[rows]]
            parts.append(replace(ordinary, X=read_only(ordinary.X), Z=read_only(ordinary.Z)))
        return parts

    def _evaluation(self, panel: _Panel, *, with_wild_rows: bool) -> Evaluation:
        """Return the evaluation with these attackers, and build it on the first call."""
        key = (panel, with_wild_rows)
        if key not in self._evaluations:
            parts = self._parts if with_wild_rows else self._ordinary_parts()
            self._evaluations[key] = self._make_evaluation(panel, parts)
        return self._evaluations[key]

    def _make_evaluation(self, panel: _Panel, parts: list[Part]) -> Evaluation:
        """Build what a metric is given from these parts of the split and new attackers."""
        cell = self._stages.cell
        data = self._stages.loaded.data
        train, validation, test, spare, partial_train, partial_test = parts
        # If the rows are a model's states, `behaviour` runs that model with edited states.
        behaviour = None
        if data.behaviour:
            behaviour = partial(data.behaviour, held_out=cell.settings.is_tuning)
        return Evaluation(
            train=train,
            holdout=validation,
            test=test,
            transform=self._eraser.transform,
            vocabulary=data.vocabulary,
            fit_seconds=self._fit_seconds,
            seed=self._stages.seed,
            device=cell.settings.device,
            attackers={attacker.label: attacker.make() for attacker in panel},
            spare=spare if len(spare.Z) else None,
            partly_labelled=(partial_train, partial_test),
            classes_share_axes=cell.dataset.cls.classes_share_axes,
            probed_classes=data.probed_classes,
            scales=self._scales,
            behaviour=behaviour,
            edit=self._eraser.edit,
            keeps_space=self._eraser.keeps_space,
            queries=self._select_queries(test.concept),
        )


class _FittedEraser:
    """The eraser itself, for the few metrics that need more than its output.

    This is not part of the scorer, because the evaluations would then refer back to it, and their
    arrays would stay in memory until the garbage collector finds the cycle.
    """

    def __init__(self, fit: Fit, erased: Array, train: Part, stays_in_space: _SpaceCheck) -> None:
        self._fit = fit
        self._erased = erased
        self._train = train
        self._stays_in_space = stays_in_space
        self._edit: Any = None

    def transform(self, X: Array) -> Array:
        """Erase further vectors."""
        return erase(self._require_eraser(), X)

    def keeps_space(self) -> bool:
        """Return whether a model or an index of the input can read the output."""
        return self._stays_in_space(self._fit.method, self._erased)

    def edit(self) -> Any:
        """Return the eraser as an edit of a model's states, which the model can go on from.

        If the eraser's output is in a new space, a fitted map takes it back to the input's.
        """
        if self._edit is None:
            eraser = self._require_eraser()
            map_back = None
            if not self._stays_in_space(eraser, self._erased):
                map_back = fit_way_back(self._train.X, self._train.Z)
            self._edit = as_edit(eraser, map_back)
        return self._edit

    def _require_eraser(self) -> Any:
        """Return the fitted eraser, or raise if only its output is available.

        `FitNeeded` makes the caller fit the eraser again. That cannot help for vectors that were
        erased elsewhere, which have no time of fitting, so `Unavailable` skips the metric.
        """
        if self._fit.method is not None:
            return self._fit.method
        if self._fit.seconds is None:
            raise Unavailable("The vectors were erased elsewhere, so no further ones can be.")
        raise FitNeeded
