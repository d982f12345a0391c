"""The two stages that every cell goes through: fit the method once, then score that fit.

A *cell* is one method on one dataset with one seed. There are three sorts of cell. The method may
be an eraser; an eraser that is fitted without one class; or a *finder*, which estimates the concept
from few labels or none. Each sort has a subclass of `Stages`, and the code that plans, runs and
stores cells sees only this interface.

A `Component` is a plugin, such as a metric, with its parameters. A *key* is a hash by which a
stored fit or score is recognised as up to date.
"""

import math
import statistics
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NotRequired, TypedDict

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.metric import Estimate, Evaluation
from erasebench.errors import InputError, Unavailable
from erasebench.evaluation.data_summary import DataSummary, guessing_level, guessing_notes
from erasebench.evaluation.keys import DataKey
from erasebench.evaluation.loader import LoadedData, Loader
from erasebench.planning.cell import Cell
from erasebench.planning.components import Component
from erasebench.protocol.fingerprints import array_fingerprint, fingerprint, plain
from erasebench.protocol.seeds import derive_seed, seed_global_generators
from erasebench.protocol.split import Split
from erasebench.results.draws import Draws
from erasebench.results.fits import StoredFit
from erasebench.results.paper import Paper
from erasebench.results.protocols import PROTOCOL
from erasebench.results.result import (
    PAIRED_KINDS,
    DataRecord,
    Detail,
    FindingRecord,
    MethodRecord,
    Outcome,
    Ranking,
)
from erasebench.results.table_ids import TableIdentity

_TUNING_NOTE = "These are trials of tuning: all three splits are made of train and validation rows."
# A 95% interval reaches this many standard deviations to each side.
_DEVIATIONS_FOR_95_PERCENT = 1.96

#: A function that scores one fit with the metric that it is given.
Scorer = Callable[[Component], Outcome]


class FitNeeded(BaseException):
    """Raised when a stored fit cannot serve a metric, so that the method must be fitted again.

    It does not derive from `Exception`, so that no metric catches it by accident.
    """


@dataclass
class Fit:
    """A fitted method and its output, which is what the metrics score."""

    #: What the method returned for the rows that are scored, as arrays by name.
    output: dict[str, Array]
    #: How long the fit took, or None if it was not timed here.
    seconds: float | None = None
    #: The fitted method, or None if only its output is at hand.
    method: Any = None
    #: Whether a model that was trained on the input can read the output.
    same_space: bool | None = None
    #: The bytes of the arrays in the method's saved file, or None if it cannot be saved.
    saved_bytes: int | None = None

    @cached_property
    def hash(self) -> str:
        """A hash of the output, which tells two fits of one cell apart."""
        return fingerprint({name: array_fingerprint(array) for name, array in self.output.items()})


class MethodFields(TypedDict):
    """The fields of a `Result` that depend on the sort of its cell."""

    #: The method. The stored name is `eraser`, even if the method is a finder.
    eraser: MethodRecord
    #: For an eraser: the metrics by which it is ranked.
    ranking: NotRequired[Ranking | None]
    #: For an eraser: the layout and numbers of a paper's tables, to compare it with.
    paper: NotRequired[Paper | None]
    #: Whether the eraser was fitted without one class.
    withholds_class: NotRequired[bool]
    #: For a finder: its encoder, its number of labelled rows and so on.
    finding: NotRequired[FindingRecord]


