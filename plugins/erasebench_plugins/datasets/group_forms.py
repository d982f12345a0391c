"""Four text datasets in a second form, on which finders look for identity groups.

A *finder* is a method that learns to recognise identity groups, such as women, from few labels or
none. Each class here reads the records of a dataset that was made for erasers, and replaces their
concept by a 0 or 1 for each identity group.
"""

from dataclasses import replace
from typing import Literal

import pandas as pd

from erasebench_plugins.datasets.bios import Bios
from erasebench_plugins.datasets.dialect_tweets import DialectTweets
from erasebench_plugins.datasets.hatexplain import HateXplain, Posts
from erasebench_plugins.datasets.jigsaw import JigsawGender
from erasebench_plugins.datasets.labelling.identity_groups import IdentityDataset, class_flags
from erasebench_plugins.datasets.loading.records import Records
from erasebench_plugins.types import Count


class BiosGroups(IdentityDataset):
    """Bias in Bios: biographies, with gender as two groups and the profession as the task."""

    name = "bios-groups"
    modality = "sentences"
    source = Bios.source
    licence = Bios.licence
    citation = Bios.citation
    files = Bios.files

    def _read_records(self) -> Records:
        """Return the records of `bios`, with a 0 or 1 for each gender."""
        records = Bios()._read_records()
        return replace(records, concept=self._concept_from_flags(class_flags(records.concept)))


class DialectTweetGroups(IdentityDataset):
    """Davidson's tweets, with a model-labelled dialect as two groups, and offence as the task."""

    name = "dialect-tweets-groups"
    modality = "sentences"
    source = DialectTweets.source
    licence = DialectTweets.licence
    citation = DialectTweets.citation
    files = DialectTweets.files

    def _read_records(self) -> Records:
        """Return the records of `dialect-tweets`, with a 0 or 1 for each dialect."""
        records = DialectTweets()._read_records()
        return replace(records, concept=self._concept_from_flags(class_flags(records.concept)))


class HateXplainGroups(IdentityDataset):
    """HateXplain: the groups that most of a post's raters named as its target. Many have none.

    Args:
        posts: `held-out` takes the 3,846 posts of the publisher's validation and test lists, by
            their ids. `all` takes every post of the file, which has 20,148.
    """

    name = "hatexplain-groups"
    modality = "sentences"
    source = HateXplain.source
    licence = HateXplain.licence
    citation = HateXplain.citation
    files = HateXplain.files

    def __init__(
        self,
        rows: Count | None = None,
        embeddings: str | None = None,
        encoder: str | None = None,
        pooling: Literal["mean", "cls"] = "mean",
        min_positives: Count = 20,
        posts: Posts = "held-out",
    ):
        super().__init__(rows, embeddings, encoder, pooling, min_positives)
        self.posts = posts

    def _read_records(self) -> Records:
        """Return the posts, with a 1 for each group that more than half of their raters named."""
        # The keys of `_common_names` are the publisher's names for the groups.
        records, shares = HateXplain(posts=self.posts).read_with_shares(list(self._common_names()))
        return replace(records, concept=self._concept_from_flags(shares > 0.5))


class Jigsaw(IdentityDataset):
    """Civil Comments: the groups that at least half of the raters saw mentioned.

    Comments that were not rated for identity are left out. Most of the others mention none.
    """

    name = "jigsaw"
    modality = "sentences"
    source = JigsawGender.source
    licence = JigsawGender.licence
    citation = JigsawGender.citation
    files = JigsawGender.files

    def _read_records(self) -> Records:
        """Return the comments, with a 1 for each group that at least half of their raters saw."""
        records, shares = JigsawGender().read_with_shares(list(self._common_names()))
        flags: pd.DataFrame = (shares >= 0.5).astype(float).where(shares.notna())
        return replace(records, concept=self._concept_from_flags(flags))
