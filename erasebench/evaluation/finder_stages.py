"""Run a finder's cell: fit it once, and score its activations for each group on each test set.

A finder estimates identity groups, such as "gender/female", from few labels or none. Its
*activation* for a group is one number for each row, which should be high for members of the group.
A *cell* is one finder on one dataset with one seed. Its *own* test set is that dataset's test rows,
and other datasets may supply further test sets.
"""

import json
import math
import statistics
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd

from erasebench.arrays import Array, read_only
from erasebench.contracts.batches import require_rowwise
from erasebench.contracts.concept import Concept
from erasebench.contracts.metric import Evaluation, Part
from erasebench.errors import InputError, Unavailable
from erasebench.evaluation.data_summary import DataSummary
from erasebench.evaluation.finders import (
    activations,
    encoder_checksum,
    fit_finder_in_cell,
    group_labels,
)
from erasebench.evaluation.loader import LabelledRows, LoadedData, Loader, require_groups
from erasebench.evaluation.stages import Fit, MethodFields, Scorer, Stages, measure
from erasebench.planning.cell import Cell, Embedding, FinderCell
from erasebench.planning.components import Component
from erasebench.results.result import PART_JOINT, FindingRecord, Gap, MethodRecord, Outcome
from erasebench.text.entries import Entry
from erasebench.text.wording import format_list

# `Fit.output` has a matrix of activations for the train rows, the validation rows and each test
# set, under the names "0", "1", "2" and so on. Under this name it has, as JSON, the groups that
# are the matrices' columns and the finder's threshold.
_GROUPS_AND_THRESHOLD = "about"


@dataclass(frozen=True)
class _ScoredRows:
    """Some labelled rows, with the finder's activations on them by group."""

    rows: LabelledRows
    activations: dict[str, Array]

    def as_part(self, groups: list[str]) -> Part:
        """Return these groups' labels as a metric's concept, and their activations as its `Z`."""
        concept = self.rows.concept
        labels = pd.DataFrame(concept.values, columns=list(concept.dimensions))
        Z = np.column_stack([self.activations[group] for group in groups])
        return Part(
            X=read_only(self.rows.X),
            Z=read_only(Z),
            concept=Concept(labels[groups], "vector"),
            task=None,
        )


