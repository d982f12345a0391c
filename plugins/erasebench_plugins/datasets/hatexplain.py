"""The identity groups that social-media posts attack, with toxicity as the task.

Each rater of a post names its *targets*: the groups, such as women or refugees, that it is aimed
at.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd

import erasebench
from erasebench_plugins.datasets.loading.records import EncodedDataset, Records, group_equal_texts
from erasebench_plugins.raw_files import damaged_file_error
from erasebench_plugins.types import Count

_REPO_COMMIT = "hate-alert/HateXplain/01d742279dac941981f53806154481c0e15ee686"
#: The eight groups that raters name most often, "None" and "Other" aside.
GROUPS = ("African", "Arab", "Caucasian", "Homosexual", "Islam", "Jewish", "Refugee", "Women")
#: Which posts are read: those that the publisher holds out for validation and test, or all.
Posts = Literal["held-out", "all"]
#: The ids in the lists "val" and "test" of the publisher's `Data/post_id_divisions.json`, in order.
_HELD_OUT_IDS = Path(__file__).with_name("hatexplain_held_out.txt")
_ALL_POSTS = 20_148


class HateXplain(EncodedDataset):
    """HateXplain: the share of a post's raters who named each of eight target groups.

    Posts that target none of the eight are left out. A post is toxic if most raters did not call it
    normal.

    Args:
        posts: `held-out` takes the 3,846 posts of the publisher's validation and test lists, by
            their ids. `all` takes every post of the file, which has 20,148.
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
            sha256="63bb3340fee0ec469b09690d04cb68f7c187787dd8b83807f071892c084967fb",
            # A copy with only the held-out posts.
            also_sha256=("35aebd31f31b8040465fd5e756330a9671f6122d9d4c93adc3eb5fcdddfa6824",),
            megabytes=12,
            alternatives=("hatexplain/posts.json",),  # Any other choice of posts, in that format.
        ),
    )

    def __init__(
        self,
        rows: Count | None = None,
        embeddings: str | None = None,
        encoder: str | None = None,
        pooling: Literal["mean", "cls"] = "mean",
        posts: Posts = "held-out",
    ):
        super().__init__(rows, embeddings, encoder, pooling)
        self.posts = posts

    def _read_records(self) -> Records:
        """Return a record for each post, with the shares of the eight groups as its concept."""
        records, _ = self.read_with_shares(GROUPS)
        return records

    def read_with_shares(self, targets: Sequence[str]) -> tuple[Records, pd.DataFrame]:
        """Return the records, and the share of each post's raters who named each of `targets`.

        The records' concept holds the same shares, but is missing where they are all 0.
        """
        path = self.files[0].get()
        full_size = _ALL_POSTS
        notes = []
        try:
            posts = json.loads(path.read_bytes())
            if self.posts == "held-out":
                ids = held_out_ids()
                posts = _posts_with_ids(posts, ids)
                full_size = len(ids)
                notes.append(
                    f"Only the publisher's {len(ids):,} validation and test posts are used, of "
                    f"{_ALL_POSTS:,}."
                )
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
            task=erasebench.Concept(shares["toxic"] > 0.5),
            ids=np.array(list(posts)),
            groups=group_equal_texts(texts),  # Repeated texts stay in one split.
            full_size=full_size,  # A file with fewer posts is noted as a sample.
            notes=notes,
        )
        return records, target_shares


def held_out_ids() -> list[str]:
    """Return the ids of the publisher's validation posts, and then those of its test posts."""
    return _HELD_OUT_IDS.read_text(encoding="utf-8").split()


def _posts_with_ids(posts: dict[str, Any], ids: Sequence[str]) -> dict[str, Any]:
    """Return those of the posts that have one of these ids, in the order of the ids."""
    chosen = {post_id: posts[post_id] for post_id in ids if post_id in posts}
    if not chosen:
        raise ValueError("it has none of the held-out posts (posts=all takes any)")
    return chosen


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
