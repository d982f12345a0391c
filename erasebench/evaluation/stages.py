"""The two stages of a cell, whatever its method: fit once, and score from that fit."""

import math
import statistics
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.metric import Estimate, Evaluation
from erasebench.errors import InputError, Unavailable
from erasebench.evaluation.loading import Loaded, Loader
from erasebench.planning.cell import Cell
from erasebench.planning.components import Component
from erasebench.protocol.fingerprints import array_fingerprint, fingerprint
from erasebench.protocol.seeds import derive_seed, seed_global_generators
from erasebench.results.draws import Draws
from erasebench.results.fits import StoredFit
from erasebench.results.result import DataRecord, Detail, Outcome


class FitNeeded(BaseException):
    """What is stored does not suffice. It is no Exception, so that no metric catches it."""


@dataclass
class Fit:
    #: What the method gave for the rows that are scored.
    output: dict[str, Array]
    #: None if it was fitted elsewhere.
    seconds: float | None = None
    #: The fitted method, if it is at hand.
    method: Any = None
    #: A model of the input can read the output.
    same_space: bool | None = None
    #: Of the arrays in its file, if it can be saved.
    saved_bytes: int | None = None

    @cached_property
    def hash(self) -> str:
        return fingerprint({name: array_fingerprint(each) for name, each in self.output.items()})


class Stages(ABC):
    """There is a subclass for each sort of method, and nothing else needs to know the sorts."""

    def __init__(self, cell: Cell, loaded: Loaded) -> None:
        self.cell, self.loaded, self.split = cell, loaded, loaded.split(cell)
        #: Of the test, which all methods share.
        self.seed = derive_seed("metrics", cell.dataset.cls.name, cell.seed)

    @staticmethod
    def load(cell: Cell, loader: Loader) -> Loaded:
        return loader.load(cell)

    @staticmethod
    @abstractmethod
    def describe(cell: Cell, **facts: Any) -> dict[str, Any]:
        """The fields of its result that depend on the sort, with or without `facts`."""

    def facts(self) -> dict[str, Any]:
        """What `describe` needs of the data, as JSON data that holds for any method of the sort."""
        return {}

    @abstractmethod
    def inputs(self) -> list[Any]:
        """What the fit depends on, beside the data, the split and the method."""

    @staticmethod
    def require_applicable(cell: Cell, data: DataRecord, *, has_task: bool) -> None:
        for each in cell.method.with_helpers():
            if each.cls.needs_task and not has_task:
                raise Unavailable("It fits on task labels, and the dataset has no task.")
            if each.labels and each.labels > data.rows[0]:
                raise Unavailable("The dataset has fewer training rows than the number of labels.")

    def expected_seconds(self) -> float:
        """Of `fit`."""
        return 0.0

    @abstractmethod
    def fit(self) -> Fit:
        """Stage 1. It fails if a row's output depends on its batch."""

    def stored(self, fit: Fit) -> StoredFit:
        return StoredFit(output=fit.hash, seconds=fit.seconds, arrays=fit.output)

    def restored(self, stored: StoredFit) -> Fit:
        return Fit(stored.arrays, stored.seconds)

    @abstractmethod
    def scorer(self, fit: Fit) -> Callable[[Component], Outcome]:
        """Stage 2."""


def measure(metric: Component, evaluation: Evaluation) -> Outcome:
    seed_global_generators(evaluation.seed)  # Afresh, so that other metrics change nothing.
    score = metric.make().score(evaluation)
    if score is None:
        raise InputError(f"{metric.cls.__name__}.score returned nothing. Return a number.")
    if isinstance(score, Mapping):
        score = Estimate(statistics.fmean(map(float, score.values())), parts=score)
    elif not isinstance(score, Estimate):
        score = Estimate(score)
    value, draws = float(score.value), [float(draw) for draw in score.draws]
    for number in (value, *draws):
        if not math.isfinite(number):
            raise InputError(f"The score is {number}. Raise erasebench.Undefined if there is none.")
    return Outcome(
        status="ok",
        value=value,
        parts={str(name): float(part) for name, part in score.parts.items()},
        details=_details(score),
        draws=Draws.around(value, draws) if draws else None,
        floor=score.floor,
        source=score.source,
    )


def _details(estimate: Estimate) -> dict[str, dict[str, Detail]]:
    return {
        str(kind): {str(name): _detail(each) for name, each in named.items()}
        for kind, named in estimate.details.items()
    }


def _detail(estimate: Estimate) -> Detail:
    margin = 1.96 * float(np.std(estimate.draws, ddof=1)) if len(estimate.draws) > 1 else None
    value, details = float(estimate.value), _details(estimate)
    return Detail(value=value, margin=margin, floor=estimate.floor, details=details)
