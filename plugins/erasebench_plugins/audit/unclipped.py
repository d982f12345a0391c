"""Attack a numeric concept with its wild values left in.

A *wild* label lies far from all the others, such as 9999 for "missing". The main attacks clip such
labels, so that they cannot hide the other rows. But a stock model trains on the labels as they are,
and the audit must find what that finds.
"""

from dataclasses import replace

import numpy as np

import erasebench
from erasebench_plugins.audit.attacks import ATTACKS_ON_UNCLIPPED_LABELS
from erasebench_plugins.audit.attempts import Attempt
from erasebench_plugins.audit.guess_scores import score_guesses
from erasebench_plugins.audit.pooled_rows import pooled_concept
from erasebench_plugins.audit.runner import run_attacks
from erasebench_plugins.audit.views import clip_wild_values
from erasebench_plugins.types import Array

# Labels are attacked unclipped if the clipped ones explain less than this share of their variance.
_EXPLAINED_VARIANCE = 0.95
# An attempt is kept if it scores this many times the noise floor on the clipped labels.
_FLOOR_MULTIPLE = 2


def attack_unclipped_labels(evaluation: erasebench.Evaluation, noise_floor: float) -> list[Attempt]:
    """Return scored guesses of the unclipped labels, for the dimensions that clipping changes much.

    One lucky guess of one huge label would score near 1. So guesses are kept only if they also
    follow the clipped labels, with a score well above `noise_floor`, which is what luck can reach
    in the main attacks.
    """
    concept = pooled_concept(evaluation)
    values = concept.values.reshape(len(concept), -1)
    wild_dimensions = [
        dimension for dimension, column in enumerate(values.T) if _has_wild_values(column)
    ]
    if not wild_dimensions:
        return []
    clipped_test_values = clip_wild_values(values)[-len(evaluation.test.Z) :]  # Test rows are last.
    unclipped_concept = erasebench.Concept(values[:, wild_dimensions], "vector")

    attempts = []
    for attempt in run_attacks(evaluation, unclipped_concept, ATTACKS_ON_UNCLIPPED_LABELS):
        dimension = wild_dimensions[attempt.dimension]
        score_on_clipped = score_guesses(clipped_test_values[:, dimension], attempt.guesses)
        if score_on_clipped > _FLOOR_MULTIPLE * noise_floor:
            source = f"{attempt.source}, unclipped labels"
            attempts.append(replace(attempt, dimension=dimension, source=source))
    return attempts


def _has_wild_values(column: Array) -> bool:
    """Return whether clipping a column of labels loses a notable share of its variance."""
    if not np.ptp(column):
        return False
    return score_guesses(column, clip_wild_values(column)) < _EXPLAINED_VARIANCE
