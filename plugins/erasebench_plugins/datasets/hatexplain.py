"""The groups that posts target, with toxicity as the task."""

import json
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import pandas as pd

import erasebench
from erasebench_plugins.datasets.loading.records import EncodedDataset, Records, text_groups
from erasebench_plugins.raw_files import damaged

_COMMIT = "hate-alert/HateXplain/01d742279dac941981f53806154481c0e15ee686"
# The eight that raters name most often, "None" and "Other" aside.
GROUPS = ("African", "Arab", "Caucasian", "Homosexual", "Islam", "Jewish", "Refugee", "Women")


class HateXplain(EncodedDataset):
    """HateXplain: the share of a post's raters who named each of eight target groups.

    Only posts that target one are kept. A post is toxic if most raters did not call it normal.
    """

    name = "hatexplain"
    concepts: ClassVar = {"target": "vector"}
    source = "https://github.com/hate-alert/HateXplain"
    licence = "MIT"
    citation = (
        "Binny Mathew, Punyajoy Saha, Seid Muhie Yimam, Chris Biemann, Pawan Goyal, Animesh "
        "Mukherjee 2021. HateXplain: A Benchmark Dataset for Explainable Hate Speech Detection. "
        "arXiv:2012.10289."
    )
    files = (
        erasebench.DataFile(
            path="hatexplain/dataset.json",
            url=f"https://raw.githubusercontent.com/{_COMMIT}/Data/dataset.json",
            sha256=None,
            megabytes=None,
        ),
    )

    def _read(self) -> Records:
        return self.read_shares(GROUPS)[0]

    def read_shares(self, groups: Sequence[str]) -> tuple[Records, pd.DataFrame]:
        """The records, and every post's shares, also where they are all 0."""
        path = self.files[0].get()
        try:
            posts = json.loads(path.read_bytes())
            texts = np.array([" ".join(post["post_tokens"]) for post in posts.values()], object)
            votes = pd.DataFrame(
                (key, rater["label"] != "normal", *(group in rater["target"] for group in groups))
                for key, post in posts.items()
                for rater in post["annotators"]
            ).set_axis(["post", "toxic", *groups], axis=1)
            shares = votes.groupby("post").mean().loc[list(posts)]
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise damaged(path, f"{type(error).__name__}: {error}") from None
        targets = shares[list(groups)].copy()
        targets.loc[~targets.any(axis=1)] = np.nan
        records = Records(
            texts,
            erasebench.Concept(targets),
            self.files[0].checksum(),
            task=erasebench.Concept(shares["toxic"] > 0.5),
            ids=np.array(list(posts)),
            groups=text_groups(texts),
            whole=20_148,
        )
        return records, shares[list(groups)]
