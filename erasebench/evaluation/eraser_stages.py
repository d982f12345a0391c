"""An eraser's cell: fit on the training rows, erase all rows, and measure the output."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from erasebench.arrays import Array, read_only
from erasebench.contracts.affine import is_same_space, upset_columns
from erasebench.contracts.batches import HUGE, erase, erase_shuffled, recheck, require_same
from erasebench.contracts.concept import with_classes
from erasebench.contracts.edits import ORACLE, as_edit, stays_in_space, way_back
from erasebench.contracts.metric import Evaluation, Part
from erasebench.contracts.model_file import Header, packed_eraser, restore
from erasebench.contracts.scales import column_scales, divided, evened
from erasebench.contracts.training_rows import wild_rows_settled
from erasebench.contracts.unit_length import have_unit_length
from erasebench.contracts.wild_values import (
    WildCells,
    by_number,
    require_ordinary_rows,
    wild_cells,
)
from erasebench.errors import PLUGIN_FAULTS, Unavailable
from erasebench.evaluation.finding import discovered, finder_inputs
from erasebench.evaluation.stages import Fit, FitNeeded, Stages, measure
from erasebench.log import warn
from erasebench.planning.cell import Cell
from erasebench.planning.components import Component
from erasebench.protocol.seeds import derive_seed, seed_global_generators
from erasebench.results.fits import StoredFit
from erasebench.results.result import OWN_DATA, DataRecord, GuideRecord, MethodRecord, Outcome
from erasebench.results.worst_case import worse_leakage

#: The erased rows, in the order of `Split.rows`.
ERASED = "erased"
# A saved eraser is compared with the fitted one on so many rows, and its output on fewer is kept.
_COMPARED_ROWS, _WITNESS_ROWS = 256, 16
_SCALED_ROWS = 2000
# A single column needs more, since it may be a rare indicator.
_COLUMN_ROWS = 10_000


class EraserStages(Stages):
    @staticmethod
    def describe(cell: Cell, **facts: Any) -> dict[str, Any]:
        eraser, cls = cell.method, cell.method.cls
        finder = eraser.guide.finder if eraser.guide else None
        record = MethodRecord(
            **eraser.cited(),
            entry=eraser.entry.label,
            needs_concept=cls.needs_concept,
            needs_task=cls.needs_task,
            is_control=cls.is_control,
            stores_rows=bool(cls.stores_rows),
            is_from_file=eraser.is_from_file,
            has_objects=eraser.has_objects,
            tuning=eraser.tuning,
            curve=eraser.curve,
            guide=GuideRecord(label=finder.label, revision=finder.revision) if finder else None,
            family=str(cls.method_family),
            remark=eraser.remark,
            new_class=str(cls.new_class),
            shown_as=eraser.shown(cls.shown_as.get(cell.settings.concept_kind)),
        )
        # One cell of each table is enough to carry the paper's, which are long.
        paper = cell.settings.paper if cls.is_control or not cell.settings.has_control else None
        return {"eraser": record, "ranking": cell.settings.ranking, "paper": paper}

    @cached_property
    def _wild_cells(self) -> WildCells | None:
        """They are sought in all splits at once, so that a fit and its scores agree on them."""
        data = self.loaded.data
        return None if data.behaviour else wild_cells(data.X, self.loaded.concept)

    @cached_property
    def is_ordinary(self) -> Array:
        """For each row of the data, whether it is free of wild values."""
        count = len(self.loaded.data.X)
        return ~self._wild_cells.row_mask(count) if self._wild_cells else np.ones(count, bool)

    @property
    def _is_own_data(self) -> bool:
        return bool(self.cell.dataset.cls.name == OWN_DATA)

    @cached_property
    def keeps_unit_length(self) -> bool:
        """A user's vectors are erased to be served. A benchmark takes each method as published."""
        return self._is_own_data and have_unit_length(self.loaded.data.X, self.is_ordinary)

    @cached_property
    def scales(self) -> Array | None:
        data, train = self.loaded.data, self.split.train
        if data.behaviour:
            return None
        return column_scales(data.X[train[self.is_ordinary[train]][:_SCALED_ROWS]])

    def inputs(self) -> list[Any]:
        inputs = finder_inputs(self.loaded) if self.cell.method.guide else []
        if self._wild_cells:
            inputs = [*inputs, {"wild cells": len(self._wild_cells)}]
        if self.keeps_unit_length:
            inputs = [*inputs, "unit length"]
        return inputs

    @staticmethod
    def require_applicable(cell: Cell, data: DataRecord, *, has_task: bool) -> None:
        cls, guide = cell.method.cls, cell.method.guide
        if guide and ("vector" not in cls.concept_kinds or cls.needs_concept):
            raise Unavailable("Only an eraser of vector concepts, and no oracle, takes a finder's.")
        if not guide and data.concept_kind not in cls.concept_kinds:
            raise Unavailable(f"It takes no {data.concept_kind} concept.")
        if data.has_behaviour and cls.needs_concept:
            raise Unavailable(ORACLE)
        if cell.withholds_class and cls.needs_concept and not cls.new_class:
            raise Unavailable("It needs each row's class, and has no rule for a new one.")
        Stages.require_applicable(cell, data, has_task=has_task)

    def expected_seconds(self) -> float:
        eraser = self.cell.method.make(random_state=0, device=self.cell.settings.device)
        return float(eraser.expected_seconds(len(self.split.train), self.loaded.data.X.shape[1]))

    def fit(self, train: Array | None = None) -> Fit:
        """`train` replaces the split's training rows, which may be a sample."""
        eraser, seconds = self._fitted(self.split.train if train is None else train)
        X, concept = self.loaded.data.X[self.split.rows], self.loaded.concept[self.split.rows]
        Z = erase_shuffled(eraser, X, concept, self.seed)
        ordinary = self._ordinary_among(self.split.rows)
        recheck(eraser, X[ordinary], concept[ordinary], Z[ordinary], self.seed)
        is_timed = not self.cell.method.is_from_file
        fit = Fit({ERASED: Z}, seconds if is_timed else None, eraser)
        fit.same_space = self.stays_in_space(eraser, Z)
        if fit.same_space and self._is_own_data:  # Its user is told whether to retrain.
            fit.same_space = not len(self.upset_columns(Z))
        with suppress(*PLUGIN_FAULTS):
            fit.saved_bytes = sum(each.nbytes for each in packed_eraser(eraser)[1].values())
        return fit

    def _ordinary_among(self, rows: Array) -> Array | slice:
        """Return an index of those that are not wild. As a slice it copies nothing."""
        return self.is_ordinary[rows] if self._wild_cells else slice(None)

    def stays_in_space(self, eraser: Any, Z: Array) -> bool:
        """Return whether the output as a whole is the input less a part."""
        X, Z = evened(*self._ordinary_sample(Z, _SCALED_ROWS), self.scales)
        return stays_in_space(eraser, X, Z) if self.loaded.data.behaviour else is_same_space(X, Z)

    def upset_columns(self, Z: Array) -> Array:
        """Return the columns that a model of the input cannot read in an output of its width."""
        X, Z = self._ordinary_sample(Z, _COLUMN_ROWS)
        return upset_columns(divided(X, self.scales), divided(Z, self.scales))

    def _ordinary_sample(self, Z: Array, count: int) -> tuple[Array, Array]:
        """Return some rows without wild values, before and after erasure."""
        places = np.flatnonzero(self.is_ordinary[self.split.rows])[:count]
        return self.loaded.data.X[self.split.rows[places]], Z[places]

    def _fitted(self, rows: Array) -> tuple[Any, float]:
        cell, loaded = self.cell, self.loaded
        own_seed = derive_seed("eraser", cell.dataset.cls.name, cell.method.cls.name, cell.seed)
        seed_global_generators(own_seed)
        eraser = cell.method.make(random_state=own_seed, device=cell.settings.device)
        if loaded.data.behaviour:
            eraser.evens_scales = False
        if self._wild_cells:
            self._tell_of_wild_cells(self._wild_cells)
        task, y = loaded.data.task, None
        if eraser.needs_task and task is not None:
            rows = rows[task.known[rows]]
            y = task.values[rows]
        start = time.perf_counter()
        if cell.method.guide:
            rows, concept = discovered(cell, loaded, rows, with_unlabelled=y is None)
        else:
            concept = loaded.concept[rows]
        if cell.withholds_class:
            unseen = loaded.concept.classes[loaded.unseen]
            concept = with_classes(concept, tuple(e for e in concept.classes if e != unseen))
        if self._wild_cells:
            ordinary = self.is_ordinary[rows]
            rows, y, concept = rows[ordinary], None if y is None else y[ordinary], concept[ordinary]
        with wild_rows_settled():
            # Indexing copies, so an eraser that writes to its input harms nothing.
            eraser.fit(loaded.data.X[rows], y, concept=concept)
        seconds = time.perf_counter() - start
        if self.keeps_unit_length:
            eraser._unit_length = True
        return eraser, seconds

    def _tell_of_wild_cells(self, wild: WildCells) -> None:
        require_ordinary_rows(wild, self.loaded.concept, by_number())
        if not self._is_own_data:  # The workflow names those, in the terms of the user's file.
            warn(f"{self.cell.dataset_label}: {wild.warning(by_number())}")

    def stored(self, fit: Fit) -> StoredFit:
        """The saved eraser, and the whole output too unless that gives it to the last bit."""
        with suppress(*PLUGIN_FAULTS):
            header, state = packed_eraser(fit.method)
            saved = super().stored(fit).model_copy(update={"eraser": header.model_dump_json()})
            saved.arrays = state | fit.output
            again = self._head(self._loaded(saved), _COMPARED_ROWS)
            if np.array_equal(again, self._head(fit.method, _COMPARED_ROWS)):
                saved.arrays[ERASED] = fit.output[ERASED][:_WITNESS_ROWS]
            return saved
        return super().stored(fit)

    def restored(self, stored: StoredFit) -> Fit:
        eraser, Z, rows = None, stored.arrays[ERASED], self.split.rows
        with suppress(*PLUGIN_FAULTS):
            eraser = self._loaded(stored)
        if len(Z) < len(rows):
            if eraser is None:
                raise FitNeeded
            Z = erase_shuffled(
                eraser, self.loaded.data.X[rows], self.loaded.concept[rows], self.seed
            )
        return Fit({ERASED: Z}, stored.seconds, eraser)

    def _loaded(self, stored: StoredFit) -> Any:
        """It raises unless the saved eraser gives the stored output."""
        header = Header.model_validate_json(stored.eraser or "")
        eraser = restore(self.cell.method.cls, header, stored.arrays, self.cell.settings.device)
        Z = stored.arrays[ERASED][:_WITNESS_ROWS]
        X = self.loaded.data.X[self.split.rows[: len(Z)]]
        require_same(Z, self._head(eraser, len(Z)), X, Z.std(axis=0))
        return eraser

    def _head(self, eraser: Any, count: int) -> Array:
        rows = self.split.rows[:count]
        return erase(eraser, self.loaded.data.X[rows], self.loaded.concept[rows])

    def scorer(self, fit: Fit) -> Callable[[Component], Outcome]:
        data, cell = self.loaded.data, self.cell

        def method() -> Any:
            if fit.method is None and fit.seconds is None:
                raise Unavailable("The vectors were erased elsewhere, so no further ones can be.")
            if fit.method is None:
                raise FitNeeded
            return fit.method

        @cache
        def edit() -> Any:
            stays = self.stays_in_space(method(), fit.output[ERASED])
            return as_edit(method(), None if stays else way_back(parts[0].X, parts[0].Z))

        erased = fit.output[ERASED]
        if self._wild_cells:  # Attackers must be able to sum the squares of a wild row.
            is_ordinary = self.is_ordinary[self.split.rows, None]
            erased = np.where(is_ordinary, erased, erased.clip(-HUGE, HUGE))
        outputs = np.split(erased, np.cumsum([*map(len, self.split.parts[:-1])]))
        parts = [
            Part(
                X=read_only(data.X[rows]),
                Z=read_only(Z),
                concept=self.loaded.concept[rows],
                task=None if data.task is None else data.task[rows],
                groups=None if data.groups is None else read_only(data.groups[rows]),
                subgroups=None if data.subgroups is None else data.subgroups[rows],
            )
            for rows, Z in zip(self.split.parts, outputs, strict=True)
        ]

        @cache
        def evaluation(panel: tuple[Component, ...], *, omits_wild_rows: bool) -> Evaluation:
            """Metrics with one panel get one object, by which they can share its attacks."""
            train, holdout, test, spare, partial_rows, partial_test = (
                _read_only(part[self.is_ordinary[rows]]) if omits_wild_rows else part
                for part, rows in zip(parts, self.split.parts, strict=True)
            )
            return Evaluation(
                train=train,
                holdout=holdout,
                test=test,
                transform=lambda X: erase(method(), X),
                vocabulary=data.vocabulary,
                fit_seconds=math.nan if fit.seconds is None else fit.seconds,
                seed=self.seed,
                device=cell.settings.device,
                attackers={each.label: each.make() for each in panel},
                spare=spare if len(spare.Z) else None,
                partly_labelled=(partial_rows, partial_test),
                classes_share_axes=cell.dataset.cls.classes_share_axes,
                probed_classes=data.probed_classes,
                scales=self.scales,
                behaviour=data.behaviour
                and partial(data.behaviour, held_out=cell.settings.is_tuning),
                edit=edit,
                queries=test.concept.values == self.loaded.unseen if cell.withholds_class else None,
            )

        usual = next((metric.panel for metric in cell.metrics if metric.panel), ())

        def score(metric: Component) -> Outcome:
            # One wild row would decide a mean or a distance, and many would dilute a leak.
            panel, has_wild_rows = metric.panel or usual, bool(self._wild_cells)
            outcome = measure(metric, evaluation(panel, omits_wild_rows=has_wild_rows))
            if not (has_wild_rows and metric.cls.uses_attackers):
                return outcome
            # They may themselves give the concept away, so the worse result counts.
            with_wild_rows = measure(metric, evaluation(panel, omits_wild_rows=False))
            if metric.cls.higher_is_better:
                return min(outcome, with_wild_rows, key=lambda found: found.value or 0)
            return worse_leakage(outcome, with_wild_rows)

        return score


def _read_only(part: Part) -> Part:
    return replace(part, X=read_only(part.X), Z=read_only(part.Z))
