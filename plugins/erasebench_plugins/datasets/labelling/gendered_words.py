"""Label words by gender as Ravfogel et al. (2020) do: by their place along a gender direction."""

from typing import Literal

import numpy as np

import erasebench
from erasebench_plugins.datasets.loading.records import Records
from erasebench_plugins.types import Array

#: With "fit", the third class is left out of the paper's probe.
Neutral = bool | Literal["fit"]
_FIT_ONLY = "Erasers fit on male, female and neutral words. Acc. (a) is of male against female."
# The definitional pairs of Bolukbasi et al. (2016), female first.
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
    """The first principal component of the pairs, each centred on its midpoint. Female is +."""
    pairs = [pair for pair in PAIRS if all(word in vocabulary for word in pair)]
    if not pairs:
        raise erasebench.InputError(
            "The vectors include no gendered pair, such as she and he. Use the published file."
        )
    female, male = (vocabulary.lookup(side).astype(np.float64) for side in zip(*pairs, strict=True))
    differences = female - male
    direction = np.linalg.svd(differences, full_matrices=False).Vh[0]
    return np.asarray(direction * np.sign(differences.sum(axis=0) @ direction))


def gendered_words(
    vocabulary: erasebench.Vocabulary, per_class: int, *, neutral: Neutral, checksum: str
) -> Records:
    """The most female and the most male words by cosine, and optionally the most neutral."""
    classes = ["male", "female", "neutral"] if neutral else ["male", "female"]
    most = len(vocabulary.words) // len(classes)
    if per_class > most:
        raise erasebench.InputError(
            f"per_class={per_class}, but {len(vocabulary.words):,} words fill {len(classes)} "
            f"classes of {most:,} at most. Lower it."
        )
    lengths = np.linalg.norm(vocabulary.vectors, axis=1)
    cosines = vocabulary.vectors @ gender_direction(vocabulary) / np.maximum(lengths, 1e-30)
    order = np.argsort(cosines, kind="stable")
    chosen = [order[:per_class], order[-per_class:]]
    if neutral:
        rest = order[per_class:-per_class]
        chosen.append(rest[np.argsort(np.abs(cosines[rest]), kind="stable")[:per_class]])
    # In vocabulary order, so that rounding in the cosines cannot move a word to another split.
    rows = np.sort(chosen, axis=1).ravel()
    return Records(
        vocabulary.vectors[rows],
        erasebench.Concept(np.repeat(classes, per_class)),
        checksum,
        ids=np.array(vocabulary.words, dtype=object)[rows],
        vocabulary=vocabulary,
        notes=[_FIT_ONLY] if neutral == "fit" else [],
        probed_classes=("male", "female") if neutral == "fit" else (),
    )
