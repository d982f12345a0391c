"""Run an eraser's cell: fit on the train rows, erase all rows, and score the output.

A *cell* is one eraser on one dataset with one seed. A *wild* value lies absurdly far from the rest
of its column, as a code for "missing" does. Rows that hold one are kept from the fit and from its
checks, and all other rows are called *ordinary*.

A *guide* is a finder, a method that estimates the concept from few labels or none, whose estimates
the eraser gets in place of the true labels. An *oracle* (`needs_concept`) is an eraser that must be
told each row's concept when it erases. A dataset has a *behaviour* if its rows are the states of a
model that metrics can run. Such rows are neither rescaled nor checked for wild values.
"""

import time
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.affine import distorted_columns, is_same_space
from erasebench.contracts.batches import (
    erase,
    erase_shuffled,
    require_batch_independence,
    require_same_output,
)
from erasebench.contracts.concept import Concept
from erasebench.contracts.edits import ORACLE_REASON, stays_in_space
from erasebench.contracts.model_file import Header
from erasebench.contracts.saved_eraser import SavedEraser
from erasebench.contracts.scales import column_scales, divide_by_scales, even_columns
from erasebench.contracts.training_rows import skip_wild_value_check
from erasebench.contracts.unit_length import have_unit_length
from erasebench.contracts.wild_values import (
    WildValues,
    find_wild_values,
    make_position_namer,
    require_ordinary_rows,
)
from erasebench.errors import PLUGIN_FAULTS, Unavailable
from erasebench.evaluation.data_summary import DataSummary
from erasebench.evaluation.entanglement import entanglement_warnings
from erasebench.evaluation.eraser_scorer import EraserScorer
from erasebench.evaluation.finders import discover_concept_in_cell, encoder_checksum
from erasebench.evaluation.stages import Fit, FitNeeded, MethodFields, Scorer, Stages
from erasebench.log import warn
from erasebench.planning.cell import Cell
from erasebench.protocol.seeds import derive_seed, seed_global_generators
from erasebench.protocol.split import Split
from erasebench.results.fits import StoredFit
from erasebench.results.result import OWN_DATA, GuideRecord, MethodRecord

#: The name of the erased vectors in `Fit.output`. Their rows are in the order of `Split.rows`.
ERASED = "erased"
# A saved eraser is compared with the fitted one on this many rows.
_ROWS_TO_CHECK_SAVING = 256
# This many erased rows are stored beside a saved eraser, to check it when it is loaded.
_ROWS_TO_CHECK_LOADING = 16
# This many rows decide the columns' scales, and whether the output is in the input's space.
_SCALED_ROWS = 2000
# Judging a single column takes more rows, since it may be a rare indicator.
_COLUMN_ROWS = 10_000


