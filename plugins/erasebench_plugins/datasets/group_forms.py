"""The erasure suites' text datasets, labelled with identity groups."""

from dataclasses import replace

import pandas as pd

from erasebench_plugins.datasets.bios import Bios
from erasebench_plugins.datasets.dialect_tweets import DialectTweets
from erasebench_plugins.datasets.hatexplain import HateXplain
from erasebench_plugins.datasets.jigsaw import JigsawGender
from erasebench_plugins.datasets.labelling.identity_groups import IdentityDataset, indicators
from erasebench_plugins.datasets.loading.records import Records
from erasebench_plugins.identities.packaged import packaged


class BiosGroups(IdentityDataset):
    """Bias in Bios, with gender as two groups and the profession as the task."""

    name = "bios-groups"
    source, licence, citation, files = Bios.source, Bios.licence, Bios.citation, Bios.files

    def _read(self) -> Records:
        records = Bios()._read()
        return replace(records, concept=self._common(indicators(records.concept)))


class DialectTweetGroups(IdentityDataset):
    """Davidson's tweets, with a model-labelled dialect as two groups, and offence as the task."""

    name = "dialect-tweets-groups"
    source, licence = DialectTweets.source, DialectTweets.licence
    citation, files = DialectTweets.citation, DialectTweets.files

    def _read(self) -> Records:
        records = DialectTweets()._read()
        return replace(records, concept=self._common(indicators(records.concept)))


class HateXplainGroups(IdentityDataset):
    """HateXplain: the groups that most of a post's raters named as its target. Many have none."""

    name = "hatexplain-groups"
    source, licence = HateXplain.source, HateXplain.licence
    citation, files = HateXplain.citation, HateXplain.files

    def _read(self) -> Records:
        records, shares = HateXplain().read_shares([*packaged("groups.yaml")[self.name]])
        return replace(records, concept=self._common(shares > 0.5))


class Jigsaw(IdentityDataset):
    """Civil Comments: the groups that at least half of the raters saw mentioned.

    Comments that were not rated for identity are left out. Most of the others mention none.
    """

    name = "jigsaw"
    source, licence = JigsawGender.source, JigsawGender.licence
    citation, files = JigsawGender.citation, JigsawGender.files

    def _read(self) -> Records:
        records, shares = JigsawGender().read_shares([*packaged("groups.yaml")[self.name]])
        flags: pd.DataFrame = (shares >= 0.5).astype(float).where(shares.notna())
        return replace(records, concept=self._common(flags))
