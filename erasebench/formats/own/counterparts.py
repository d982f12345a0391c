"""Prepare the user's data for metrics that match rows across the concept's classes.

Two rows are counterparts if they have the same task label, such as one cell type or one sentence,
and differ in the concept, such as the laboratory or the language.
"""

import numpy as np
import pandas as pd

from erasebench.errors import InputError
from erasebench.formats.own.user_data import UserData
from erasebench.log import log

NO_TASK = (
    "To match rows across classes, give --task a column of classes or ids that says which rows "
    "belong together, such as the cell type or the sentence."
)


def prepare_counterparts(user_data: UserData) -> None:
    """Refuse a task that pairs no rows. If its labels are ids, keep counterparts in one split.

    The labels are ids if most of them have just one row in each class. The data is then changed.
    """
    data = user_data.data
    if data.task is None or data.task.kind != "categorical":
        raise InputError(NO_TASK)
    known = data.task.known & user_data.concept.known
    labels = pd.DataFrame(
        {"task": data.task.values[known], "concept": user_data.concept.values[known]}
    )
    rows_per_task_and_class = labels.value_counts()
    if not rows_per_task_and_class.index.get_level_values("task").has_duplicates:
        raise InputError(
            f"No two classes of {user_data.concept_name} share a task label, so no row has a "
            "counterpart to match. Give a --task whose labels occur in several classes."
        )
    if labels["task"].nunique() < 2:
        raise InputError("All rows have one task label, so any row would match. Give another task.")

    labels_are_ids = rows_per_task_and_class.median() <= 1
    if not labels_are_ids:
        return
    if data.groups is None and data.splits is None:
        log.info("The task's labels are ids, so rows with the same one stay in one split.")
        # A row with no task label gets a negative number, and so is a group by itself.
        single_groups = -1 - np.arange(len(known))
        data.groups = np.where(data.task.known, data.task.values, single_groups).astype(str)
    data.whole_groups = True  # A cap on the number of rows must not part counterparts either.
