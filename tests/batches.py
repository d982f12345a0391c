"""Made-up rows whose classes are in the way of their task."""

from dataclasses import replace

import numpy as np
import pandas as pd

import erasebench
from auditing import audited
from erasebench.contracts.metric import Part

SUITE = """
name: mine
concept_kind: categorical
goal: match
matches_by_task: true
unseen_class: true
control: original
datasets: [cell-lines]
erasers: [random, leace, centring, harmony, leace-within-task, oracle-leace]
metrics: [match, mixing, leakage, retention]
attackers: [linear]
ranking: {product: [match, mixing], leakage: leakage, retention: retention}
"""


def batches(rows=900, labels=3, shift=2.0, *, is_entangled=False):
    """Three classes. If entangled, the first two have one task label each, and the third both."""
    rng = np.random.default_rng(0)
    classes, task = np.arange(rows) % 3, rng.integers(labels, size=rows)
    task = np.where(classes < 2, classes, task % 2) if is_entangled else task
    centres = rng.normal(size=(labels, 12)) * (3 if is_entangled else 1)
    offsets = shift * rng.normal(size=(3, 12)) / (3 if is_entangled else 1)
    return centres[task] + offsets[classes] + rng.normal(size=(rows, 12)), classes, task


def saved(name="cells.csv", **options):
    X, classes, task = batches(**options)
    frame = pd.DataFrame(X.astype("f")).add_prefix("x")
    frame = frame.assign(batch=np.array(["a", "b", "c"])[classes], kind=[f"t{e}" for e in task])
    frame.to_csv(name, index=False)
    return frame


def tested(Z, classes, task):
    """All rows are test rows."""
    concept, task = (erasebench.Concept(each, "categorical") for each in (classes, task))
    test = Part(X=Z, Z=Z, concept=concept, task=task)
    return replace(audited(Z, Z, concept, attackers=[]), test=test)


tested.__test__ = False
