"""The identities that online comments mention, with toxicity as the task."""

from collections.abc import Sequence
from typing import ClassVar

import pandas as pd

import erasebench
from erasebench_plugins.datasets.loading.records import EncodedDataset, Records, group_equal_texts
from erasebench_plugins.datasets.loading.tables import read_table
from erasebench_plugins.raw_files import damaged_file_error

_MIRROR = "https://huggingface.co/datasets/shlomihod/civil-comments-wilds"
# How many comments the mirror's file has, and how many Kaggle's train.csv has. A file with fewer is
# noted as a sample.
_MIRROR_RECORDS = 448_000
_KAGGLE_RECORDS = 1_804_874


class JigsawGender(EncodedDataset):
    """Civil Comments: the share of raters who saw each gender or sexual identity mentioned.

    Comments that mention none are left out. A comment is toxic if over half its raters said so.
    """

    name = "jigsaw-gender"
    modality = "sentences"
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
    #: The columns that form the concept.
    identities: ClassVar[tuple[str, ...]] = (
        "bisexual",
        "female",
        "heterosexual",
        "homosexual_gay_or_lesbian",
        "male",
        "other_gender",
        "other_sexual_orientation",
        "transgender",
    )

    def _read_records(self) -> Records:
        """Return a record for each comment, with the shares of `identities` as its concept."""
        records, _ = self.read_with_shares(self.identities)
        return records

    def read_with_shares(self, identities: Sequence[str]) -> tuple[Records, pd.DataFrame]:
        """Return the records, and the share of each comment's raters who saw each identity.

        A share is NaN if the comment was not rated for identity. The records' concept holds the
        same shares, but is also missing where they are all 0. Identities for which the file has no
        column are left out.
        """
        path = self.files[0].get()
        table = read_table(
            path,
            texts=["id", "comment_text"],
            numbers=[],
            optional=["target", "toxicity", *identities],
        )
        # Kaggle's file calls the toxicity "target".
        toxicity = table.get("target", table.get("toxicity"))
        if toxicity is None:
            raise damaged_file_error(path, "it has no column 'target' or 'toxicity'")
        is_toxic = (toxicity > 0.5).astype(float).where(toxicity.notna())

        columns = [name for name in identities if name in table]
        if not columns:
            raise erasebench.Unavailable(
                f"jigsaw/{path.name} has none of the columns {', '.join(identities)}. Remove it, "
                f"and run `erasebench data fetch {self.name}` for the whole file."
            )
        notes = []
        if len(columns) < len(identities):
            notes.append(
                f"SAMPLE: the file has only {len(columns)} of the {len(identities)} identities."
            )
        shares = table[columns].astype(float)
        concept_values = shares.copy()
        concept_values.loc[~(shares > 0).any(axis=1)] = float("nan")

        texts = table["comment_text"].to_numpy(dtype=object)
        records = Records(
            inputs=texts,
            concept=erasebench.Concept(concept_values, "vector"),
            task=erasebench.Concept(is_toxic),
            ids=table["id"].to_numpy(),
            groups=group_equal_texts(texts),
            full_size=_MIRROR_RECORDS if path.match(self.files[0].path) else _KAGGLE_RECORDS,
            notes=notes,
        )
        return records, shares


class JigsawReligion(JigsawGender):
    """Civil Comments: the share of raters who saw each religion mentioned.

    Comments that mention none are left out. A comment is toxic if over half its raters said so.
    """

    name = "jigsaw-religion"
    concepts: ClassVar = {"religion": "vector"}
    identities = ("buddhist", "christian", "hindu", "jewish", "muslim", "other_religion")
