"""The checks that a dataset keeps its contract."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from erasebench.checks.check import Check
from erasebench.contracts.dataset import Data, Dataset
from erasebench.errors import Unavailable
from erasebench.evaluation.loader import require_concept
from erasebench.protocol.fingerprints import data_fingerprint
from erasebench.protocol.seeds import seed_global_generators
from erasebench.protocol.split import split_rows


def dataset_checks(cls: type[Dataset], values: dict[str, Any]) -> Iterator[Check]:
    """Yield the checks of a dataset class, which is made with the parameters in `values`."""
    tester = _DatasetTester(cls, values)
    yield Check(
        "loads its declared concepts",
        tester.check_loads,
        fix="return an erasebench.Data.",
        is_prerequisite=True,
    )
    yield Check("same data on every load", tester.check_repeatable, fix="seed whatever load draws.")
    yield Check("can be split", tester.check_splits, fix="give more rows.")
    yield Check(
        "source and licence", tester.check_provenance, fix="set source and licence in the class."
    )
    yield Check(
        f"modality ({cls.modality or 'none'})", tester.check_modality, fix="set it in the class."
    )


class _DatasetTester:
    """The checks of one dataset class.

    A `check_` method passes by returning None. It fails by returning a message, or by raising.
    """

    def __init__(self, cls: type[Dataset], values: dict[str, Any]) -> None:
        self.cls = cls
        self.values = values

    @cached_property
    def data(self) -> Data:
        """The data from the first load, which the checks share."""
        return self._load()

    def check_loads(self) -> None:
        """Check that `load` returns data that has every declared concept."""
        _ = self.data

    def check_repeatable(self) -> str | None:
        """Check that a second load gives the same data as the first."""
        second = self._load()
        for name in self.cls.concepts:
            if data_fingerprint(self.data, name) != data_fingerprint(second, name):
                return "Two loads gave different data."
        return None

    def check_splits(self) -> None:
        """Check that, for each concept, the rows can be split into train, validation and test."""
        for name in self.cls.concepts:
            split_rows(self.data, self.data.concepts[name], dataset=self.cls.name, seed=0)

    def check_provenance(self) -> str | None:
        """Check that the class names its source and its licence."""
        if not self.cls.source:
            return "The source is empty."
        if not self.cls.licence:
            return "The licence is empty."
        return None

    def check_modality(self) -> None:
        """Skip the check, with advice, if the class declares no modality. It runs without one."""
        if not self.cls.modality:
            raise Unavailable(
                "An overall score weighs it as one kind of data with all other datasets that "
                "declare none. Set it in the class, as in modality = 'sentences'."
            )

    def _load(self) -> Data:
        """Load the data with seeded global generators, and check it against `concepts`."""
        seed_global_generators(0)  # The runner also uses 0 for every load, whatever the run's seed.
        data = self.cls(**self.values).load()
        for name, kind in self.cls.concepts.items():
            require_concept(data, name, kind)
        return data
