"""The identity groups that social-media posts attack, with toxicity as the task.

Each rater of a post names its *targets*: the groups, such as women or refugees, that it is aimed
at.
"""

import json
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd

import erasebench
from erasebench_plugins.datasets.loading.records import EncodedDataset, Records, group_equal_texts
from erasebench_plugins.raw_files import damaged_file_error

_REPO_COMMIT = "hate-alert/HateXplain/01d742279dac941981f53806154481c0e15ee686"
#: The eight groups that raters name most often, "None" and "Other" aside.
GROUPS = ("African", "Arab", "Caucasian", "Homosexual", "Islam", "Jewish", "Refugee", "Women")


class HateXplain(EncodedDataset):
    """HateXplain: the share of a post's raters who named each of eight target groups.

    Posts that target none of the eight are left out. A post is toxic if most raters did not call it
    normal.
    """

    name = "hatexplain"
    modality = "sentences"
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
            url=f"https://raw.githubusercontent.com/{_REPO_COMMIT}/Data/dataset.json",
            sha256=None,
            megabytes=None,
        ),
    )

    def _read_records(self) -> Records:
        """Return a record for each post, with the shares of the eight groups as its concept."""
        records, _ = self.read_with_shares(GROUPS)
        return records

    def read_with_shares(self, targets: Sequence[str]) -> tuple[Records, pd.DataFrame]:
        """Return the records, and the share of each post's raters who named each of `targets`.

        The records' concept holds the same shares, but is missing where they are all 0.
        """
        path = self.files[0].get()
        try:
            posts = json.loads(path.read_bytes())
            texts = np.array([" ".join(post["post_tokens"]) for post in posts.values()], object)
            shares = _average_votes(posts, targets)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise damaged_file_error(path, f"{type(error).__name__}: {error}") from None

        target_shares = shares[list(targets)]
        concept_values = target_shares.copy()
        concept_values.loc[~target_shares.any(axis=1)] = np.nan
        records = Records(
            inputs=texts,
            concept=erasebench.Concept(concept_values),
            checksum=self.files[0].checksum(),
            task=erasebench.Concept(shares["toxic"] > 0.5),
            ids=np.array(list(posts)),
            groups=group_equal_texts(texts),  # Repeated texts stay in one split.
            full_size=20_148,  # A file with fewer posts is noted as a sample.
        )
        return records, target_shares


def _average_votes(posts: dict[str, Any], targets: Sequence[str]) -> pd.DataFrame:
    """Return the share of each post's raters who found it "toxic", and who named each target.

    `posts` is the content of the publisher's JSON file, by the posts' ids.
    """
    votes = []
    for post_id, post in posts.items():
        for rater in post["annotators"]:
            is_toxic = rater["label"] != "normal"
            names_target = [target in rater["target"] for target in targets]
            votes.append((post_id, is_toxic, *names_target))
    table = pd.DataFrame(votes).set_axis(["post", "toxic", *targets], axis=1)
    return table.groupby("post").mean().loc[list(posts)]
