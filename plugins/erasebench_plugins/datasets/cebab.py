"""Opinions in restaurant reviews, and in people's edits of those reviews.

A review may speak of four *aspects*: food, service, ambiance and noise. Crowd workers rewrote each
*original* review several times, and each *edit* was to change the opinion on one aspect and nothing
else. Raters then judged that aspect of the edit, and gave the whole text one to five stars. For the
other three aspects, an edit carries the labels of its original.

Reviews are *twins* if they are versions of one original that differ only in the concept.
"""

import json
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

import erasebench
from erasebench_plugins.datasets.loading.records import (
    EncodedDataset,
    Records,
    group_texts_by_words,
)
from erasebench_plugins.raw_files import open_member
from erasebench_plugins.types import Array

_REPO_COMMIT = "CEBaBing/CEBaB/40e68518fe66a3b5e53b52741c5b180c8a096295"
#: These files hold every review once. The archive's other two files repeat some of them.
_MEMBERS = ("train_inclusive.json", "dev.json", "test.json")
_ASPECTS = ("food", "service", "ambiance", "noise")
#: What a rater's answer counts for. "unknown" means that the text gives no clear opinion.
_ANSWER_VALUES = {"Negative": 0.0, "unknown": 0.5, "Positive": 1.0}


class CEBaB(EncodedDataset):
    """CEBaB: whether a restaurant review finds the food good or bad, with its stars as the task.

    A review is left out unless most of its raters agree on both the food and the stars. An original
    review and its edits stay in one split, and those that differ only on the food are twins.
    """

    name = "cebab"
    modality = "sentences"
    revision = 1
    concepts: ClassVar = {"food": "categorical"}
    source = "https://github.com/CEBaBing/CEBaB"
    licence = "CC BY 4.0"
    citation = (
        "Eldar David Abraham, Karel D'Oosterlinck, Amir Feder, Yair Gat, Atticus Geiger, "
        "Christopher Potts, Roi Reichart, Zhengxuan Wu 2022. CEBaB: Estimating the Causal Effects "
        "of Real-World Concepts on NLP Model Behavior. arXiv:2205.14140."
    )
    files = (
        erasebench.DataFile(
            path="cebab/CEBaB-v1.1.zip",
            url=f"https://raw.githubusercontent.com/{_REPO_COMMIT}/CEBaB-v1.1.zip",
            sha256="afe8ebcb5d18f33297512cd5c7e05f1590b82fb0683367042454c3eda7d5c6ae",
            megabytes=2.2,
        ),
    )
    #: The aspects that make up the concept.
    _aspects: ClassVar[tuple[str, ...]] = ("food",)

    def _read_concept(self, reviews: pd.DataFrame) -> erasebench.Concept:
        """Return each review's opinion on the food. It is missing if neither good nor bad."""
        opinions = reviews["food_aspect_majority"].map({"Positive": "good", "Negative": "bad"})
        return erasebench.Concept(opinions)

    def _read_records(self) -> Records:
        """Return a record for each review, original or edited, whose raters agree on its stars."""
        reviews = _read_reviews(self.files[0].get())
        reviews = reviews[reviews["review_majority"] != "no majority"]
        return Records(
            inputs=reviews["description"].to_numpy(dtype=object),
            concept=self._read_concept(reviews),
            task=erasebench.Concept(reviews["review_majority"].astype(int), "categorical"),
            ids=reviews["id"].to_numpy(),
            groups=_group_related_reviews(reviews),
            whole_groups=True,
            twins=_twin_ids(reviews, self._aspects),
        )


class CEBaBAspects(CEBaB):
    """CEBaB: a restaurant review's opinions on food, service, ambiance and noise.

    Each is the share of raters who found it positive, plus half the share who could not tell. Only
    reviews that were rated on all four aspects are kept.
    """

    name = "cebab-aspects"
    concepts: ClassVar = {"aspects": "vector"}
    _aspects = _ASPECTS

    def _read_concept(self, reviews: pd.DataFrame) -> erasebench.Concept:
        """Return the raters' mean answer on each aspect, from 0 (negative) to 1 (positive)."""
        opinions = {
            aspect: reviews[f"{aspect}_aspect_label_distribution"].map(_average_answers)
            for aspect in self._aspects
        }
        return erasebench.Concept(pd.DataFrame(opinions))


def _read_reviews(path: Path) -> pd.DataFrame:
    """Return a table of all reviews in the publisher's archive.

    Its checksum is fixed, so the archive is as published, and needs no further checks.
    """
    reviews = []
    for member in _MEMBERS:
        with open_member(path, member) as stream:
            reviews += json.load(stream)
    return pd.DataFrame(reviews)


def _average_answers(raters_by_answer: dict[str, int] | str) -> float:
    """Return the mean value of the raters' answers on one aspect, or NaN if nobody rated it."""
    if not isinstance(raters_by_answer, dict):  # The publisher then writes an empty string.
        return np.nan
    total = sum(_ANSWER_VALUES[answer] * count for answer, count in raters_by_answer.items())
    return total / sum(raters_by_answer.values())


def _group_related_reviews(reviews: pd.DataFrame) -> Array:
    """Return a group number for each review, which an original shares with all its edits.

    Edits of different originals sometimes end up with the same words. Their groups are then joined,
    so that no text is in two splits.
    """
    originals, _ = pd.factorize(reviews["original_id"])
    texts = group_texts_by_words(reviews["description"].to_numpy())
    original_has_text = coo_array((np.ones(len(reviews)), (originals, texts))).tocsr()
    originals_share_text = original_has_text @ original_has_text.T
    _, group_of_original = connected_components(originals_share_text, directed=False)
    return np.asarray(group_of_original[originals])


def _twin_ids(reviews: pd.DataFrame, aspects: tuple[str, ...]) -> Array:
    """Return an id for each review, which an original shares with its edits of these aspects.

    An edit counts only if most raters found in it the opinion that its writer was asked for. Every
    other edit gets an id of its own, and so has no twin.
    """
    is_twin = reviews["is_original"]
    for aspect in aspects:
        reached_goal = reviews[f"{aspect}_aspect_majority"] == reviews["edit_goal"]
        is_twin = is_twin | ((reviews["edit_type"] == aspect) & reached_goal)
    return np.where(is_twin, reviews["original_id"], reviews["id"])
