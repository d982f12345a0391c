"""The identities that online comments mention, with toxicity as the task."""

from collections.abc import Sequence
from typing import ClassVar

import pandas as pd

import erasebench
from erasebench_plugins.datasets.loading.records import EncodedDataset, Records, text_groups
from erasebench_plugins.datasets.loading.tables import read_table
from erasebench_plugins.raw_files import damaged

_MIRROR = "https://huggingface.co/datasets/shlomihod/civil-comments-wilds"


class JigsawGender(EncodedDataset):
    """Civil Comments: the share of raters who saw each gender or sexual identity mentioned.

    Only comments that mention one are kept. A comment is toxic if more than half said so.
    """

    name = "jigsaw-gender"
    concepts: ClassVar = {"gender": "vector"}
    source = "Jigsaw Unintended Bias in Toxicity Classification, on Kaggle"
    licence = "CC0"
    citation = (
        "Daniel Borkan, Lucas Dixon, Jeffrey Sorensen, Nithum Thain, Lucy Vasserman 2019. Nuanced "
        "Metrics for Measuring Unintended Bias with Real Data for Text Classification. "
        "arXiv:1903.04561."
    )
    files = (
        erasebench.DataFile(
            path="jigsaw/all_data_with_identities.csv",
            url=f"{_MIRROR}/resolve/3fbfeca80bad0f3aec37e72fa07eff222b6e752f/"
            "all_data_with_identities.csv",
            sha256="403e638c83a225d738a937ff98b61fd0631e30f710d57928c7766d413526b77f",
            megabytes=273,
            alternatives=("jigsaw/train.csv",),
        ),
    )
    identities: ClassVar[tuple[str, ...]] = (
        *("bisexual", "female", "heterosexual", "homosexual_gay_or_lesbian", "male"),
        *("other_gender", "other_sexual_orientation", "transgender"),
    )

    def _read(self) -> Records:
        return self.read_shares(self.identities)[0]

    def read_shares(self, identities: Sequence[str]) -> tuple[Records, pd.DataFrame]:
        """The records, and every comment's shares, also where they are all 0."""
        path = self.files[0].get()
        table = read_table(path, ["id", "comment_text"], [], ["target", "toxicity", *identities])
        toxicity = table.get("target", table.get("toxicity"))
        if toxicity is None:
            raise damaged(path, "it has no column 'target' or 'toxicity'")
        present = [name for name in identities if name in table]
        if not present:
            raise erasebench.Unavailable(
                f"jigsaw/{path.name} has none of the columns {', '.join(identities)}. Remove it, "
                f"and run `erasebench data fetch {self.name}` for the whole file."
            )
        # An empty cell means "not rated", and leaves the concept missing, as do all zeros.
        ratings = table[present].astype(float)
        ratings.loc[~(ratings > 0).any(axis=1)] = float("nan")
        texts = table["comment_text"].to_numpy(dtype=object)
        narrow = f"SAMPLE: the file has only {len(present)} of the {len(identities)} identities."
        records = Records(
            texts,
            erasebench.Concept(ratings, "vector"),
            self.files[0].checksum(),
            task=erasebench.Concept((toxicity > 0.5).astype(float).where(toxicity.notna())),
            ids=table["id"].to_numpy(),
            groups=text_groups(texts),
            whole=448_000 if path.match(self.files[0].path) else 1_804_874,
            notes=[narrow] if len(present) < len(identities) else [],
        )
        return records, table[present].astype(float)


class JigsawReligion(JigsawGender):
    """Civil Comments: the share of raters who saw each religion mentioned.

    Only comments that mention one are kept. A comment is toxic if more than half said so.
    """

    name = "jigsaw-religion"
    concepts: ClassVar = {"religion": "vector"}
    identities = ("buddhist", "christian", "hindu", "jewish", "muslim", "other_religion")
