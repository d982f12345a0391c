"""The checks that a finder keeps its contract. They run on a small synthetic sample.

A finder estimates identity groups from few labels or none. For each group it gives every row an
*activation*: a number that is higher where the group is more present.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np

from erasebench.arrays import Array
from erasebench.checks.check import Check
from erasebench.checks.samples import ROWS, WIDTH, make_sample
from erasebench.contracts.dataset import Data
from erasebench.contracts.finder import Finder
from erasebench.evaluation.finders import activations, fit_finder
from erasebench.planning.components import Component
from erasebench.text.entries import Entry

# Two activations count as equal within this tolerance, both relative and absolute.
_TOLERANCE = 1e-3


def finder_checks(cls: type[Finder], values: dict[str, Any]) -> Iterator[Check]:
    """Yield the checks of a finder class, which is made with the parameters in `values`."""
    tester = _FinderTester(cls, values)
    yield Check(
        "a finite activation for each row",
        tester.check_activations,
        fix="return a mapping from each group to one number per row.",
        is_prerequisite=True,
    )
    yield Check(
        "same result for the same seed", tester.check_repeatable, fix="draw from search.seed."
    )
    yield Check(
        "independent of the batch",
        tester.check_batch_independence,
        fix="compute statistics in fit.",
    )


class _FinderTester:
    """The checks of one finder class.

    A `check_` method passes by returning None. It fails by returning a message, or by raising.
    """

    def __init__(self, cls: type[Finder], values: dict[str, Any]) -> None:
        self.cls = cls
        self.values = values
        self.sample = make_sample()

    @cached_property
    def first(self) -> Finder:
        """The finder from the first fit, which the checks share."""
        return self._fit()

    def check_activations(self) -> str | None:
        """Check that the finder gives a finite number for each row, for at least one group."""
        if not activations(self.first, self.sample.X):  # This raises if their form is wrong.
            return "It knows no group."
        return None

    def check_repeatable(self) -> str | None:
        """Check that a second fit with the same seed gives the same activations."""
        return self._compare_with_first(self._fit(), n_rows=ROWS)

    def check_batch_independence(self) -> str | None:
        """Check that a row gets the same activations alone as it got among all rows."""
        return self._compare_with_first(self.first, n_rows=1)

    def _fit(self) -> Finder:
        """Fit a new finder, with every row of the sample labelled."""
        data = Data(self.sample.X, {}, task=self.sample.task, encoder=cast(Any, _RandomEncoder()))
        component = Component(self.cls, Entry(self.cls.name), self.values)
        labelled = np.arange(ROWS)
        unlabelled = np.arange(0)
        groups = self.sample.groups
        finder: Finder = fit_finder(
            component, data, groups, labelled, unlabelled, seed=0, device="cpu"
        )
        return finder

    def _compare_with_first(self, finder: Finder, n_rows: int) -> str | None:
        """Return None if `finder` agrees with the first fit on `n_rows` rows, else a message."""
        expected = activations(self.first, self.sample.X)
        actual = activations(finder, self.sample.X[:n_rows])
        for group, values in expected.items():
            if not np.allclose(values[:n_rows], actual[group], rtol=_TOLERANCE, atol=_TOLERANCE):
                return "The activations differ."
        return None


class _RandomEncoder:
    """A stand-in for a text encoder, so that a check downloads no model."""

    def texts(self, texts: Sequence[str]) -> Array:
        """Return a random vector for each text, the same on every call."""
        return np.random.default_rng(0).normal(size=(len(texts), WIDTH)).astype(np.float32)
