"""Prepare a user's data for a suite that matches rows across classes by their task."""

import numpy as np
import pandas as pd

from erasebench.errors import InputError
from erasebench.formats.own.sources import Own
from erasebench.log import log

NO_TASK = (
    "To match rows across classes, give --task a column of classes or ids that says which rows "
    "belong together, such as the cell type or the sentence."
)


def pair_up(own: Own) -> None:
    """Refuse a task that pairs no rows. Where its labels are ids, keep counterparts together."""
    data, concept = own.data, own.concept
    if data.task is None or data.task.kind != "categorical":
        raise InputError(NO_TASK)
    known = data.task.known & concept.known
    pairs = pd.DataFrame({"task": data.task.values[known], "concept": concept.values[known]})
    sizes = pairs.value_counts()
    if not sizes.index.get_level_values("task").has_duplicates:
        raise InputError(
            f"No two classes of {own.concept_name} share a task label, so no row has a counterpart "
            "to match. Give a --task whose labels occur in several classes."
        )
    if pairs["task"].nunique() < 2:
        raise InputError("All rows have one task label, so any row would match. Give another task.")
    if sizes.median() > 1:
        return
    if data.groups is None and data.splits is None:
        log.info("The task's labels are ids, so rows with the same one stay in one split.")
        alone = -1 - np.arange(len(known))
        data.groups = np.where(data.task.known, data.task.values, alone).astype(str)
    data.whole_groups = True
