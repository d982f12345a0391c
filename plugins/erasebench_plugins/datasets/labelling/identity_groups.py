"""What the datasets of identity groups share."""

import hashlib
from typing import ClassVar, Literal

import pandas as pd

import erasebench
from erasebench_plugins.datasets.loading.records import EncodedDataset, combined
from erasebench_plugins.identities.packaged import packaged
from erasebench_plugins.types import Count


class IdentityDataset(EncodedDataset):
    """Texts with a 0 or 1 for each group. Subclasses label them through `_common`."""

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

    def _common(self, flags: pd.DataFrame) -> erasebench.Concept:
        """From columns under the dataset's own names. A row with a NaN has no labels."""
        names = {
            own: name for own, name in packaged("groups.yaml")[self.name].items() if own in flags
        }
        merged = flags[list(names)].astype(float).T.groupby(names).max().T
        return erasebench.Concept(
            merged.where(flags[list(names)].notna().all(axis=1), axis=0), "vector"
        )

    def load(self) -> erasebench.Data:
        data = super().load()
        concept = data.concepts["identity"]
        flags = pd.DataFrame(concept.values, columns=list(concept.dimensions))
        counts = flags.sum().astype(int)
        rare = counts[counts < self.min_positives]
        if len(rare) == len(counts):
            raise erasebench.Unavailable(
                f"There is not enough data: no group has {self.min_positives} positive rows. Give "
                "more rows, or lower min_positives."
            )
        if len(rare):
            listing = ", ".join(f"{name} ({count})" for name, count in rare.items())
            data.notes.append(f"Left out, with under {self.min_positives} positives: {listing}.")
        kept = erasebench.Concept(flags.drop(columns=rare.index), "vector")
        data.concepts = {"identity": kept}
        # The labels come from tables that may change, so they identify the data too.
        labels = hashlib.sha256(kept.values.astype("u1").tobytes()).hexdigest()
        data.checksum = combined(str(data.checksum), labels, *kept.dimensions)
        data.published = packaged("paper.yaml").get(self.name, {})
        return data


def indicators(concept: erasebench.Concept) -> pd.DataFrame:
    """A column for each class."""
    columns = {name: concept.values == code for code, name in enumerate(concept.classes)}
    return pd.DataFrame(columns).astype(float).where(pd.Series(concept.known), axis=0)
