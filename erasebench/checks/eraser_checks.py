"""The checks that an eraser keeps its contract. They run on a small synthetic sample."""

import tempfile
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from erasebench.arrays import Array, as_matrix, to_numpy
from erasebench.checks.check import Check
from erasebench.checks.samples import ROWS, WIDTH, make_sample
from erasebench.contracts import parameters
from erasebench.contracts.batches import require_batch_independence
from erasebench.contracts.concept import KINDS, Concept
from erasebench.contracts.eraser import Eraser
from erasebench.contracts.model_file import read_model
from erasebench.contracts.search_space import search_space
from erasebench.contracts.serialisation import unpack_eraser
from erasebench.contracts.wrapping import is_wrapper, wrapped_classes
from erasebench.errors import Unavailable
from erasebench.protocol.seeds import seed_global_generators


def eraser_checks(cls: type[Eraser], values: dict[str, Any]) -> Iterator[Check]:
    """Yield the checks of an eraser class, which is made with the parameters in `values`."""
    tester = _EraserTester(cls, values)
    yield Check(
        "fits and transforms",
        tester.check_runs,
        fix=f"make fit and transform work on {ROWS} float32 rows of {WIDTH} columns.",
        is_prerequisite=True,
    )
    yield Check(
        "row count",
        tester.check_row_count,
        fix="return a 2-D array with one row per input row.",
        is_prerequisite=True,
    )
    yield Check(
        "finite output",
        tester.check_finite,
        fix="look for a division by 0, or an overflow.",
        is_prerequisite=True,
    )
    yield Check(
        "same result for the same seed",
        tester.check_repeatable,
        fix="take a random_state parameter, and draw from "
        "np.random.default_rng(self.random_state).",
    )
    yield Check(
        "input left unchanged",
        tester.check_input_unchanged,
        fix="write X = X - ..., not X -= ..., or copy X.",
    )
    yield Check(
        "output independent of the batch",
        tester.check_batch_independence,
        fix="make transform work on any number of rows, also on one.",
    )
    for kind in tester.kinds:
        yield Check(
            f"declared concept kind {kind}",
            partial(tester.check_concept_kind, kind),
            fix=f"handle {kind} concepts, or take that kind out of concept_kinds.",
        )
    if cls.search_space or cls.tradeoff:
        yield Check("search space", tester.check_search_space, fix="fill it.")
    yield Check(
        "clone",
        tester.check_clone,
        fix="store each argument of __init__ unchanged, under its own name.",
    )
    yield Check(
        "save and load",
        tester.check_save_and_load,
        fix="end the name of every fitted attribute in _, or write get_state and set_state.",
    )


class _Erasure(NamedTuple):
    """An eraser that was fitted on the sample, and its output Z for the same rows."""

    eraser: Eraser
    Z: Array