class Stages(ABC):
    """One cell with its loaded data and its split, ready to be fitted and scored.

    The class methods answer what must be known about a cell before its data is loaded.
    """

    #: Words that mark this sort's split as not the usual one. They go into the table's id.
    split_tags: ClassVar[tuple[str, ...]] = ()

    def __init__(self, cell: Cell, loaded: LoadedData) -> None:
        self.cell = cell
        self.loaded = loaded
        self.split = self._choose_split()
        #: The metrics' seed. It does not depend on the method, so all methods meet the same test.
        self.seed = derive_seed("metrics", cell.dataset.cls.name, cell.seed)

    @classmethod
    def load(cls, cell: Cell, loader: Loader) -> LoadedData:
        """Load all the data that the cell needs."""
        return loader.load(cell)

    @classmethod
    @abstractmethod
    def summary_settings(cls, cell: Cell) -> list[object]:
        """Return the settings, special to this sort of cell, that change what `summarise` gives.

        They go into the key of the cached summary, which is looked up before any data is loaded.
        """

    @classmethod
    @abstractmethod
    def describe(cls, cell: Cell, data: DataSummary | None = None) -> MethodFields:
        """Return the fields of the cell's result that describe its method.

        `data` is None if the dataset could not be loaded.
        """

    @classmethod
    def require_applicable(cls, cell: Cell, data: DataSummary) -> None:
        """Raise `Unavailable` if the cell's method cannot be fitted on this data."""
        n_train, _, _ = data.record.rows
        for (
            plugin
        ) in cell.method.with_attackers_and_guide():  # The method, and any finder that guides it.
            if plugin.cls.needs_task and not data.task_kind:
                raise Unavailable("It fits on task labels, and the dataset has no task.")
            n_labelled_rows = plugin.labels
            if n_labelled_rows and n_labelled_rows > n_train:
                raise Unavailable("The dataset has fewer train rows than the number of labels.")

    def summarise(self) -> DataSummary:
        """Describe the data and its split, for the cell's result and for its keys."""
        data = self.loaded.data
        tags = list(self.split_tags)
        if self.cell.settings.is_tuning:
            tags.append("tuning")
        if not self.cell.settings.has_spare_rows:
            tags.append("no spare rows")
        key = DataKey.of(
            self.cell,
            self.loaded,
            self.split,
            split_tags=tags,
            further_inputs=self._further_inputs(),
        )
        return DataSummary(
            record=self._data_record(tags),
            key=key.hash,
            task_kind=None if data.task is None else data.task.kind,
            has_vocabulary=data.vocabulary is not None,
            has_twins=data.twins is not None,
            published=plain(data.published),
            group_shares=self._group_shares(),
        )

    def expected_seconds(self) -> float:
        """Estimate how many seconds `fit` will take. Without an estimate, return 0."""
        return 0.0

    @abstractmethod
    def fit(self) -> Fit:
        """Fit the method and compute its output. Fail if a row's output depends on its batch."""

    def pack(self, fit: Fit) -> StoredFit:
        """Return the form in which a fit is written to disk, which by default is its output."""
        return StoredFit(output=fit.hash, seconds=fit.seconds, arrays=fit.output)

    def restore(self, stored: StoredFit) -> Fit:
        """Rebuild a fit from what `pack` returned, or raise `FitNeeded` if that is impossible."""
        return Fit(stored.arrays, stored.seconds)

    @abstractmethod
    def make_scorer(self, fit: Fit) -> Scorer:
        """Return a function that scores this fit with any one of the cell's metrics."""

    def _choose_split(self) -> Split:
        """Divide the rows into train, validation and test."""
        return self.loaded.split(self.cell)

    @abstractmethod
    def _further_inputs(self) -> dict[str, object]:
        """Return what the fit depends on beside the arrays, the split and the method.

        These values go into the `DataKey`, and so decide whether a stored fit is reused.
        """

    def _data_warnings(self) -> list[str]:
        """Return the warnings about the data that even the shortest table must show."""
        return []

    def _group_shares(self) -> dict[str, float]:
        """Return each group's share of the train rows for a finder, and nothing for an eraser."""
        return {}

    def _data_record(self, split_tags: list[str]) -> DataRecord:
        """Describe the data and its split as a result records them."""
        settings = self.cell.settings
        dataset = self.cell.dataset
        data = self.loaded.data
        concept = self.loaded.concept
        split = self.split

        notes = [_TUNING_NOTE] if settings.is_tuning else []
        notes += data.notes
        if not settings.concept:  # Say what the chance level is, unless the suite names a concept.
            notes += guessing_notes(concept)
        warnings = self._data_warnings()

        checksum = data.checksum or self.loaded.content
        identity = TableIdentity(
            protocol=PROTOCOL,
            dataset=dataset.cls.name,
            revision=dataset.revision,
            parameters=plain(dataset.values),
            concept=self.cell.concept,
            split_tags=split_tags,
            checksum=checksum,
            max_rows=settings.max_rows,
            profile=settings.profile,
        )
        probed_test_rows = split.test[self.loaded.is_probed[split.test]]
        return DataRecord(
            concept=str(self.cell.concept),
            concept_kind=concept.kind,
            width=data.X.shape[1],
            rows=(len(split.train), len(split.validation), len(split.test)),
            spare_rows=len(split.spare),
            set_aside_rows=settings.set_aside_rows,
            checksum=checksum,
            content=self.loaded.content,
            table_id=identity.table_id,
            notes=[*notes, *warnings],
            warnings=warnings,
            # The chance level, on the test rows whose classes a probe is scored on.
            guessing=guessing_level(concept[probed_test_rows]),
            max_rows=settings.max_rows,
            has_behaviour=data.behaviour is not None,
        )


def measure(metric: Component, evaluation: Evaluation) -> Outcome:
    """Run one metric, check what it returns, and convert that to the stored form.

    A metric may return a number, a mapping of parts whose mean is the score, or an `Estimate`.
    An estimate's `draws` are its values on bootstrap samples, its `floor` is the value that luck
    alone can reach, and its `source` says where the value came from, such as the best attacker.
    """
    # Each metric starts from the same seed, so that running others first changes nothing.
    seed_global_generators(evaluation.seed)
    score = metric.make().score(evaluation)
    if score is None:
        raise InputError(f"{metric.cls.__name__}.score returned nothing. Return a number.")
    if isinstance(score, Mapping):
        score = Estimate(statistics.fmean(map(float, score.values())), parts=score)
    elif not isinstance(score, Estimate):
        score = Estimate(score)

    value = float(score.value)
    draws = [float(draw) for draw in score.draws]
    for number in (value, *draws):
        if not math.isfinite(number):
            raise InputError(f"The score is {number}. Raise erasebench.Undefined if there is none.")
    return Outcome(
        status="ok",
        value=value,
        parts={str(name): float(part) for name, part in score.parts.items()},
        details=_convert_details(score),
        draws=Draws.around(value, draws) if draws else None,
        floor=score.floor,
        source=score.source,
        notes=tuple(map(str, score.notes)),
    )


def _convert_details(estimate: Estimate) -> dict[str, dict[str, Detail]]:
    """Convert an estimate's details to the stored form, by kind and then by name.

    A detail is a further value behind the score, such as `details["class"]["female"]`.
    """
    return {
        str(kind): {
            str(name): _convert_detail(detail, keeps_draws=kind in PAIRED_KINDS)
            for name, detail in by_name.items()
        }
        for kind, by_name in estimate.details.items()
    }


def _convert_detail(estimate: Estimate, *, keeps_draws: bool) -> Detail:
    """Convert one detail. Of its bootstrap samples, most kinds keep only the 95% margin."""
    value = float(estimate.value)
    margin = None
    draws = None
    if len(estimate.draws) > 1:
        margin = _DEVIATIONS_FOR_95_PERCENT * float(np.std(estimate.draws, ddof=1))
        if keeps_draws:
            draws = Draws.around(value, [float(draw) for draw in estimate.draws])
    return Detail(
        value=value,
        margin=margin,
        draws=draws,
        floor=estimate.floor,
        details=_convert_details(estimate),
    )