class FinderStages(Stages):
    """The stages of a cell whose method is a finder. Its stored fit is only its output."""

    @classmethod
    def load(cls, cell: Cell, loader: Loader) -> LoadedData:
        """Load the cell's dataset, and the test rows of the other datasets that it is scored on."""
        loaded = loader.load(cell)
        return replace(loaded, test_sets=loader.test_sets(cell))

    @classmethod
    def summary_settings(cls, cell: Cell) -> list[object]:
        """Return the name of the finder's own test set, the one setting that its summary adds."""
        return [_embedding_of(cell).dataset]

    @classmethod
    def describe(cls, cell: Cell, data: DataSummary | None = None) -> MethodFields:
        """Return the result's records of the finder. The stored field `eraser` holds any method."""
        finder = cell.method
        finding = FindingRecord(
            **asdict(_embedding_of(cell)),
            finder=Entry(finder.cls.name, finder.entry.parameters).label,
            labels=finder.labels,
            needs_labels=finder.cls.needs_labels,
            shares=data.group_shares if data else {},
            published=data.published.get(finder.cls.name, {}) if data else {},
        )
        record = MethodRecord(
            **finder.cited_fields(), entry=finder.label, needs_task=finder.cls.needs_task
        )
        return MethodFields(eraser=record, finding=finding)

    def fit(self) -> Fit:
        """Fit the finder, and compute its activations on the train, validation and test rows."""
        finder = fit_finder_in_cell(self.cell, self.cell.method, self.loaded, self.split.train)
        X_train = self.loaded.data.X[self.split.train]
        dataset_groups = self.loaded.concept.dimensions
        finder_groups = list(activations(finder, X_train[:2]))
        groups = [group for group in dataset_groups if group in finder_groups]
        if not groups:
            raise Unavailable(
                f"It knows the groups {format_list(finder_groups)}, and the dataset has "
                f"{format_list(dataset_groups)}. Use the same names."
            )

        def activation_matrix(X: Array) -> Array:
            """Return the finder's activations, with a column for each of the shared groups."""
            by_group = activations(finder, X)
            return np.column_stack([by_group[group] for group in groups])

        row_sets = self._row_sets(self._test_sets())
        output = {str(index): activation_matrix(rows.X) for index, rows in enumerate(row_sets)}
        del row_sets
        require_rowwise(
            lambda rows: activation_matrix(X_train[rows]), X_train, output["0"], self.seed
        )
        description = json.dumps([groups, finder.threshold], default=float).encode()
        return Fit(output | {_GROUPS_AND_THRESHOLD: np.frombuffer(description, np.uint8)})

    def make_scorer(self, fit: Fit) -> Scorer:
        """Return a function that runs one metric on every test set and every group."""
        known_groups, threshold = json.loads(fit.output[_GROUPS_AND_THRESHOLD].tobytes())
        test_sets = self._test_sets()
        scored = []
        for index, rows in enumerate(self._row_sets(test_sets)):
            columns = fit.output[str(index)].T
            scored.append(_ScoredRows(rows, dict(zip(known_groups, columns, strict=True))))
        train, validation, *tests = scored

        evaluations = {}
        gaps = {}  # Why a group has no score on a test set, keyed by "TEST SET | GROUP".
        for name, test in zip(test_sets, tests, strict=True):
            groups, reasons = self._scorable_groups(test)
            for group, reason in reasons.items():
                gaps[f"{name}{PART_JOINT}{group}"] = reason
            if groups:
                evaluations[name] = Evaluation(
                    train=train.as_part(groups),
                    holdout=validation.as_part(groups),
                    test=test.as_part(groups),
                    transform=_refuse_to_erase,
                    vocabulary=None,
                    fit_seconds=math.nan,
                    seed=self.seed,
                    device=self.cell.settings.device,
                    threshold=threshold,
                )
        return lambda metric: self._score(metric, evaluations, gaps)

    @property
    def _own_test_set(self) -> str:
        """The name of the test set that comes from the dataset that the finder is fitted on."""
        return _embedding_of(self.cell).dataset

    def _further_inputs(self) -> dict[str, object]:
        """Return the encoder of the finder's terms, and the name and hash of each test set."""
        return {
            "encoder": encoder_checksum(self.loaded),
            "own test set": self._own_test_set,
            # A list, because the order of the sets is that of the stored matrices.
            "test sets": [(name, rows.content) for name, rows in self.loaded.test_sets.items()],
        }

    def _group_shares(self) -> dict[str, float]:
        """Return each group's share of the train rows. Raise unless all labels are 0 or 1."""
        concept = self.loaded.concept
        require_groups(concept)
        means = concept.values[self.split.train].mean(axis=0).tolist()
        return dict(zip(concept.dimensions, means, strict=True))

    def _own_rows(self, rows: Array) -> LabelledRows:
        """Return the vectors and labels of these rows of the cell's own dataset."""
        return LabelledRows(self.loaded.data.X[rows], self.loaded.concept[rows])

    def _test_sets(self) -> dict[str, LabelledRows]:
        """Return the test sets that have the dataset's width and share a group with it, by name."""
        width = self.loaded.data.X.shape[1]
        groups = set(self.loaded.concept.dimensions)
        candidates = {self._own_test_set: self._own_rows(self.split.test), **self.loaded.test_sets}
        return {
            name: rows
            for name, rows in candidates.items()
            if rows.X.shape[1] == width and groups.intersection(rows.concept.dimensions)
        }

    def _row_sets(self, test_sets: Mapping[str, LabelledRows]) -> list[LabelledRows]:
        """Return the train rows, the validation rows and the test sets, in the output's order."""
        train = self._own_rows(self.split.train)
        validation = self._own_rows(self.split.validation)
        return [train, validation, *test_sets.values()]

    def _scorable_groups(self, test: _ScoredRows) -> tuple[list[str], dict[str, str]]:
        """Return the groups that can be scored on a test set, and why each other one cannot."""
        finder = self.cell.method
        concept = self.loaded.concept
        n_labelled_rows = finder.labels  # None stands for all train rows.
        trained_groups = group_labels(concept[self.split.train[:n_labelled_rows]])
        testable_groups = group_labels(test.rows.concept)
        groups = []
        reasons = {}
        for group in test.rows.concept.dimensions:
            if group not in concept.dimensions:
                continue
            is_known = group in test.activations
            if is_known and group in testable_groups:
                groups.append(group)
            elif not is_known and (group in trained_groups or not finder.cls.needs_labels):
                reasons[group] = Gap.UNKNOWN_GROUP
            else:
                reasons[group] = Gap.FEW_ROWS
        return groups, reasons

    def _score(
        self, metric: Component, evaluations: Mapping[str, Evaluation], gaps: dict[str, str]
    ) -> Outcome:
        """Run a metric on each test set, and return an outcome with a part for each set and group.

        The outcome's value is the mean over the groups of the finder's own test set.
        """
        by_test_set = {name: measure(metric, test).parts for name, test in evaluations.items()}
        if not all(by_test_set.values()):
            raise InputError(f"{metric.cls.__name__}.score must return a number for each group.")
        parts = {}
        for name, by_group in by_test_set.items():
            for group, value in by_group.items():
                parts[f"{name}{PART_JOINT}{group}"] = value
        if self._own_test_set not in by_test_set:
            return Outcome(
                status="skipped", reason=Gap.FEW_ROWS, undefined=True, parts=parts, gaps=gaps
            )
        mean = statistics.fmean(by_test_set[self._own_test_set].values())
        return Outcome(status="ok", value=mean, parts=parts, gaps=gaps)


def _embedding_of(cell: Cell) -> Embedding:
    """Return how the texts of a finder's cell became vectors."""
    assert isinstance(cell, FinderCell)
    return cell.embedding


def _refuse_to_erase(X: Array) -> Array:
    """Raise `Unavailable`, which skips a metric that wants to erase further vectors."""
    raise Unavailable("A finder erases nothing.")