class _EraserTester:
    """The checks of one eraser class.

    A `check_` method passes by returning None. It fails by returning a message, or by raising.
    """

    def __init__(self, cls: type[Eraser], values: dict[str, Any]) -> None:
        self.cls = cls
        declared = cls(**values) if is_wrapper(cls) else cls
        self.kinds = [kind for kind in KINDS if kind in declared.concept_kinds]
        self.sample = make_sample()
        # Most checks use one concept, of the first kind that the eraser takes.
        first_kind = self.kinds[0] if self.kinds else KINDS[0]
        self.concept = self.sample.concepts[first_kind][0]
        self.values = values
        if "random_state" in parameters.defaults(cls):
            self.values = {"random_state": 0} | values

    @cached_property
    def first(self) -> _Erasure:
        """The first fit and its output, which the checks share."""
        return self._erase_sample(self.concept)

    def check_runs(self) -> None:
        """Check that `fit` and `transform` raise no error."""
        _ = self.first

    def check_row_count(self) -> str | None:
        """Check that the output is a matrix with a row for each input row, and some columns."""
        shape = self.first.Z.shape
        if len(shape) != 2 or shape[0] != ROWS or shape[1] == 0:
            return f"The output for {ROWS} rows has the shape {shape}."
        return None

    def check_finite(self) -> str | None:
        """Check that every value of the output is finite."""
        count = np.count_nonzero(~np.isfinite(self.first.Z))
        if count:
            return f"{count} values of the output are NaN or infinite."
        return None

    def check_repeatable(self) -> str | None:
        """Check that a second fit with the same seed gives the same output."""
        second = self._erase_sample(self.concept)
        if not _are_close(second.Z, self.first.Z):
            return "Two fits gave different outputs."
        return None

    def check_input_unchanged(self) -> str | None:
        """Check that neither `fit` nor `transform` writes to the array that it is given."""
        X = self.sample.X.copy()
        eraser = self._fit(X, self.concept)
        if not np.array_equal(X, self.sample.X):
            return "fit wrote to X."
        _transform(eraser, X, self.concept)
        if not np.array_equal(X, self.sample.X):
            return "transform wrote to X."
        return None

    def check_batch_independence(self) -> None:
        """Check that rows get the same output in small batches as they got all together."""
        require_batch_independence(
            self.first.eraser, self.sample.X, self.concept, self.first.Z, seed=0
        )

    def check_concept_kind(self, kind: str) -> str | None:
        """Check that the eraser gives a finite row for each row, for each concept of one kind."""
        for index, concept in enumerate(self.sample.concepts[kind]):
            try:
                Z = as_matrix(self._erase_sample(concept).Z, "The output")
            except Unavailable:
                if index == 0:
                    raise
                # The second categorical concept has three classes, which an eraser may decline.
                continue
            if len(Z) != ROWS:
                return f"The output has {len(Z)} rows for {ROWS}."
        return None

    def check_search_space(self) -> str | None:
        """Check that the declared search space is valid, and not empty."""
        if not search_space(self.cls):
            return "It is empty."
        return None

    def check_clone(self) -> str | None:
        """Check that clones of a new and of a fitted eraser have the parameters that were given."""
        for eraser in (clone(self.cls(**self.values)), clone(self.first.eraser)):
            for name, value in self.values.items():
                if repr(getattr(eraser, name)) != repr(value):
                    return f"The parameter {name} was changed by __init__ or fit."
        return None

    def check_save_and_load(self) -> str | None:
        """Check that the eraser can be saved, and gives the same output once it is loaded."""
        eraser = self.first.eraser
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "eraser")
            eraser.save(path)
            header, arrays = read_model(path)
            loaded = unpack_eraser(self.cls, header, arrays, wrapped_classes(eraser))
        loaded_output = _transform(loaded, self.sample.X.copy(), self.concept)
        fitted_output = _transform(eraser, self.sample.X.copy(), self.concept)
        if not _are_close(loaded_output, fitted_output):
            return "The loaded eraser gives another output."
        return None

    def _fit(self, X: Array, concept: Concept) -> Eraser:
        """Fit a new eraser, after seeding the global generators as the runner does."""
        seed_global_generators(0)
        return self.cls(**self.values).fit(X, self.sample.task.values, concept=concept)

    def _erase_sample(self, concept: Concept) -> _Erasure:
        """Fit a new eraser on a copy of the sample, and transform another copy."""
        eraser = self._fit(self.sample.X.copy(), concept)
        return _Erasure(eraser, _transform(eraser, self.sample.X.copy(), concept))


def _transform(eraser: Any, X: Array, concept: Concept) -> Array:
    """Return the eraser's unchecked output as an array, passing the concept if it needs it."""
    if eraser.needs_concept:
        return to_numpy(eraser.transform(X, concept=concept))
    return to_numpy(eraser.transform(X))


def _are_close(first: Array, second: Array) -> bool:
    """Return whether two outputs differ by at most a millionth of the first's largest value."""
    if first.shape != second.shape:
        return False
    return np.allclose(first, second, rtol=0, atol=1e-6 * np.abs(first).max())
