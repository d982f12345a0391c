"""An eraser's cell: fit on the training rows, erase all rows, and measure the output."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from erasebench.arrays import Array, read_only
from erasebench.contracts.affine import is_same_space
from erasebench.contracts.batches import erase, erase_shuffled, recheck, require_same
from erasebench.contracts.concept import with_classes
from erasebench.contracts.edits import ORACLE, as_edit, stays_in_space, way_back
from erasebench.contracts.metric import Evaluation, Part
from erasebench.contracts.model_file import Header, packed_eraser, restore
from erasebench.contracts.scales import column_scales, evened
from erasebench.errors import PLUGIN_FAULTS, Unavailable
from erasebench.evaluation.finding import discovered, finder_inputs
from erasebench.evaluation.stages import Fit, FitNeeded, Stages, measure
from erasebench.planning.cell import Cell
from erasebench.planning.components import Component
from erasebench.protocol.seeds import derive_seed, seed_global_generators
from erasebench.results.fits import StoredFit
from erasebench.results.result import DataRecord, GuideRecord, MethodRecord, Outcome

#: The erased rows, in the order of `Split.rows`.
ERASED = "erased"
# A saved eraser is compared with the fitted one on so many rows, and its output on fewer is kept.
_COMPARED_ROWS, _WITNESS_ROWS = 256, 16
_SCALED_ROWS = 2000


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
    def scales(self) -> Array | None:
        data = self.loaded.data
        return None if data.behaviour else column_scales(data.X[self.split.train[:_SCALED_ROWS]])

    def inputs(self) -> list[Any]:
        return finder_inputs(self.loaded) if self.cell.method.guide else []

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
        recheck(eraser, X, concept, Z, self.seed)
        is_timed = not self.cell.method.is_from_file
        fit = Fit({ERASED: Z}, seconds if is_timed else None, eraser)
        fit.same_space = self._stays_in_space(eraser, X, Z)
        with suppress(*PLUGIN_FAULTS):
            fit.saved_bytes = sum(each.nbytes for each in packed_eraser(eraser)[1].values())
        return fit

    def _stays_in_space(self, eraser: Any, X: Array, Z: Array) -> bool:
        X, Z = evened(X[:_SCALED_ROWS], Z[:_SCALED_ROWS], self.scales)
        return stays_in_space(eraser, X, Z) if self.loaded.data.behaviour else is_same_space(X, Z)

    def _fitted(self, rows: Array) -> tuple[Any, float]:
        cell, loaded = self.cell, self.loaded
        own_seed = derive_seed("eraser", cell.dataset.cls.name, cell.method.cls.name, cell.seed)
        seed_global_generators(own_seed)
        eraser = cell.method.make(random_state=own_seed, device=cell.settings.device)
        if loaded.data.behaviour:
            eraser.evens_scales = False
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
        # Indexing copies, so an eraser that writes to its input harms nothing.
        eraser.fit(loaded.data.X[rows], y, concept=concept)
        return eraser, time.perf_counter() - start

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
            stays = self._stays_in_space(method(), data.X[self.split.rows], fit.output[ERASED])
            return as_edit(method(), None if stays else way_back(train.X, train.Z))

        outputs = np.split(fit.output[ERASED], np.cumsum([*map(len, self.split.parts[:-1])]))
        train, holdout, test, spare, partial_rows, partial_test = (
            Part(
                X=read_only(data.X[rows]),
                Z=read_only(Z),
                concept=self.loaded.concept[rows],
                task=None if data.task is None else data.task[rows],
                groups=None if data.groups is None else read_only(data.groups[rows]),
                subgroups=None if data.subgroups is None else data.subgroups[rows],
            )
            for rows, Z in zip(self.split.parts, outputs, strict=True)
        )

        @cache
        def evaluation(panel: tuple[Component, ...]) -> Evaluation:
            """Metrics with one panel get one object, by which they can share its attacks."""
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
        return lambda metric: measure(metric, evaluation(metric.panel or usual))
