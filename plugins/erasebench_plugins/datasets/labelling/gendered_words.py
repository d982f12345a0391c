"""Label words by gender as Ravfogel et al. (2020) do: by their cosine to a gender direction."""

from typing import Literal

import numpy as np

import erasebench
from erasebench_plugins.datasets.loading.records import Records
from erasebench_plugins.types import Array

#: Whether neutral words form a third class. With "fit", erasers are fitted on all three classes,
#: but the KRaM paper's probe tells only male from female.
Neutral = bool | Literal["fit"]
_FIT_NOTE = "Erasers fit on male, female and neutral words. Acc. (a) is of male against female."
#: The definitional pairs of Bolukbasi et al. (2016), female first.
PAIRS = (
    ("woman", "man"),
    ("girl", "boy"),
    ("she", "he"),
    ("mother", "father"),
    ("daughter", "son"),
    ("gal", "guy"),
    ("female", "male"),
    ("her", "his"),
    ("herself", "himself"),
    ("mary", "john"),
)


def gender_direction(vocabulary: erasebench.Vocabulary) -> Array:
    """Return the first principal component of the pairs, each centred on its midpoint.

    The direction points from male to female. Pairs that the vocabulary lacks are left out.
    """
    pairs = [pair for pair in PAIRS if all(word in vocabulary for word in pair)]
    if not pairs:
        raise erasebench.InputError(
            "The vectors include no gendered pair, such as she and he. Use the published file."
        )
    female_words, male_words = zip(*pairs, strict=True)
    female = vocabulary.lookup(female_words).astype(np.float64)
    male = vocabulary.lookup(male_words).astype(np.float64)
    differences = female - male
    direction = np.linalg.svd(differences, full_matrices=False).Vh[0]
    return np.asarray(direction * np.sign(differences.sum(axis=0) @ direction))


def choose_gendered_words(
    vocabulary: erasebench.Vocabulary, per_class: int, *, neutral: Neutral
) -> Records:
    """Return the most male and the most female words as records, and perhaps the most neutral.

    Args:
        vocabulary: the words to choose from, with their vectors.
        per_class: how many words each class gets.
        neutral: whether the words with the cosines nearest to 0 form a third class.
    """
    classes = ["male", "female", "neutral"] if neutral else ["male", "female"]
    max_per_class = len(vocabulary.words) // len(classes)
    if per_class > max_per_class:
        raise erasebench.InputError(
            f"per_class={per_class}, but {len(vocabulary.words):,} words fill {len(classes)} "
            f"classes of {max_per_class:,} at most. Lower it."
        )

    lengths = np.linalg.norm(vocabulary.vectors, axis=1)
    cosines = vocabulary.vectors @ gender_direction(vocabulary) / np.maximum(lengths, 1e-30)
    male_to_female = np.argsort(cosines, kind="stable")
    rows_by_class = [male_to_female[:per_class], male_to_female[-per_class:]]
    if neutral:
        remaining = male_to_female[per_class:-per_class]
        most_neutral_first = remaining[np.argsort(np.abs(cosines[remaining]), kind="stable")]
        rows_by_class.append(most_neutral_first[:per_class])
    # In vocabulary order, so that rounding in the cosines cannot move a word to another split.
    rows = np.sort(rows_by_class, axis=1).ravel()

    records = Records(
        inputs=vocabulary.vectors[rows],
        concept=erasebench.Concept(np.repeat(classes, per_class)),
        ids=np.array(vocabulary.words, dtype=object)[rows],
        vocabulary=vocabulary,
    )
    if neutral == "fit":
        records.notes.append(_FIT_NOTE)
        records.probed_classes = ("male", "female")
    return records
