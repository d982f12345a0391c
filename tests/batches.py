"""Made-up rows from three batches, whose differences get in the way of a task."""

from dataclasses import replace

import numpy as np
import pandas as pd

import erasebench
from auditing import make_evaluation
from erasebench.contracts.metric import Part

# A small suite that scores erasers as the built-in one for confounders does.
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
    """Return vectors of 12 dimensions, each row's class (its batch) and each row's task label.

    A vector is its label's centre, plus its class's offset, plus noise. `labels` is the number of
    task labels, and `shift` the size of the offsets. If `is_entangled`, the first two classes have
    one task label each and the third has both, and the centres outweigh the offsets.
    """
    rng = np.random.default_rng(0)
    classes = np.arange(rows) % 3
    task = rng.integers(labels, size=rows)
    centres = rng.normal(size=(labels, 12))
    offsets = shift * rng.normal(size=(3, 12))
    if is_entangled:
        task = np.where(classes < 2, classes, task % 2)
        centres *= 3
        offsets /= 3
    X = centres[task] + offsets[classes] + rng.normal(size=(rows, 12))
    return X, classes, task


def save_batches(name="cells.csv", **options):
    """Save `batches(**options)` as CSV, with the columns "batch" and "kind". Return the frame."""
    X, classes, task = batches(**options)
    frame = pd.DataFrame(X.astype(np.float32)).add_prefix("x")
    frame["batch"] = np.array(["a", "b", "c"])[classes]
    frame["kind"] = [f"t{label}" for label in task]
    frame.to_csv(name, index=False)
    return frame


def evaluation_on_all_rows(Z, classes, task):
    """Return an Evaluation whose test rows are all rows of Z, with their classes and task."""
    concept = erasebench.Concept(classes, "categorical")
    test = Part(X=Z, Z=Z, concept=concept, task=erasebench.Concept(task, "categorical"))
    return replace(make_evaluation(Z, Z, concept, attackers=[]), test=test)


# Its name starts with "test", so pytest would collect it wherever it is imported.
evaluation_on_all_rows.__test__ = False
