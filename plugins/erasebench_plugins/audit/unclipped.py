"""A number with its wild values, which the rest of the audit clips so that they hide nothing."""

from dataclasses import replace

import numpy as np

import erasebench
from erasebench_plugins.audit.attacks import ATTACKS_ON_UNCLIPPED_LABELS
from erasebench_plugins.audit.attempts import Attempt, Findings
from erasebench_plugins.audit.findings import run_attacks
from erasebench_plugins.audit.pool import pooled_concept
from erasebench_plugins.audit.scoring import reading
from erasebench_plugins.audit.views import without_wild_values
from erasebench_plugins.types import Array

# Labels are also audited unclipped if clipping keeps less than this share of their variance.
_KEPT_VARIANCE = 0.95
_WELL_BEYOND = 2


def unclipped_attempts(evaluation: erasebench.Evaluation, found: Findings) -> list[Attempt]:
    """Return attempts on the labels as they are, for the dimensions that clipping changes much.

    One lucky guess of one huge label would score near 1. So an attempt is kept only if its guesses
    also follow the clipped labels, well beyond their noise floor.
    """
    concept = pooled_concept(evaluation)
    values = concept.values.reshape(len(concept), -1)
    wild = [dimension for dimension, column in enumerate(values.T) if _has_wild_values(column)]
    if not wild:
        return []
    clipped = without_wild_values(values)[-len(evaluation.test.Z) :]
    kept = []
    labels = erasebench.Concept(values[:, wild], "vector")
    for attempt in run_attacks(evaluation, labels, ATTACKS_ON_UNCLIPPED_LABELS):
        dimension = wild[attempt.dimension]
        if reading(clipped[:, dimension], attempt.guessed) > _WELL_BEYOND * found.floor:
            source = f"{attempt.source}, unclipped labels"
            kept.append(replace(attempt, dimension=dimension, source=source))
    return kept


def _has_wild_values(column: Array) -> bool:
    return bool(np.ptp(column)) and reading(column, without_wild_values(column)) < _KEPT_VARIANCE
