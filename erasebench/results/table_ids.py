"""The id that says which results may share a table, on whichever machine they were computed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from erasebench.results.digests import digest


@dataclass(frozen=True, kw_only=True)
class TableIdentity:
    """All that two results must have in common to be ranked beside each other."""

    #: The number of the rules by which rows are split and erasers are audited.
    protocol: int
    #: The dataset's name, its revision, and its parameters as JSON data.
    dataset: str
    revision: int
    parameters: Mapping[str, Any]
    #: The name of the concept that is erased.
    concept: str | None
    #: Words for a split that is not the usual one, such as "tuning".
    split_tags: Sequence[str]
    #: A hash of the content of the dataset's rows.
    checksum: str
    max_rows: int | None
    profile: str

    @property
    def table_id(self) -> str:
        """A short hash of all the fields. Stored results hold it, so it must keep its form."""
        split = [self.protocol, self.dataset, self.revision, self.concept, *self.split_tags]
        return digest(split, self.checksum, self.parameters, self.max_rows, self.profile)
