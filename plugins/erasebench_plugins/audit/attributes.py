"""An evaluation for each attribute that the user named, as if it were the only concept."""

from dataclasses import replace
from typing import Any

import numpy as np

import erasebench
from erasebench_plugins.audit.memo import shared


@shared
def by_attribute(evaluation: erasebench.Evaluation) -> dict[str, erasebench.Evaluation]:
    return {name: _alone(evaluation, name) for name in evaluation.test.concept.attributes}


def _alone(evaluation: erasebench.Evaluation, name: str) -> erasebench.Evaluation:
    """Rows that have this attribute, but lack another, join the spare rows and the test rows."""
    more_to_train_on, more_to_test_on = evaluation.partly_labelled or (None, None)
    spare = _joined(name, evaluation.spare, more_to_train_on)
    return replace(
        evaluation,
        train=_joined(name, evaluation.train),
        holdout=_joined(name, evaluation.holdout),
        test=_joined(name, evaluation.test, more_to_test_on),
        spare=spare if spare and len(spare.Z) else None,
        partly_labelled=None,
    )


def _joined(name: str, *given: Any) -> Any:
    """Return the rows of these parts that have the attribute, with that as their concept."""
    parts = [replace(p, concept=p.concept.attributes[name], task=None) for p in given if p]
    parts = [part if part.concept.known.all() else part[part.concept.known] for part in parts]
    parts = [part for part in parts if len(part.Z)]
    if len(parts) < 2:
        return parts[0] if parts else None
    concept = parts[0].concept[:0]
    concept.values = np.concatenate([part.concept.values for part in parts])
    columns = {
        key: np.concatenate([getattr(part, key) for part in parts])
        for key in ("X", "Z", "groups", "subgroups")
        if getattr(parts[0], key) is not None
    }
    return replace(parts[0], concept=concept, **columns)