class EraserStages(Stages):
    """The stages of a cell whose method is an eraser."""

    @classmethod
    def summary_settings(cls, cell: Cell) -> list[object]:
        """Return the settings that change an eraser's split, data key or warnings."""
        method = cell.method
        return [bool(method.guide), method.cls.needs_concept, cell.settings.task_keepers]

    @classmethod
    def describe(cls, cell: Cell, data: DataSummary | None = None) -> MethodFields:
        """Return the result's record of the eraser, with how the suite ranks and what paper it has.

        The suite is the list of datasets, erasers and metrics that the cell belongs to.
        """
        eraser = cell.method
        settings = cell.settings
        guide = None
        if eraser.guide:
            finder = eraser.guide.finder
            guide = GuideRecord(label=finder.label, revision=finder.revision)
        record = MethodRecord(
            **eraser.cited_fields(),
            entry=eraser.entry.label,
            needs_concept=eraser.cls.needs_concept,
            needs_task=eraser.declared.needs_task,
            is_control=eraser.cls.is_control,
            stores_rows=bool(eraser.declared.stores_rows),
            is_from_file=eraser.is_from_file,
            has_objects=eraser.has_objects,
            tuning=eraser.tuning,
            search=eraser.search,
            tuned_for=eraser.tuned_for,
            curve=eraser.curve,
            guide=guide,
            family=str(eraser.cls.method_family),
            remark=eraser.remark,
            new_class=str(eraser.cls.new_class),
            shown_as=eraser.label_with_name(eraser.cls.shown_as.get(settings.concept_kind)),
        )
        # The paper's tables are long, so only the control's result carries them if the suite has
        # a control, which is a point of reference such as the untouched vectors.
        carries_paper = eraser.cls.is_control or not settings.has_control
        paper = settings.paper if carries_paper else None
        return MethodFields(eraser=record, ranking=settings.ranking, paper=paper)

    @classmethod
    def require_applicable(cls, cell: Cell, data: DataSummary) -> None:
        """Raise `Unavailable` if the eraser cannot take this concept or this sort of data."""
        eraser = cell.method.declared
        if cell.method.guide:
            if "vector" not in eraser.concept_kinds or eraser.needs_concept:
                raise Unavailable(
                    "Only an eraser of vector concepts, and no oracle, takes a finder's."
                )
        elif data.record.concept_kind not in eraser.concept_kinds:
            raise Unavailable(f"It takes no {data.record.concept_kind} concept.")
        if data.record.has_behaviour and eraser.needs_concept:
            raise Unavailable(ORACLE_REASON)
        super().require_applicable(cell, data)

    @cached_property
    def is_ordinary(self) -> Array:
        """A mask over all rows of the data, which is true for those without a wild value."""
        n_rows = len(self.loaded.data.X)
        if self._wild_values:
            return ~self._wild_values.row_mask(n_rows)
        return np.ones(n_rows, bool)

    @cached_property
    def keeps_unit_length(self) -> bool:
        """Whether the erased vectors are scaled back to length 1, as the input had.

        That is only done for a user's vectors, which are erased to be served. A benchmark takes
        each method as it was published.
        """
        return self._is_own_data and have_unit_length(self.loaded.data.X, self.is_ordinary)

    @cached_property
    def scales(self) -> Array | None:
        """The number to divide each column by, or None if the columns are compared as they are."""
        data = self.loaded.data
        if data.behaviour:
            return None
        train = self.split.train
        return column_scales(data.X[train[self.is_ordinary[train]][:_SCALED_ROWS]])

    def expected_seconds(self) -> float:
        """Return the eraser's own estimate of how long its fit takes on the train rows."""
        eraser = self.cell.method.make(random_state=0, device=self.cell.settings.device)
        return float(eraser.expected_seconds(len(self.split.train), self.loaded.data.X.shape[1]))

    def fit(self, train: Array | None = None) -> Fit:
        """Fit the eraser, erase all rows of the split, and check that batches do not matter.

        `train` gives row numbers to fit on in place of the split's train rows, which a cap on rows
        may have reduced to a sample.
        """
        eraser, seconds = self._fit_eraser(self.split.train if train is None else train)
        rows = self.split.rows
        X = self.loaded.data.X[rows]
        concept = self.loaded.concept[rows]
        Z = erase_shuffled(eraser, X, concept, self.seed)
        # A slice selects all rows without copying them.
        ordinary = self.is_ordinary[rows] if self._wild_values else slice(None)
        require_batch_independence(eraser, X[ordinary], concept[ordinary], Z[ordinary], self.seed)

        # Vectors that were erased elsewhere have no time of fitting.
        fit_seconds = None if self.cell.method.is_from_file else seconds
        fit = Fit(output={ERASED: Z}, seconds=fit_seconds, method=eraser)
        fit.same_space = self.stays_in_space(eraser, Z)
        if fit.same_space and self._is_own_data:
            # A user is told whether to retrain their models, so every single column must pass.
            fit.same_space = len(self.distorted_column_indices(Z)) == 0
        with suppress(*PLUGIN_FAULTS):  # Not every eraser can be saved.
            _, arrays = eraser.to_arrays()
            fit.saved_bytes = sum(array.nbytes for array in arrays.values())
        return fit

    def stays_in_space(self, eraser: Any, Z: Array) -> bool:
        """Return whether the erased rows `Z` are the input with some part removed.

        A model that was trained on the input can then read them. All columns are judged together.
        """
        X, Z = even_columns(*self._ordinary_sample(Z, _SCALED_ROWS), self.scales)
        if self.loaded.data.behaviour:
            return stays_in_space(eraser, X, Z)
        return is_same_space(X, Z)

    def distorted_column_indices(self, Z: Array) -> Array:
        """Return the indices of the columns that changed too much for a model of the input to read.

        The erased rows `Z` must have the input's width.
        """
        X, Z = self._ordinary_sample(Z, _COLUMN_ROWS)
        return distorted_columns(divide_by_scales(X, self.scales), divide_by_scales(Z, self.scales))

    def pack(self, fit: Fit) -> StoredFit:
        """Return the saved eraser with its output, or only the output if it cannot be saved.

        If the saved eraser reproduces the output to the last bit, only a few rows of it are kept.
        """
        with suppress(*PLUGIN_FAULTS):
            header, arrays = fit.method.to_arrays()
            stored = super().pack(fit)
            stored.eraser = header.model_dump_json()
            stored.arrays = arrays | fit.output
            from_saved = self._erase_first_rows(self._load_eraser(stored), _ROWS_TO_CHECK_SAVING)
            if np.array_equal(
                from_saved, self._erase_first_rows(fit.method, _ROWS_TO_CHECK_SAVING)
            ):
                stored.arrays[ERASED] = fit.output[ERASED][:_ROWS_TO_CHECK_LOADING]
            return stored
        return super().pack(fit)

    def restore(self, stored: StoredFit) -> Fit:
        """Load the saved eraser if there is one, and erase the rows again unless they were kept."""
        Z = stored.arrays[ERASED]
        rows = self.split.rows
        eraser = None
        with suppress(*PLUGIN_FAULTS):
            eraser = self._load_eraser(stored)
        if len(Z) < len(rows):
            if eraser is None:
                raise FitNeeded
            Z = erase_shuffled(
                eraser, self.loaded.data.X[rows], self.loaded.concept[rows], self.seed
            )
        return Fit(output={ERASED: Z}, seconds=stored.seconds, method=eraser)

    def make_scorer(self, fit: Fit) -> Scorer:
        """Return a function that scores the erased rows with one metric."""
        return EraserScorer(
            self,
            fit,
            fit.output[ERASED],
            is_ordinary=self.is_ordinary if self._wild_values else None,
            scales=self.scales,
            stays_in_space=self.stays_in_space,
            select_queries=self._select_queries,
        )

    @property
    def _is_own_data(self) -> bool:
        """Whether the data is a user's own file, and not a benchmark's dataset."""
        return bool(self.cell.dataset.cls.name == OWN_DATA)

    @cached_property
    def _wild_values(self) -> WildValues | None:
        """The wild values, sought in all splits at once so that a fit and its scores agree."""
        data = self.loaded.data
        if data.behaviour:
            return None
        return find_wild_values(data.X, self.loaded.concept)

    def _choose_split(self) -> Split:
        """Split the rows, and leave out the partly labelled ones where they cannot be audited.

        An oracle cannot erase a row that lacks a label, and a guided eraser is fitted on such rows.
        """
        split = super()._choose_split()
        if self.cell.method.guide or self.cell.method.cls.needs_concept:
            return split.without_partial_rows()
        return split

    def _further_inputs(self) -> dict[str, object]:
        """Return the guide's encoder's checksum, the count of wild values, and the length rule."""
        return {
            "encoder": encoder_checksum(self.loaded) if self.cell.method.guide else None,
            "wild values": len(self._wild_values) if self._wild_values else 0,
            "unit length": self.keeps_unit_length,
        }

    def _data_warnings(self) -> list[str]:
        """Return a warning if the task correlates with the concept."""
        return entanglement_warnings(self)

    def _select_queries(self, test_concept: Concept) -> Array | None:
        """Return a mask of the test rows that metrics search from, or None for all of them."""
        return None

    def _training_concept(self, rows: Array, *, with_unlabelled: bool) -> tuple[Array, Concept]:
        """Return the row numbers to fit on, and the concept that the eraser is given for them.

        A guide can estimate the concept of unlabelled rows, so `with_unlabelled` adds those rows.
        """
        if self.cell.method.guide:
            return discover_concept_in_cell(
                self.cell, self.loaded, rows, with_unlabelled=with_unlabelled
            )
        return rows, self.loaded.concept[rows]

    def _fit_eraser(self, rows: Array) -> tuple[SavedEraser, float]:
        """Fit a new eraser on these rows except the wild ones. Return it and the seconds taken."""
        cell = self.cell
        data = self.loaded.data
        # An eraser gets the same seed within a wrapper as alone, and so the same fit.
        innermost = cell.method.with_wrapped[-1]
        seed = derive_seed("eraser", cell.dataset.cls.name, innermost.cls.name, cell.seed)
        seed_global_generators(seed)
        eraser = cell.method.make(random_state=seed, device=cell.settings.device)
        if data.behaviour:
            eraser.evens_scales = False
        if self._wild_values:
            self._report_wild_values(self._wild_values)
        y = None
        if eraser.needs_task and data.task is not None:
            rows = rows[data.task.known[rows]]
            y = data.task.values[rows]

        start = time.perf_counter()
        rows, concept = self._training_concept(rows, with_unlabelled=y is None)
        if self._wild_values:
            ordinary = self.is_ordinary[rows]
            rows = rows[ordinary]
            concept = concept[ordinary]
            if y is not None:
                y = y[ordinary]
        with skip_wild_value_check():
            # Indexing copies, so an eraser that writes to its input harms nothing.
            eraser.fit(data.X[rows], y, concept=concept)
        seconds = time.perf_counter() - start
        return SavedEraser(eraser, unit_length=self.keeps_unit_length), seconds

    def _report_wild_values(self, wild: WildValues) -> None:
        """Warn about wild values, or raise if they leave too few ordinary rows."""
        require_ordinary_rows(wild, self.loaded.concept, make_position_namer())
        # For a user's data the workflow gives the warning, with the names in their file.
        if not self._is_own_data:
            warn(f"{self.cell.dataset_label}: {wild.warning(make_position_namer())}")

    def _ordinary_sample(self, Z: Array, count: int) -> tuple[Array, Array]:
        """Return the first `count` ordinary rows of the split, before and after erasure.

        `Z` has the erased form of all rows of the split.
        """
        rows = self.split.rows
        indices = np.flatnonzero(self.is_ordinary[rows])[:count]
        return self.loaded.data.X[rows[indices]], Z[indices]

    def _load_eraser(self, stored: StoredFit) -> SavedEraser:
        """Load a stored fit's saved eraser, and raise unless it gives the stored output."""
        header = Header.model_validate_json(stored.eraser or "")
        method = self.cell.method
        classes = {part.cls.name: part.cls for part in method.with_wrapped}
        eraser = SavedEraser.from_arrays(
            method.cls, header, stored.arrays, self.cell.settings.device, classes
        )
        Z = stored.arrays[ERASED][:_ROWS_TO_CHECK_LOADING]
        X = self.loaded.data.X[self.split.rows[: len(Z)]]
        require_same_output(Z, self._erase_first_rows(eraser, len(Z)), X, Z.std(axis=0))
        return eraser

    def _erase_first_rows(self, eraser: Any, count: int) -> Array:
        """Return the eraser's output for the first `count` rows of the split."""
        rows = self.split.rows[:count]
        return erase(eraser, self.loaded.data.X[rows], self.loaded.concept[rows])
