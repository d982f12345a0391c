"""The base class of the datasets on which finders look for identity groups.

A *finder* is a method that learns to recognise such groups from few labels or none. Each publisher
has its own names for groups, such as "feminine" or "Women". `identities/groups.yaml` maps those to
*common names*, such as "gender/female", so that a finder that is trained on one dataset can be
scored on another.
"""

from typing import ClassVar, Literal

import pandas as pd

import erasebench
from erasebench_plugins.datasets.loading.checksums import checksum_of
from erasebench_plugins.datasets.loading.records import EncodedDataset
from erasebench_plugins.identities.packaged import read_packaged_yaml
from erasebench_plugins.types import Count


class IdentityDataset(EncodedDataset):
    """A dataset of texts whose concept has a 0 or 1 for each identity group.

    Subclasses make that concept with `_concept_from_flags`. A group is left out if fewer than
    `min_positives` of the chosen rows belong to it.
    """

    concepts: ClassVar = {"identity": "vector"}

    def __init__(
        self,
        rows: Count | None = None,
        embeddings: str | None = None,
        encoder: str | None = None,
        pooling: Literal["mean", "cls"] = "mean",
        min_positives: Count = 20,
    ):
        super().__init__(rows, embeddings, encoder, pooling)
        self.min_positives = min_positives

    def _common_names(self) -> dict[str, str]:
        """Return the common name of each group, by the name that this dataset's publisher uses."""
        common_names: dict[str, str] = read_packaged_yaml("groups.yaml")[self.name]
        return common_names

    def _concept_from_flags(self, flags: pd.DataFrame) -> erasebench.Concept:
        """Return the concept, from columns of 0 and 1 under the publisher's names for groups.

        Columns with the same common name are merged, and those without one are dropped. A record
        with a NaN in one of the remaining columns has no labels at all.
        """
        common_names = {
            column: common_name
            for column, common_name in self._common_names().items()
            if column in flags
        }
        flags = flags[list(common_names)]
        merged = flags.astype(float).T.groupby(pd.Series(common_names)).max().T
        is_labelled = flags.notna().all(axis=1)
        return erasebench.Concept(merged.where(is_labelled, axis=0), "vector")

    def load(self) -> erasebench.Data:
        """Return the data without the rare groups' columns, and with finders' published scores."""
        data = super().load()
        concept = data.concepts["identity"]
        flags = pd.DataFrame(concept.values, columns=list(concept.dimensions))
        counts = flags.sum().astype(int)
        rare_counts = counts[counts < self.min_positives]
        if len(rare_counts) == len(counts):
            raise erasebench.Unavailable(
                f"There is not enough data: no group has {self.min_positives} positive rows. Give "
                "more rows, or lower min_positives."
            )
        if not rare_counts.empty:
            listing = ", ".join(f"{name} ({count})" for name, count in rare_counts.items())
            data.notes.append(f"Left out, with under {self.min_positives} positives: {listing}.")
        concept = erasebench.Concept(flags.drop(columns=rare_counts.index), "vector")
        data.concepts = {"identity": concept}
        data.checksum = checksum_of(data.checksum, concept.dimensions)  # Which groups are left.
        data.published = read_packaged_yaml("paper.yaml").get(self.name, {})
        return data


def class_flags(concept: erasebench.Concept) -> pd.DataFrame:
    """Return a column of 0 and 1 for each class, with NaN where the class is missing."""
    columns = {name: concept.values == code for code, name in enumerate(concept.classes)}
    return pd.DataFrame(columns).astype(float).where(pd.Series(concept.known), axis=0)
