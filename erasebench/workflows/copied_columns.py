"""Audit the columns that stand beside the erased vectors in the file that is handed on."""

import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import numpy as np

from erasebench.arrays import Array
from erasebench.formats.batch import Batch, folded
from erasebench.formats.categories import cells_of, readable
from erasebench.formats.numbers import holds_single_values
from erasebench.formats.own.sources import Own
from erasebench.planning.components import Component
from erasebench.protocol.split import Split
from erasebench.ranking.readings import reading_of, readings_in
from erasebench.results.audit import Reading
from erasebench.results.result import Outcome


def copied_by_apply(own: Own) -> Batch | None:
    """For the rows of `own.data`."""
    if own.rest is None or own.rows is None:
        return None
    gone = {*own.recipe.dropped, *own.recipe.categories}
    table = own.rest.table.select([name for name in own.rest.names if name not in gone])
    return replace(own.rest, table=table).take(own.rows)


def concept_warnings(own: Own, copied: Batch) -> list[str]:
    names = copied.matching(own.recipe.concept, may_miss=True) if own.is_file else []
    flags = " ".join(f"--drop {shlex.quote(name)}" for name in names)
    text = f"The file still has the concept's own column. `apply {flags}` leaves it out."
    return [text] if names else []


def audit_columns(
    own: Own,
    copied: Batch,
    Z: Array,
    split: Split,
    leakage: Component,
    measure: Callable[[Array, Iterable[Component]], Mapping[str, Outcome]],
) -> list[Reading]:
    """Attack each column alone, and then all together with `Z`, which is in the split's order."""
    aside = {*map(folded, own.recipe.concept), folded(own.choices.task or "")}
    # These suffice to name a column. All attackers meet it afterwards, with the whole file.
    few = tuple(each for each in leakage.panel if each.cls.is_linear or each.cls.is_for_tables)
    of_one_column = replace(leakage, panel=few or leakage.panel)
    labelled = np.concatenate([split.train, split.holdout, split.spare, split.partial])
    readings, matrices = [], []
    for name in (each for each in copied.names if folded(each) not in aside):
        matrix = readable(copied, name, labelled)
        if matrix is None or not matrix.size or not np.ptp(matrix, axis=0).any():
            continue
        if found := measure(matrix[split.rows], [of_one_column]).get(leakage.label):
            reading = reading_of(found, "column", name)
            if reading.is_clear or not _names_each_row(copied, name):
                readings.append(reading)
                matrices.append(matrix[split.rows])
    if matrices and (found := measure(np.hstack([Z, *matrices]), [leakage]).get(leakage.label)):
        readings.append(reading_of(found, "file"))
        for part in readings_in(found.details):
            if part.is_beyond_luck:
                readings.append(part.model_copy(update={"is_of_file": True}))
    return readings


def _names_each_row(batch: Batch, name: str) -> bool:
    """An id, and no sentence or measurement."""
    if not holds_single_values(batch, name):
        return False
    cells = cells_of(batch, name)
    return len({*cells}) == len(cells) and not any(" " in each or "." in each for each in cells)
